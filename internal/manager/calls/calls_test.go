package calls_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/graph"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/uplink"
)

func TestARepeatGetsTheFirstResultFromAnyRun(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	agent := desk.Open("u1")
	agent.Look("o1")
	paid := agent.Refund("o1", 1200, "k", spec.Allow)
	desk.Restart()
	desk.Serve(packtest.Pin(t, "pack_version: 1.0.0", "pack_version: 1.1.0"))

	repeat := desk.Open("u1").Refund("o1", 1200, "k", spec.Repeat)
	if repeat.Decision != paid.Decision || repeat.Operation != paid.Operation || string(repeat.Result.Value) != `{"receipt":"for k"}` {
		t.Errorf("the repeat got %+v after %+v", repeat, paid)
	}
	stranger := desk.Open("u2").Refund("o1", 1200, "k", spec.Refuse)
	if servicestest.WantCode(t, stranger, authorize.CodeIdempotencyConflict); stranger.Result != nil || stranger.Operation != "" {
		t.Errorf("another user was told of the operation: %+v", stranger)
	}
}

func TestClaimAndSettleAreIdempotentByAttempt(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	agent := desk.Open("u1")
	agent.Look("o1")
	request := agent.Request("money.refund", servicestest.RefundArgs("o1", 1200, "k"))
	for range 2 {
		order := must(desk.Calls.Authorize(t.Context(), desk.Gateway, request)).Dispatch
		if order == nil || order.Headers["Authorization"] != "Bearer "+servicestest.Secret || order.Headers["Idempotency-Key"] == "" ||
			order.SendWithinMS > 20000 || order.SendWithinMS < 19000 {
			t.Fatalf("got the order %+v", order)
		}
	}
	servicestest.WantCode(t, agent.Refund("o1", 1200, "k", spec.Hold), authorize.CodeOperationInFlight)
	for _, result := range []spec.Result{servicestest.Answered(`{}`), {Delivery: spec.NotSent}} {
		answer := must(desk.Calls.Settle(t.Context(), desk.Gateway, uplink.SettleRequest{Attempt: request.Attempt, Result: result}))
		if answer.Outcome != spec.Confirmed {
			t.Fatalf("the outcome is %s", answer.Outcome)
		}
	}
	if late := must(desk.Calls.Authorize(t.Context(), desk.Gateway, request)); late.Dispatch != nil {
		t.Error("a settled attempt was ordered out again")
	}
	if run := must(desk.Runs.Get(t.Context(), desk.Gateway, agent.Scope)); run.RunContext.RunBudget.ToolCallsUsed != 2 {
		t.Errorf("the run used %d calls", run.RunContext.RunBudget.ToolCallsUsed)
	}
}

func TestAnOverdueClaimIsUnknownUntilItsLateSettle(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	agent := desk.Open("u1")
	agent.Look("o1")
	request := agent.Request("money.refund", servicestest.RefundArgs("o1", 1200, "k"))
	must(desk.Calls.Authorize(t.Context(), desk.Gateway, request))
	desk.Clock.Advance(time.Hour)

	later := desk.Open("u1")
	later.Look("o1")
	for _, key := range []string{"k", "another"} {
		servicestest.WantCode(t, later.Refund("o1", 1200, key, spec.Hold), authorize.CodeOutcomeUnknown)
	}
	desk.Cluster.Spec.ServiceAccounts = nil
	answer := must(desk.Calls.Settle(t.Context(), desk.Gateway, uplink.SettleRequest{Attempt: request.Attempt, Result: servicestest.Answered(`{}`)}))
	if servicestest.WantCode(t, answer, authorize.CodeRevoked); answer.Outcome != spec.Confirmed || answer.Release || answer.Result != nil {
		t.Errorf("a revoked gateway was told %+v", answer)
	}
}

func TestRacingRunsRefundAnOrderOnce(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	agents := make([]*servicestest.Agent, 16)
	for i := range agents {
		agents[i] = desk.Open(fmt.Sprint("u", i))
		agents[i].Look("o1")
	}
	var racing sync.WaitGroup
	for i, agent := range agents {
		racing.Go(func() {
			if _, err := agent.Try(agent.Request("money.refund", servicestest.RefundArgs("o1", 800, fmt.Sprint(i))), servicestest.Answered(`{}`)); err != nil {
				t.Error(err)
			}
		})
	}
	racing.Wait()
	if operations := must(store.List(t.Context(), desk.DB, (*store.Tx).Operations, store.Query{})).Items; len(operations) != 1 {
		t.Errorf("%d refunds were claimed", len(operations))
	}
}

func TestAReadThatOverlapsAWriteIsNotEvidenceForTheNext(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	reader, writer := desk.Open("u1"), desk.Open("u2")
	read := reader.Request("orders.get", `{"order":"o1"}`)
	must(desk.Calls.Authorize(t.Context(), desk.Gateway, read))
	writer.Look("o1")
	writer.Refund("o1", 1200, "theirs", spec.Allow)
	must(reader.Try(read, servicestest.Answered(`{"customer":"c1","total":9000}`)))
	servicestest.WantCode(t, reader.Refund("o1", 1200, "ours", spec.Refuse), authorize.CodeEvidenceStale)
}

func TestAWriteOutdatesEvidenceThatItMeetsOnlyThroughItsRun(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, "subjects: {order: args.order, customer: result.customer}", "subjects: {customer: result.customer}")
	first, second := desk.Open("u1"), desk.Open("u1")
	first.Look("any")
	second.Look("any")
	first.Refund("o1", 10, "a", spec.Allow)
	servicestest.WantCode(t, second.Refund("o2", 10, "b", spec.Refuse), authorize.CodeEvidenceStale)
}

func TestARequiredRelationshipIsShownByEvidenceAndInLineage(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t,
		"text: {}", "customer: {}",
		"relationship_types: []", "relationship_types: [placed_by]",
		"    subjects: {customer: token.customer}\n", "",
		"      subjects: {order: args.order}\n      decision: {key: note,",
		"      subjects: {order: args.order, customer: args.customer}\n"+
			"      relationships: [{name: placed_by, from: order, to: customer, evidence: order.open}]\n      decision: {key: note,")
	agent := desk.Open("u1")
	servicestest.WantCode(t, agent.Call("money.note", `{"order":"o1","customer":"c1"}`, "", spec.Refuse), authorize.CodeEvidenceMissing)
	agent.Look("o1")
	if refused := agent.Call("money.note", `{"order":"o1","customer":"c2"}`, "", spec.Refuse); refused.Reason.Rule != "placed_by" {
		t.Errorf("another's order is refused by %v", refused.Reason)
	}
	done := agent.Call("money.note", `{"order":"o1","customer":"c1"}`, `{}`, spec.Allow)
	_, edges := must(desk.Graph.Lineage(t.Context(), desk.Gateway.Tenant, done.Decision)).Graph()
	if !slices.ContainsFunc(edges, func(e graph.Edge) bool {
		return e.From.ID == "order:o1" && e.Detail == "placed_by" && e.To.ID == "customer:c1"
	}) {
		t.Errorf("the lineage has %v", edges)
	}
	desk.ReplayAll()
}
