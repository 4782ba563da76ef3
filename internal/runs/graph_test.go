package runs_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/writ-dev/writ/internal/ledger"
)

func TestAStoredLedgerGetsItsGraph(t *testing.T) {
	options := ledger.Options{Path: filepath.Join(t.TempDir(), "ledger.db"), Keys: must(ledger.ParseKeys(storedKeys()))}
	must(0, os.WriteFile(options.Path, gunzip(storedLedger+".db.gz"), 0o600))
	upgraded := must(ledger.Open(t.Context(), options))
	defer upgraded.Close()
	if report := must(upgraded.Report(t.Context(), "uid-1", time.Time{}, time.Time{}, "")); report.Decisions != 13 || report.Verified.Count == 0 {
		t.Errorf("the graph has %d decisions and the writes %v, want 13 and some", report.Decisions, report.Verified)
	}
}
