// Package ledger stores what happened: signed chains with their encrypted
// payloads, and the state that deciding a call needs. The same SQL runs on
// SQLite and PostgreSQL. A tenant is the UID of a namespace.
package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"

	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"github.com/writ-dev/writ/internal/inflight"
)

var (
	// ErrNotFound means that the ledger has no such thing for this tenant.
	ErrNotFound = errors.New("not found")
	// ErrConflict means that what was read has changed. Read it again and retry.
	ErrConflict = errors.New("changed since it was read")
)

//go:embed migrations/*.sql
var migrations embed.FS

// Options say where a ledger is.
type Options struct {
	// URL is that of a PostgreSQL database. Without one, Path is a SQLite file, which is created if need be.
	URL, Path string
	Keys      *Keys
	// Clock replaces the database's own, which for SQLite is the system's.
	Clock Clock
	// MemoryLimit is the process's, in bytes. 0 stands for the chart's default.
	MemoryLimit int64
}

// database holds all that differs between SQLite and PostgreSQL.
type database struct {
	dialect goose.Dialect
	engine  engine
	// batches is where steps are committed, which for SQLite is the one writer.
	writer, batches, readers *sql.DB
	writing, reading         sql.TxOptions
	// clockQuery is empty for a database in this process.
	clockQuery string
}

func pool(db *sql.DB, connections int) *sql.DB {
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db
}

func (db *database) close() error {
	return errors.Join(db.readers.Close(), db.batches.Close(), db.writer.Close())
}

// Ledger is safe for concurrent use.
type Ledger struct {
	db        *database
	id        string
	keys      *Keys
	clock     Clock
	caches    caches
	batcher   batcher
	memory    *inflight.Pool
	lastClock atomic.Pointer[clockReading]
}

// Open opens a ledger, and brings its schema up to date.
func Open(ctx context.Context, options Options) (l *Ledger, err error) {
	l = &Ledger{keys: options.Keys, clock: options.Clock, caches: newCaches()}
	l.memory = inflight.NewPool(cmp.Or(options.MemoryLimit, inflight.DefaultManagerLimit), memoryTimeout)
	where := "in PostgreSQL"
	if options.URL != "" {
		l.db, err = openPostgres(options.URL)
	} else {
		where = "at " + options.Path
		l.db, err = openSQLite(options.Path)
	}
	if err == nil {
		if err = l.migrate(ctx); err == nil {
			err = l.Update(ctx, l.identify)
		}
		if err == nil {
			err = l.upgradeApprovals(ctx)
		}
		if err != nil {
			err = errors.Join(err, l.Close())
		}
	}
	if err != nil {
		return nil, fmt.Errorf("opening the ledger %s: %w", where, err)
	}
	return l, nil
}

func (l *Ledger) migrate(ctx context.Context) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	options := []goose.ProviderOption{goose.WithTableName("schema_versions"), goose.WithGoMigrations(l.db.storageMigration(), erasureMigration(), l.db.ownersMigration())}
	if l.db.dialect == goose.DialectPostgres {
		// Replicas start together.
		locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 600))
		if err != nil {
			return err
		}
		options = append(options, goose.WithSessionLocker(locker))
	}
	provider, err := goose.NewProvider(l.db.dialect, l.db.writer, files, options...)
	if err != nil {
		return err
	}
	if _, err = provider.Up(ctx); err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(ctx)
	if err == nil && stored > known {
		return fmt.Errorf("its schema is version %d, and this release knows only up to %d; run a later release of Writ", stored, known)
	}
	return err
}

// ID tells this ledger from any other, and is the same in its backups.
func (l *Ledger) ID() string { return l.id }

// Keys returns the keys that the ledger was opened with.
func (l *Ledger) Keys() *Keys { return l.keys }

// Ping reports whether the database answers.
func (l *Ledger) Ping(ctx context.Context) error {
	return l.View(ctx, func(tx *Tx) error { return tx.get(`SELECT value FROM meta WHERE name = 'id'`, nil, new(string)) })
}

// Close waits for queries that have started, and closes the database.
func (l *Ledger) Close() error { return l.db.close() }
