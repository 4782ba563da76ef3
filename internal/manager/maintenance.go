package manager

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/writ-dev/writ/internal/ledger"
)

// Backup writes a consistent copy of the SQLite ledger, which may be in use.
func Backup(ctx context.Context, options *Options, to io.Writer) error {
	if options.DatabaseURL != "" {
		return errors.New("the ledger is in PostgreSQL; back it up with pg_dump, or as you do other databases")
	}
	return ledger.Backup(ctx, options.ledgerFile(), to)
}

// Restore makes a backup the SQLite ledger. No manager may be running, and no ledger is overwritten.
func Restore(options *Options, from io.Reader) (err error) {
	path := options.ledgerFile()
	if options.DatabaseURL != "" {
		return errors.New("the ledger is in PostgreSQL; restore it with pg_restore")
	}
	for _, existing := range []string{path, path + "-wal"} {
		if _, err := os.Stat(existing); err == nil {
			return fmt.Errorf("%s exists; restore to an empty volume", existing)
		}
	}
	if err := os.MkdirAll(options.DataDir, 0o700); err != nil {
		return err
	}
	partial, err := os.CreateTemp(options.DataDir, "restore-")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	size, err := io.Copy(partial, from)
	if size == 0 && err == nil {
		err = errors.New("nothing came on standard input; with kubectl, pass -i")
	}
	if err := errors.Join(err, partial.Sync(), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), path)
}

// Verify checks every chain of the ledger, and counts their entries.
func Verify(ctx context.Context, config *rest.Config, options *Options) (entries int64, err error) {
	l, err := openExisting(ctx, config, options)
	if err != nil {
		return 0, err
	}
	entries, err = l.Verify(ctx)
	return entries, errors.Join(err, l.Close())
}

// Move copies the SQLite ledger to an empty PostgreSQL database, and verifies the copy.
func Move(ctx context.Context, config *rest.Config, options *Options) (entries int64, err error) {
	if options.DatabaseURL == "" {
		return 0, errors.New(EnvDatabaseURL + " must name the database to move to")
	}
	sqlite := *options
	sqlite.DatabaseURL = ""
	source, err := openExisting(ctx, config, &sqlite)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, source.Close()) }()
	target, err := ledger.Open(ctx, options.ledger(source.Keys()))
	if err != nil {
		return 0, err
	}
	if err = source.MoveTo(ctx, target); err == nil {
		entries, err = target.Verify(ctx)
	}
	return entries, errors.Join(err, target.Close())
}

func openExisting(ctx context.Context, config *rest.Config, options *Options) (*ledger.Ledger, error) {
	if _, err := os.Stat(options.ledgerFile()); err != nil && options.DatabaseURL == "" {
		return nil, fmt.Errorf("there is no ledger in --data-dir: %w", err)
	}
	kube, err := client.New(config, client.Options{})
	if err != nil {
		return nil, err
	}
	keys, err := readKeys(ctx, kube, options.Namespace)
	if err != nil {
		return nil, err
	}
	return ledger.Open(ctx, options.ledger(keys.ledger))
}
