package runs

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/memory"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/ledger"
)

// MemoryDetails is a memory with its value and the content of its evidence.
type MemoryDetails struct {
	memory.Known
	// Rivals are the other values of its predicate that are promoted or in review.
	Rivals []memory.Known
	// Digest is what a vote on its review must give.
	Digest string
}

// findMemory returns a memory that still has its value.
func findMemory(tx *ledger.Tx, tenant, id string) (memory.Memory, error) {
	m, err := tx.Memory(tenant, id)
	if errors.Is(err, ledger.ErrNotFound) {
		return m, notFound("memory", id)
	}
	if state := m.StateAt(tx.Now); err == nil && !state.HasValue() {
		return m, failure(http.StatusGone, CodePayloadErased, "List the others with: kubectl get memories.ledger.writ.dev", "%s is %s, and has no value.", id, state)
	}
	return m, err
}

// ShowMemory returns what a reviewer or an auditor must see of a memory.
func (s *Service) ShowMemory(ctx context.Context, tenant, id string) (account MemoryDetails, err error) {
	err = s.ledger.View(ctx, func(tx *ledger.Tx) error {
		account, err = readMemory(tx, tenant, id)
		return err
	})
	return account, err
}

// ShowReview is ShowMemory for the memory that a request is about.
func (s *Service) ShowReview(ctx context.Context, tenant, approval string) (account MemoryDetails, err error) {
	err = s.ledger.View(ctx, func(tx *ledger.Tx) error {
		review, err := findApproval(tx, tenant, approval)
		if err == nil {
			account, err = readMemory(tx, tenant, memory.Name(review.Run, review.Entry))
		}
		account.Digest = review.Digest
		return err
	})
	return account, err
}

func readMemory(tx *ledger.Tx, tenant, id string) (MemoryDetails, error) {
	m, err := findMemory(tx, tenant, id)
	if err != nil {
		return MemoryDetails{}, err
	}
	rivals, err := tx.MemoriesOf(tenant, m.Subject)
	if err != nil {
		return MemoryDetails{}, err
	}
	rivals = slices.DeleteFunc(rivals, func(other memory.Memory) bool {
		state := other.StateAt(tx.Now)
		return other.ID == id || !other.Rivals(m) || (state != memory.Promoted && state != memory.Held)
	})
	known, err := tx.Known(tenant, append(rivals, m)...)
	if err != nil {
		return MemoryDetails{}, err
	}
	account := MemoryDetails{Known: known[len(rivals)], Rivals: known[:len(rivals)]}
	return account, authorize.LoadContent(account.Fact.Evidence, func(authorize.Evidence) bool { return true },
		func(seq int64, into any) error { return tx.Payload(tenant, m.Run, seq, into) })
}

// reviewMemory follows up the vote that ends a run's chain. An approved memory is promoted at once, which redeems its request.
func reviewMemory(tx *ledger.Tx, run *ledger.Run, review model.Approval) error {
	m, err := findMemory(tx, run.Tenant, memory.Name(review.Run, review.Entry))
	if err != nil {
		return err
	}
	m.Votes = append(m.Votes, run.Head.Seq)
	if review.State == model.ApprovalDenied {
		return tx.MoveMemory(run.Tenant, m, memory.Rejected)
	}
	if review.State != model.ApprovalApproved {
		return tx.SaveMemory(run.Tenant, m)
	}
	others, err := tx.MemoriesOf(run.Tenant, m.Subject)
	for _, other := range others {
		if err == nil && other.Rivals(m) && other.StateAt(tx.Now) == memory.Promoted {
			err = tx.MoveMemory(run.Tenant, other, memory.Superseded)
		}
	}
	if err == nil {
		err = tx.MoveMemory(run.Tenant, m, memory.Promoted)
	}
	if err != nil {
		return err
	}
	review.State, review.RedeemedBy = model.ApprovalRedeemed, m.ID
	return tx.SaveApproval(run.Tenant, review)
}
