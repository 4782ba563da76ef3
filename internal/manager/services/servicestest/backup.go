package servicestest

import (
	"bytes"
	"errors"
	"os"

	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/store/sqlite"
	"github.com/writ-dev/writ/internal/store/storetest"
)

// CopyLedger returns the options of a copy of the desk's ledger as it is now.
func (d *Desk) CopyLedger() store.Options {
	d.t.Helper()
	copied := storetest.Empty(d.t)
	if copied.URL == "" {
		file, err := os.Create(copied.Path)
		must(d.t, err)
		must(d.t, errors.Join(sqlite.Backup(d.t.Context(), d.Options.Path, file), file.Close()))
		return copied
	}
	dump, err := storetest.Server.Command("pg_dump", "--format=custom", d.Options.URL).Output()
	must(d.t, err)
	restore := storetest.Server.Command("pg_restore", "--single-transaction", "--dbname", copied.URL)
	restore.Stdin = bytes.NewReader(dump)
	must(d.t, restore.Run())
	return copied
}

// SwitchLedger restarts the desk on another database.
func (d *Desk) SwitchLedger(to store.Options) {
	d.Options.Path, d.Options.URL = to.Path, to.URL
	d.Restart()
}
