package runs_test

import (
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/runs"
	"github.com/writ-dev/writ/internal/runs/runstest"
	"github.com/writ-dev/writ/internal/uplink"
)

// ask leaves a refund of 4,200 pending, and returns its request.
func ask(agent *runstest.Agent) string {
	agent.Look("o1")
	return agent.Refund("o1", 4200, "k", spec.Pending).Approvals[0]
}

func TestWhoMayVote(t *testing.T) {
	desk := runstest.New(t)
	desk.Cluster.Gate[0].Quorum = 2
	agent := desk.Open("u1")
	id := ask(agent)
	for _, requester := range []string{"u1", "https://id.example#u1", "system:serviceaccount:shop:agent"} {
		_, err := desk.Vote(id, requester, true)
		wantRefusal(t, err, authorize.CodeSelfApproval)
	}
	ballot := runs.Ballot{Tenant: desk.Gateway.Tenant, Approval: id, User: "lead", Approve: true}
	_, err := desk.Service.Vote(t.Context(), ballot)
	wantRefusal(t, err, authorize.CodeNotAnApprover)
	ballot.Groups = []string{"finance"}
	_, err = desk.Service.Vote(t.Context(), ballot)
	wantRefusal(t, err, authorize.CodeApprovalMismatch)

	desk.Approve(id, "lead")
	_, err = desk.Vote(id, "lead", true)
	wantRefusal(t, err, authorize.CodeDuplicateVote)
	agent.Refund("o1", 4200, "k", spec.Pending)
	desk.Approve(id, "deputy")
	agent.Refund("o1", 4200, "k", spec.Allow)
	_, err = desk.Vote(id, "third", false)
	wantRefusal(t, err, authorize.CodeApprovalClosed)
}

func TestTheGateIsReadAgainAtRedemption(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*runstest.Desk)
		want spec.Verdict
	}{
		"unchanged":        {func(*runstest.Desk) {}, spec.Allow},
		"approver removed": {func(d *runstest.Desk) { d.Cluster.Gate[0].Groups = []string{"legal"} }, spec.Pending},
		"quorum raised":    {func(d *runstest.Desk) { d.Cluster.Gate[0].Quorum = 2 }, spec.Pending},
		"ttl shortened":    {func(d *runstest.Desk) { d.Cluster.Gate[0].TTL = "1s"; d.Clock.Advance(time.Second) }, spec.Pending},
		"role changed":     {func(d *runstest.Desk) { d.Cluster.Gate[0].Role = "intern" }, spec.Fail},
		"deleted":          {func(d *runstest.Desk) { d.Cluster.Gate = nil }, spec.Fail},
		"doubled":          {func(d *runstest.Desk) { d.Cluster.Gate = append(d.Cluster.Gate, d.Cluster.Gate[0]) }, spec.Fail},
	} {
		t.Run(name, func(t *testing.T) {
			desk := runstest.New(t)
			agent := desk.Open("u1")
			desk.Approve(ask(agent), "lead")
			c.edit(desk)
			agent.Refund("o1", 4200, "k", c.want)
		})
	}
}

func TestAnApprovalBindsTheDestinationAndEveryDigit(t *testing.T) {
	desk := runstest.New(t)
	agent := desk.Open("u1")
	agent.Look("o1")
	refund := func(ref string, want spec.Verdict) *uplink.Answer {
		return agent.Call("money.refund", `{"order":"o1","amount":4200,"ref":`+ref+`}`, `{}`, want)
	}
	desk.Approve(refund("9007199254740993", spec.Pending).Approvals[0], "lead")
	refund("9007199254740992", spec.Pending)

	run := must(desk.Ledger.Runs(t.Context(), ledger.Query{})).Items[0]
	capability := must(desk.Ledger.Pin(t.Context(), run.Tenant, run.Pin)).Tool("money.refund").Capability
	elsewhere := spec.Connection{URL: "https://elsewhere.example", Credential: &spec.Credential{}}
	must(0, desk.Ledger.PublishCapability(t.Context(), run.Tenant, capability, elsewhere))
	desk.Approve(refund("9007199254740993", spec.Pending).Approvals[0], "lead")
	refund("9007199254740993", spec.Allow)
}

func TestAnApprovalOutlivesRunManagerAndAFailedAttempt(t *testing.T) {
	desk := runstest.New(t)
	id := ask(desk.Open("u1"))
	desk.Restart()
	agent := desk.Open("u1")
	if again := ask(agent); again != id {
		t.Fatalf("a new run made the request %s beside %s", again, id)
	}
	desk.Approve(id, "lead")
	failed := must(agent.Try(agent.Request("money.refund", runstest.RefundArgs("o1", 4200, "k")), spec.Result{Delivery: spec.NotSent}))
	if paid := agent.Refund("o1", 4200, "k", spec.Allow); failed.Outcome != spec.NotApplied || paid.Operation != failed.Operation {
		t.Errorf("got %+v after %+v", paid, failed)
	}
}

func TestAWaitingCallGoesOutWhenItIsApproved(t *testing.T) {
	desk := runstest.New(t, "  runs:\n", "  runs:\n    approvalWait: 30s\n")
	agent := desk.Open("u1")
	agent.Look("o1")
	request := agent.Request("money.refund", runstest.RefundArgs("o1", 4200, "k"))
	request.WaitMS = nil
	answered := make(chan *uplink.Answer)
	go func() { answered <- must(agent.Try(request, runstest.Answered(`{}`))) }()
	var pending []ledger.Approval
	for len(pending) == 0 {
		time.Sleep(time.Millisecond)
		pending = must(desk.Ledger.Approvals(t.Context(), ledger.Query{State: "pending"})).Items
	}
	desk.Approve(pending[0].ID, "lead")
	if answer := <-answered; answer.Outcome != spec.Confirmed {
		t.Errorf("got %+v", answer)
	}
}

func TestTheRunsClockRestartsWithTheAnswer(t *testing.T) {
	desk := runstest.New(t, "wallClock: 20m", "wallClock: 1m")
	agent := desk.Open("u1")
	id := ask(agent)
	desk.Clock.Advance(3 * time.Minute)
	desk.Approve(id, "lead")
	agent.Look("o1")
	desk.Clock.Advance(time.Minute)
	wantCode(t, agent.Refund("o1", 4200, "k", spec.Fail), authorize.CodeRunExpired)
}
