package export_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/writ-dev/writ/internal/audit"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/manager/chain/keyring"
	"github.com/writ-dev/writ/internal/manager/export"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/store/storetest"
)

// rotate has the desk sign with a key that follows those it has had, and returns them all but the first.
func rotate(t *testing.T, desk *servicestest.Desk, later []map[string][]byte) ([]map[string][]byte, string) {
	t.Helper()
	previous := desk.Keys.Data()
	if len(later) > 0 {
		previous = later[len(later)-1]
	}
	next, id, err := keyring.NextKey(previous)
	later = append(later, must(next, err))
	must(0, desk.Keys.Use(t.Context(), later))
	return later, id
}

func TestAnyOneKeyVerifiesWhatAllHaveSigned(t *testing.T) {
	desk, ctx := servicestest.New(t), t.Context()
	// This replica never hears of the new keys, but from the ledger.
	options := desk.Options
	options.Keys = must(keyring.ParseKeys(options.Keys.Data()))
	replica := servicestest.Open(t, options)

	work(desk, "o1")
	later, second := rotate(t, desk, nil)
	work(desk, "o2")
	desk.Serve(packtest.Pin(t, "pack_version: 1.0.0", "pack_version: 1.1.0"))
	_, third := rotate(t, desk, later)
	pack, keys := must(exportPack(t, desk, export.Payloads, audit.Filter{})), must(replica.Keys.PublicKeys(ctx))
	if len(keys) != 3 || !bytes.Contains(pack, []byte(second)) || !bytes.Contains(pack, []byte(third)) {
		t.Fatalf("want three keys that have all signed, got %v", keys)
	}
	for id, key := range keys {
		only := must(audit.ParseKeys(audit.EncodeKeys(record.PublicKeys{id: key})))
		must(verify(pack, only))
		wantReplays(t, pack, only, audit.Selection{}, replay.Equal, 2*recordsOfWork)
	}
	must(replica.Verifier.All(ctx))
	must(replica.Histories.Get(ctx, desk.Gateway.Tenant, desk.Gateway.Release))
	must(replica.Checkpoint.Cover(ctx))
}

func TestAKeyThatNobodyEndorsedIsNotTrusted(t *testing.T) {
	desk, stranger := servicestest.New(t), servicestest.New(t)
	theirs, _ := rotate(t, stranger, nil)
	work(stranger, "o1")
	if err := desk.Keys.Use(t.Context(), theirs); err == nil || !strings.Contains(err.Error(), "endorses") {
		t.Errorf("another ledger's key gave %v", err)
	}
	storetest.Alter(t, desk.Options.Options, `INSERT INTO meta (name, value) VALUES ('endorsement x', '`+string(theirs[0]["endorsement.json"])+`')`)
	keys := must(desk.Keys.PublicKeys(t.Context()))
	if len(keys) != 1 {
		t.Errorf("an endorsement that was put in the database led to %v", keys)
	}
	_, err := verify(must(exportPack(t, stranger, export.Payloads, audit.Filter{})), keys)
	wantTampered(t, "a pack with keys of its own", err)
}
