package runs_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/manager/releases"
	"github.com/writ-dev/writ/internal/runs"
	"github.com/writ-dev/writ/internal/runs/runstest"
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
	*runstest.Desk
	t                          *testing.T
	pod, token, session, trace string
}

func (c client) try(capability, args, value string) (*uplink.Answer, error) {
	c.Gateway.Pod = c.pod
	agent := &runstest.Agent{Desk: c.Desk, Scope: uplink.Scope{UserToken: c.token}}
	call := agent.Request(capability, args)
	call.SessionID, call.TraceID = c.session, c.trace
	return agent.Try(call, runstest.Answered(value))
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
	wantCode(c.t, answer, authorize.CodeApprovalRequired)
	return answer
}

func promote(t *testing.T, desk *runstest.Desk, edits []string) {
	t.Helper()
	desk.Serve(packtest.Pin(t, slices.Concat(edits, []string{"pack_version: 1.0.0", "pack_version: 1.1.0"})...))
}

func rollBack(t *testing.T, desk *runstest.Desk) {
	t.Helper()
	key := releases.Key{Tenant: desk.Gateway.Tenant, Namespace: desk.Gateway.Namespace, Name: desk.Gateway.Release}
	must(releases.New(desk.Ledger, desk.Guard, desk.Cluster).Withdraw(t.Context(), releases.Command{Key: key, By: "admin"}))
}

func smallBudgetDesk(t *testing.T) *runstest.Desk {
	t.Helper()
	return runstest.New(t, slices.Concat(withoutUsers, []string{"    subjects: {customer: token.customer}\n", "", "toolCalls: 40", "toolCalls: 2"})...)
}

func TestOnePodDoesNotSpendAnothersBudget(t *testing.T) {
	desk := smallBudgetDesk(t)
	waiting, busy := client{Desk: desk, t: t, pod: "a"}, client{Desk: desk, t: t, pod: "b"}
	waiting.ask()
	busy.read("c1", spec.Allow)
	busy.read("c1", spec.Allow)
	wantCode(t, busy.read("c1", spec.Refuse), authorize.CodeBudgetExhausted)
	waiting.read("c1", spec.Allow)
	desk.Clock.Advance(20 * time.Minute)
	busy.read("c1", spec.Allow)
	replayAll(t, desk)
}

func TestAWaitDoesNotProlongASpentRun(t *testing.T) {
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
	replayAll(t, desk)
}

// The run holds the upstream's session, such as a browser, in which the approved call is meant to be made.
func TestARunWithBudgetLeftOutlastsItsWait(t *testing.T) {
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
	for _, groupBy := range []spec.GroupBy{spec.GroupBySession, spec.GroupByTrace, ""} {
		t.Run(string(groupBy), func(t *testing.T) {
			desk := runstest.New(t, withLogin(groupBy)...)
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
				func() { must(desk.Service.Close(t.Context(), desk.Gateway, uplink.Scope{RunID: run})) },
			} {
				end()
				next := second.read("c1", spec.Withhold).RunID
				if next == run {
					t.Fatalf("the conversation is still in %s", run)
				}
				run = next
			}
			second.read("c2", spec.Allow)
			replayAll(t, desk)
		})
	}
}

func TestASessionKeepsItsLoginWhenThePackStopsGroupingBySession(t *testing.T) {
	desk := runstest.New(t, withLogin(spec.GroupBySession)...)
	session := client{Desk: desk, t: t, pod: "a", session: "first"}
	session.read("c1", spec.Allow)
	promote(t, desk, withLogin(spec.GroupByUser))
	session.read("c2", spec.Withhold)
	desk.Clock.Advance(time.Hour)
	session.read("c2", spec.Withhold)
}

func TestAUsersRunKeepsItsLoginUntilItExpires(t *testing.T) {
	desk := runstest.New(t, withLogin("")...)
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
	replayAll(t, desk)
}

func TestACallWithoutItsConversationsIDIsAskedForOne(t *testing.T) {
	for groupBy, field := range map[spec.GroupBy]string{
		spec.GroupBySession: "writ.dev/session", spec.GroupByTrace: "traceparent", "": "writ.dev/session",
	} {
		desk := runstest.New(t, withLogin(groupBy)...)
		_, err := client{Desk: desk, t: t, pod: "a"}.try("orders.get", `{"order":"o1"}`, `{"customer":"c1"}`)
		if refused := wantRefusal(t, err, runs.CodeConversationRequired); !strings.Contains(refused.Fix, field) {
			t.Errorf("with groupBy %q, the refusal does not ask for %s: %v", groupBy, field, refused.Reason)
		}
		if tools := must(desk.Service.Tools(t.Context(), desk.Gateway, uplink.Scope{})); len(tools.Tools) == 0 {
			t.Errorf("with groupBy %q, no tools are listed", groupBy)
		}
	}
}

func TestNoRefusalNamesAnotherCustomer(t *testing.T) {
	wantUnnamed := func(answer *uplink.Answer, code string) {
		t.Helper()
		if wantCode(t, answer, code); strings.Contains(answer.Reason.String(), "asha") {
			t.Errorf("the refusal names another customer: %v", answer.Reason)
		}
	}
	desk := runstest.New(t, slices.Concat(withLogin(spec.GroupByUser), []string{
		"subjects: {order: args.order}\n      decision: {key: note", "subjects: {customer: args.text}\n      decision: {key: note",
	})...)
	pod := client{Desk: desk, t: t, pod: "a", token: desk.Token("u1")}
	pod.read("asha", spec.Allow)
	wantUnnamed(pod.read("ben", spec.Withhold), authorize.CodeSubjectOutOfScope)
	wantUnnamed(pod.read("ben", spec.Refuse), authorize.CodeSubjectOutOfScope)
	wantUnnamed(must(pod.try("money.note", `{"text":"ben"}`, `{}`)), authorize.CodeSubjectOutOfScope)
	wantUnnamed(must(pod.try("money.refund", runstest.RefundArgs("o2", 1, "k"), `{}`)), authorize.CodeEvidenceMismatch)
	replayAll(t, desk)
}
