package runs_test

import (
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/runs/runstest"
	"github.com/writ-dev/writ/internal/uplink"
)

// withLimit is the edit that gives the desk pack one limit on refunds.
func withLimit(fields string) []string {
	return []string{"  context: {verified", "  limits: [{name: cap, capabilities: [money.refund], " + fields + "}]\n  context: {verified"}
}

// pay looks an order up and refunds it, in a new run.
func pay(desk *runstest.Desk, user, order string, amount int, key string, want spec.Verdict) *uplink.Answer {
	agent := desk.Open(user)
	agent.Look(order)
	return agent.Refund(order, amount, key, want)
}

func TestALimitAddsUpWritesInItsScope(t *testing.T) {
	for per, want := range map[string]struct{ otherUser, otherOrder spec.Verdict }{
		"release":       {spec.Refuse, spec.Refuse},
		"user":          {spec.Allow, spec.Refuse},
		"subject.order": {spec.Refuse, spec.Allow},
	} {
		t.Run(per, func(t *testing.T) {
			desk := runstest.New(t, withLimit("per: "+per+", amount: {INR: 1000}")...)
			pay(desk, "u1", "o1", 800, "a", spec.Allow)
			desk.Restart()
			wantCode(t, pay(desk, "u1", "o1", 201, "b", spec.Refuse), authorize.CodeLimitExceeded)
			pay(desk, "u2", "o1", 800, "c", want.otherUser)
			pay(desk, "u1", "o2", 800, "d", want.otherOrder)
			replayAll(t, desk)
		})
	}
}

func TestALimitIsExactToTheMinorUnit(t *testing.T) {
	desk := runstest.New(t, withLimit("per: user, amount: {INR: 10}")...)
	agent := desk.Open("u1")
	for _, step := range []struct {
		amount string
		want   spec.Verdict
	}{{"1.1", spec.Allow}, {"2.2", spec.Allow}, {"6.71", spec.Refuse}, {"6.7", spec.Allow}} {
		agent.Look("o1")
		agent.Call("money.refund", `{"order":"o1","amount":`+step.amount+`,"key":"`+step.amount+`"}`, `{}`, step.want)
	}
}

func TestALimitsWindowSlides(t *testing.T) {
	desk := runstest.New(t, withLimit("per: user, calls: 1, window: 1h")...)
	pay(desk, "u1", "o1", 10, "a", spec.Allow)
	desk.Clock.Advance(59 * time.Minute)
	pay(desk, "u1", "o2", 10, "b", spec.Refuse)
	desk.Clock.Advance(2 * time.Minute)
	pay(desk, "u1", "o2", 10, "b", spec.Allow)
}

func TestOnlyAWriteKnownNotToHaveHappenedFreesItsShare(t *testing.T) {
	desk := runstest.New(t, withLimit("per: user, calls: 1")...)
	agent := desk.Open("u1")
	for _, step := range []struct {
		order  string
		result spec.Result
		want   spec.Outcome
	}{{"o1", spec.Result{Delivery: spec.Answered, Status: 422}, spec.NotApplied}, {"o2", spec.Result{Delivery: spec.Lost}, spec.Unknown}} {
		agent.Look(step.order)
		if answer := must(agent.Try(agent.Request("money.refund", runstest.RefundArgs(step.order, 10, step.order)), step.result)); answer.Outcome != step.want {
			t.Fatalf("%s: got %+v, want %s", step.order, answer, step.want)
		}
	}
	wantCode(t, pay(desk, "u1", "o3", 10, "c", spec.Refuse), authorize.CodeLimitExceeded)
}

func TestANewVersionResetsNoTotal(t *testing.T) {
	desk := runstest.New(t, withLimit("per: user, amount: {INR: 1000}")...)
	pay(desk, "u1", "o1", 800, "a", spec.Allow)
	desk.Serve(packtest.Pin(t, append(withLimit("per: user, amount: {INR: 1500}"), "pack_version: 1.0.0", "pack_version: 1.1.0")...))
	pay(desk, "u1", "o2", 800, "b", spec.Refuse)
	pay(desk, "u1", "o2", 700, "c", spec.Allow)
}

func TestSplittingARefundDoesNotAvoidItsGate(t *testing.T) {
	desk := runstest.New(t, withLimit("per: subject.order, amount: {INR: 3000}, gate: FINANCE")...)
	pay(desk, "u1", "o1", 2100, "a", spec.Allow)
	agent := desk.Open("u1")
	agent.Look("o1")
	desk.Approve(agent.Refund("o1", 2100, "b", spec.Pending).Approvals[0], "finance-lead")
	agent.Refund("o1", 2100, "b", spec.Allow)
	pay(desk, "u1", "o1", 1, "c", spec.Pending)
	replayAll(t, desk)
}
