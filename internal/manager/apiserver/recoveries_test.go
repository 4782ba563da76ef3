package apiserver

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/manager/chain/checkpoint"
	"github.com/writ-dev/writ/internal/store/sqlite"
	"github.com/writ-dev/writ/internal/store/storetest"
)

func TestABackupShowsNoPayloadsWhileItLacksAnErasure(t *testing.T) {
	t.Parallel()
	if storetest.Server != nil {
		t.Skip("the backup is of a SQLite file")
	}
	f, ctx := newFixture(t), t.Context()
	erased, other := f.agent("accounts", "payouts"), f.agent("other", "payouts")
	gone, kept := erased.lookUp("inv-1").Decision, other.lookUp("inv-1").Decision
	backup := must(os.Create(filepath.Join(t.TempDir(), "backup.db")))(t)
	check(t, errors.Join(sqlite.Backup(ctx, f.options.Path, backup), backup.Close()))
	must(f.services.Erasure.Erase(ctx, erased.gateway.Tenant, record.Receipt{Subject: "invoice:inv-1", By: "privacy", Reason: "asked"}, false))(t)
	check(t, f.services.Checkpoint.Publish(ctx))

	f.options.Path = backup.Name()
	f.open()
	for _, route := range []string{"approvals/action", "decisions/explain", "decisions/replay", "decisions/notes", "memories/value", "proposals/case"} {
		if _, err := f.get("accounts", route, gone); err == nil || !strings.Contains(err.Error(), checkpoint.CodeBehind) {
			t.Errorf("%s: got %v, want it held", route, err)
		}
	}
	must(f.get("other", "decisions/explain", kept))(t)
	f.form("recoveries", "", &ledgerv1.Recovery{Spec: ledgerv1.RecoverySpec{Reason: "a backup was restored"}}).submit()
	must(f.get("accounts", "decisions/replay", gone))(t)
}
