package manager

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/writ-dev/writ/internal/manager/services"
	"github.com/writ-dev/writ/internal/store"
)

const (
	progressPeriod = 10 * time.Second
	schemaPeriod   = time.Second
)

// logMigration returns a function that logs when a table's move begins and ends, and now and then in between.
func logMigration(log logr.Logger) func(store.MigrationProgress) {
	var table string
	var logged time.Time
	return func(p store.MigrationProgress) {
		if p.Table != table || p.Moved >= p.Rows || time.Since(logged) >= progressPeriod {
			table, logged = p.Table, time.Now()
			log.Info("Migrating the ledger", "table", p.Table, "moved", p.Moved, "rows", p.Rows)
		}
	}
}

// openLedger waits however long a migration takes, and says so meanwhile.
func openLedger(ctx context.Context, options services.LedgerOptions) (*services.Ledger, error) {
	opened := make(chan struct{})
	defer close(opened)
	go func() {
		for {
			select {
			case <-opened:
				return
			case <-time.After(3 * progressPeriod):
				ctrl.Log.Info("Still opening the ledger, which this or another manager is migrating")
			}
		}
	}()
	return services.OpenLedger(ctx, options)
}

// watchSchema ends the manager once a later release has migrated the ledger. That also frees the leader's lease.
func (p *process) watchSchema(ctx context.Context) (outdated error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	err := every(schemaPeriod, "Reading the schema's version", func(ctx context.Context) error {
		err := p.services.DB.CheckSchema(ctx)
		if errors.Is(err, store.ErrNewerSchema) {
			outdated = fmt.Errorf("the ledger has been migrated: %w", err)
			stop()
		}
		return err
	})(ctx)
	return errors.Join(outdated, err)
}
