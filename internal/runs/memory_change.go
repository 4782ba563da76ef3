package runs

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/memory"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/ledger"
)

// CodeNotPromoted refuses the correction of a memory that no run would be given.
const CodeNotPromoted = "memory_not_promoted"

// MemoryChange is a person's correction or deletion of a memory.
type MemoryChange struct {
	Tenant, Memory, By, Reason string
	// Value is what is right. A deletion has none.
	Value json.RawMessage
}

// DeleteMemory erases every value that a memory's subject has of its predicate, with their copies.
// It returns the receipt and its signed entry. Repeating it takes the copies that were left, and no newer value.
func (s *Service) DeleteMemory(ctx context.Context, change MemoryChange) (ledger.Receipt, *record.Entry, error) {
	return s.changeMemory(ctx, change, memory.Deleted, func(tx *ledger.Tx) (memory.Known, error) {
		m, err := findMemory(tx, change.Tenant, change.Memory)
		if m.State == memory.Deleted {
			err = nil
		}
		return memory.Known{Memory: m}, err
	})
}

// CorrectMemory is DeleteMemory that puts a person's value in their place. That keeps the expiry, and still needs consent to be recalled.
func (s *Service) CorrectMemory(ctx context.Context, change MemoryChange) (ledger.Receipt, *record.Entry, error) {
	var run *ledger.Run
	err := s.ledger.View(ctx, func(tx *ledger.Tx) error {
		m, err := tx.Memory(change.Tenant, change.Memory)
		if err == nil {
			run, err = tx.Run(change.Tenant, m.Run)
		}
		return err
	})
	if errors.Is(err, ledger.ErrNotFound) {
		err = notFound("memory", change.Memory)
	}
	if err != nil {
		return ledger.Receipt{}, nil, err
	}
	pin, err := s.ledger.Pin(ctx, change.Tenant, run.Pin)
	if err != nil {
		return ledger.Receipt{}, nil, err
	}
	value, reason := memory.Value(pin.Pack, change.Value)
	if reason != nil {
		return ledger.Receipt{}, nil, Refusal(reason)
	}
	return s.changeMemory(ctx, change, memory.Corrected, func(tx *ledger.Tx) (memory.Known, error) {
		m, err := findMemory(tx, change.Tenant, change.Memory)
		if err == nil && m.State != memory.Promoted {
			err = failure(http.StatusConflict, CodeNotPromoted, "Correct the one that is promoted, or answer the review.", "%s is %s.", m.ID, m.State)
		}
		return memory.Known{Memory: m, Fact: memory.Fact{Subject: m.Subject, Predicate: m.Predicate, Value: value, Salt: rand.Text()}}, err
	})
}

// changeMemory forgets the memory that find returns, and its rivals. If it comes with a value, that replaces them.
func (s *Service) changeMemory(ctx context.Context, change MemoryChange, to memory.State,
	find func(*ledger.Tx) (memory.Known, error),
) (receipt ledger.Receipt, _ *record.Entry, err error) {
	if err := checkErasureReason(change.Reason); err != nil {
		return receipt, nil, err
	}
	// A receipt from an old copy of the ledger would leave the value in the intact one.
	if err := s.guard.Hold(); err != nil {
		return receipt, nil, err
	}
	err = s.ledger.Update(ctx, func(tx *ledger.Tx) error {
		receipt = ledger.Receipt{}
		return tx.Once(change.Tenant, &receipt, func() error {
			target, err := find(tx)
			if err != nil {
				return err
			}
			version, err := tx.MemoryVersion(change.Tenant, target.Memory)
			if err != nil {
				return err
			}
			if err := ledger.CheckVersion(ctx, "The "+target.Predicate+" of "+target.Subject, version); err != nil {
				return err
			}
			receipt, err = forgetMemory(tx, change, target, to)
			return err
		})
	})
	if err != nil {
		return receipt, nil, err
	}
	return s.withReceipt(ctx, change.Tenant, receipt.Receipt, func(ctx context.Context) (ledger.Receipt, *record.Entry, error) {
		if _, err := s.eraseCopies(ctx, change.Tenant, &receipt, time.Now().Add(erasureTime)); err != nil {
			return receipt, nil, err
		}
		return s.signReceipt(ctx, change.Tenant, receipt)
	})
}

// forgetMemory erases the values, and returns a receipt that lacks the copies.
func forgetMemory(tx *ledger.Tx, change MemoryChange, target memory.Known, to memory.State) (ledger.Receipt, error) {
	name, matches := model.Name("erasure", rand.Text()), target.Rivals
	if target.State == memory.Deleted {
		// It was deleted before. Finish that deletion, under a new receipt only if its own says that copies were left.
		earlier, _, err := tx.Receipt(change.Tenant, target.Receipt)
		if err != nil && !errors.Is(err, ledger.ErrNotFound) {
			return earlier, err
		}
		if earlier.Complete() {
			name = target.Receipt
		}
		matches = func(m memory.Memory) bool { return m.Receipt == target.Receipt }
	}
	receipt := ledger.Receipt{
		Receipt: name, Subject: target.Subject, Predicate: target.Predicate, Release: target.Release, Workflow: target.Workflow,
		By: change.By, Reason: change.Reason,
	}
	forgotten, err := tx.ForgetAll(change.Tenant, target.Subject, matches, to, record.Erasure{Receipt: name, By: change.By})
	for _, m := range forgotten {
		receipt.Memories = append(receipt.Memories, m.ID)
	}
	if err == nil && target.Fact.Value != nil {
		receipt.Replacement, err = replaceMemory(tx, change, target)
	}
	return receipt, err
}

// replaceMemory adds a correction to the chain of the run that proposed what was wrong.
func replaceMemory(tx *ledger.Tx, change MemoryChange, right memory.Known) (string, error) {
	run, err := tx.Run(change.Tenant, right.Run)
	if err != nil {
		return "", err
	}
	right.Replaces, right.Entry, right.By, right.ProposedAt = right.ID, run.Head.Seq+1, change.By, tx.Now
	right.ID, right.Confidence, right.EvidenceRefs, right.Review, right.Votes = memory.Name(run.ID, right.Entry), "", nil, memory.Review{}, nil
	return right.ID, tx.AddMemory(run, right, authorize.Changes{Progress: run.Progress})
}

// eraseCopies erases the copies of a receipt's memories until time runs out, and notes them in it. It returns the runs that held any.
func (s *Service) eraseCopies(ctx context.Context, tenant string, receipt *ledger.Receipt, giveUp time.Time) (holders []string, err error) {
	for _, id := range receipt.Memories {
		for more := true; more && !receipt.More; receipt.More = receipt.More || (more && time.Now().After(giveUp)) {
			var copies []ledger.Copy
			if copies, more, err = s.ledger.EraseCopies(ctx, tenant, id, receipt.By); err != nil {
				return nil, err
			}
			for _, held := range copies {
				if !held.Gone {
					receipt.Copies++
				}
				if holders = append(holders, held.Run); held.Open {
					receipt.Told = append(receipt.Told, held.Run)
				}
			}
		}
	}
	receipt.Told = slices.Compact(slices.Sorted(slices.Values(receipt.Told)))
	return holders, nil
}

// eraseMemories erases all that is remembered of a receipt's subject, and returns the runs that held any of it.
func (s *Service) eraseMemories(ctx context.Context, tenant string, receipt *ledger.Receipt, giveUp time.Time) ([]string, error) {
	var found []memory.Memory
	err := s.ledger.Update(ctx, func(tx *ledger.Tx) (err error) {
		erasure := record.Erasure{Receipt: receipt.Receipt, By: receipt.By}
		found, err = tx.ForgetAll(tenant, receipt.Subject, func(memory.Memory) bool { return true }, memory.Erased, erasure)
		return err
	})
	if err != nil {
		return nil, err
	}
	var proposers []string
	for _, m := range found {
		receipt.Memories, proposers = append(receipt.Memories, m.ID), append(proposers, m.Run)
	}
	holders, err := s.eraseCopies(ctx, tenant, receipt, giveUp)
	return append(proposers, holders...), err
}
