package runs_test

import (
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/runs/runstest"
)

// ashasNames are what Kubernetes may call the user of openAsAsha.
var ashasNames = []string{
	"oidc:asha@shop.example", "Asha@Shop.Example", "okta:a.rao", "a.rao", "https://other.example#U-17", "oidc:u-17",
	"arn:aws:sts::1:assumed-role/Staff/asha@shop.example",
}

func openAsAsha(desk *runstest.Desk) *runstest.Agent {
	return desk.OpenWith("u-17", map[string]any{"email": "asha@shop.example", "preferred_username": "a.rao"})
}

func TestNobodyAnswersTheirOwnRequestUnderAnotherName(t *testing.T) {
	for kind, askFor := range map[string]func(*runstest.Agent) string{
		"action": ask,
		"escalation": func(agent *runstest.Agent) string {
			lookAtRisky(agent, "o1", "")
			return agent.Refund("o1", 100, "a", spec.Escalate).Approvals[0]
		},
		"output": func(agent *runstest.Agent) string {
			return agent.Call("orders.file", `{}`, `{}`, spec.Withhold).Approvals[0]
		},
	} {
		t.Run(kind, func(t *testing.T) {
			desk := runstest.New(t, withReview...)
			desk.Cluster.Gate = append(desk.Cluster.Gate, spec.Gate{ID: authorize.DefaultEscalationGate, Role: "fraud", Groups: []string{"finance"}})
			id := askFor(openAsAsha(desk))
			for _, name := range ashasNames {
				_, err := desk.Vote(id, name, true)
				wantRefusal(t, err, authorize.CodeSelfApproval)
			}
			desk.Approve(id, "oidc:asha@bank.example")
		})
	}
}

func TestNobodyResolvesTheirOwnWriteUnderAnotherName(t *testing.T) {
	desk := runstest.New(t)
	agent := openAsAsha(desk)
	agent.Look("o1")
	lost := must(agent.Try(agent.Request("money.refund", runstest.RefundArgs("o1", 100, "k")), spec.Result{Delivery: spec.Lost}))
	resolve := func(by string) error {
		return desk.Service.Resolve(t.Context(), desk.Gateway.Tenant, lost.Operation, authorize.Resolution{By: by, Outcome: spec.NotApplied, Evidence: "books"})
	}
	for _, name := range ashasNames {
		wantRefusal(t, resolve(name), authorize.CodeSelfApproval)
	}
	must(0, resolve("oidc:lead@shop.example"))
}

func TestOnePersonCountsOnceUnderAnyName(t *testing.T) {
	desk := runstest.New(t)
	desk.Cluster.Gate[0].Quorum = 2
	agent := desk.Open("u1")
	id := ask(agent)
	desk.Approve(id, "asha@shop.example")
	for _, name := range []string{"Asha@shop.example", "oidc:asha@shop.example"} {
		_, err := desk.Vote(id, name, true)
		wantRefusal(t, err, authorize.CodeDuplicateVote)
	}
	agent.Refund("o1", 4200, "k", spec.Pending)
	desk.Approve(id, "basha@shop.example")
	agent.Refund("o1", 4200, "k", spec.Allow)
}

func TestAliasesTieNamesThatLookUnrelated(t *testing.T) {
	desk := runstest.New(t)
	desk.Cluster.Gate[0].Quorum = 2
	id := ask(desk.Open("u1"))
	vote := func(user string, aliases ...string) error {
		ballot := denialBallot(desk, id, user, "")
		ballot.Approve, ballot.Aliases, ballot.Shown = true, aliases, request(t, desk, id).Digest
		_, err := desk.Service.Vote(t.Context(), ballot)
		return err
	}
	wantRefusal(t, vote("oidc:rep@shop.example", "u1"), authorize.CodeSelfApproval)
	must(0, vote("oidc:lead@shop.example", "u-40"))
	wantRefusal(t, vote("https://id.example#u-40"), authorize.CodeDuplicateVote)
}

func TestVotesThatAnEarlierReleaseMiscountedSendNothing(t *testing.T) {
	for name, voters := range map[string][]string{"the requester": {"lead", "oidc:u1"}, "one person": {"lead", "oidc:Lead"}} {
		t.Run(name, func(t *testing.T) {
			desk := runstest.New(t)
			desk.Cluster.Gate[0].Quorum = 2
			agent := desk.Open("u1")
			stored := request(t, desk, ask(agent))
			stored.State = model.ApprovalApproved
			for _, voter := range voters {
				stored.Votes = append(stored.Votes, model.Vote{User: voter, Groups: []string{"finance"}, Approve: true})
			}
			must(0, desk.Ledger.Update(t.Context(), func(tx *ledger.Tx) error { return tx.SaveApproval(desk.Gateway.Tenant, stored) }))
			agent.Refund("o1", 4200, "k", spec.Pending)
			desk.Approve(stored.ID, "deputy")
			agent.Refund("o1", 4200, "k", spec.Allow)
		})
	}
}
