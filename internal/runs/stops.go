package runs

import (
	"context"
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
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
	case !slices.Contains(model.StopScopes(), h.Scope):
		return invalid("What can be stopped is a %s.", strings.Join(model.StopScopes(), ", "))
	case (h.Name == "") != (h.Scope == model.StopNamespace):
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
	Unsettled []model.Operation
}

// Stop keeps every call that it covers from being claimed, from before it returns. Stopping twice changes nothing.
func (s *Service) Stop(ctx context.Context, halt Halt) (stopped Stopped, err error) {
	if err := halt.check(); err != nil {
		return stopped, err
	}
	err = s.ledger.Update(ctx, func(tx *ledger.Tx) error {
		stopped = Stopped{Stop: ledger.Stop{Tenant: halt.Tenant}}
		err := tx.Once(halt.Tenant, &stopped.Stop, func() (err error) {
			stopped.Stop.Stop, err = s.addStop(ctx, tx, halt)
			return err
		})
		if err != nil {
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

// addStop returns the stop that is in force afterwards, which may be an earlier one.
func (s *Service) addStop(ctx context.Context, tx *ledger.Tx, halt Halt) (model.Stop, error) {
	stop := model.Stop{Key: model.StopKey(halt.Scope, halt.Name), By: halt.By, Reason: halt.Reason, At: tx.Now}
	if halt.Scope == model.StopRun {
		if _, err := tx.Run(halt.Tenant, halt.Name); errors.Is(err, ledger.ErrNotFound) {
			return stop, invalid("There is no run %q; list them with: kubectl get runs.ledger.writ.dev", halt.Name)
		}
	}
	switch existing, err := shownStop(ctx, tx, halt); {
	case err != nil:
		return stop, err
	// While the ledger is behind, its stop may be one that the intact ledger has lifted.
	case existing != nil && s.guard.Hold() == nil:
		return *existing, nil
	}
	return stop, tx.Stop(halt.Tenant, stop)
}

// shownStop returns the stop in force or nil, and fails if the request was made from a view of another.
func shownStop(ctx context.Context, tx *ledger.Tx, halt Halt) (*model.Stop, error) {
	const object = "What is stopped"
	existing, err := tx.Stops(halt.Tenant, []string{model.StopKey(halt.Scope, halt.Name)})
	switch {
	case err != nil:
		return nil, err
	case len(existing) == 0:
		return nil, ledger.CheckVersion(ctx, object, ledger.VersionAbsent)
	}
	return &existing[0], ledger.CheckVersion(ctx, object, ledger.StopsVersion(existing...))
}

func covered(tx *ledger.Tx, stop ledger.Stop) (found []model.Operation, err error) {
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
	key := model.StopKey(halt.Scope, halt.Name)
	err = s.ledger.Update(ctx, func(tx *ledger.Tx) error {
		return tx.Once(halt.Tenant, &lifted, func() error {
			existing, err := shownStop(ctx, tx, halt)
			if err != nil {
				return err
			}
			if existing == nil {
				return notFound("stop", key)
			}
			lifted = ledger.Stop{Tenant: halt.Tenant, Stop: *existing}
			return tx.Resume(halt.Tenant, model.Stop{Key: key, By: halt.By, Reason: halt.Reason, At: tx.Now})
		})
	})
	if err != nil {
		return lifted, err
	}
	return lifted, s.guard.Publish(ctx)
}
