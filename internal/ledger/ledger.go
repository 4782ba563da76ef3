// Package ledger stores what happened: signed chains with their encrypted
// payloads, and the state that deciding a call needs. A tenant is the UID of a namespace.
package ledger

import (
	"context"
	"crypto/rand"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // The driver, which needs no cgo.

	"github.com/writ-dev/writ/internal/core/record"
)

var (
	// ErrNotFound means that the ledger has no such thing for this tenant.
	ErrNotFound = errors.New("not found")
	// ErrConflict means that what was read has changed. Read it again and retry.
	ErrConflict = errors.New("changed since it was read")
)

//go:embed migrations/*.sql
var migrations embed.FS

// Clock tells the time by which things expire.
type Clock interface{ Now() time.Time }

// Options say where a ledger is.
type Options struct {
	// Path is the SQLite file, which is created if need be.
	Path string
	Keys *Keys
	// Clock replaces the database's own, which for SQLite is the system's.
	Clock Clock
}

// Ledger is safe for concurrent use.
type Ledger struct {
	// SQLite has one writer at a time, so writers queue for one connection rather than spin on a lock.
	writer, readers *sql.DB
	keys            *Keys
	clock           Clock
	caches          caches
}

// Open opens a ledger, and brings its schema up to date.
func Open(ctx context.Context, options Options) (*Ledger, error) {
	l := &Ledger{keys: options.Keys, clock: options.Clock, caches: newCaches()}
	err := l.connect(options.Path)
	if err == nil {
		if err = l.migrate(ctx); err == nil {
			err = l.Update(ctx, func(tx *Tx) error { return tx.checkKeys() })
		}
		if err != nil {
			err = errors.Join(err, l.Close())
		}
	}
	if err != nil {
		return nil, fmt.Errorf("opening the ledger at %s: %w", options.Path, err)
	}
	return l, nil
}

func (l *Ledger) connect(path string) error {
	const readers = 8
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	// SQLite would make the file readable by all, and gives its journal the file's mode.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	open := func(query url.Values, connections int) (*sql.DB, error) {
		query["_pragma"] = append([]string{"busy_timeout(10000)"}, query["_pragma"]...)
		db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: query.Encode()}).String())
		if err == nil {
			db.SetMaxOpenConns(connections)
			db.SetMaxIdleConns(connections)
		}
		return db, err
	}
	// With synchronous=FULL, a commit is on the disk when it returns.
	if l.writer, err = open(url.Values{"_txlock": {"immediate"}, "_pragma": {"journal_mode(WAL)", "synchronous(FULL)"}}, 1); err != nil {
		return err
	}
	l.readers, err = open(url.Values{"_pragma": {"query_only(1)"}}, readers)
	return err
}

func (l *Ledger) migrate(ctx context.Context) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, l.writer, files, goose.WithTableName("schema_versions"))
	if err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if stored > known {
		return fmt.Errorf("its schema is version %d, and this release knows only up to %d; run a later release of Writ", stored, known)
	}
	_, err = provider.Up(ctx)
	return err
}

// checkKeys refuses keys other than those that the ledger was made with, which could read and verify none of it.
func (tx *Tx) checkKeys() error {
	for _, meta := range []struct{ name, value, key string }{
		{"id", rand.Text(), ""},
		{"signing_key", record.KeyID(tx.ledger.keys.public()), SigningKeyName},
		{"encryption_key", tx.ledger.keys.encryptionID, EncryptionKeyName},
	} {
		var stored string
		if err := tx.exec(`INSERT INTO meta (name, value) VALUES ($1, $2) ON CONFLICT DO NOTHING`, meta.name, meta.value); err != nil {
			return err
		}
		if err := tx.get(`SELECT value FROM meta WHERE name = $1`, args{meta.name}, &stored); err != nil {
			return err
		}
		if meta.key != "" && stored != meta.value {
			return fmt.Errorf("it was made with another %s (%s); restore the Secret that holds its keys", meta.key, stored)
		}
	}
	return nil
}

// Keys returns the keys that the ledger was opened with.
func (l *Ledger) Keys() *Keys { return l.keys }

// Ping reports whether the database answers.
func (l *Ledger) Ping(ctx context.Context) error {
	return l.View(ctx, func(tx *Tx) error { return tx.get(`SELECT value FROM meta WHERE name = 'id'`, nil, new(string)) })
}

// Close waits for queries that have started, and closes the database.
func (l *Ledger) Close() error { return errors.Join(l.readers.Close(), l.writer.Close()) }

// Now returns the database's time.
func (l *Ledger) Now(ctx context.Context) (time.Time, error) {
	return view(ctx, l, func(tx *Tx) (time.Time, error) { return tx.Now, nil })
}
