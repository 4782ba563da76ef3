package approvals_test

import (
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/manager/approvals"
	"github.com/writ-dev/writ/internal/manager/commands"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/uplink"
)

func TestWhoMayVote(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	desk.Cluster.Gate[0].Quorum = 2
	agent := desk.Open("u1")
	id := agent.Ask()
	for _, requester := range []string{"u1", "https://id.example#u1", "system:serviceaccount:shop:agent"} {
		_, err := desk.Vote(id, requester, true)
		servicestest.WantRefusal(t, err, authorize.CodeSelfApproval)
	}
	ballot := approvals.Ballot{Tenant: desk.Gateway.Tenant, Approval: id, Vote: model.Vote{User: "lead", Approve: true}}
	_, err := desk.Approvals.Vote(t.Context(), ballot)
	servicestest.WantRefusal(t, err, authorize.CodeNotAnApprover)
	ballot.Groups = []string{"finance"}
	_, err = desk.Approvals.Vote(t.Context(), ballot)
	servicestest.WantRefusal(t, err, authorize.CodeApprovalMismatch)

	desk.Approve(id, "lead")
	_, err = desk.Vote(id, "lead", true)
	servicestest.WantRefusal(t, err, authorize.CodeDuplicateVote)
	agent.Refund("o1", 4200, "k", spec.Pending)
	desk.Approve(id, "deputy")
	agent.Refund("o1", 4200, "k", spec.Allow)
	_, err = desk.Vote(id, "third", false)
	servicestest.WantRefusal(t, err, authorize.CodeApprovalClosed)
}

func TestTheGateIsReadAgainAtRedemption(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		edit func(*servicestest.Desk)
		want spec.Verdict
	}{
		"unchanged":        {func(*servicestest.Desk) {}, spec.Allow},
		"approver removed": {func(d *servicestest.Desk) { d.Cluster.Gate[0].Groups = []string{"legal"} }, spec.Pending},
		"quorum raised":    {func(d *servicestest.Desk) { d.Cluster.Gate[0].Quorum = 2 }, spec.Pending},
		"ttl shortened":    {func(d *servicestest.Desk) { d.Cluster.Gate[0].TTL = "1s"; d.Clock.Advance(time.Second) }, spec.Pending},
		"role changed":     {func(d *servicestest.Desk) { d.Cluster.Gate[0].Role = "intern" }, spec.Fail},
		"deleted":          {func(d *servicestest.Desk) { d.Cluster.Gate = nil }, spec.Fail},
		"doubled":          {func(d *servicestest.Desk) { d.Cluster.Gate = append(d.Cluster.Gate, d.Cluster.Gate[0]) }, spec.Fail},
	} {
		t.Run(name, func(t *testing.T) {
			desk := servicestest.New(t)
			agent := desk.Open("u1")
			desk.Approve(agent.Ask(), "lead")
			c.edit(desk)
			agent.Refund("o1", 4200, "k", c.want)
		})
	}
}

func TestAnApprovalBindsTheDestinationAndEveryDigit(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	agent := desk.Open("u1")
	agent.Look("o1")
	refund := func(ref string, want spec.Verdict) *uplink.Answer {
		return agent.Call("money.refund", `{"order":"o1","amount":4200,"ref":`+ref+`}`, `{}`, want)
	}
	desk.Approve(refund("9007199254740993", spec.Pending).Approvals[0], "lead")
	refund("9007199254740992", spec.Pending)

	run := must(store.List(t.Context(), desk.DB, (*store.Tx).Runs, store.Query{})).Items[0]
	capability := must(desk.Catalog.Pin(t.Context(), run.Tenant, run.Pin)).Tool("money.refund").Capability
	elsewhere := spec.Connection{URL: "https://elsewhere.example", Credential: &spec.Credential{}}
	must(0, desk.Catalog.PublishCapability(t.Context(), run.Tenant, capability, elsewhere))
	desk.Approve(refund("9007199254740993", spec.Pending).Approvals[0], "lead")
	refund("9007199254740993", spec.Allow)
}

func TestAnApprovalOutlivesRunManagerAndAFailedAttempt(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	id := desk.Open("u1").Ask()
	desk.Restart()
	agent := desk.Open("u1")
	if again := agent.Ask(); again != id {
		t.Fatalf("a new run made the request %s beside %s", again, id)
	}
	desk.Approve(id, "lead")
	failed := must(agent.Try(agent.Request("money.refund", servicestest.RefundArgs("o1", 4200, "k")), spec.Result{Delivery: spec.NotSent}))
	if paid := agent.Refund("o1", 4200, "k", spec.Allow); failed.Outcome != spec.NotApplied || paid.Operation != failed.Operation {
		t.Errorf("got %+v after %+v", paid, failed)
	}
}

func TestTheRunsClockRestartsWithTheAnswer(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, "wallClock: 20m", "wallClock: 1m")
	agent := desk.Open("u1")
	id := agent.Ask()
	desk.Clock.Advance(3 * time.Minute)
	desk.Approve(id, "lead")
	agent.Look("o1")
	desk.Clock.Advance(time.Minute)
	servicestest.WantCode(t, agent.Refund("o1", 4200, "k", spec.Fail), authorize.CodeRunExpired)
}

func TestAVoteWithACommandCountsOnceAndOnlyOnTheVersionShown(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	desk.Cluster.Gate[0].Quorum = 3
	shown := desk.Approval(desk.Open("u1").Ask())
	vote := func(user string) (model.Approval, error) {
		ctx := commands.NewContext(t.Context(), commands.Command{ID: "by " + user, Version: commands.ApprovalVersion(shown)})
		return desk.Approvals.Vote(ctx, approvals.Ballot{
			Tenant: desk.Gateway.Tenant, Approval: shown.ID, Shown: shown.Digest,
			Vote: model.Vote{User: user, Groups: []string{"finance"}, Approve: true},
		})
	}
	for range 2 {
		if counted := must(vote("lead")); len(counted.Votes) != 1 {
			t.Fatalf("the votes are %+v", counted.Votes)
		}
	}
	_, err := vote("deputy")
	servicestest.WantRefusal(t, err, "changed")
}
