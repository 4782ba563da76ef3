package runs_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/runs"
	"github.com/writ-dev/writ/internal/runs/runstest"
	"github.com/writ-dev/writ/internal/uplink"
)

const refundIdempotency = "idempotency: {keyArgument: key, header: Idempotency-Key}"

var withStatusQuery = []string{refundIdempotency, refundIdempotency + `
    reconcile:
      {http: {method: GET, path: "/refunds/{id}"}, args: {id: operation}, applied: [{status: [200]}], notFound: [{status: [404]}], notFoundAfter: 1m}`}

// loseRefund makes a refund whose answer never comes, and returns its operation.
func loseRefund(t *testing.T, desk *runstest.Desk) string {
	t.Helper()
	agent := desk.Open("u1")
	agent.Look("o1")
	answer := must(agent.Try(agent.Request("money.refund", runstest.RefundArgs("o1", 1200, "k")), spec.Result{Delivery: spec.Lost}))
	if wantCode(t, answer, authorize.CodeOutcomeUnknown); !strings.Contains(answer.Reason.Fix, "not") {
		t.Errorf("the agent was not told to leave it: %+v", answer.Reason)
	}
	return answer.Operation
}

// inquire plays a gateway that is given an inquiry, and returns what it was told to send.
func inquire(t *testing.T, desk *runstest.Desk, status int) *uplink.Dispatch {
	t.Helper()
	inquiry := must(desk.Service.Inquire(t.Context(), desk.Gateway, uplink.Scope{}))
	if inquiry.Dispatch != nil {
		result := runstest.Answered(`{}`)
		result.Status = status
		must(desk.Service.Report(t.Context(), desk.Gateway, uplink.StatusReport{ID: inquiry.ID, Operation: inquiry.Operation, Result: result}))
	}
	return inquiry.Dispatch
}

func wantOutcome(t *testing.T, desk *runstest.Desk, id string, want spec.Outcome) {
	t.Helper()
	if got := must(desk.Ledger.Operations(t.Context(), ledger.Query{Name: id})).Items[0]; got.Outcome != want {
		t.Fatalf("%s is %s (%s), want %s", id, got.Outcome, got.StatusQueries.Note, want)
	}
}

func TestAStatusQueryConfirmsAWriteWhoseGatewayDied(t *testing.T) {
	desk := runstest.New(t, withStatusQuery...)
	agent := desk.Open("u1")
	agent.Look("o1")
	order := must(desk.Service.Authorize(t.Context(), desk.Gateway, agent.Request("money.refund", runstest.RefundArgs("o1", 1200, "k")))).Dispatch
	if inquire(t, desk, 200) != nil {
		t.Fatal("a write in flight was asked after")
	}
	desk.Clock.Advance(5 * time.Minute)
	must(0, desk.Service.Sweep(t.Context()))
	if query := inquire(t, desk, 200); query == nil || query.Write || query.HTTP.Method != http.MethodGet {
		t.Fatalf("the gateway was told to send %+v, want the query", query)
	}
	wantOutcome(t, desk, order.Headers["Idempotency-Key"], spec.Confirmed)
	pay(desk, "u1", "o1", 1200, "k", spec.Repeat)
	replayAll(t, desk)
}

func TestNotFoundCountsOnlyOnceAWriteCanNoLongerLand(t *testing.T) {
	desk := runstest.New(t, withStatusQuery...)
	id := loseRefund(t, desk)
	inquire(t, desk, 404)
	wantOutcome(t, desk, id, spec.Unknown)
	pay(desk, "u1", "o1", 1200, "k", spec.Hold)

	desk.Clock.Advance(2 * time.Minute)
	inquire(t, desk, 500)
	wantOutcome(t, desk, id, spec.Unknown)
	desk.Clock.Advance(2 * time.Minute)
	inquire(t, desk, 404)
	wantOutcome(t, desk, id, spec.NotApplied)
	pay(desk, "u1", "o1", 1200, "k", spec.Allow)
	replayAll(t, desk)
}

func TestAWriteIsResentOnlyWhileTheProviderRemembersIt(t *testing.T) {
	deduplicating := []string{refundIdempotency, strings.Replace(refundIdempotency, "}", ", deduplicates: 1h}", 1)}
	for name, c := range map[string]struct {
		edits []string
		after time.Duration
		want  spec.Outcome
	}{
		"undeclared": {nil, time.Second, spec.Unknown},
		"in time":    {deduplicating, 50 * time.Minute, spec.Confirmed},
		"too late":   {deduplicating, 59*time.Minute + 30*time.Second, spec.Unknown},
	} {
		t.Run(name, func(t *testing.T) {
			desk := runstest.New(t, c.edits...)
			id := loseRefund(t, desk)
			desk.Clock.Advance(c.after)
			if order := inquire(t, desk, 200); (order != nil) != (c.want == spec.Confirmed) || (order != nil && order.Headers["Idempotency-Key"] != id) {
				t.Errorf("the gateway was told to send %+v", order)
			}
			wantOutcome(t, desk, id, c.want)
			replayAll(t, desk)
		})
	}
}

func TestAPersonResolvesAnUnknownWriteOnce(t *testing.T) {
	for outcome, then := range map[spec.Outcome]spec.Verdict{spec.Confirmed: spec.Repeat, spec.NotApplied: spec.Allow} {
		t.Run(string(outcome), func(t *testing.T) {
			desk := runstest.New(t)
			id := loseRefund(t, desk)
			resolve := func(by, evidence string) error {
				return desk.Service.Resolve(t.Context(), desk.Gateway.Tenant, id, authorize.Resolution{By: by, Outcome: outcome, Evidence: evidence})
			}
			wantRefusal(t, resolve("admin", " "), model.CodeRequestInvalid)
			wantRefusal(t, resolve("u1", "I saw it"), authorize.CodeSelfApproval)
			must(0, resolve("admin", "the provider's books"))
			wantRefusal(t, resolve("admin", "again"), runs.CodeNotUnknown)
			pay(desk, "u1", "o1", 1200, "k", then)
			replayAll(t, desk)
		})
	}
}

func TestACompensationIsAGovernedWriteOfItsOwn(t *testing.T) {
	desk := runstest.New(t, refundIdempotency, refundIdempotency+"\n    compensatedBy: money.note")
	paid := pay(desk, "u1", "o1", 1200, "k", spec.Allow).Operation
	agent := desk.Open("u1")
	undo := func(operation, args string) *uplink.Answer {
		request := agent.Request("money.note", args)
		request.Compensates = operation
		return must(agent.Try(request, runstest.Answered(`{}`)))
	}
	wantCode(t, undo("op-none", `{"order":"o1"}`), authorize.CodeCompensationInvalid)
	undone := undo(paid, `{"order":"o1"}`)
	if got := must(desk.Ledger.Operations(t.Context(), ledger.Query{Name: undone.Operation})).Items[0]; got.Compensates != paid || got.ID == paid {
		t.Errorf("the compensation is %+v, want an operation that names %s", got, paid)
	}
	if again := undo(paid, `{"order":"o1","text":"once more"}`); again.Verdict == spec.Allow {
		t.Error("a write was undone twice")
	}
	wantOutcome(t, desk, paid, spec.Confirmed)
	replayAll(t, desk)
}

func TestAKeyCoversACompensationWhetherOrNotItSaysSo(t *testing.T) {
	desk := runstest.New(t, refundIdempotency, refundIdempotency+"\n    compensatedBy: money.note")
	agent := desk.Open("u1")
	request := agent.Request("money.note", `{"order":"o1"}`)
	request.IdempotencyKey, request.Compensates = "undo", pay(desk, "u1", "o1", 1200, "k", spec.Allow).Operation
	must(agent.Try(request, runstest.Answered(`{}`)))
	request.Attempt, request.Compensates = "another", ""
	wantCode(t, must(agent.Try(request, runstest.Answered(`{}`))), authorize.CodeRepeat)
}

// abandon claims a write whose gateway falls silent, has a person resolve it, and returns the gateway's late report.
func abandon(t *testing.T, agent *runstest.Agent, capability, args string, outcome spec.Outcome) (id string, report func(spec.Result)) {
	t.Helper()
	request := agent.Request(capability, args)
	must(agent.Service.Authorize(t.Context(), agent.Gateway, request))
	agent.Clock.Advance(2 * time.Minute)
	must(0, agent.Service.Sweep(t.Context()))
	id = must(agent.Ledger.Operations(t.Context(), ledger.Query{})).Items[0].ID
	must(0, agent.Service.Resolve(t.Context(), agent.Gateway.Tenant, id, authorize.Resolution{By: "admin", Outcome: outcome, Evidence: "the books"}))
	return id, func(result spec.Result) {
		must(agent.Service.Settle(t.Context(), agent.Gateway, uplink.SettleRequest{Attempt: request.Attempt, Result: result}))
	}
}

func TestALateReportDoesNotMakeARepeatLookNew(t *testing.T) {
	desk := runstest.New(t)
	agent := desk.Open("u1")
	_, report := abandon(t, agent, "money.note", `{"order":"o1"}`, spec.Confirmed)
	report(spec.Result{Delivery: spec.Lost})
	agent.Call("money.note", `{"order":"o1"}`, ``, spec.Repeat)
	replayAll(t, desk)
}

func TestAnEffectThatIsProvenLateOutlastsAFailedRetry(t *testing.T) {
	desk := runstest.New(t)
	agent := desk.Open("u1")
	agent.Look("o1")
	args := runstest.RefundArgs("o1", 1200, "k")
	id, report := abandon(t, agent, "money.refund", args, spec.NotApplied)
	agent.Look("o1")
	retry := agent.Request("money.refund", args)
	must(desk.Service.Authorize(t.Context(), desk.Gateway, retry))
	report(runstest.Answered(`{}`))
	must(desk.Service.Settle(t.Context(), desk.Gateway, uplink.SettleRequest{Attempt: retry.Attempt, Result: spec.Result{Delivery: spec.Answered, Status: 422}}))
	wantOutcome(t, desk, id, spec.Confirmed)
	pay(desk, "u1", "o1", 1200, "k", spec.Repeat)
	replayAll(t, desk)
}
