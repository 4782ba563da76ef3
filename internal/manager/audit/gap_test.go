package audit_test

import (
	"bytes"
	"testing"

	"github.com/writ-dev/writ/internal/ledger/ledgertest"
	"github.com/writ-dev/writ/internal/manager/audit"
	"github.com/writ-dev/writ/internal/runs/runstest"
)

func deleteRun(t *testing.T, desk *runstest.Desk, run string) {
	t.Helper()
	for _, rows := range []string{`entries WHERE chain`, `payloads WHERE chain`, `decisions WHERE run_id`, `runs WHERE id`} {
		ledgertest.Alter(t, desk.Options, `DELETE FROM `+rows+` = '`+run+`'`)
	}
}

// damaged returns a ledger whose guard has found one run gone, and the name of a run that is intact.
func damaged(t *testing.T) (desk *runstest.Desk, intact string) {
	t.Helper()
	desk = runstest.New(t)
	lost, intact := work(desk, "o1"), work(desk, "o2")
	must(0, desk.Guard.Publish(t.Context()))
	deleteRun(t, desk, lost)
	must(0, desk.Guard.Audit(t.Context()))
	return desk, intact
}

func TestARunThatOutlivesARecoveryIsStillMissed(t *testing.T) {
	desk, intact := damaged(t)
	// The run is over, so the recovery appends nothing to it. One of its entries was lost before it was anchored.
	ledgertest.Alter(t, desk.Options, `UPDATE runs SET expires_at = 1`)
	ledgertest.Alter(t, desk.Options, `INSERT INTO unanchored (tenant, chain, seq) VALUES ('uid-1', '`+intact+`', 9999)`)
	must(desk.Guard.Recover(t.Context(), desk.Service, "admin", "a run was lost"))
	deleteRun(t, desk, intact)
	_, err := export(t, desk, audit.Records, audit.Filter{})
	wantTampered(t, "exporting", err)
	wantTampered(t, "checking the anchors", desk.Ledger.CheckAnchors(t.Context()))
}

func TestAnIntactRunIsExportedBesideADamagedOne(t *testing.T) {
	desk, intact := damaged(t)
	desk.Restart()
	pack := must(export(t, desk, audit.Records, audit.Filter{Run: intact}))
	if counts, err := verify(pack, desk.Ledger.Keys().Public()); err != nil || counts.Runs != 1 || desk.Guard.Hold() == nil {
		t.Errorf("got %+v (%v), want one run, and calls still held", counts, err)
	}
	_, err := export(t, desk, audit.Records, audit.Filter{})
	wantTampered(t, "exporting the whole namespace", err)
}

func TestNothingIsExportedOnceAGapHasSpread(t *testing.T) {
	for name, spread := range map[string]func(*runstest.Desk){
		"cut anchors": func(desk *runstest.Desk) {
			ledgertest.Alter(t, desk.Options, `DELETE FROM entries WHERE kind = 'anchor'`)
		},
		"a lost checkpoint": func(desk *runstest.Desk) { desk.Checkpoint.Data = nil },
		"an edited checkpoint": func(desk *runstest.Desk) {
			desk.Checkpoint.Data = bytes.Replace(desk.Checkpoint.Data, []byte(`"head":`), []byte(`"was":`), 1)
		},
	} {
		desk, intact := damaged(t)
		spread(desk)
		// The second export reads the checkpoint that the first has signed.
		for range 2 {
			_, err := export(t, desk, audit.Records, audit.Filter{Run: intact})
			wantTampered(t, name, err)
		}
	}
}
