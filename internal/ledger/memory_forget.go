package ledger

import (
	"cmp"
	"context"
	"slices"

	"github.com/writ-dev/writ/internal/core/memory"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
)

// copiesPerStep keeps the erasure of a much recalled memory from holding up calls.
const copiesPerStep = 64

// Forget erases the value of a memory and its reviewers' words, and leaves it in a state that has none.
// From then on no run is given it. Its copies are for EraseCopies, or else for ExpireMemories.
func (tx *Tx) Forget(tenant, id string, to memory.State, erasure record.Erasure) error {
	m, err := tx.Memory(tenant, id)
	if err != nil || !m.State.HasValue() {
		return err
	}
	erasure.Entries = append([]int64{m.Entry}, m.Votes...)
	if _, err := tx.erasePayloads(tenant, m.Run, erasure); err != nil {
		return err
	}
	return tx.noteForgotten(tenant, m, to, erasure.Receipt)
}

func (tx *Tx) noteForgotten(tenant string, m memory.Memory, to memory.State, receipt string) error {
	m.State, m.Receipt = to, receipt
	if err := tx.SaveMemory(tenant, m); err != nil || m.Review.Approval == "" {
		return err
	}
	review, err := tx.Approval(tenant, m.Review.Approval)
	if err != nil {
		return err
	}
	return tx.eraseRequest(tenant, review)
}

// erasePayloads deletes payloads on which no call of a run rests, so that the run can go on.
func (tx *Tx) erasePayloads(tenant, id string, erasure record.Erasure) (*Run, error) {
	run, err := tx.Run(tenant, id)
	for _, seq := range erasure.Entries {
		if err == nil {
			err = tx.deletePayload(run, seq)
		}
	}
	if err != nil {
		return nil, err
	}
	content, err := NewContent(record.KindErasure, erasure, nil)
	if err != nil {
		return nil, err
	}
	return run, tx.AppendAll(run, []Content{content})
}

func (tx *Tx) deletePayload(run *Run, seq int64) error {
	return tx.exec(`DELETE FROM payloads WHERE tenant = $1 AND chain = $2 AND seq = $3`, run.Tenant, run.ID, seq)
}

func (tx *Tx) dropCopies(run *Run, seq int64) error {
	return tx.exec(`DELETE FROM memory_copies WHERE tenant = $1 AND run_id = $2 AND seq = $3`, run.Tenant, run.ID, seq)
}

// unremember follows up the erasure of a payload of a run, if that was a memory or a copy.
func (tx *Tx) unremember(run *Run, entry heldPayload, receipt string) error {
	if entry.kind == record.KindRecall {
		return tx.dropCopies(run, entry.seq)
	}
	if entry.kind != record.KindMemory {
		return nil
	}
	m, err := tx.Memory(run.Tenant, memory.Name(run.ID, entry.seq))
	if err != nil {
		return err
	}
	return tx.noteForgotten(run.Tenant, m, memory.Erased, receipt)
}

// Copy is a run that was given a memory.
type Copy struct {
	Run string
	// Open says that the run may still act, on what its agent was told.
	Open bool
	// Gone says that the copy had been erased already, with another memory in its entry.
	Gone bool
	seq  int64
}

// Copies returns some of the runs that were given a memory.
func (tx *Tx) Copies(tenant, id string) ([]Copy, error) {
	return all(tx, `SELECT run_id, seq, erased <> 0 FROM memory_copies WHERE tenant = $1 AND memory = $2 ORDER BY run_id LIMIT $3`,
		args{tenant, id, copiesPerStep}, func(c *Copy) []any { return []any{&c.Run, &c.seq, &c.Gone} })
}

// eraseCopy erases the entry in which a run holds a memory. It is still known that the run was told the others in it.
func (tx *Tx) eraseCopy(tenant string, m memory.Memory, held Copy, by string) (run *Run, err error) {
	if held.Gone {
		run, err = tx.Run(tenant, held.Run)
	} else {
		run, err = tx.erasePayloads(tenant, held.Run, record.Erasure{Receipt: m.Receipt, By: by, Entries: []int64{held.seq}})
	}
	if err != nil {
		return nil, err
	}
	return run, cmp.Or(
		tx.exec(`DELETE FROM memory_copies WHERE tenant = $1 AND memory = $2 AND run_id = $3`, tenant, m.ID, held.Run),
		tx.exec(`UPDATE memory_copies SET erased = 1 WHERE tenant = $1 AND run_id = $2 AND seq = $3`, tenant, held.Run, held.seq))
}

// EraseCopies erases some copies of a memory that has lost its value, and says whether any may be left.
func (l *Ledger) EraseCopies(ctx context.Context, tenant, id, by string) (copies []Copy, more bool, err error) {
	err = l.Update(ctx, func(tx *Tx) error {
		m, err := tx.Memory(tenant, id)
		if err == nil {
			copies, err = tx.Copies(tenant, id)
		}
		if err != nil {
			return err
		}
		for i, held := range copies {
			run, err := tx.eraseCopy(tenant, m, held, by)
			if err != nil {
				return err
			}
			copies[i].Open = run.State(run.Progress, tx.Now) == model.RunOpen
		}
		if more = len(copies) == copiesPerStep; more {
			return nil
		}
		return tx.exec(`UPDATE memories SET due_at = 0 WHERE tenant = $1 AND id = $2`, tenant, id)
	})
	return copies, more, err
}

// ExpireMemories erases, in every tenant, the values whose time is up and the copies of all that are gone.
func (l *Ledger) ExpireMemories(ctx context.Context) error {
	for erased := false; ; erased = true {
		due, err := view(ctx, l, func(tx *Tx) ([]Memory, error) {
			return all(tx, `SELECT tenant, data FROM memories WHERE due_at <> 0 AND due_at <= $1 ORDER BY due_at LIMIT 100`, args{tx.Now.UnixMicro()}, memoryFields)
		})
		if err != nil || (len(due) == 0 && !erased) {
			return err
		}
		if len(due) == 0 {
			return l.scrub(ctx)
		}
		for _, m := range due {
			if err := l.expireMemory(ctx, m); err != nil {
				return err
			}
		}
	}
}

func (l *Ledger) expireMemory(ctx context.Context, due Memory) error {
	var lives bool
	err := l.Update(ctx, func(tx *Tx) error {
		// A vote may have promoted it since it was listed.
		m, err := tx.Memory(due.Tenant, due.ID)
		if lives = m.StateAt(tx.Now).HasValue(); err != nil || lives {
			return err
		}
		return tx.Forget(due.Tenant, due.ID, memory.Expired, record.Erasure{Receipt: "expiry"})
	})
	if err == nil && !lives {
		_, _, err = l.EraseCopies(ctx, due.Tenant, due.ID, "")
	}
	return err
}

// ForgetAll forgets those of a subject's memories that match, and returns them. Some may have had only copies left.
func (tx *Tx) ForgetAll(tenant, subject string, matches func(memory.Memory) bool, to memory.State, erasure record.Erasure) ([]memory.Memory, error) {
	found, err := tx.MemoriesOf(tenant, subject)
	found = slices.DeleteFunc(found, func(m memory.Memory) bool { return !matches(m) })
	for _, m := range found {
		if err == nil {
			err = tx.Forget(tenant, m.ID, to, erasure)
		}
	}
	return found, err
}
