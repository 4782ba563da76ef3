// Package archive moves runs that have ended to object storage, and brings them back when they are needed.
//
// An object holds some runs of one tenant, and never changes. A signed entry of the tenant's archive chain is written
// in the transaction that removes them from the database, and another in the one that puts them back. So a run is in
// exactly one place, and whatever changes it, such as an erasure, does so in the database.
package archive

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/manager/chain/anchors"
	"github.com/writ-dev/writ/internal/manager/chain/checkpoint"
	"github.com/writ-dev/writ/internal/manager/chain/keyring"
	"github.com/writ-dev/writ/internal/manager/chain/verify"
	"github.com/writ-dev/writ/internal/manager/contextgraph"
	"github.com/writ-dev/writ/internal/manager/feed"
	"github.com/writ-dev/writ/internal/manager/quota"
	"github.com/writ-dev/writ/internal/store"
)

// Bucket is object storage.
type Bucket interface {
	// Put returns once the data is durable.
	Put(ctx context.Context, key string, data []byte) error
	// Get reads at most limit bytes. It wraps fs.ErrNotExist if there is no such key.
	Get(ctx context.Context, key string, limit int64) ([]byte, error)
	// Delete removes every key with a prefix, if there is any.
	Delete(ctx context.Context, prefix string) error
}

// Versions is what the archive needs of the published packs and capabilities.
type Versions interface {
	CountWrites(ctx context.Context, tenant string) (authorize.Windows, error)
}

// Service is safe for concurrent use, also by several managers.
type Service struct {
	DB         *store.Store
	Keys       *keyring.Ring
	Anchors    *anchors.Service
	Verifier   *verify.Service
	Checkpoint *checkpoint.Guard
	Graph      *contextgraph.Service
	Feed       *feed.Service
	Versions   Versions
	// Bucket is nil unless one is configured.
	Bucket Bucket
	// IndexBytes is how many bytes of fingerprints a tenant keeps in the database before they move to the bucket. 0 is the default.
	IndexBytes int

	mutex    sync.Mutex
	catalogs map[string]*catalog
	// restoring lets one object at a time into memory, and searching lets a tenant read its indexes once at a time.
	restoring, searching quota.Semaphores
}

// lease is how long something that is being written may go without a sign of life.
const lease = 2 * requestTime

// Pause keeps a tenant's runs from leaving the database for a while, so that a search of both places misses none.
func (s *Service) Pause(ctx context.Context, tenant string, period time.Duration) error {
	if s.Bucket == nil {
		return nil
	}
	return s.DB.Update(ctx, func(tx *store.Tx) error { return tx.Archive().Pause(tenant, period) })
}

// Purge deletes all that is loose of a tenant, also what is being written. No run in the database has a copy after that.
func (s *Service) Purge(ctx context.Context, tenant string) error { return s.abandon(ctx, tenant, "") }

func (s *Service) abandon(ctx context.Context, tenant, name string) error {
	return s.sweep(ctx, tenant, func(tx *store.Tx) error { return tx.Archive().Abandon(tenant, name) })
}

// writeLoose runs write, which must finish what is loose in its last transaction. If it fails, that is deleted.
func (s *Service) writeLoose(ctx context.Context, tenant string, loose store.Loose, write func() error) error {
	if err := s.DB.Update(ctx, func(tx *store.Tx) error { return tx.Archive().Begin(tenant, loose, lease) }); err != nil {
		return err
	}
	err := write()
	if err != nil {
		// If the last transaction took effect after all, this leaves it alone. If this fails, a later sweep does it.
		_ = s.abandon(ctx, tenant, loose.Name)
	}
	return err
}

// sweep deletes what has been abandoned, once first has run, which may be nil.
func (s *Service) sweep(ctx context.Context, tenant string, first func(*store.Tx) error) error {
	if some, err := store.Get(ctx, s.DB, func(tx *store.Tx) (bool, error) { return tx.Archive().HasLoose(tenant) }); !some {
		return err
	}
	var abandoned []store.Loose
	err := s.DB.Update(ctx, func(tx *store.Tx) (err error) {
		if first != nil {
			err = first(tx)
		}
		if err == nil {
			abandoned, err = tx.Archive().Abandoned(tenant)
		}
		return err
	})
	for _, loose := range abandoned {
		if err == nil {
			err = s.delete(ctx, tenant, loose)
		}
		if err == nil && !loose.Busy {
			err = s.DB.Update(ctx, func(tx *store.Tx) error { return tx.Archive().Forget(tenant, loose.Name) })
		}
	}
	return err
}

func (s *Service) delete(ctx context.Context, tenant string, loose store.Loose) error {
	if loose.Chain != 0 {
		return s.DB.DeleteLooseChain(ctx, loose.Chain)
	}
	// What is loose is not signed, and an old copy of the ledger does not know which objects the current one needs.
	c, err := s.catalog(ctx, tenant)
	if err := errors.Join(err, s.Checkpoint.Hold()); err != nil || !isName(loose.Name) || c.hasName(loose.Name) {
		return err
	}
	return s.request(ctx, func(ctx context.Context) error { return s.Bucket.Delete(ctx, s.prefix(tenant, loose.Name)) })
}
