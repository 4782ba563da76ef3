package apiserver

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/manager/checkpoint"
	"github.com/writ-dev/writ/internal/runs"
	"github.com/writ-dev/writ/internal/runs/runstest"
)

func TestABackupShowsNoPayloadsWhileItLacksAnErasure(t *testing.T) {
	f, ctx, store := newFixture(t), t.Context(), &runstest.Store{}
	guard := checkpoint.NewGuard(f.ledger, store)
	check(t, guard.Publish(ctx))
	erased, other := f.agent("accounts", "payouts"), f.agent("other", "payouts")
	gone, kept := erased.lookUp("inv-1").Decision, other.lookUp("inv-1").Decision
	backup := must(os.Create(filepath.Join(t.TempDir(), "backup.db")))(t)
	check(t, errors.Join(ledger.Backup(ctx, f.path, backup), backup.Close()))
	_, _, err := f.runs.Erase(ctx, erased.gateway.Tenant, ledger.Receipt{Subject: "invoice:inv-1", By: "privacy", Reason: "asked"}, false)
	check(t, errors.Join(err, guard.Publish(ctx)))

	restored := must(ledger.Open(ctx, ledger.Options{Path: backup.Name(), Keys: f.ledger.Keys()}))(t)
	t.Cleanup(func() { check(t, restored.Close()) })
	guard = checkpoint.NewGuard(restored, store)
	check(t, guard.Publish(ctx))
	service := runs.New(runs.Options{Ledger: restored, Guard: guard, Cluster: f})
	served := routes(Options{Ledger: restored, Runs: service, Guard: guard, Namespaces: f.namespaces})
	get := func(route, namespace, name string) error {
		_, err := served[route].(rest.Getter).Get(request.WithNamespace(ctx, namespace), name, &metav1.GetOptions{})
		return err
	}
	for _, route := range payloadViews {
		if err := get(route, "accounts", gone); err == nil || !strings.Contains(err.Error(), checkpoint.CodeBehind) {
			t.Errorf("%s: got %v, want it held", route, err)
		}
	}
	check(t, get("decisions/explain", "other", kept))
	must(guard.Recover(ctx, service, "admin", "a backup was restored"))(t)
	check(t, get("decisions/replay", "accounts", gone))
}
