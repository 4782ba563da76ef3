package runs_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/runs"
	"github.com/writ-dev/writ/internal/runs/runstest"
	"github.com/writ-dev/writ/internal/uplink"
)

func erase(t *testing.T, desk *runstest.Desk, subject string) ledger.Receipt {
	t.Helper()
	receipt, entry, err := desk.Service.Erase(t.Context(), desk.Gateway.Tenant, ledger.Receipt{Subject: subject, By: "privacy", Reason: "asked"}, false)
	if err != nil || len(entry.Signature) == 0 {
		t.Fatalf("erasing %s: %v", subject, err)
	}
	if _, err := desk.Ledger.Verify(t.Context()); err != nil {
		t.Errorf("after the erasure: %v", err)
	}
	return receipt
}

func wantReplay(t *testing.T, desk *runstest.Desk, decision string, want replay.Status) {
	t.Helper()
	if report := must(desk.Service.Replay(t.Context(), desk.Gateway.Tenant, decision)); report.Status != want {
		t.Errorf("%s replays as %s (%s), want %s", decision, report.Status, report.Problem, want)
	}
}

func TestAnErasureTakesASubjectsPayloadsAndNoOthers(t *testing.T) {
	desk := runstest.New(t)
	tenant, agent := desk.Gateway.Tenant, desk.Open("u1")
	agent.Look("o2")
	kept := agent.Refund("o2", 100, "b", spec.Allow)
	agent.Look("o1")
	gone := agent.Refund("o1", 100, "a", spec.Allow)
	agent.Look("o1")
	waiting := agent.Refund("o1", 4000, "c", spec.Pending)

	if counted, _, err := desk.Service.Erase(t.Context(), tenant, ledger.Receipt{Subject: "order:o1"}, true); err != nil || counted.Decisions != 4 {
		t.Fatalf("a dry run gave %+v, %v", counted, err)
	}
	wantReplay(t, desk, gone.Decision, replay.Equal)
	if receipt := erase(t, desk, "order:o1"); receipt.Runs != 1 || receipt.Decisions != 4 || receipt.Payloads != 7 {
		t.Errorf("the receipt is %+v", receipt)
	}
	wantReplay(t, desk, gone.Decision, replay.Incomplete)
	wantReplay(t, desk, kept.Decision, replay.Equal)
	if approvals := must(desk.Ledger.Approvals(t.Context(), ledger.Query{Name: waiting.Approvals[0]})); approvals.Items[0].State != model.ApprovalVoid {
		t.Errorf("the request is %s", approvals.Items[0].State)
	}
	for range 2 {
		if found := must(desk.Ledger.About(t.Context(), tenant, "order:o1", "")); len(found.Items) > 0 {
			t.Errorf("the graph still has %d decisions about it", len(found.Items))
		}
		if err := desk.Ledger.RebuildGraph(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	if repeat := desk.Open("u1").Refund("o1", 100, "a", spec.Repeat); repeat.Result != nil || repeat.Outcome != spec.Confirmed {
		t.Errorf("the repeat is %+v", repeat)
	}

	erase(t, desk, "customer:c1")
	wantReplay(t, desk, kept.Decision, replay.Incomplete)
	_, err := desk.Service.Get(t.Context(), desk.Gateway, agent.Scope)
	wantRefusal(t, err, runs.CodePayloadErased)
}

func TestAnErasureWaitsForAnUnknownOutcome(t *testing.T) {
	desk := runstest.New(t)
	agent := desk.Open("u1")
	agent.Look("o1")
	lost := must(agent.Try(agent.Request("money.refund", runstest.RefundArgs("o1", 100, "a")), spec.Result{Delivery: spec.Lost}))
	if receipt := erase(t, desk, "order:o1"); receipt.Payloads != 0 || !slices.Equal(receipt.Pending, []string{lost.RunID}) {
		t.Fatalf("the receipt is %+v", receipt)
	}
	if err := desk.Service.Resolve(t.Context(), desk.Gateway.Tenant, lost.Operation, authorize.Resolution{By: "lead", Outcome: spec.Confirmed, Evidence: "r-1"}); err != nil {
		t.Fatal(err)
	}
	if receipt := erase(t, desk, "order:o1"); receipt.Payloads != 5 || len(receipt.Pending) > 0 {
		t.Errorf("the second receipt is %+v", receipt)
	}
}

func TestRetentionTakesOnlyRunsThatHaveLongEnded(t *testing.T) {
	const day = 24 * time.Hour
	desk := runstest.New(t)
	old := pay(desk, "u1", "o1", 100, "a", spec.Allow)
	desk.Clock.Advance(20 * day)
	recent := pay(desk, "u1", "o2", 100, "b", spec.Allow)
	desk.Clock.Advance(20 * day)
	if erased := must(desk.Ledger.Expire(t.Context(), "another", day)); erased.Payloads != 0 {
		t.Errorf("another tenant's retention took %d payloads", erased.Payloads)
	}
	for _, want := range []int{5, 0} {
		if erased := must(desk.Ledger.Expire(t.Context(), desk.Gateway.Tenant, 30*day)); erased.Payloads != want {
			t.Errorf("%d payloads went, want %d", erased.Payloads, want)
		}
	}
	wantReplay(t, desk, old.Decision, replay.Incomplete)
	wantReplay(t, desk, recent.Decision, replay.Equal)
	desk.Open("u1").Refund("o1", 100, "a", spec.Repeat)
	must(desk.Ledger.Verify(t.Context()))
}

func TestAnErasureFindsRunsThatMadeNoCall(t *testing.T) {
	desk, _ := approvedAndLeft(t)
	silent := desk.Open("u2")
	execution := must(desk.Service.Inquire(t.Context(), desk.Gateway, uplink.Scope{})).Execution
	for subject, run := range map[string]string{"order:o1": execution.RunID, "customer:c1": silent.Scope.RunID} {
		erase(t, desk, subject)
		err := desk.Ledger.View(t.Context(), func(tx *ledger.Tx) error { return tx.Payload(desk.Gateway.Tenant, run, 1, new(authorize.Opening)) })
		if !errors.Is(err, replay.ErrMissing) {
			t.Errorf("after %s was erased, reading the opening of its run gave %v", subject, err)
		}
	}
}
