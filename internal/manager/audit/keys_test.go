package audit_test

import (
	"bytes"
	"crypto/ed25519"
	"maps"
	"strings"
	"testing"

	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/ledger/ledgertest"
	"github.com/writ-dev/writ/internal/manager/audit"
	"github.com/writ-dev/writ/internal/manager/checkpoint"
	"github.com/writ-dev/writ/internal/runs/runstest"
)

// rotate has the desk sign with a key that follows those it has had, and returns them all but the first.
func rotate(t *testing.T, desk *runstest.Desk, later []map[string][]byte) ([]map[string][]byte, string) {
	t.Helper()
	previous := desk.Ledger.Keys().Data()
	if len(later) > 0 {
		previous = later[len(later)-1]
	}
	next, id, err := ledger.NextKey(previous)
	later = append(later, must(next, err))
	must(0, desk.Ledger.UseKeys(t.Context(), later))
	return later, id
}

func TestAnyOneKeyVerifiesWhatAllHaveSigned(t *testing.T) {
	desk, ctx := runstest.New(t), t.Context()
	// This replica never hears of the new keys, but from the ledger.
	options := desk.Options
	options.Keys = must(ledger.ParseKeys(options.Keys.Data()))
	replica := must(ledger.Open(ctx, options))
	defer replica.Close()

	work(desk, "o1")
	later, second := rotate(t, desk, nil)
	work(desk, "o2")
	desk.Serve(packtest.Pin(t, "pack_version: 1.0.0", "pack_version: 1.1.0"))
	_, third := rotate(t, desk, later)
	pack, keys := must(export(t, desk, audit.Payloads, audit.Filter{})), must(replica.PublicKeys(ctx))
	if len(keys) != 3 || !bytes.Contains(pack, []byte(second)) || !bytes.Contains(pack, []byte(third)) {
		t.Fatalf("want three keys that have all signed, got %v", keys)
	}
	for id, key := range keys {
		only := must(audit.ParseKeys(audit.EncodeKeys(record.PublicKeys{id: key})))
		must(verify(pack, only))
		wantReplays(t, pack, only, audit.Selection{}, replay.Equal, 2*recordsOfWork)
	}
	must(replica.Verify(ctx))
	must(replica.History(ctx, desk.Gateway.Tenant, desk.Gateway.Release))
	must(checkpoint.NewGuard(replica, &desk.Checkpoint).Cover(ctx))
}

func TestAKeyThatNobodyEndorsedIsNotTrusted(t *testing.T) {
	desk, stranger := runstest.New(t), runstest.New(t)
	theirs, _ := rotate(t, stranger, nil)
	work(stranger, "o1")
	if err := desk.Ledger.UseKeys(t.Context(), theirs); err == nil || !strings.Contains(err.Error(), "endorses") {
		t.Errorf("another ledger's key gave %v", err)
	}
	ledgertest.Alter(t, desk.Options, `INSERT INTO meta (name, value) VALUES ('endorsement x', '`+string(theirs[0]["endorsement.json"])+`')`)
	keys := must(desk.Ledger.PublicKeys(t.Context()))
	if len(keys) != 1 {
		t.Errorf("an endorsement that was put in the database led to %v", keys)
	}
	_, err := verify(must(export(t, stranger, audit.Payloads, audit.Filter{})), keys)
	wantTampered(t, "a pack with keys of its own", err)
}

func FuzzParseKeys(f *testing.F) {
	f.Add(audit.EncodeKeys(must(ledger.NewKeys()).Public()))
	f.Fuzz(func(t *testing.T, text []byte) {
		keys, err := audit.ParseKeys(text)
		if err == nil && !maps.EqualFunc(keys, must(audit.ParseKeys(audit.EncodeKeys(keys))), func(a, b ed25519.PublicKey) bool { return a.Equal(b) }) {
			t.Error("the keys do not come back from their encoding")
		}
	})
}
