package servicestest

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/manager/services"
	"github.com/writ-dev/writ/internal/store"
)

// Bulk is a made-up history of a returns desk. Its chains are signed and its payloads
// encrypted, but no pack decided its calls, so they verify and do not replay.
type Bulk struct {
	Tenant string
	// Runs and Decisions count what was written.
	Runs, Decisions int
}

// HotSubject is what a quarter of a Bulk's decisions are about.
const HotSubject = "customer:c0"

// BulkStart is when a Bulk's first run opens. The others follow a minute apart.
var BulkStart = time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)

// Order returns the subject that only one run is about.
func (Bulk) Order(run int) string { return fmt.Sprintf("order:o%d", run) }

// Refund returns the name of a run's first answer to a refund.
func (b Bulk) Refund(run int) string { return authorize.DecisionID(b.runID(run), firstRefundEntry) }

func (b Bulk) runID(run int) string { return model.Name("run", b.Tenant, fmt.Sprint(run)) }

// Fill writes at least so many decisions for a tenant that has none, anchors them, and projects them.
func Fill(ctx context.Context, l *services.Ledger, tenant string, decisions int) (Bulk, error) {
	bulk, err := Write(ctx, l, tenant, decisions)
	if err != nil {
		return bulk, err
	}
	return bulk, l.Graph.Project(ctx)
}

// Write is Fill without the projection.
func Write(ctx context.Context, l *services.Ledger, tenant string, decisions int) (Bulk, error) {
	const runsPerBatch = 2000
	bulk, written := Bulk{Tenant: tenant}, make(chan error, 1)
	written <- nil
	// One batch is made up while the one before is written.
	for bulk.Decisions < decisions {
		var stories batch
		for len(stories) < runsPerBatch && bulk.Decisions < decisions {
			s := newStory(bulk, bulk.Runs)
			stories, bulk.Runs, bulk.Decisions = append(stories, s), bulk.Runs+1, bulk.Decisions+s.decisions
		}
		if err := <-written; err != nil {
			return bulk, err
		}
		go func() { written <- stories.commit(ctx, l) }()
	}
	return bulk, <-written
}

type batch []*story

// commit writes every run's first entry, then every run's second, and so on, since the writes of one step may not depend on each other.
func (b batch) commit(ctx context.Context, l *services.Ledger) error {
	for _, s := range b {
		if s.err != nil {
			return s.err
		}
	}
	for len(b) > 0 {
		if err := l.DB.Commit(ctx, b); err != nil {
			return err
		}
		b = slices.DeleteFunc(b, func(s *story) bool {
			s.run, s.entries = s.written, s.entries[1:]
			return len(s.entries) == 0
		})
	}
	return l.Anchors.Extend(ctx)
}

func (batch) Read(store.Reader) {}
func (batch) Durable() bool     { return false }

func (b batch) Write(tx *store.Tx) error {
	for _, s := range b {
		s.written = s.run
		if err := s.entries[0].write(tx, &s.written); err != nil {
			return err
		}
	}
	return nil
}

// bulkEntry is one entry of a story. decision is empty unless it is a DecisionRecord.
type bulkEntry struct {
	kind     record.Kind
	at       time.Time
	decision string
	content  store.Content
	// changes are the rows that the entry names.
	changes authorize.Changes
}

func (e bulkEntry) write(tx *store.Tx, run *store.Run) error {
	tx.Now = e.at
	if e.kind == record.KindOpen {
		return tx.Runs().Create(run, "", e.content)
	}
	e.changes.Progress = run.Progress
	err := tx.Runs().Append(run, e.content, e.changes)
	switch {
	case err != nil || e.decision == "":
		return err
	case e.kind == record.KindSettle:
		return tx.Calls().Settle(run, store.Call{ChainID: run.ChainID, First: run.Head.Seq - 1}, true)
	}
	var claim *store.Claim
	if e.kind == record.KindClaim {
		claim = &store.Claim{Attempt: fmt.Sprintf("%08x-%s", e.at.Unix(), e.decision), Due: e.at.Add(time.Minute)}
	}
	_, err = tx.Calls().Add(run, e.decision, claim)
	return err
}
