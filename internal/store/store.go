// Package store keeps the ledger in SQLite or PostgreSQL: it has the transactions and the SQL, and no business rules.
//
// View and Update run a transaction, whose tables are reached like tx.Runs(). The path of a call uses Peek and Commit,
// which batch their statements. The same SQL runs on both databases. Every row belongs to a tenant, which is the UID
// of a namespace.
package store

import (
	"context"
	"crypto/rand"
	"errors"
	"sync/atomic"
	"time"

	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/store/engine"
	"github.com/writ-dev/writ/internal/store/postgres"
	"github.com/writ-dev/writ/internal/store/sqlite"
)

var (
	// ErrNotFound means that the tenant has no such row.
	ErrNotFound = errors.New("not found")
	// ErrConflict means that what was read has changed. Read it again and retry.
	ErrConflict = errors.New("changed since it was read")
)

// NoTenant owns the anchor chain. In a query it stands for every tenant.
const NoTenant = ""

// Sealer signs entries and encrypts their payloads.
type Sealer interface {
	// Seal signs an entry as the one that follows head.
	Seal(entry record.Entry, head record.Head) (record.Entry, error)
	// Encrypt binds the ciphertext to a place, so that it cannot be moved to another.
	Encrypt(plain []byte, place string) []byte
	// Decrypt fails only if it cannot tell whether the ciphertext is genuine.
	Decrypt(ciphertext []byte, place string) (plain []byte, genuine bool, err error)
	// Alias is a keyed digest of a name, whatever its case.
	Alias(tenant, name string) string
}

// Clock tells the time by which things expire.
type Clock interface{ Now() time.Time }

// Options say where a store is.
type Options struct {
	// URL is that of a PostgreSQL database. Without one, Path is a SQLite file, which is created if need be.
	URL, Path string
	// Clock replaces the database's clock.
	Clock Clock
	// Migrating, if it is set, is told how far a long migration has come.
	Migrating func(MigrationProgress)
}

func (o Options) String() string {
	if o.URL != "" {
		return "in PostgreSQL"
	}
	return "at " + o.Path
}

// Store is safe for concurrent use.
type Store struct {
	db          *engine.Database
	id          string
	sealer      Sealer
	clock       Clock
	migrating   func(MigrationProgress)
	restorer    Restorer
	batcher     batcher
	staleTotals windowSet
	// hasUnsalted spares a ledger that no earlier release has used a query for each call.
	hasUnsalted bool
	// filling is held while a counter is filled.
	filling   chan struct{}
	lastClock atomic.Pointer[clockReading]
	// schema is the latest version that this release knows. outdated is set once the database is found to have a later one.
	schema   int64
	migrated bool
	outdated atomic.Bool
	// snapshots counts those that are open.
	snapshots atomic.Int32
}

func connect(ctx context.Context, options Options, sealer Sealer) (s *Store, err error) {
	s = &Store{sealer: sealer, clock: options.Clock, migrating: options.Migrating, filling: make(chan struct{}, 1)}
	if options.URL != "" {
		s.db, err = postgres.Open(ctx, options.URL)
	} else {
		s.db, err = sqlite.Open(options.Path)
	}
	return s, err
}

// Open opens a store, and brings its schema up to date.
func Open(ctx context.Context, options Options, sealer Sealer) (*Store, error) {
	s, err := connect(ctx, options, sealer)
	if err != nil {
		return nil, err
	}
	if err = s.migrate(ctx); err == nil {
		err = s.Update(ctx, func(tx *Tx) (err error) {
			if s.hasUnsalted, err = tx.exists(`SELECT id FROM unsalted LIMIT 1`); err != nil {
				return err
			}
			s.id, err = tx.Meta().SetOnce("id", rand.Text())
			return err
		})
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// ID tells this ledger from any other, and is the same in its backups.
func (s *Store) ID() string { return s.id }

// Scrub removes deleted rows from the database's files, as far as the database allows.
// During a Snapshot it would only hold up every write, so it is left to the end of that.
func (s *Store) Scrub(ctx context.Context) error {
	if s.snapshots.Load() > 0 {
		return nil
	}
	return s.retry(func() error { return s.db.Scrub(ctx, s.db.Writer) })
}

// Analyze updates the query planner's statistics.
func (s *Store) Analyze(ctx context.Context) error { return s.db.Analyze(ctx, s.db.Writer) }

// Close waits for queries that have started, and closes the database.
func (s *Store) Close() error { return s.db.Close() }

// clockReading is the database's time, and this process's time just after it was read.
type clockReading struct{ database, local time.Time }

// observe takes the time that the database gave, and returns the ledger's.
func (s *Store) observe(now time.Time) time.Time {
	if s.clock != nil {
		now = s.clock.Now()
	} else if s.db.ClockQuery != "" {
		s.lastClock.Store(&clockReading{now, time.Now()})
	}
	return now.UTC().Truncate(time.Microsecond)
}

// Now returns the database's time.
func (s *Store) Now(ctx context.Context) (time.Time, error) {
	return Get(ctx, s, func(tx *Tx) (time.Time, error) { return tx.Now, nil })
}

// EstimateNow returns the database's time without a query. The estimate is early, unless a clock has jumped.
func (s *Store) EstimateNow() time.Time {
	if last := s.lastClock.Load(); last != nil {
		return last.database.Add(time.Since(last.local)).UTC().Truncate(time.Microsecond)
	}
	return s.observe(time.Now())
}
