package approvals_test

import (
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/store"
)

// ashasNames are what Kubernetes may call the user of openAsAsha.
var ashasNames = []string{
	"oidc:asha@shop.example", "Asha@Shop.Example", "okta:a.rao", "a.rao", "https://other.example#U-17", "oidc:u-17",
	"arn:aws:sts::1:assumed-role/Staff/asha@shop.example",
}

func openAsAsha(desk *servicestest.Desk) *servicestest.Agent {
	return desk.OpenWith("u-17", map[string]any{"email": "asha@shop.example", "preferred_username": "a.rao"})
}

func TestNobodyAnswersTheirOwnRequestUnderAnotherName(t *testing.T) {
	t.Parallel()
	for kind, askFor := range map[string]func(*servicestest.Agent) string{
		"action": (*servicestest.Agent).Ask,
		"escalation": func(agent *servicestest.Agent) string {
			agent.LookAtRisky("o1", "")
			return agent.Refund("o1", 100, "a", spec.Escalate).Approvals[0]
		},
		"output": func(agent *servicestest.Agent) string {
			return agent.Call("orders.file", `{}`, `{}`, spec.Withhold).Approvals[0]
		},
	} {
		t.Run(kind, func(t *testing.T) {
			desk := servicestest.New(t, withReview...)
			desk.Cluster.Gate = append(desk.Cluster.Gate, spec.Gate{ID: authorize.DefaultEscalationGate, Role: "fraud", Groups: []string{"finance"}})
			id := askFor(openAsAsha(desk))
			for _, name := range ashasNames {
				_, err := desk.Vote(id, name, true)
				servicestest.WantRefusal(t, err, authorize.CodeSelfApproval)
			}
			desk.Approve(id, "oidc:asha@bank.example")
		})
	}
}

func TestOnePersonCountsOnceUnderAnyName(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	desk.Cluster.Gate[0].Quorum = 2
	agent := desk.Open("u1")
	id := agent.Ask()
	desk.Approve(id, "asha@shop.example")
	for _, name := range []string{"Asha@shop.example", "oidc:asha@shop.example"} {
		_, err := desk.Vote(id, name, true)
		servicestest.WantRefusal(t, err, authorize.CodeDuplicateVote)
	}
	agent.Refund("o1", 4200, "k", spec.Pending)
	desk.Approve(id, "basha@shop.example")
	agent.Refund("o1", 4200, "k", spec.Allow)
}

func TestAliasesTieNamesThatLookUnrelated(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	desk.Cluster.Gate[0].Quorum = 2
	id := desk.Open("u1").Ask()
	vote := func(user string, aliases ...string) error {
		ballot := denialBallot(desk, id, user, "")
		ballot.Approve, ballot.Aliases, ballot.Shown = true, aliases, desk.Approval(id).Digest
		_, err := desk.Approvals.Vote(t.Context(), ballot)
		return err
	}
	servicestest.WantRefusal(t, vote("oidc:rep@shop.example", "u1"), authorize.CodeSelfApproval)
	must(0, vote("oidc:lead@shop.example", "u-40"))
	servicestest.WantRefusal(t, vote("https://id.example#u-40"), authorize.CodeDuplicateVote)
}

func TestVotesThatAnEarlierReleaseMiscountedSendNothing(t *testing.T) {
	t.Parallel()
	for name, voters := range map[string][]string{"the requester": {"lead", "oidc:u1"}, "one person": {"lead", "oidc:Lead"}} {
		t.Run(name, func(t *testing.T) {
			desk := servicestest.New(t)
			desk.Cluster.Gate[0].Quorum = 2
			agent := desk.Open("u1")
			stored := desk.Approval(agent.Ask())
			stored.State = model.ApprovalApproved
			for _, voter := range voters {
				stored.Votes = append(stored.Votes, model.Vote{User: voter, Groups: []string{"finance"}, Approve: true})
			}
			must(0, desk.DB.Update(t.Context(), func(tx *store.Tx) error { return tx.Approvals().Save(desk.Gateway.Tenant, stored) }))
			agent.Refund("o1", 4200, "k", spec.Pending)
			desk.Approve(stored.ID, "deputy")
			agent.Refund("o1", 4200, "k", spec.Allow)
		})
	}
}
