package ledger

import (
	"context"
	"time"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/memory"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
)

// Memory is a memory as it is stored.
type Memory struct {
	Tenant string
	memory.Memory
	// Version is set only for a memory that was asked for by name, since it takes a query of its own.
	Version string
}

func memoryFields(m *Memory) []any { return []any{&m.Tenant, asJSON{&m.Memory}} }

// Memories lists memories, without their values.
func (l *Ledger) Memories(ctx context.Context, q Query) (Page[Memory], error) {
	return list(ctx, l, q, listing[Memory]{
		query: `SELECT tenant, data FROM memories d`, runColumn: "run_id", stateColumn: "state", fields: memoryFields,
		position: func(m Memory) (time.Time, string) { return m.ProposedAt, m.ID },
		complete: func(tx *Tx, m *Memory) (err error) {
			if q.Name != "" {
				m.Version, err = tx.MemoryVersion(m.Tenant, m.Memory)
			}
			return err
		},
	})
}

// Memory returns a memory, or ErrNotFound.
func (tx *Tx) Memory(tenant, id string) (m memory.Memory, err error) {
	err = tx.get(`SELECT data FROM memories WHERE tenant = $1 AND id = $2`, args{tenant, id}, asJSON{&m})
	return m, err
}

// MemoriesOf returns the memories of subjects of which a value or a copy remains, oldest first.
func (tx *Tx) MemoriesOf(tenant string, subjects ...string) ([]memory.Memory, error) {
	if len(subjects) == 0 {
		return nil, nil
	}
	arguments := args{tenant}
	query := `SELECT data FROM memories WHERE tenant = $1 AND due_at <> 0 AND subject IN ` + arguments.list(subjects) + ` ORDER BY created_at, id`
	found, err := all(tx, query, arguments, dataColumn[memory.Memory])
	for i, m := range found {
		if err != nil || m.StateAt(tx.Now) != memory.Held {
			continue
		}
		// A rollback or a recovery voids requests, and a review that nobody can answer disputes nothing.
		var review model.Approval
		if review, err = tx.Approval(tenant, m.Review.Approval); review.State == model.ApprovalVoid {
			found[i].Review.Until = tx.Now
		}
	}
	return found, err
}

// Known reads the values of memories that have them.
func (tx *Tx) Known(tenant string, memories ...memory.Memory) ([]memory.Known, error) {
	known := make([]memory.Known, len(memories))
	for i, m := range memories {
		known[i].Memory = m
		if err := tx.Payload(tenant, m.Run, m.Entry, &known[i].Fact); err != nil {
			return nil, err
		}
		if fact := known[i].Fact; fact.Subject != m.Subject || fact.Predicate != m.Predicate {
			return nil, misindexed("memories", m.ID, "differs from the signed fact of")
		}
	}
	return known, nil
}

// SaveMemory stores a memory, or replaces the one with its ID. One that has lost its value is due at once, for its copies.
func (tx *Tx) SaveMemory(tenant string, m memory.Memory) error {
	due := tx.Now
	if m.State.HasValue() {
		due = m.KeptUntil()
	}
	return tx.exec(`INSERT INTO memories (tenant, id, release_name, run_id, created_at, subject, state, due_at, data)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
		ON CONFLICT (tenant, id) DO UPDATE SET state = excluded.state, due_at = excluded.due_at, data = excluded.data`,
		tenant, m.ID, m.Release, m.Run, m.ProposedAt.UnixMicro(), m.Subject, string(m.State), due.UnixMicro(), asJSON{m})
}

// AddMemory stores a new memory, with its fact as the payload of the run's next entry.
func (tx *Tx) AddMemory(run *Run, known memory.Known, changes authorize.Changes) error {
	content, err := NewContent(record.KindMemory, known.Memory, known.Fact)
	if err == nil {
		err = tx.Append(run, content, changes)
	}
	if err != nil {
		return err
	}
	return tx.SaveMemory(run.Tenant, known.Memory)
}

// MoveMemory stores a memory in a new state, and records that in the chain of its run.
func (tx *Tx) MoveMemory(tenant string, m memory.Memory, to memory.State) error {
	m.State = to
	content, err := NewContent(record.KindMemory, m, nil)
	if err != nil {
		return err
	}
	run, err := tx.Run(tenant, m.Run)
	if err == nil {
		err = tx.AppendAll(run, []Content{content})
	}
	if err != nil {
		return err
	}
	return tx.SaveMemory(tenant, m)
}

// Ungiven returns those of the memories of which a run holds no copy.
func (tx *Tx) Ungiven(run *Run, memories []memory.Known) (ungiven []memory.Known, err error) {
	for _, known := range memories {
		var copies int
		if err := tx.get(`SELECT count(*) FROM memory_copies WHERE tenant = $1 AND memory = $2 AND run_id = $3 AND erased = 0`,
			args{run.Tenant, known.ID, run.ID}, &copies); err != nil {
			return nil, err
		}
		if copies == 0 {
			ungiven = append(ungiven, known)
		}
	}
	return ungiven, nil
}

// RecordRecall records that a run is given memories, with a copy of those that are new to it.
func (tx *Tx) RecordRecall(run *Run, given, ungiven []memory.Known, progress model.Progress) error {
	body := record.Recall{Memories: []string{}}
	for _, known := range given {
		body.Memories, progress = append(body.Memories, known.ID), progress.Exposed(model.Exposure{Class: known.Read})
	}
	var copies any
	if len(ungiven) > 0 {
		copies = memory.Compiled(ungiven)
	}
	content, err := NewContent(record.KindRecall, body, copies)
	if err == nil {
		err = tx.Append(run, content, authorize.Changes{Progress: progress})
	}
	for _, known := range ungiven {
		if err == nil {
			err = tx.exec(`INSERT INTO memory_copies (tenant, memory, run_id, seq, erased) VALUES ($1, $2, $3, $4, 0)
				ON CONFLICT (tenant, memory, run_id) DO UPDATE SET seq = excluded.seq, erased = 0`, run.Tenant, known.ID, run.ID, run.Head.Seq)
		}
	}
	return err
}
