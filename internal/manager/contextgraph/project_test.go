package contextgraph_test

import (
	"errors"
	"testing"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/manager/contextgraph"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/store/storetest"
)

func TestAnAgentsOwnDecisionIsInTheGraph(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	tenant, agent := desk.Gateway.Tenant, desk.Open("u1")
	noError(t, desk.DB.Update(t.Context(), func(tx *store.Tx) error {
		run := must(tx.Runs().Get(tenant, agent.Scope.RunID))
		concluded := contract.DecisionRecord{RecordID: "dec-own", DecisionKey: "triage", SubjectIDs: []string{"ticket:9"}, Outputs: []byte(`{"outcome":"urgent"}`)}
		noError(t, tx.Runs().Append(run, must(store.NewContent(record.KindConclusion, concluded, nil)), authorize.Changes{}))
		_, err := tx.Calls().Add(run, concluded.RecordID, nil)
		return err
	}))
	found := names(t, desk.Ledger, store.Query{Tenant: tenant, Terms: terms("subject", "ticket:9", "decisionKey", "triage", "outcome", "urgent")})
	wantSame(t, "the decisions", []string{"dec-own"}, found)
}

func TestAQueryRefusesRatherThanMissALongBacklog(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	desk.Open("u1").Look("o1")
	storetest.Alter(t, desk.Options.Options, `UPDATE unanchored SET seq = seq + 1000000`)
	if _, err := desk.Graph.About(t.Context(), desk.Gateway.Tenant, "order:o1", ""); !errors.Is(err, contextgraph.ErrBehind) {
		t.Errorf("got %v", err)
	}
}
