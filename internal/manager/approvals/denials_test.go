package approvals_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/manager/approvals"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/uplink"
)

const denialWeek = 7 * 24 * time.Hour

func denialBallot(desk *servicestest.Desk, id, user, reason string) approvals.Ballot {
	return approvals.Ballot{Tenant: desk.Gateway.Tenant, Approval: id, Vote: model.Vote{User: user, Groups: []string{"finance"}, Reason: reason}}
}

// denyRefund has u1's refund of 4,200 on o1 denied, and returns the request.
func denyRefund(t *testing.T, desk *servicestest.Desk) string {
	t.Helper()
	id := desk.Open("u1").Ask()
	must(desk.Approvals.Vote(t.Context(), denialBallot(desk, id, "lead", "the teapot never came back")))
	return id
}

// refundWithTotal reads o1 as having a total, in a new run, and then asks for a refund of 4,200.
func refundWithTotal(desk *servicestest.Desk, user, total, key string, want spec.Verdict) *uplink.Answer {
	agent := desk.Open(user)
	agent.Call("orders.get", `{"order":"o1"}`, `{"customer":"c1","total":`+total+`}`, spec.Allow)
	return agent.Refund("o1", 4200, key, want)
}

func promoteWith(t *testing.T, desk *servicestest.Desk, edits ...string) {
	t.Helper()
	desk.Serve(packtest.Pin(t, append(edits, "pack_version: 1.0.0", "pack_version: 1.1.0")...))
}

func openRequests(t *testing.T, desk *servicestest.Desk) (ids []string) {
	t.Helper()
	page := must(store.List(t.Context(), desk.DB, (*store.Tx).Approvals, store.Query{}))
	for _, approval := range page.Items {
		if state := approval.StateAt(page.Now); state == model.ApprovalPending || state == model.ApprovalApproved {
			ids = append(ids, approval.ID)
		}
	}
	return ids
}

func TestRestoringAGatesTTLRevivesNothing(t *testing.T) {
	t.Parallel()
	for name, denied := range map[string]bool{"denied": true, "unanswered": false} {
		t.Run(name, func(t *testing.T) {
			desk := servicestest.New(t)
			agent := desk.Open("u1")
			desk.Approve(agent.Ask(), "lead")
			desk.Cluster.Gate[0].TTL = "1s"
			desk.Clock.Advance(2 * time.Second)
			second, want := agent.Refund("o1", 4200, "k", spec.Pending).Approvals[0], spec.Pending
			if denied {
				must(desk.Vote(second, "lead", false))
				want = spec.Refuse
			}
			desk.Cluster.Gate[0].TTL = ""
			agent.Refund("o1", 4200, "k", want)
			desk.ReplayAll()
		})
	}
}

func TestADenialRefusesItsArgumentsWhateverElseChanges(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		user, total, key string
		wait             time.Duration
		pack             []string
	}{
		"the request expires":     {user: "u1", total: "9000", key: "k", wait: denialWeek - time.Minute},
		"the evidence":            {user: "u1", total: "9001", key: "k"},
		"the key":                 {user: "u1", total: "9000", key: "other"},
		"the user":                {user: "u2", total: "9000", key: "other"},
		"the pin":                 {user: "u1", total: "9000", key: "k", pack: []string{}},
		"the gate is not needed":  {user: "u1", total: "9000", key: "other", wait: time.Hour, pack: []string{"3000", "5000", "3000", "5000"}},
		"the subjects' type name": {user: "u1", total: "9000", key: "other", pack: append(slices.Repeat([]string{"{order: args.order", "{sale: args.order"}, 3), "[customer, order]", "[customer, sale]")},
	} {
		t.Run(name, func(t *testing.T) {
			desk := servicestest.New(t)
			id := denyRefund(t, desk)
			if desk.Clock.Advance(c.wait); c.pack != nil {
				promoteWith(t, desk, c.pack...)
			}
			answer := refundWithTotal(desk, c.user, c.total, c.key, spec.Refuse)
			servicestest.WantCode(t, answer, authorize.CodeApprovalDenied)
			if message := answer.Reason.Message; !strings.Contains(message, id) || strings.Contains(message, "teapot") != (c.user == "u1") {
				t.Errorf("%s is told %q; only the requester should get the reason", c.user, message)
			}
			if open := openRequests(t, desk); len(open) > 0 {
				t.Errorf("it asked again, as %v", open)
			}
			desk.ReplayAll()
		})
	}
}

func TestADenialRefusesNothingElse(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	desk.Approve(refundWithTotal(desk, "u1", "9000", "first", spec.Pending).Approvals[0], "lead")
	refundWithTotal(desk, "u1", "9000", "first", spec.Allow)
	denyRefund(t, desk)
	refundWithTotal(desk, "u1", "9000", "first", spec.Repeat)
	desk.Pay("u1", "o2", 4200, "another-order", spec.Pending)
	desk.Clock.Advance(time.Hour)
	desk.Pay("u1", "o1", 100, "another-amount", spec.Allow)
}

func TestADenialOfACallWithNoSubjectsIsItsRequestersAlone(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t,
		"    - capability: money.note\n      subjects: {order: args.order}\n", "    - capability: money.note\n",
		"capability: note, allow: true}", "capability: note, allow: true, requires_approval_gate: FINANCE}",
		`when: {">": [{var: request.context.amount}, 3000]}`, "when: true", "    subjects: {customer: token.customer}\n", "")
	note := func(user string, want spec.Verdict) *uplink.Answer {
		return desk.Open(user).Call("money.note", `{"text":"close my account"}`, `{}`, want)
	}
	theirs := note("u2", spec.Pending).Approvals[0]
	must(desk.Vote(note("u1", spec.Pending).Approvals[0], "lead", false))
	desk.Approve(theirs, "lead")
	note("u2", spec.Allow)
	desk.Clock.Advance(time.Hour)
	desk.Gateway.ServiceAccount = "other"
	servicestest.WantCode(t, note("U1", spec.Refuse), authorize.CodeApprovalDenied)
}

func TestAnUpheldEscalationAndAWithheldResultLastLikeADenial(t *testing.T) {
	t.Parallel()
	desk := withEscalationDesk(t)
	agent := desk.Open("u1")
	agent.LookAtRisky("o1", "")
	must(desk.Vote(agent.Refund("o1", 100, "a", spec.Escalate).Approvals[0], "lead", false))
	desk.Clock.Advance(denialWeek - time.Minute)
	servicestest.WantCode(t, desk.Pay("u1", "o1", 100, "b", spec.Refuse), authorize.CodeEscalationUpheld)
	desk.Pay("u1", "o1", 99, "c", spec.Allow)
	desk.ReplayAll()

	desk = servicestest.New(t, withReview...)
	must(desk.Vote(desk.Open("u1").Call("orders.file", `{}`, `{}`, spec.Withhold).Approvals[0], "lead", false))
	desk.Clock.Advance(denialWeek - time.Minute)
	servicestest.WantCode(t, desk.Open("u1").Call("orders.file", `{}`, `{}`, spec.Refuse), authorize.CodeOutputDenied)
	desk.Open("u2").Call("orders.file", `{}`, `{}`, spec.Withhold)
	desk.ReplayAll()
}

func TestADenialOutranksAnApprovalThatAGatewayWouldExecute(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, servicestest.WithExecute...)
	desk.ApproveAfterClose()
	must(desk.Vote(refundWithTotal(desk, "u2", "9000", "b", spec.Pending).Approvals[0], "second-lead", false))
	if desk.CarryOut(servicestest.SameOrder, servicestest.Answered(`{}`)) {
		t.Error("it was carried out")
	}
	if open := openRequests(t, desk); len(open) > 0 {
		t.Errorf("%v still looks as if it could be sent", open)
	}
}

func TestANewerRequestReplacesTheOlder(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		total, key string
		promote    bool
	}{"evidence": {"9001", "k", false}, "key": {"9000", "other", false}, "pin": {"9000", "k", true}} {
		t.Run(name, func(t *testing.T) {
			desk := servicestest.New(t)
			first := desk.Open("u1").Ask()
			if c.promote {
				promoteWith(t, desk)
			}
			second := refundWithTotal(desk, "u1", c.total, c.key, spec.Pending).Approvals[0]
			if open := openRequests(t, desk); !slices.Equal(open, []string{second}) {
				t.Fatalf("%v are open, want only %s", open, second)
			}
			desk.Approve(second, "lead")
			_, err := desk.Vote(first, "deputy", false)
			if servicestest.WantRefusal(t, err, authorize.CodeApprovalClosed); !strings.Contains(err.Error(), second) {
				t.Errorf("%v does not name the request to answer", err)
			}
			refundWithTotal(desk, "u1", c.total, c.key, spec.Allow)
			desk.ReplayAll()
		})
	}
}

func TestANewerEscalationReplacesTheOlder(t *testing.T) {
	t.Parallel()
	desk := withEscalationDesk(t)
	agent := desk.Open("u1")
	agent.LookAtRisky("o1", "")
	agent.Refund("o1", 100, "a", spec.Escalate)
	second := agent.Refund("o1", 100, "b", spec.Escalate).Approvals[0]
	if open := openRequests(t, desk); !slices.Equal(open, []string{second}) {
		t.Errorf("%v are open, want only %s", open, second)
	}
}

func TestACallThatWaitsOnAReplacedRequestDoesNotReplaceItsSuccessor(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, "  runs:\n", "  runs:\n    approvalWait: 300ms\n")
	agent := desk.Open("u1")
	agent.Look("o1")
	waiting := agent.Request("money.refund", servicestest.RefundArgs("o1", 4200, "k"))
	waiting.WaitMS = nil
	answered := make(chan *uplink.Answer)
	go func() { answered <- must(agent.Try(waiting, servicestest.Answered(`{}`))) }()
	for len(openRequests(t, desk)) == 0 {
		time.Sleep(time.Millisecond)
	}
	second := refundWithTotal(desk, "u1", "9001", "k", spec.Pending).Approvals[0]
	if answer, open := <-answered, openRequests(t, desk); answer.Verdict != spec.Pending || !slices.Equal(open, []string{second}) {
		t.Errorf("the first call got %s and %v are open, want only %s", answer.Verdict, open, second)
	}
}

func TestADenialLastsForItsGatesDenialTTLFromWhenItWasGiven(t *testing.T) {
	t.Parallel()
	for ttl, lasts := range map[spec.Duration]time.Duration{"": denialWeek, "1m": time.Minute, "720h": 720 * time.Hour} {
		desk := servicestest.New(t)
		desk.Cluster.Gate[0].DenialTTL = ttl
		id := desk.Open("u1").Ask()
		desk.Clock.Advance(5 * time.Minute)
		must(desk.Vote(id, "lead", false))
		desk.Cluster.Gate[0].DenialTTL = "1s"
		desk.Clock.Advance(lasts - time.Second)
		refundWithTotal(desk, "u1", "9000", "k", spec.Refuse)
		desk.Clock.Advance(time.Second)
		if again := refundWithTotal(desk, "u1", "9000", "k", spec.Pending).Approvals[0]; again == id {
			t.Errorf("denialTTL %q: the denied request is open again", ttl)
		}
	}
}

func TestAnApproverLiftsADenialAndApprovesNothing(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	earlier := refundWithTotal(desk, "u2", "9000", "b", spec.Pending).Approvals[0]
	desk.Approve(earlier, "lead")
	id := denyRefund(t, desk)
	lift := func(id, user string, groups ...string) error {
		_, err := desk.Approvals.Lift(t.Context(), approvals.Ballot{Tenant: desk.Gateway.Tenant, Approval: id, Vote: model.Vote{User: user, Groups: groups, Reason: "it came"}})
		return err
	}
	servicestest.WantRefusal(t, lift(id, "oidc:U1", "finance"), authorize.CodeSelfApproval)
	servicestest.WantRefusal(t, lift(id, "stranger"), authorize.CodeNotAnApprover)
	servicestest.WantRefusal(t, lift(earlier, "deputy", "finance"), authorize.CodeApprovalClosed)
	refundWithTotal(desk, "u1", "9000", "k", spec.Refuse)

	must(0, lift(id, "deputy", "finance"))
	_, err := desk.Vote(id, "deputy", true)
	servicestest.WantRefusal(t, err, authorize.CodeApprovalClosed)
	refundWithTotal(desk, "u2", "9000", "b", spec.Pending)
	desk.Approve(refundWithTotal(desk, "u1", "9000", "k", spec.Pending).Approvals[0], "lead")
	refundWithTotal(desk, "u1", "9000", "k", spec.Allow)
	desk.ReplayAll()
}

func TestADeliberateRepeatNeedsItsOwnApprovalAndADenialRefusesIt(t *testing.T) {
	t.Parallel()
	const args = `{"order":"o1","amount":4200}`
	desk := servicestest.New(t)
	refund := func(repeats string, want spec.Verdict) *uplink.Answer {
		t.Helper()
		agent := desk.Open("u1")
		agent.Look("o1")
		call := agent.Request("money.refund", args)
		call.Repeats = repeats
		answer := must(agent.Try(call, servicestest.Answered(`{}`)))
		if answer.Verdict != want {
			t.Fatalf("got %s (%v), want %s", answer.Verdict, answer.Reason, want)
		}
		return answer
	}
	desk.Approve(refund("", spec.Pending).Approvals[0], "lead")
	paid := refund("", spec.Allow).Operation
	must(desk.Vote(refund(paid, spec.Pending).Approvals[0], "lead", false))
	desk.Clock.Advance(time.Hour)
	servicestest.WantCode(t, refund(paid, spec.Refuse), authorize.CodeApprovalDenied)
	refund("", spec.Repeat)
}

func TestOnlyItsRequesterIsToldWhyAnEscalationWasUpheld(t *testing.T) {
	t.Parallel()
	desk := withEscalationDesk(t)
	agent := desk.Open("u1")
	agent.LookAtRisky("o1", "")
	must(desk.Approvals.Vote(t.Context(), denialBallot(desk, agent.Refund("o1", 100, "a", spec.Escalate).Approvals[0], "lead", "a stolen card")))
	for _, user := range []string{"u1", "u2"} {
		if message := desk.Pay(user, "o1", 99, "variant", spec.Refuse).Reason.Message; strings.Contains(message, "stolen") != (user == "u1") {
			t.Errorf("%s is told %q", user, message)
		}
	}
}
