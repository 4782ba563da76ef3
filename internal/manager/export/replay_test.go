package export_test

import (
	"context"
	"iter"
	"slices"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/audit"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/manager/export"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/store"
)

func TestAGenuineRecordThatComesOutOtherwiseIsAMismatch(t *testing.T) {
	desk, ctx := servicestest.New(t), t.Context()
	refused := desk.Open("u1").Refund("o1", 10, "k", spec.Refuse)
	// This is what a manager with a fault would sign: the same call again, with another status.
	wrong := must(desk.Graph.Decisions(ctx, store.Query{})).Items[0].Record()
	wrong.RecordID, wrong.Status, wrong.Audit = authorize.DecisionID(refused.RunID, 3), contract.RecordDecided, nil
	decided := must(desk.Records.Explain(ctx, desk.Gateway.Tenant, refused.Decision)).Decided
	decided.Request.Seq = 3
	must(0, desk.DB.Update(ctx, func(tx *store.Tx) error {
		run := must(tx.Runs().Get(desk.Gateway.Tenant, refused.RunID))
		must(0, tx.Runs().Append(run, must(store.NewContent(record.KindDecision, wrong, decided)), authorize.Changes{Progress: run.Progress}))
		_, err := tx.Calls().Add(run, wrong.RecordID, nil)
		return err
	}))

	var reports []audit.Replayed
	for report, err := range reader(must(exportPack(t, desk, export.Payloads, audit.Filter{})), desk.Keys.Public()).Replay(ctx, audit.Selection{}) {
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
	desk := servicestest.New(t)
	run := storedRun(t, desk, work(desk, "o1"))
	source, equal := &countedSource{Source: desk.Records.Source(&run)}, 0
	for report, err := range replay.Records(t.Context(), source, replay.Target{Keys: desk.Keys.Public(), Tenant: run.Tenant, Run: run.ID, Head: run.Head}) {
		if must(report, err).Status == replay.Equal {
			equal++
		}
	}
	if equal != recordsOfWork || source.reads != 1 {
		t.Errorf("%d records were equal, after %d reads of the chain", equal, source.reads)
	}
}
