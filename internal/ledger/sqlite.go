package ledger

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"net/url"
	"os"
	"path/filepath"

	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"
)

// openSQLite returns a database whose writers queue for one connection, rather than spin on SQLite's one lock.
func openSQLite(path string) (*database, error) {
	const readers = 8
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	// SQLite would make the file readable by all, and gives its journal the file's mode.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := file.Close(); err != nil {
		return nil, err
	}
	open := func(query url.Values, connections int) (*sql.DB, error) {
		query["_pragma"] = append([]string{"busy_timeout(10000)"}, query["_pragma"]...)
		connector, err := sqlite.NewConnector((&url.URL{Scheme: "file", Path: path, RawQuery: query.Encode()}).String())
		if err != nil {
			return nil, err
		}
		return pool(sql.OpenDB(preparing{connector}), connections), nil
	}
	db := &database{dialect: goose.DialectSQLite3, engine: sqliteEngine{}}
	// With synchronous=FULL, a commit is on the disk when it returns. A long log is folded
	// into the file less often, and a page that many commits have changed is then written once.
	writing := []string{"journal_mode(WAL)", "synchronous(FULL)", "wal_autocheckpoint(8192)", "cache_size(-32768)", "secure_delete(1)"}
	if db.writer, err = open(url.Values{"_txlock": {"immediate"}, "_pragma": writing}, 1); err != nil {
		return nil, err
	}
	db.batches = db.writer
	db.readers, err = open(url.Values{"_pragma": {"query_only(1)"}}, readers)
	return db, err
}

// Backup writes a consistent copy of a SQLite ledger, which may be in use. It needs room for that copy beside the ledger.
func Backup(ctx context.Context, path string, to io.Writer) (err error) {
	if _, err := os.Stat(path); err != nil {
		return err
	}
	db, err := openSQLite(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.close()) }()
	copied, err := os.CreateTemp(filepath.Dir(path), "backup-*")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, copied.Close(), os.Remove(copied.Name())) }()
	if _, err := db.writer.ExecContext(ctx, `VACUUM INTO $1`, copied.Name()); err != nil {
		return err
	}
	_, err = io.Copy(to, copied)
	return err
}
