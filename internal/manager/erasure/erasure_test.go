package erasure_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/store/storetest"
	"github.com/writ-dev/writ/internal/uplink"
)

func TestMain(m *testing.M) { storetest.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAnErasureTakesASubjectsPayloadsAndNoOthers(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	tenant, agent := desk.Gateway.Tenant, desk.Open("u1")
	agent.Look("o2")
	kept := agent.Refund("o2", 100, "b", spec.Allow)
	agent.Look("o1")
	gone := agent.Refund("o1", 100, "a", spec.Allow)
	agent.Look("o1")
	waiting := agent.Refund("o1", 4000, "c", spec.Pending)

	if counted, err := desk.Erasure.Erase(t.Context(), tenant, record.Receipt{Subject: "order:o1"}, true); err != nil || counted.Decisions != 4 {
		t.Fatalf("a dry run gave %+v, %v", counted, err)
	}
	desk.WantReplay(gone.Decision, replay.Equal)
	if receipt := desk.EraseSubject("order:o1"); receipt.Runs != 1 || receipt.Decisions != 4 || receipt.Payloads != 7 {
		t.Errorf("the receipt is %+v", receipt)
	}
	desk.WantReplay(gone.Decision, replay.Incomplete)
	desk.WantReplay(kept.Decision, replay.Equal)
	if request := desk.Approval(waiting.Approvals[0]); request.State != model.ApprovalVoid {
		t.Errorf("the request is %s", request.State)
	}
	for range 2 {
		if found := must(desk.Graph.About(t.Context(), tenant, "order:o1", "")); len(found.Items) > 0 {
			t.Errorf("the graph still has %d decisions about it", len(found.Items))
		}
		if err := desk.Graph.Rebuild(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	if repeat := desk.Open("u1").Refund("o1", 100, "a", spec.Repeat); repeat.Result != nil || repeat.Outcome != spec.Confirmed {
		t.Errorf("the repeat is %+v", repeat)
	}

	desk.EraseSubject("customer:c1")
	desk.WantReplay(kept.Decision, replay.Incomplete)
	_, err := desk.Runs.Get(t.Context(), desk.Gateway, agent.Scope)
	servicestest.WantRefusal(t, err, model.CodePayloadErased)
}

func TestAnErasureWaitsForAnUnknownOutcome(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	agent := desk.Open("u1")
	agent.Look("o1")
	lost := must(agent.Try(agent.Request("money.refund", servicestest.RefundArgs("o1", 100, "a")), spec.Result{Delivery: spec.Lost}))
	if receipt := desk.EraseSubject("order:o1"); receipt.Payloads != 0 || !slices.Equal(receipt.Pending, []string{lost.RunID}) {
		t.Fatalf("the receipt is %+v", receipt)
	}
	if err := desk.Outcomes.Resolve(t.Context(), desk.Gateway.Tenant, lost.Operation, authorize.Resolution{By: "lead", Outcome: spec.Confirmed, Evidence: "r-1"}); err != nil {
		t.Fatal(err)
	}
	if receipt := desk.EraseSubject("order:o1"); receipt.Payloads != 5 || len(receipt.Pending) > 0 {
		t.Errorf("the second receipt is %+v", receipt)
	}
}

func TestRetentionTakesOnlyRunsThatHaveLongEnded(t *testing.T) {
	t.Parallel()
	const day = 24 * time.Hour
	desk := servicestest.New(t)
	old := desk.Pay("u1", "o1", 100, "a", spec.Allow)
	desk.Clock.Advance(20 * day)
	recent := desk.Pay("u1", "o2", 100, "b", spec.Allow)
	desk.Clock.Advance(20 * day)
	if erased := must(desk.Erasure.Expire(t.Context(), "another", day)); erased != 0 {
		t.Errorf("another tenant's retention took %d payloads", erased)
	}
	for _, want := range []int{5, 0} {
		if erased := must(desk.Erasure.Expire(t.Context(), desk.Gateway.Tenant, 30*day)); erased != want {
			t.Errorf("%d payloads went, want %d", erased, want)
		}
	}
	desk.WantReplay(old.Decision, replay.Incomplete)
	desk.WantReplay(recent.Decision, replay.Equal)
	desk.Open("u1").Refund("o1", 100, "a", spec.Repeat)
	must(desk.Verifier.All(t.Context()))
}

func TestAnErasureFindsRunsThatMadeNoCall(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, servicestest.WithExecute...)
	desk.ApproveAfterClose()
	silent := desk.Open("u2")
	execution := must(desk.Tasks.Next(t.Context(), desk.Gateway, uplink.Scope{})).Execution
	for subject, run := range map[string]string{"order:o1": execution.RunID, "customer:c1": silent.Scope.RunID} {
		desk.EraseSubject(subject)
		err := desk.DB.View(t.Context(), func(tx *store.Tx) error {
			return tx.Payloads().Decode(desk.Gateway.Tenant, run, 1, new(authorize.Opening))
		})
		if !errors.Is(err, replay.ErrMissing) {
			t.Errorf("after %s was erased, reading the opening of its run gave %v", subject, err)
		}
	}
}
