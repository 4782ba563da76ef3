// Package services builds the manager's services and connects them to each other. It has no logic of its own.
package services

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/writ-dev/writ/internal/inflight"
	"github.com/writ-dev/writ/internal/manager/approvals"
	"github.com/writ-dev/writ/internal/manager/archive"
	"github.com/writ-dev/writ/internal/manager/catalog"
	"github.com/writ-dev/writ/internal/manager/chain/anchors"
	"github.com/writ-dev/writ/internal/manager/chain/checkpoint"
	"github.com/writ-dev/writ/internal/manager/chain/keyring"
	"github.com/writ-dev/writ/internal/manager/chain/verify"
	"github.com/writ-dev/writ/internal/manager/contextgraph"
	"github.com/writ-dev/writ/internal/manager/feed"
	"github.com/writ-dev/writ/internal/manager/histories"
	"github.com/writ-dev/writ/internal/manager/records"
	"github.com/writ-dev/writ/internal/manager/storage"
	"github.com/writ-dev/writ/internal/manager/tenants"
	"github.com/writ-dev/writ/internal/store"
)

// memoryTimeout is how long a large request waits for memory.
const memoryTimeout = 30 * time.Second

// LedgerOptions say where the ledger is, and what it works with.
type LedgerOptions struct {
	store.Options
	Keys *keyring.Keys
	// Checkpoints is where the checkpoint is kept, outside the database.
	Checkpoints checkpoint.Store
	// Bucket holds the archived runs. It may be nil.
	Bucket archive.Bucket
	// MemoryLimit is that of the process, in bytes, or 0.
	MemoryLimit int64
	Storage     storage.Limits
}

// Ledger is the store, with the services that need nothing from a cluster.
type Ledger struct {
	DB *store.Store
	// Memory is shared by all requests in flight.
	Memory     *inflight.Pool
	Storage    *storage.Monitor
	Keys       *keyring.Ring
	Anchors    *anchors.Service
	Verifier   *verify.Service
	Checkpoint *checkpoint.Guard
	Tenants    *tenants.Service
	Catalog    *catalog.Service
	Histories  *histories.Service
	Graph      *contextgraph.Service
	Feed       *feed.Service
	Records    *records.Service
	Archive    *archive.Service
}

// OpenLedger opens the database and migrates it. The caller closes DB.
func OpenLedger(ctx context.Context, options LedgerOptions) (_ *Ledger, err error) {
	db, err := store.Open(ctx, options.Options, options.Keys)
	if err != nil {
		return nil, fmt.Errorf("opening the ledger %s: %w", options.Options, err)
	}
	l := &Ledger{DB: db, Catalog: catalog.New(db), Graph: &contextgraph.Service{DB: db}, Feed: &feed.Service{DB: db}}
	if l.Keys, err = keyring.Open(ctx, db, options.Keys); err == nil {
		err = approvals.Upgrade(ctx, db, l.Catalog)
	}
	if err != nil {
		return nil, fmt.Errorf("opening the ledger %s: %w", options.Options, errors.Join(err, db.Close()))
	}
	l.Memory = inflight.NewPool(cmp.Or(options.MemoryLimit, inflight.DefaultManagerLimit), memoryTimeout)
	l.Storage = &storage.Monitor{DB: db, Limits: options.Storage}
	l.Anchors = &anchors.Service{DB: db, Keys: l.Keys}
	l.Verifier = &verify.Service{DB: db, Keys: l.Keys, Anchors: l.Anchors}
	l.Histories = histories.New(db, l.Keys)
	l.Records = &records.Service{DB: db, Keys: l.Keys, Catalog: l.Catalog, Memory: l.Memory}
	l.Checkpoint = &checkpoint.Guard{
		DB: db, Keys: l.Keys, Anchors: l.Anchors, Verifier: l.Verifier, Histories: l.Histories, Store: options.Checkpoints,
	}
	l.Archive = &archive.Service{
		DB: db, Keys: l.Keys, Anchors: l.Anchors, Verifier: l.Verifier, Checkpoint: l.Checkpoint, Graph: l.Graph, Feed: l.Feed,
		Versions: l.Catalog, Bucket: options.Bucket,
	}
	l.Anchors.Archive, l.Verifier.Archive = l.Archive, l.Archive
	db.RestoreWith(l.Archive)
	l.Tenants = tenants.New(db, l.Keys, l.Checkpoint)
	if err := l.countWrites(ctx); err != nil {
		return nil, fmt.Errorf("counting the writes in the ledger %s towards limits: %w", options.Options, errors.Join(err, db.Close()))
	}
	return l, nil
}

// countWrites finishes an upgrade. Otherwise the first calls under each limit would wait for it.
func (l *Ledger) countWrites(ctx context.Context) error {
	if !l.DB.Migrated() {
		return nil
	}
	all, err := l.Verifier.Tenants(ctx)
	for i := 0; err == nil && i < len(all); i++ {
		_, err = l.Catalog.CountWrites(ctx, all[i])
	}
	return err
}
