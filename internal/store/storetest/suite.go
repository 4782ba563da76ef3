package storetest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/writ-dev/writ/internal/store"
)

// Server is the PostgreSQL that tests use while Main runs them on it, and is otherwise nil.
var Server *Postgres

// Main runs a package's tests on SQLite, and then again on PostgreSQL.
func Main(m *testing.M) {
	status := m.Run()
	bin := os.Getenv(BinVariable)
	if status != 0 {
		os.Exit(status)
	}
	if bin == "" {
		fmt.Printf("%s is not set, so these tests did not run on PostgreSQL; make test sets it.\n", BinVariable)
		if os.Getenv("CI") != "" {
			os.Exit(1)
		}
		return
	}
	var err error
	if Server, err = StartPostgres(context.Background(), bin); err == nil {
		fmt.Println("Again, on PostgreSQL:")
		status = m.Run()
	}
	if Server != nil {
		err = errors.Join(err, Server.Remove())
	}
	if err != nil {
		fmt.Println("PostgreSQL:", err)
		status = 1
	}
	os.Exit(status)
}

// Empty returns the options of a new ledger in the database under test.
func Empty(t testing.TB) store.Options {
	t.Helper()
	options := store.Options{Path: filepath.Join(t.TempDir(), "ledger.db")}
	if Server != nil {
		var err error
		if options.URL, err = Server.NewDatabase(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	return options
}
