package checkpoint

import (
	"context"
	"errors"
	"fmt"

	"github.com/writ-dev/writ/internal/ledger"
)

// Adoption says which namespace takes over the records of an earlier one of its name.
type Adoption struct {
	Tenant, Namespace, Predecessor string
	By, Reason                     string
}

// ErrAdoption is wrapped by the refusal of an adoption.
var ErrAdoption = errors.New("nothing was changed")

// Adopt gives a recreated namespace the records, versions, history and stops of
// its predecessor. The predecessor's open runs and approvals are voided.
func (g *Guard) Adopt(ctx context.Context, adoption Adoption) (runs, approvals int, err error) {
	check := func(tx *ledger.Tx) error {
		earlier, err := tx.Predecessors(adoption.Tenant, adoption.Namespace)
		if err != nil {
			return err
		}
		if adoption.Predecessor, err = adoption.choose(earlier); err != nil {
			return err
		}
		used, err := tx.HasRuns(adoption.Tenant)
		if used {
			return fmt.Errorf("%w: %s has runs of its own, whose operations would be forgotten; "+
				"reach the earlier records with -n %s instead", ErrAdoption, adoption.Namespace, adoption.Predecessor)
		}
		return err
	}
	if err := g.ledger.View(ctx, check); err != nil {
		return 0, 0, err
	}
	if err := g.handOver(ctx, adoption); err != nil {
		return 0, 0, err
	}
	if runs, approvals, err = g.void(ctx, adoption.Predecessor); err != nil {
		return runs, approvals, err
	}
	return runs, approvals, g.ledger.Update(ctx, func(tx *ledger.Tx) error {
		if err := check(tx); err != nil {
			return err
		}
		return tx.Adopt(adoption.Tenant, adoption.Predecessor, adoption.By, adoption.Reason)
	})
}

// StartFresh lets a recreated namespace work without the records, history and stops of its predecessors.
func (g *Guard) StartFresh(ctx context.Context, adoption Adoption) error {
	return g.ledger.Update(ctx, func(tx *ledger.Tx) error {
		awaits, err := tx.AwaitsAdoption(adoption.Tenant, adoption.Namespace)
		if err != nil {
			return err
		}
		if !awaits {
			return fmt.Errorf("%w: the calls of %s are not held for an earlier namespace of its name", ErrAdoption, adoption.Namespace)
		}
		// A namespace that adopts itself has decided, and keeps what it has.
		return tx.Adopt(adoption.Tenant, adoption.Tenant, adoption.By, adoption.Reason)
	})
}

// handOver keeps the heir's own stops in force, since it is about to use its predecessor's.
func (g *Guard) handOver(ctx context.Context, adoption Adoption) error {
	current, err := g.current(ctx)
	for _, stop := range current.Stops {
		if err == nil && stop.Tenant == adoption.Tenant {
			stop.Tenant = adoption.Predecessor
			_, err = g.restore(ctx, stop)
		}
	}
	return err
}

// choose returns the predecessor that was asked for, or the only one that was used.
func (a Adoption) choose(earlier ledger.Predecessors) (string, error) {
	if a.Predecessor == "" {
		earlier = earlier.PreferUsed()
	}
	for _, p := range earlier {
		if p.Tenant == a.Predecessor || (a.Predecessor == "" && len(earlier) == 1) {
			return p.Tenant, nil
		}
	}
	if len(earlier) == 0 {
		return "", fmt.Errorf("%w: the ledger knows no earlier namespace named %s", ErrAdoption, a.Namespace)
	}
	return "", fmt.Errorf("%w: give as the predecessor one of the earlier namespaces named %s: %s", ErrAdoption, a.Namespace, earlier)
}
