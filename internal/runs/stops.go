package runs

import (
	"context"
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/ledger"
)

// Halt is what a person asks to stop or resume.
type Halt struct {
	Tenant string
	// Scope is one of authorize.StopScopes, and Name what in it. A namespace takes no name.
	Scope, Name string
	By, Reason  string
}

func (h Halt) check() error {
	switch {
	case !slices.Contains(authorize.StopScopes(), h.Scope):
		return invalid("What can be stopped is a %s.", strings.Join(authorize.StopScopes(), ", "))
	case (h.Name == "") != (h.Scope == authorize.StopNamespace):
		return invalid("Name the %s; only a namespace takes no name.", h.Scope)
	case len(h.Name) > authorize.MaxLabel || len(h.Reason) > MaxReasonBytes || strings.ContainsFunc(h.Name, unicode.IsControl):
		return invalid("A name is at most %d bytes of plain text, and a reason at most %d.", authorize.MaxLabel, MaxReasonBytes)
	}
	return nil
}

// Stopped is a stop in force.
type Stopped struct {
	ledger.Stop
	// Unsettled are the writes that it covers and that were already in flight or unknown.
	Unsettled []authorize.Operation
}

// Stop keeps every call that it covers from being claimed, from before it returns. Stopping twice changes nothing.
func (s *Service) Stop(ctx context.Context, halt Halt) (stopped Stopped, err error) {
	if err := halt.check(); err != nil {
		return stopped, err
	}
	err = s.ledger.Update(ctx, func(tx *ledger.Tx) error {
		stop := authorize.Stop{Key: authorize.StopKey(halt.Scope, halt.Name), By: halt.By, Reason: halt.Reason, At: tx.Now}
		if halt.Scope == authorize.StopRun {
			if _, err := tx.Run(halt.Tenant, halt.Name); errors.Is(err, ledger.ErrNotFound) {
				return invalid("There is no run %q; list them with: kubectl get runs.ledger.writ.dev", halt.Name)
			}
		}
		existing, err := tx.Stops(halt.Tenant, []string{stop.Key})
		if len(existing) > 0 {
			stop = existing[0]
		} else if err == nil {
			err = tx.Stop(halt.Tenant, stop)
		}
		if stopped = (Stopped{Stop: ledger.Stop{Tenant: halt.Tenant, Stop: stop}}); err != nil {
			return err
		}
		stopped.Unsettled, err = covered(tx, stopped.Stop)
		return err
	})
	if err != nil {
		return stopped, err
	}
	return stopped, s.guard.Publish(ctx)
}

func covered(tx *ledger.Tx, stop ledger.Stop) (found []authorize.Operation, err error) {
	unsettled, err := tx.Unsettled(stop.Tenant)
	if err != nil {
		return nil, err
	}
	for _, operation := range unsettled {
		run, err := tx.Run(stop.Tenant, operation.Run)
		if err != nil {
			return nil, err
		}
		if slices.Contains(run.StopKeys(operation.Capability), stop.Key) {
			found = append(found, operation)
		}
	}
	return found, nil
}

// Resume lifts a stop, and returns it.
func (s *Service) Resume(ctx context.Context, halt Halt) (lifted ledger.Stop, err error) {
	if err := halt.check(); err != nil {
		return lifted, err
	}
	key := authorize.StopKey(halt.Scope, halt.Name)
	err = s.ledger.Update(ctx, func(tx *ledger.Tx) error {
		existing, err := tx.Stops(halt.Tenant, []string{key})
		if err != nil {
			return err
		}
		if len(existing) == 0 {
			return notFound("stop", key)
		}
		lifted = ledger.Stop{Tenant: halt.Tenant, Stop: existing[0]}
		return tx.Resume(halt.Tenant, authorize.Stop{Key: key, By: halt.By, Reason: halt.Reason, At: tx.Now})
	})
	if err != nil {
		return lifted, err
	}
	return lifted, s.guard.Publish(ctx)
}
