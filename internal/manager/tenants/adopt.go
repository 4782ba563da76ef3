package tenants

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/store"
)

// Adoption says which namespace takes over the records of an earlier one of its name.
type Adoption struct {
	Tenant, Namespace, Predecessor string
	By, Reason                     string
}

// ErrAdoption is wrapped by the refusal of an adoption.
var ErrAdoption = errors.New("nothing was changed")

// adoptionBody is the body of an entry in the predecessor's chain of adoptions.
type adoptionBody struct {
	// Adopter is the tenant that the adopting namespace had until then.
	Adopter string `json:"adopted_by_namespace"`
	By      string `json:"by"`
	Reason  string `json:"reason"`
}

// Adopt gives a recreated namespace the records, versions, history and stops of its predecessor.
// The predecessor's open runs and approvals are voided, and counted.
func (s *Service) Adopt(ctx context.Context, a Adoption) (runs, approvals int, err error) {
	if err := s.db.View(ctx, a.choosePredecessor); err != nil {
		return 0, 0, err
	}
	// The namespace's own stops must stay in force under its new tenant.
	if err := s.checkpoint.CopyStops(ctx, a.Tenant, a.Predecessor); err != nil {
		return 0, 0, err
	}
	if runs, approvals, err = s.checkpoint.Void(ctx, a.Predecessor); err != nil {
		return runs, approvals, err
	}
	return runs, approvals, s.record(ctx, a, a.choosePredecessor)
}

// StartFresh lets a recreated namespace work without the records, history and stops of its predecessors.
func (s *Service) StartFresh(ctx context.Context, a Adoption) error {
	// A namespace that adopts itself has decided, and keeps what it has.
	a.Predecessor = a.Tenant
	return s.record(ctx, a, func(tx *store.Tx) error {
		if awaits, err := awaitsAdoption(tx, a.Tenant, a.Namespace); awaits || err != nil {
			return err
		}
		return fmt.Errorf("%w: the calls of %s are not held for an earlier namespace of its name", ErrAdoption, a.Namespace)
	})
}

func (s *Service) record(ctx context.Context, a Adoption, check func(*store.Tx) error) error {
	defer s.tenants.Forget()
	return s.db.Update(ctx, func(tx *store.Tx) error {
		if err := check(tx); err != nil {
			return err
		}
		body := adoptionBody{a.Tenant, a.By, a.Reason}
		if err := tx.Entries().Append(a.Predecessor, store.AdoptionChain, record.KindRecovery, body); err != nil {
			return err
		}
		return tx.Namespaces().Reassign(a.Tenant, a.Predecessor)
	})
}

// choosePredecessor checks the predecessor that was asked for, or picks the only one that was used.
func (a *Adoption) choosePredecessor(tx *store.Tx) (err error) {
	var earlier Predecessors
	if earlier, err = tx.Namespaces().Predecessors(a.Tenant, a.Namespace); err != nil {
		return err
	}
	if a.Predecessor == "" {
		if earlier = earlier.PreferUsed(); len(earlier) == 1 {
			a.Predecessor = earlier[0].Tenant
		}
	}
	if len(earlier) == 0 {
		return fmt.Errorf("%w: the ledger knows no earlier namespace named %s", ErrAdoption, a.Namespace)
	}
	if !slices.ContainsFunc(earlier, func(p store.Predecessor) bool { return p.Tenant == a.Predecessor }) {
		return fmt.Errorf("%w: give as the predecessor one of the earlier namespaces named %s: %s", ErrAdoption, a.Namespace, earlier)
	}
	used, err := tx.Runs().Any(a.Tenant)
	if used {
		return fmt.Errorf("%w: %s has runs of its own, whose operations would be forgotten; reach the earlier records with -n %s instead",
			ErrAdoption, a.Namespace, a.Predecessor)
	}
	return err
}

// checkAdopted looks for signed adoptions that lead from a namespace to a tenant, since the row that joins them is not signed.
func (s *Service) checkAdopted(ctx context.Context, uid, name, tenant string) error {
	keys, err := s.keys.PublicKeys(ctx)
	if err != nil {
		return err
	}
	for queue, next := []string{tenant}, 0; next < len(queue); next++ {
		verifier := record.Verifier{Keys: keys, Tenant: queue[next], Chain: store.AdoptionChain}
		for entry, err := range s.db.Chain(ctx, verifier.Tenant, verifier.Chain, 0, math.MaxInt64) {
			var body adoptionBody
			if err == nil {
				err = cmp.Or(verifier.Next(entry), json.Unmarshal(entry.Body, &body))
			}
			if err != nil || body.Adopter == uid {
				return err
			}
			if !slices.Contains(queue, body.Adopter) {
				queue = append(queue, body.Adopter)
			}
		}
	}
	return &record.TamperError{
		Problem: "the table of namespaces gives " + name + " records that it never adopted; restore the ledger from a backup",
	}
}
