package manager

import (
	"context"
	"errors"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/writ-dev/writ/internal/manager/notify"
)

const (
	outboxPeriod = time.Second
	prunePeriod  = time.Minute
)

// addNotifier has every replica send messages, so that none waits for a new leader.
func (p *process) addNotifier(notifier *notify.Notifier) error {
	dispatch := every(outboxPeriod, "Reading the outbox", func(ctx context.Context) error {
		// A ledger that is behind lists as pending what people may have answered.
		if err := p.services.Checkpoint.Hold(); err != nil {
			return err
		}
		return notifier.Dispatch(ctx)
	})
	return errors.Join(
		p.manager.Add(onEveryReplica(func(ctx context.Context) error {
			defer notifier.Wait()
			return dispatch(ctx)
		})),
		p.manager.Add(manager.RunnableFunc(every(prunePeriod, "Pruning the outbox", notifier.Prune))))
}
