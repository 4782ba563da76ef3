package ledger_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/ledger/ledgertest"
	"github.com/writ-dev/writ/internal/runs/runstest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestMain(m *testing.M) { ledgertest.Main(m) }

func TestAVersionMeansOneContentInATenant(t *testing.T) {
	desk := runstest.New(t)
	other := packtest.Pin(t, "max: 50000", "max: 90000").Pack
	if err := desk.Ledger.PublishPack(t.Context(), desk.Gateway.Tenant, other); !errors.Is(err, ledger.ErrVersionTaken) {
		t.Errorf("publishing other content gave %v", err)
	}
	if err := desk.Ledger.PublishPack(t.Context(), "another", other); err != nil {
		t.Errorf("another tenant could not use the version: %v", err)
	}
}

func TestResolve(t *testing.T) {
	desk := runstest.New(t)
	desk.Restart()
	want := packtest.Pin(t)
	resolve := func(pack spec.Ref) ledger.Resolution {
		return must(desk.Ledger.Resolve(t.Context(), desk.Gateway.Tenant, spec.Pin{Pack: pack, Capabilities: want.Exact().Capabilities}))
	}
	if got := resolve("desk@1.0.0"); got.Pin.Digest != want.Digest || len(got.Faults) > 0 {
		t.Errorf("got %+v", got)
	}
	if got := resolve("desk@2.0.0"); got.Pin != nil || len(got.Missing) != 1 {
		t.Errorf("an unpublished version gave %+v", got)
	}
	if got := resolve(spec.Ref("desk@1.0.0@sha256:" + strings.Repeat("0", 64))); got.Pin != nil || len(got.Faults) != 1 {
		t.Errorf("a wrong digest gave %+v", got)
	}
}

func TestHistoryIsAppendedInOrderAndVerified(t *testing.T) {
	desk := runstest.New(t)
	tenant, release := desk.Gateway.Tenant, desk.Gateway.Release
	history := must(desk.Ledger.History(t.Context(), tenant, release))
	if err := desk.Ledger.Update(t.Context(), func(tx *ledger.Tx) error {
		return tx.AppendHistory(tenant, release, len(history)-1, []promotion.Event{{}})
	}); !errors.Is(err, ledger.ErrConflict) {
		t.Errorf("appending to an old history gave %v", err)
	}
	ledgertest.Alter(t, desk.Options, `UPDATE entries SET body = replace(body, '1.0.0', '6.6.6')`)
	desk.Restart()
	_, err := desk.Ledger.History(t.Context(), tenant, release)
	if _, tampered := errors.AsType[*record.TamperError](err); !tampered {
		t.Errorf("an edited history gave %v", err)
	}
}

func TestOpenRefuses(t *testing.T) {
	desk := runstest.New(t)
	options := desk.Options
	options.Keys = must(ledger.NewKeys())
	if _, err := ledger.Open(t.Context(), options); err == nil || !strings.Contains(err.Error(), "restore the Secret") {
		t.Errorf("other keys gave %v", err)
	}
	ledgertest.Alter(t, desk.Options, `INSERT INTO schema_versions (version_id, is_applied) VALUES (9999, true)`)
	if _, err := ledger.Open(t.Context(), desk.Options); err == nil || !strings.Contains(err.Error(), "later release") {
		t.Errorf("a later schema gave %v", err)
	}
}

func TestTheFileIsPrivate(t *testing.T) {
	if ledgertest.Server != nil {
		t.Skip("PostgreSQL has no file of ours")
	}
	if mode := must(os.Stat(runstest.New(t).Options.Path)).Mode().Perm(); mode != 0o600 {
		t.Errorf("the mode is %o", mode)
	}
}
