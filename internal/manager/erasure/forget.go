package erasure

import (
	"context"
	"slices"

	"github.com/writ-dev/writ/internal/core/memory"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/store"
)

// copiesPerStep limits one transaction, so that erasing a memory with many copies does not delay calls.
const copiesPerStep = 64

// forget adds a memory to the receipt, and erases its value and its reviewers' reasons. After that no run can recall it.
// Its copies are left to eraseCopies.
func (j *job) forget(tx *store.Tx, m memory.Memory, to memory.State) error {
	j.receipt.Memories, j.holders = append(j.receipt.Memories, m.ID), append(j.holders, m.Run)
	if !m.State.HasValue() {
		return nil
	}
	run, err := tx.Runs().Get(j.tenant, m.Run)
	if err != nil {
		return err
	}
	if err := j.eraseEntries(tx, run, j.receipt.Receipt, append([]int64{m.Entry}, m.Votes...)...); err != nil {
		return err
	}
	return j.markForgotten(tx, m, to)
}

func (j *job) markForgotten(tx *store.Tx, m memory.Memory, to memory.State) error {
	m.State, m.Receipt = to, j.receipt.Receipt
	if err := tx.Memories().Save(j.tenant, m); err != nil || m.Review.Approval == "" {
		return err
	}
	return j.eraseApproval(tx, m.Review.Approval, "")
}

// eraseEntries deletes payloads that no call depends on, so the run stays open.
func (j *job) eraseEntries(tx *store.Tx, run *store.Run, receipt string, entries ...int64) error {
	if err := tx.Payloads().Delete(run, entries...); err != nil {
		return err
	}
	erasure := record.Erasure{Receipt: receipt, By: j.receipt.By, Entries: entries}
	return tx.Runs().Record(run, record.KindErasure, erasure, nil, run.Progress)
}

// forgetMatching forgets the matching memories of the receipt's subject, including those that have only copies left.
func (j *job) forgetMatching(tx *store.Tx, to memory.State, matches func(memory.Memory) bool) error {
	found, err := tx.Memories().About(j.tenant, j.receipt.Subject)
	for _, m := range found {
		if err == nil && matches(m) {
			err = j.forget(tx, m, to)
		}
	}
	return err
}

// forgetAll forgets the memories that the receipt covers, and erases their copies.
func (j *job) forgetAll(ctx context.Context, to memory.State) error {
	if err := j.update(ctx, func(tx *store.Tx) error { return j.forgetMatching(tx, to, j.covers) }); err != nil {
		return err
	}
	return j.eraseCopies(ctx)
}

// covers reports whether a memory has the receipt's predicate, Release and workflow, as far as the receipt names them.
func (j *job) covers(m memory.Memory) bool {
	inScope := j.receipt.Release == "" || (m.Release == j.receipt.Release && m.Workflow == j.receipt.Workflow)
	return j.receipt.Predicate == "" || (inScope && m.Predicate == j.receipt.Predicate)
}

// eraseCopies erases the copies of the receipt's memories. It checks the time only when copies are left.
func (j *job) eraseCopies(ctx context.Context) error {
	for _, id := range j.receipt.Memories {
		for more := !j.receipt.More; more; more = more && !j.timedOut() {
			err := j.update(ctx, func(tx *store.Tx) (err error) {
				more, err = j.eraseSomeCopies(tx, id)
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	j.receipt.Told = slices.Compact(slices.Sorted(slices.Values(j.receipt.Told)))
	return nil
}

func (j *job) eraseSomeCopies(tx *store.Tx, id string) (more bool, _ error) {
	m, err := tx.Memories().Get(j.tenant, id)
	if err != nil {
		return false, err
	}
	copies, err := tx.Memories().Copies(j.tenant, id, copiesPerStep)
	for _, held := range copies {
		if err == nil {
			err = j.eraseCopy(tx, m, held)
		}
	}
	if err != nil || len(copies) == copiesPerStep {
		return true, err
	}
	return false, tx.Memories().MarkErased(j.tenant, id)
}

func (j *job) eraseCopy(tx *store.Tx, m memory.Memory, held store.Copy) error {
	run, err := tx.Runs().Get(j.tenant, held.Run)
	// The payload is gone already if another memory in it was erased.
	if err == nil && !held.Erased {
		j.receipt.Copies++
		err = j.eraseEntries(tx, run, m.Receipt, held.Seq)
	}
	if err != nil {
		return err
	}
	if j.holders = append(j.holders, run.ID); run.State(run.Progress, tx.Now) == model.RunOpen {
		j.receipt.Told = append(j.receipt.Told, run.ID)
	}
	return tx.Memories().DeleteCopy(j.tenant, m.ID, held)
}
