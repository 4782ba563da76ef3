package erasure

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/memory"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/manager/commands"
	"github.com/writ-dev/writ/internal/manager/memories"
	"github.com/writ-dev/writ/internal/manager/records"
	"github.com/writ-dev/writ/internal/store"
)

// CodeNotPromoted refuses the correction of a memory that no run would be given.
const CodeNotPromoted = "memory_not_promoted"

// MemoryChange is a person's correction or deletion of a memory.
type MemoryChange struct {
	Tenant, Memory, By, Reason string
	// Value is the corrected value. A deletion has none.
	Value json.RawMessage
}

// DeleteMemory erases every value that a memory's subject has for its predicate, with their copies.
// Repeating it erases the copies that were left, and no newer value.
func (s *Service) DeleteMemory(ctx context.Context, change MemoryChange) (Result, error) {
	return s.changeMemory(ctx, change, memory.Deleted)
}

// CorrectMemory is DeleteMemory that then stores a person's value. The value keeps the old expiry, and a recall still needs consent.
func (s *Service) CorrectMemory(ctx context.Context, change MemoryChange) (Result, error) {
	run, err := store.Get(ctx, s.DB, func(tx *store.Tx) (*store.Run, error) {
		m, err := tx.Memories().Get(change.Tenant, change.Memory)
		if err != nil {
			return nil, records.NotFound(err, "memory", change.Memory)
		}
		return tx.Runs().Get(change.Tenant, m.Run)
	})
	if err != nil {
		return Result{}, err
	}
	pin, err := s.Catalog.Pin(ctx, change.Tenant, run.Pin)
	if err != nil {
		return Result{}, err
	}
	var reason *spec.Reason
	if change.Value, reason = memory.Value(pin.Pack, change.Value); reason != nil {
		return Result{}, authorize.Refusal(reason)
	}
	return s.changeMemory(ctx, change, memory.Corrected)
}

func (s *Service) changeMemory(ctx context.Context, change MemoryChange, to memory.State) (Result, error) {
	// If the ledger is an old backup, the value would stay in the current one, and the receipt would be false.
	if err := cmp.Or(checkReason(change.Reason), s.Checkpoint.Hold()); err != nil {
		return Result{}, err
	}
	var receipt record.Receipt
	err := commands.Update(ctx, s.DB, change.Tenant, &receipt, func(tx *store.Tx) error {
		m, err := memories.Find(tx, change.Tenant, change.Memory)
		switch {
		case to == memory.Deleted && m.State == memory.Deleted:
		case err != nil:
			return err
		case to == memory.Corrected && m.State != memory.Promoted:
			return model.Errorf(model.Conflict, CodeNotPromoted, "%s is %s.", m.ID, m.State).
				WithFix("Correct the one that is promoted, or answer the review.")
		}
		version, err := memories.Version(tx, change.Tenant, m)
		if err := cmp.Or(err, commands.CheckVersion(ctx, "The "+m.Predicate+" of "+m.Subject, version)); err != nil {
			return err
		}
		receipt, err = s.applyChange(tx, change, m, to)
		return err
	})
	if err != nil {
		return Result{}, err
	}
	return s.once(ctx, change.Tenant, receipt.Receipt, func(ctx context.Context) (Result, error) {
		j := s.newJob(change.Tenant, receipt)
		if err := j.eraseCopies(ctx); err != nil {
			return Result{}, err
		}
		return j.sign(ctx)
	})
}

// applyChange forgets a memory and the values that conflict with it. It returns a receipt that does not count the copies yet.
func (s *Service) applyChange(tx *store.Tx, c MemoryChange, m memory.Memory, to memory.State) (record.Receipt, error) {
	j := s.newJob(c.Tenant, record.Receipt{
		Receipt: model.Name("erasure", rand.Text()), Subject: m.Subject, Predicate: m.Predicate, Release: m.Release, Workflow: m.Workflow,
		By: c.By, Reason: c.Reason,
	})
	matches := m.SamePredicate
	if m.State == memory.Deleted {
		// Finish the earlier deletion. A new receipt is needed only if the earlier one says that copies were left.
		earlier, err := receiptNamed(tx, c.Tenant, m.Receipt)
		if err != nil {
			return j.receipt, err
		}
		if earlier.Complete() {
			j.receipt.Receipt = m.Receipt
		}
		matches = func(other memory.Memory) bool { return other.Receipt == m.Receipt }
	}
	if err := j.forgetMatching(tx, to, matches); err != nil || to == memory.Deleted {
		return j.receipt, err
	}
	// The correction goes in the chain of the run that proposed the wrong value.
	run, err := tx.Runs().Get(c.Tenant, m.Run)
	if err != nil {
		return j.receipt, err
	}
	m.Replaces, m.Entry, m.By, m.ProposedAt = m.ID, run.Head.Seq+1, c.By, tx.Now
	m.ID, m.Confidence, m.EvidenceRefs, m.Review, m.Votes = memory.Name(run.ID, m.Entry), "", nil, memory.Review{}, nil
	j.receipt.Replacement = m.ID
	fact := memory.Fact{Subject: m.Subject, Predicate: m.Predicate, Value: c.Value, Salt: rand.Text()}
	return j.receipt, memories.Save(tx, run, m, fact, run.Progress)
}
