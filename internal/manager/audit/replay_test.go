package audit_test

import (
	"context"
	"iter"
	"slices"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/manager/audit"
	"github.com/writ-dev/writ/internal/runs/runstest"
)

func TestAGenuineRecordThatComesOutOtherwiseIsAMismatch(t *testing.T) {
	desk, ctx := runstest.New(t), t.Context()
	refused := desk.Open("u1").Refund("o1", 10, "k", spec.Refuse)
	// This is what a manager with a fault would sign: the same call again, with another status.
	wrong := must(desk.Ledger.Decisions(ctx, ledger.Query{})).Items[0].Record()
	wrong.RecordID, wrong.Status, wrong.Audit = authorize.DecisionID(refused.RunID, 3), contract.RecordDecided, nil
	judgement := must(desk.Service.Explain(ctx, desk.Gateway.Tenant, refused.Decision)).Decided
	judgement.Request.Seq = 3
	must(0, desk.Ledger.Update(ctx, func(tx *ledger.Tx) error {
		run := must(tx.Run(desk.Gateway.Tenant, refused.RunID))
		must(0, tx.Append(run, must(ledger.NewContent(record.KindDecision, wrong, judgement)), authorize.Changes{Progress: run.Progress}))
		return tx.AddCall(run, wrong.RecordID, nil)
	}))

	var reports []audit.Replayed
	for report, err := range reader(must(export(t, desk, audit.Payloads, audit.Filter{})), desk.Ledger.Keys().Public()).Replay(ctx, audit.Selection{}) {
		reports = append(reports, must(report, err))
	}
	want := replay.Difference{Path: "status", Recorded: `"DECIDED"`, Replayed: `"DEFERRED"`}
	if len(reports) != 2 || reports[0].Status != replay.Equal || reports[1].Status != replay.Mismatch || !slices.Contains(reports[1].Differences, want) {
		t.Errorf("got %+v, want one equal and then %+v", reports, want)
	}
}

type countedSource struct {
	replay.Source
	reads int
}

func (s *countedSource) Entries(ctx context.Context) iter.Seq2[record.Entry, error] {
	s.reads++
	return s.Source.Entries(ctx)
}

func TestReplayingARunReadsItsChainOnce(t *testing.T) {
	desk := runstest.New(t)
	run := storedRun(t, desk, work(desk, "o1"))
	source, equal := &countedSource{Source: desk.Ledger.Source(&run)}, 0
	for report, err := range replay.Records(t.Context(), source, replay.Target{Keys: desk.Ledger.Keys().Public(), Tenant: run.Tenant, Run: run.ID, Head: run.Head}) {
		if must(report, err).Status == replay.Equal {
			equal++
		}
	}
	if equal != recordsOfWork || source.reads != 1 {
		t.Errorf("%d records were equal, after %d reads of the chain", equal, source.reads)
	}
}
