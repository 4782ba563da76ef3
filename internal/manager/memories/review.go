package memories

import (
	"context"
	"slices"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/memory"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/manager/records"
	"github.com/writ-dev/writ/internal/store"
)

// Details is a memory with its value and the content of its evidence.
type Details struct {
	memory.Known
	// Conflicting are the other values of its predicate that are promoted or in review.
	Conflicting []memory.Known
	// Digest is what a vote on its review must give.
	Digest string
}

// Show returns what an auditor must see of a memory.
func (s *Service) Show(ctx context.Context, tenant, id string) (Details, error) {
	return store.Get(ctx, s.DB, func(tx *store.Tx) (Details, error) { return readDetails(tx, tenant, id) })
}

// ShowReview is Show for the memory that a request for review is about.
func (s *Service) ShowReview(ctx context.Context, tenant, approval string) (Details, error) {
	return store.Get(ctx, s.DB, func(tx *store.Tx) (Details, error) {
		review, err := tx.Approvals().Get(tenant, approval)
		if err != nil {
			return Details{}, records.NotFound(err, "approval", approval)
		}
		details, err := readDetails(tx, tenant, memory.Name(review.Run, review.Entry))
		details.Digest = review.Digest
		return details, err
	})
}

func readDetails(tx *store.Tx, tenant, id string) (Details, error) {
	m, err := Find(tx, tenant, id)
	if err != nil {
		return Details{}, err
	}
	others, err := About(tx, tenant, m.Subject)
	if err != nil {
		return Details{}, err
	}
	others = slices.DeleteFunc(others, func(other memory.Memory) bool {
		state := other.StateAt(tx.Now)
		return other.ID == id || !other.SamePredicate(m) || (state != memory.Promoted && state != memory.Held)
	})
	known, err := readValues(tx, tenant, append(others, m))
	if err != nil {
		return Details{}, err
	}
	details := Details{Known: known[len(others)], Conflicting: known[:len(others)]}
	return details, authorize.LoadContent(details.Fact.Evidence, func(authorize.Evidence) bool { return true },
		func(seq int64, into any) error { return tx.Payloads().Decode(tenant, m.Run, seq, into) })
}

// ApplyVote updates a memory after the vote that is the last entry of its run.
// An approved memory is promoted at once, which redeems its request.
func ApplyVote(tx *store.Tx, run *store.Run, review model.Approval) error {
	m, err := Find(tx, run.Tenant, memory.Name(review.Run, review.Entry))
	if err != nil {
		return err
	}
	m.Votes = append(m.Votes, run.Head.Seq)
	if review.State == model.ApprovalDenied {
		return setState(tx, run.Tenant, m, memory.Rejected)
	}
	if review.State != model.ApprovalApproved {
		return tx.Memories().Save(run.Tenant, m)
	}
	others, err := About(tx, run.Tenant, m.Subject)
	for _, other := range others {
		if err == nil && other.SamePredicate(m) && other.StateAt(tx.Now) == memory.Promoted {
			err = setState(tx, run.Tenant, other, memory.Superseded)
		}
	}
	if err != nil {
		return err
	}
	if err := setState(tx, run.Tenant, m, memory.Promoted); err != nil {
		return err
	}
	review.State, review.RedeemedBy = model.ApprovalRedeemed, m.ID
	return tx.Approvals().Save(run.Tenant, review)
}

// setState stores a memory in a new state, and records that in the chain of its run.
func setState(tx *store.Tx, tenant string, m memory.Memory, state memory.State) error {
	run, err := tx.Runs().Get(tenant, m.Run)
	if err != nil {
		return err
	}
	m.State = state
	return Save(tx, run, m, nil, run.Progress)
}
