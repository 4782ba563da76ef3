package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/fxamacker/cbor/v2"
	"golang.org/x/sync/errgroup"
)

// ErrInUse means that a database is not empty, and was left as it is.
var ErrInUse = errors.New("it holds a ledger already, or other tables")

// CopyTo copies the store, from one snapshot, into an empty store, which takes its id. It copies all or nothing.
func (s *Store) CopyTo(ctx context.Context, target *Store) error {
	from, to := io.Pipe()
	var dumping errgroup.Group
	dumping.Go(func() error {
		return to.CloseWithError(s.Snapshot(ctx, func(snapshot Snapshot) error { return snapshot.Dump(to) }))
	})
	err := target.transact(ctx, target.db.Writer, sql.TxOptions{}, func(tx *Tx) error {
		if used, err := tx.exists(`SELECT id FROM chains LIMIT 1`); used || err != nil {
			return cmp.Or(err, fmt.Errorf("use an empty database as the target: %w", ErrInUse))
		}
		decoder := dumpDecoding.NewDecoder(from)
		var schema int64
		if err := decoder.Decode(&schema); err != nil {
			return err
		}
		return tx.fill(decoder, schema)
	})
	if err = errors.Join(err, from.Close(), dumping.Wait()); err == nil {
		target.id, target.hasUnsalted = s.id, s.hasUnsalted
	}
	return err
}

// Target is a database into which a dump may be loaded. Opening it changes nothing there.
type Target struct{ store *Store }

// OpenTarget connects to a database. The caller closes it, and then opens it as a Store, which migrates what was loaded.
func OpenTarget(ctx context.Context, options Options) (*Target, error) {
	s, err := connect(ctx, options, nil)
	if err != nil {
		return nil, err
	}
	// Database.BeforeLoad needs the only connection.
	s.db.Readers.SetMaxIdleConns(0)
	return &Target{s}, nil
}

// Close closes the database.
func (t *Target) Close() error { return t.store.Close() }

// Restoration returns what Load was given, or nothing if the database is empty. For any other, it returns ErrInUse.
func (t *Target) Restoration(ctx context.Context) (Restoration, error) {
	return Get(ctx, t.store, func(tx *Tx) (Restoration, error) {
		tables, err := tx.tables()
		if err != nil || len(tables) == 0 {
			return Restoration{}, err
		}
		if !slices.Contains(tables, schemaTable) {
			return Restoration{}, ErrInUse
		}
		// A Load that failed leaves some or all of the schema.
		if !slices.Contains(tables, "meta") {
			return Restoration{}, nil
		}
		restoration, err := tx.Meta().Restoration()
		if err != nil || restoration.Backup != "" {
			return restoration, err
		}
		return restoration, tx.checkUnused()
	})
}

func (tx *Tx) checkUnused() error {
	if used, err := tx.exists(`SELECT name FROM meta WHERE name = 'id'`); used || err != nil {
		return cmp.Or(err, ErrInUse)
	}
	return nil
}

// Load fills the database with all of a dump or none, and notes where that came from. Of several at once, all but one get ErrInUse.
func (t *Target) Load(ctx context.Context, from io.Reader, restoration Restoration) error {
	s, decoder := t.store, dumpDecoding.NewDecoder(from)
	if earlier, err := t.Restoration(ctx); err != nil || earlier.Backup != "" {
		return cmp.Or(err, ErrInUse)
	}
	var schema int64
	if err := decoder.Decode(&schema); err != nil {
		return err
	}
	if err := s.migrateTo(ctx, schema); err != nil {
		return err
	}
	if schema > s.schema {
		return fmt.Errorf("its schema is version %d, and this release knows only up to %d; %w", schema, s.schema, ErrNewerSchema)
	}
	if s.db.BeforeLoad != "" {
		if _, err := s.db.Writer.ExecContext(ctx, s.db.BeforeLoad); err != nil {
			return err
		}
	}
	return s.transact(ctx, s.db.Writer, sql.TxOptions{Isolation: s.db.Loading}, func(tx *Tx) error {
		if err := tx.allowPauses(); err != nil {
			return err
		}
		// This waits for any other Load.
		if err := tx.exec(`UPDATE ` + schemaTable + ` SET is_applied = is_applied WHERE version_id = 0`); err != nil {
			return err
		}
		if err := tx.checkUnused(); err != nil {
			return err
		}
		if err := tx.fill(decoder, schema); err != nil {
			return err
		}
		// The schedule starts afresh, since the bucket may be another.
		tx.queue(`DELETE FROM meta WHERE name = $1`, backupsName)
		return tx.Meta().SetRestoration(restoration)
	})
}

// fill replaces the rows of each table with those in a dump's chunks.
func (tx *Tx) fill(decoder *cbor.Decoder, schema int64) error {
	if own, err := tx.schemaVersion(); err != nil || own != schema {
		return cmp.Or(err, fmt.Errorf("the database has version %d of the schema, and the copy has %d; use an empty database", own, schema))
	}
	tables, err := tx.tables()
	if err != nil {
		return err
	}
	for previous := ""; ; {
		var next chunk
		if err := decoder.Decode(&next); err != nil {
			return fmt.Errorf("the copy is damaged or cut short: %w", err)
		}
		if next.Table == "" {
			return nil
		}
		// The schemas are the same, so such a table is another program's, in the database that was dumped.
		if !slices.Contains(tables, next.Table) {
			continue
		}
		// A migration may have put rows there.
		if next.Table != previous {
			tx.queue(`DELETE FROM ` + quoteName(next.Table))
		}
		previous = next.Table
		if err := tx.insert(next); err != nil {
			return fmt.Errorf("copying %s: %w", next.Table, err)
		}
	}
}

func (tx *Tx) insert(c chunk) error {
	if err := tx.flush(); err != nil {
		return err
	}
	names := make([]string, len(c.Columns))
	for i, name := range c.Columns {
		names[i] = quoteName(name)
	}
	insert := `INSERT INTO ` + quoteName(c.Table) + ` (` + strings.Join(names, ", ") + `) VALUES ` + addList(new(args), names)
	for _, row := range c.Rows {
		tx.queue(insert, row...)
	}
	return tx.sendBatched()
}
