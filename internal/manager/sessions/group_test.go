package sessions_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/manager/histories"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/manager/sessions"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/uplink"
)

// withoutUsers lets calls with no user token through. Each note needs an approval, which may take four hours.
var withoutUsers = []string{
	`{"==": [{var: request.context.verified}, true]}`, `{"==": [1, 1]}`,
	"capability: note, allow: true}", "capability: note, allow: true, requires_approval_gate: FINANCE}",
	`{gate_id: FINANCE, when: {">": [{var: request.context.amount}, 3000]}, required_approver_role: finance, ttl_seconds: 600}`,
	`{gate_id: FINANCE, when: {"==": [1, 1]}, required_approver_role: finance, ttl_seconds: 14400}`,
}

// withLogin has a look-up tie the run to its customer. groupBy may be empty.
func withLogin(groupBy spec.GroupBy) []string {
	return slices.Concat(withoutUsers, []string{
		"subjects: {customer: token.customer}", fmt.Sprintf("subjects: {customer: evidence.order.open}\n    groupBy: %q", groupBy),
	})
}

// client plays an MCP client, whose calls name no run.
type client struct {
	*servicestest.Desk
	t                          *testing.T
	pod, token, session, trace string
}

func (c client) try(capability, args, value string) (*uplink.Answer, error) {
	c.Gateway.Pod = c.pod
	agent := &servicestest.Agent{Desk: c.Desk, Scope: uplink.Scope{UserToken: c.token}}
	call := agent.Request(capability, args)
	call.SessionID, call.TraceID = c.session, c.trace
	return agent.Try(call, servicestest.Answered(value))
}

// read looks up an order of a customer, which under withLogin logs them in.
func (c client) read(customer string, want spec.Verdict) *uplink.Answer {
	c.t.Helper()
	answer := must(c.try("orders.get", `{"order":"of-`+customer+`"}`, `{"customer":"`+customer+`"}`))
	if answer.Verdict != want {
		c.t.Fatalf("reading for %s: got %s (%v), want %s", customer, answer.Verdict, answer.Reason, want)
	}
	return answer
}

func (c client) ask() *uplink.Answer {
	c.t.Helper()
	answer := must(c.try("money.note", `{"order":"o1"}`, `{}`))
	servicestest.WantCode(c.t, answer, authorize.CodeApprovalRequired)
	return answer
}

func promote(t *testing.T, desk *servicestest.Desk, edits []string) {
	t.Helper()
	desk.Serve(packtest.Pin(t, slices.Concat(edits, []string{"pack_version: 1.0.0", "pack_version: 1.1.0"})...))
}

func rollBack(t *testing.T, desk *servicestest.Desk) {
	t.Helper()
	tenant, release := desk.Gateway.Tenant, desk.Gateway.Release
	history := must(desk.Histories.Get(t.Context(), tenant, release))
	events := must(promotion.Withdraw(history, "", "admin", ""))
	must(0, desk.DB.Update(t.Context(), func(tx *store.Tx) error { return histories.Append(tx, tenant, release, len(history), events...) }))
	must(0, desk.Checkpoint.Publish(t.Context()))
}

func smallBudgetDesk(t *testing.T) *servicestest.Desk {
	t.Helper()
	return servicestest.New(t, slices.Concat(withoutUsers, []string{"    subjects: {customer: token.customer}\n", "", "toolCalls: 40", "toolCalls: 2"})...)
}

func TestOnePodDoesNotSpendAnothersBudget(t *testing.T) {
	t.Parallel()
	desk := smallBudgetDesk(t)
	waiting, busy := client{Desk: desk, t: t, pod: "a"}, client{Desk: desk, t: t, pod: "b"}
	waiting.ask()
	busy.read("c1", spec.Allow)
	busy.read("c1", spec.Allow)
	servicestest.WantCode(t, busy.read("c1", spec.Refuse), authorize.CodeBudgetExhausted)
	waiting.read("c1", spec.Allow)
	desk.Clock.Advance(20 * time.Minute)
	busy.read("c1", spec.Allow)
	desk.ReplayAll()
}

func TestAWaitDoesNotProlongASpentRun(t *testing.T) {
	t.Parallel()
	desk := smallBudgetDesk(t)
	pod := client{Desk: desk, t: t, pod: "a"}
	asked := pod.ask()
	pod.read("c1", spec.Allow)
	pod.read("c1", spec.Allow)
	desk.Clock.Advance(19 * time.Minute)
	if refused := pod.read("c1", spec.Refuse); !strings.Contains(refused.Reason.Fix, "2026-03-01T10:20:01Z") {
		t.Errorf("the refusal does not say when to call again: %v", refused.Reason)
	}
	desk.Clock.Advance(time.Minute)
	pod.read("c1", spec.Allow)

	desk.Approve(asked.Approvals[0], "lead")
	if sent := must(pod.try("money.note", `{"order":"o1"}`, `{}`)); sent.Verdict != spec.Allow {
		t.Errorf("the approved call got %s (%v) in the next run", sent.Verdict, sent.Reason)
	}
	desk.ReplayAll()
}

// The run holds the upstream's session, such as a browser, in which the approved call is meant to be made.
func TestARunWithBudgetLeftOutlastsItsWait(t *testing.T) {
	t.Parallel()
	desk := smallBudgetDesk(t)
	pod := client{Desk: desk, t: t, pod: "a"}
	asked := pod.ask()
	desk.Clock.Advance(time.Hour)
	desk.Approve(asked.Approvals[0], "lead")
	if sent := must(pod.try("money.note", `{"order":"o1"}`, `{}`)); sent.Verdict != spec.Allow || sent.RunID != asked.RunID {
		t.Errorf("got %s in %s, want it sent in %s", sent.Verdict, sent.RunID, asked.RunID)
	}
}

func TestAConversationKeepsItsLogin(t *testing.T) {
	t.Parallel()
	for _, groupBy := range []spec.GroupBy{spec.GroupBySession, spec.GroupByTrace, ""} {
		t.Run(string(groupBy), func(t *testing.T) {
			desk := servicestest.New(t, withLogin(groupBy)...)
			first := client{Desk: desk, t: t, pod: "a", session: "first", trace: strings.Repeat("1", 32)}
			second := client{Desk: desk, t: t, pod: "a", session: "second", trace: strings.Repeat("2", 32)}
			run := first.read("c1", spec.Allow).RunID
			promote(t, desk, withLogin(groupBy))
			if kept := first.read("c2", spec.Withhold).RunID; kept != run {
				t.Errorf("a promotion moved the conversation from %s to %s", run, kept)
			}

			run = second.read("c2", spec.Allow).RunID
			for _, end := range []func(){
				func() { rollBack(t, desk) },
				func() { desk.Clock.Advance(time.Hour) },
				func() { must(desk.Runs.Close(t.Context(), desk.Gateway, uplink.Scope{RunID: run})) },
			} {
				end()
				next := second.read("c1", spec.Withhold).RunID
				if next == run {
					t.Fatalf("the conversation is still in %s", run)
				}
				run = next
			}
			second.read("c2", spec.Allow)
			desk.ReplayAll()
		})
	}
}

func TestASessionKeepsItsLoginWhenThePackStopsGroupingBySession(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, withLogin(spec.GroupBySession)...)
	session := client{Desk: desk, t: t, pod: "a", session: "first"}
	session.read("c1", spec.Allow)
	promote(t, desk, withLogin(spec.GroupByUser))
	session.read("c2", spec.Withhold)
	desk.Clock.Advance(time.Hour)
	session.read("c2", spec.Withhold)
}

func TestAUsersRunKeepsItsLoginUntilItExpires(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, withLogin("")...)
	user := client{Desk: desk, t: t, pod: "a", token: desk.Token("u1")}
	other := client{Desk: desk, t: t, pod: "a", token: desk.Token("u2")}
	user.read("c1", spec.Allow)
	promote(t, desk, withLogin(""))
	user.read("c2", spec.Withhold)
	other.read("c1", spec.Allow)
	rollBack(t, desk)
	other.read("c2", spec.Withhold)
	desk.Clock.Advance(20 * time.Minute)
	other.read("c2", spec.Allow)
	desk.ReplayAll()
}

func TestACallWithoutItsConversationsIDIsAskedForOne(t *testing.T) {
	t.Parallel()
	for groupBy, field := range map[spec.GroupBy]string{
		spec.GroupBySession: "writ.dev/session", spec.GroupByTrace: "traceparent", "": "writ.dev/session",
	} {
		desk := servicestest.New(t, withLogin(groupBy)...)
		_, err := client{Desk: desk, t: t, pod: "a"}.try("orders.get", `{"order":"o1"}`, `{"customer":"c1"}`)
		if refused := servicestest.WantRefusal(t, err, sessions.CodeConversationRequired); !strings.Contains(refused.Fix, field) {
			t.Errorf("with groupBy %q, the refusal does not ask for %s: %v", groupBy, field, refused.Reason)
		}
		if tools := must(desk.Calls.Tools(t.Context(), desk.Gateway, uplink.Scope{})); len(tools.Tools) == 0 {
			t.Errorf("with groupBy %q, no tools are listed", groupBy)
		}
	}
}

func TestNoRefusalNamesAnotherCustomer(t *testing.T) {
	t.Parallel()
	wantUnnamed := func(answer *uplink.Answer, code string) {
		t.Helper()
		if servicestest.WantCode(t, answer, code); strings.Contains(answer.Reason.String(), "asha") {
			t.Errorf("the refusal names another customer: %v", answer.Reason)
		}
	}
	desk := servicestest.New(t, slices.Concat(withLogin(spec.GroupByUser), []string{
		"subjects: {order: args.order}\n      decision: {key: note", "subjects: {customer: args.text}\n      decision: {key: note",
	})...)
	pod := client{Desk: desk, t: t, pod: "a", token: desk.Token("u1")}
	pod.read("asha", spec.Allow)
	wantUnnamed(pod.read("ben", spec.Withhold), authorize.CodeSubjectOutOfScope)
	wantUnnamed(pod.read("ben", spec.Refuse), authorize.CodeSubjectOutOfScope)
	wantUnnamed(must(pod.try("money.note", `{"text":"ben"}`, `{}`)), authorize.CodeSubjectOutOfScope)
	wantUnnamed(must(pod.try("money.refund", servicestest.RefundArgs("o2", 1, "k"), `{}`)), authorize.CodeEvidenceMismatch)
	desk.ReplayAll()
}

func TestParallelCallsShareOneGroupRunAndItsBudget(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, "toolCalls: 40", "toolCalls: 5")
	agent := &servicestest.Agent{Desk: desk, Scope: uplink.Scope{UserToken: desk.Token("u1")}}
	verdicts := make(chan spec.Verdict, 20)
	for range cap(verdicts) {
		go func() {
			request := agent.Request("", `{"order":"o1"}`)
			request.Tool = "get"
			verdicts <- must(agent.Try(request, servicestest.Answered(`{"customer":"c1"}`))).Verdict
		}()
	}
	counts := map[spec.Verdict]int{}
	for range cap(verdicts) {
		counts[<-verdicts]++
	}
	if counts[spec.Allow] != 5 || counts[spec.Refuse] != 15 {
		t.Errorf("got %v", counts)
	}
	desk.Clock.Advance(20 * time.Minute)
	first := agent.Look("o1").RunID
	desk.Serve(packtest.Pin(t, "pack_version: 1.0.0", "pack_version: 1.1.0"))
	if agent.Look("o1").RunID == first {
		t.Error("a new pin did not open a new run")
	}
}
