package releases_test

import (
	"testing"
	"time"

	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/store"
)

// needingTwo has a candidate that waits for two people's sign-off.
func needingTwo(t *testing.T) *release {
	t.Helper()
	r := newRelease(t, signedOff)
	r.Cluster.Gate[1].Users, r.Cluster.Gate[1].Quorum = []string{"lead", "oidc:Lead", "deputy"}, 2
	r.propose()
	if err := r.sign("lead", true); err != nil {
		t.Fatal(err)
	}
	return r
}

func TestOnePersonSignsOffOnceUnderAnyName(t *testing.T) {
	t.Parallel()
	r := needingTwo(t)
	_ = r.sign("oidc:Lead", true)
	r.wantGate("approval", promotion.GateWaiting)
	if err := r.sign("deputy", true); err != nil {
		t.Fatal(err)
	}
	r.wantGate("approval", promotion.GatePassed, "signed off by lead", "deputy")
}

func TestRestoringAGatesTTLRevivesNoSignOff(t *testing.T) {
	t.Parallel()
	r := needingTwo(t)
	first := r.state.Evaluation.Request.ID
	r.Cluster.Gate[1].TTL = "1m"
	r.advance()
	r.Clock.Advance(time.Hour)
	r.Cluster.Gate[1].TTL = ""
	r.advance()
	if err := r.sign("deputy", true); err != nil {
		t.Fatal(err)
	}
	r.wantGate("approval", promotion.GateWaiting)
	if listed := r.firstApproval(store.Query{Name: first}); listed.State != model.ApprovalVoid {
		t.Errorf("the first request is %s", listed.State)
	}
}
