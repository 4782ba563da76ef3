package export_test

import (
	"bytes"
	"testing"

	"github.com/writ-dev/writ/internal/audit"
	"github.com/writ-dev/writ/internal/manager/export"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/store/storetest"
)

func deleteRun(t *testing.T, desk *servicestest.Desk, run string) {
	t.Helper()
	for _, rows := range []string{`entries WHERE chain`, `calls WHERE chain`, `runs WHERE chain`, `chains WHERE id`} {
		storetest.Alter(t, desk.Options.Options, `DELETE FROM `+rows+` = `+storetest.Chain(run))
	}
}

// damaged returns a ledger whose guard has found one run gone, and the name of a run that is intact.
func damaged(t *testing.T) (desk *servicestest.Desk, intact string) {
	t.Helper()
	desk = servicestest.New(t)
	lost, intact := work(desk, "o1"), work(desk, "o2")
	must(0, desk.Checkpoint.Publish(t.Context()))
	deleteRun(t, desk, lost)
	must(0, desk.Checkpoint.Audit(t.Context()))
	return desk, intact
}

func TestARunThatOutlivesARecoveryIsStillMissed(t *testing.T) {
	desk, intact := damaged(t)
	// The run is over, so the recovery appends nothing to it. One of its entries was lost before it was anchored.
	storetest.Alter(t, desk.Options.Options, `UPDATE runs SET expires_at = 1`)
	storetest.Alter(t, desk.Options.Options, `INSERT INTO unanchored (chain, seq) VALUES (`+storetest.Chain(intact)+`, 9999)`)
	must(desk.Checkpoint.Recover(t.Context(), desk.Erasure, "admin", "a run was lost"))
	deleteRun(t, desk, intact)
	_, err := exportPack(t, desk, export.Records, audit.Filter{})
	wantTampered(t, "exporting", err)
	wantTampered(t, "checking the anchors", desk.Anchors.CheckAll(t.Context()))
}

func TestAnIntactRunIsExportedBesideADamagedOne(t *testing.T) {
	desk, intact := damaged(t)
	desk.Restart()
	pack := must(exportPack(t, desk, export.Records, audit.Filter{Run: intact}))
	if counts, err := verify(pack, desk.Keys.Public()); err != nil || counts.Runs != 1 || desk.Checkpoint.Hold() == nil {
		t.Errorf("got %+v (%v), want one run, and calls still held", counts, err)
	}
	_, err := exportPack(t, desk, export.Records, audit.Filter{})
	wantTampered(t, "exporting the whole namespace", err)
}

func TestNothingIsExportedOnceAGapHasSpread(t *testing.T) {
	for name, spread := range map[string]func(*servicestest.Desk){
		"cut anchors": func(desk *servicestest.Desk) {
			storetest.Alter(t, desk.Options.Options, `DELETE FROM entries WHERE kind = 'anchor'`)
		},
		"a lost checkpoint": func(desk *servicestest.Desk) { desk.Checkpoints.Data = nil },
		"an edited checkpoint": func(desk *servicestest.Desk) {
			desk.Checkpoints.Data = bytes.Replace(desk.Checkpoints.Data, []byte(`"head":`), []byte(`"was":`), 1)
		},
	} {
		desk, intact := damaged(t)
		spread(desk)
		// The second export reads the checkpoint that the first has signed.
		for range 2 {
			_, err := exportPack(t, desk, export.Records, audit.Filter{Run: intact})
			wantTampered(t, name, err)
		}
	}
}
