package ledger_test

import (
	"errors"
	"testing"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/ledger/ledgertest"
	"github.com/writ-dev/writ/internal/runs/runstest"
)

func TestAnAgentsOwnDecisionIsInTheGraph(t *testing.T) {
	desk := runstest.New(t)
	tenant, agent := desk.Gateway.Tenant, desk.Open("u1")
	noError(t, desk.Ledger.Update(t.Context(), func(tx *ledger.Tx) error {
		run := must(tx.Run(tenant, agent.Scope.RunID))
		concluded := contract.DecisionRecord{RecordID: "dec-own", DecisionKey: "triage", SubjectIDs: []string{"ticket:9"}, Outputs: []byte(`{"outcome":"urgent"}`)}
		noError(t, tx.Append(run, must(ledger.NewContent(record.KindConclusion, concluded, nil)), authorize.Changes{}))
		return tx.AddCall(run, concluded.RecordID, nil)
	}))
	found := names(t, desk.Ledger, ledger.Query{Tenant: tenant, Terms: terms("subject", "ticket:9", "decisionKey", "triage", "outcome", "urgent")})
	wantSame(t, "the decisions", []string{"dec-own"}, found)
}

func TestAQueryRefusesRatherThanMissALongBacklog(t *testing.T) {
	desk := runstest.New(t)
	desk.Open("u1").Look("o1")
	ledgertest.Alter(t, desk.Options, `UPDATE unanchored SET seq = seq + 1000000`)
	if _, err := desk.Ledger.About(t.Context(), desk.Gateway.Tenant, "order:o1", ""); !errors.Is(err, ledger.ErrGraphBehind) {
		t.Errorf("got %v", err)
	}
}
