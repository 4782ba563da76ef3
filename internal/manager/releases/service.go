// Package releases carries a Release through its gates, and takes what people
// do about it. It joins package promotion to the ledger and the cluster.
package releases

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/manager/checkpoint"
	"github.com/writ-dev/writ/internal/runs"
)

// Cluster is what releases need of Kubernetes. It wraps runs.ErrNotFound for what does not exist.
type Cluster interface {
	Tenant(ctx context.Context, namespace string) (string, error)
	Release(ctx context.Context, namespace, name string) (spec.Release, error)
	Gates(ctx context.Context, namespace string, live bool) ([]spec.Gate, error)
}

// Key names a Release.
type Key struct{ Tenant, Namespace, Name string }

// Service is safe for concurrent use.
type Service struct {
	ledger  *ledger.Ledger
	guard   *checkpoint.Guard
	cluster Cluster
	changed chan Key
}

// New returns a Service.
func New(l *ledger.Ledger, guard *checkpoint.Guard, cluster Cluster) *Service {
	const backlog = 256
	return &Service{ledger: l, guard: guard, cluster: cluster, changed: make(chan Key, backlog)}
}

// Changed yields each Release whose history a person has added to through this
// Service. It is a hint: other managers' changes do not come through it.
func (s *Service) Changed() <-chan Key { return s.changed }

// History returns a Release's events, oldest first.
func (s *Service) History(ctx context.Context, key Key) ([]promotion.Event, error) {
	return s.ledger.History(ctx, key.Tenant, key.Name)
}

// amend appends what change makes of the history, trying again if another comes first. It returns the events
// that were appended, which for a repeat of a command are those of the first time.
func (s *Service) amend(ctx context.Context, key Key, change func([]promotion.Event) ([]promotion.Event, error)) (events []promotion.Event, err error) {
	for err = ledger.ErrConflict; errors.Is(err, ledger.ErrConflict); {
		err = s.ledger.Once(ctx, key.Tenant, &events, func() error {
			events = nil
			history, err := s.History(ctx, key)
			if err != nil {
				return err
			}
			added, err := change(history)
			if err == nil {
				err = s.append(ctx, key, history, added)
			}
			if err == nil {
				events = added
			}
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	select {
	case s.changed <- key:
	default:
	}
	// A withdrawal is in the checkpoint before the command that made it returns.
	return events, s.guard.Publish(ctx)
}

// append adds events to a history, and keeps the ledger's copy of a request for a sign-off in step.
func (s *Service) append(ctx context.Context, key Key, history, events []promotion.Event) error {
	command := ledger.CommandFrom(ctx)
	if len(events) == 0 && command.ID == "" {
		return nil
	}
	var signOff *model.Approval
	if slices.ContainsFunc(events, func(e promotion.Event) bool { return e.Kind == promotion.Asked || e.Kind == promotion.Signed }) {
		trial := promotion.Current(slices.Concat(history, events))
		approvers, err := s.Approvers(ctx, key.Namespace, trial.Gates)
		if err != nil {
			return err
		}
		signOff = new(trial.Approval(key.Name, approvers))
	}
	return s.ledger.Update(ctx, func(tx *ledger.Tx) error {
		if err := tx.AppendHistory(key.Tenant, key.Name, len(history), events); err != nil {
			return err
		}
		if err := tx.RecordCommand(key.Tenant, command, events); err != nil || signOff == nil {
			return err
		}
		return tx.SaveApproval(key.Tenant, *signOff)
	})
}

// Approvers returns the one ApprovalGate that gates name, as it is now, or nil.
func (s *Service) Approvers(ctx context.Context, namespace string, gates spec.Gates) (*spec.Gate, error) {
	if gates.Approval == "" {
		return nil, nil
	}
	all, err := s.cluster.Gates(ctx, namespace, true)
	if all = slices.DeleteFunc(all, func(gate spec.Gate) bool { return gate.ID != gates.Approval }); len(all) != 1 {
		return nil, err
	}
	return &all[0], err
}

// otherHistory returns the history of a soak gate's Release, or nothing if that does not exist.
func (s *Service) otherHistory(ctx context.Context, key Key, gate spec.SoakGate) ([]promotion.Event, error) {
	other := Key{Namespace: cmp.Or(gate.Namespace, key.Namespace), Name: gate.Release}
	_, err := s.cluster.Release(ctx, other.Namespace, other.Name)
	if err == nil {
		other.Tenant, err = s.cluster.Tenant(ctx, other.Namespace)
	}
	if errors.Is(err, runs.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return s.History(ctx, other)
}
