package runs_test

import (
	"errors"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/ledger/ledgertest"
	"github.com/writ-dev/writ/internal/manager/checkpoint"
	"github.com/writ-dev/writ/internal/runs"
	"github.com/writ-dev/writ/internal/runs/runstest"
	"github.com/writ-dev/writ/internal/uplink"
)

func wantHeld(t *testing.T, desk *runstest.Desk) {
	t.Helper()
	_, err := desk.Service.Open(t.Context(), desk.Gateway, uplink.OpenRequest{})
	wantRefusal(t, err, checkpoint.CodeBehind)
}

func TestALostLedgerHoldsCallsAndKeepsItsStops(t *testing.T) {
	desk := runstest.New(t)
	pay(desk, "u1", "o1", 10, "a", spec.Allow)
	must(desk.Service.Stop(t.Context(), runs.Halt{Tenant: desk.Gateway.Tenant, Scope: "capability", Name: "money.refund", By: "admin"}))

	empty := ledgertest.Empty(t)
	desk.Options.Path, desk.Options.URL = empty.Path, empty.URL
	desk.Restart()
	wantHeld(t, desk)
	desk.Restart()
	wantHeld(t, desk)

	if recovery := must(desk.Guard.Recover(t.Context(), desk.Service, "admin", "the volume was lost")); recovery.Gap == "" || recovery.Stops != 1 {
		t.Errorf("got %+v, want a gap and one stop put back", recovery)
	}
	desk.Serve(packtest.Pin(t))
	desk.Restart()
	wantCode(t, pay(desk, "u1", "o2", 10, "b", spec.Hold), authorize.CodeStopped)
	must(desk.Ledger.Verify(t.Context()))
}

func TestADeletedRunIsNoticed(t *testing.T) {
	desk := runstest.New(t)
	run := pay(desk, "u1", "o1", 10, "a", spec.Allow).RunID
	must(0, desk.Guard.Publish(t.Context()))
	must(0, desk.Guard.Audit(t.Context()))
	ledgertest.Alter(t, desk.Options, `DELETE FROM entries WHERE chain = '`+run+`' AND seq > 2`)
	must(0, desk.Guard.Audit(t.Context()))
	wantHeld(t, desk)
}

func TestACheckpointThatWasEditedHoldsCalls(t *testing.T) {
	desk := runstest.New(t)
	desk.Checkpoint.Data = []byte(`{}`)
	desk.Restart()
	wantHeld(t, desk)
}

func TestARecreatedNamespaceAdoptsItsPredecessor(t *testing.T) {
	desk := runstest.New(t)
	ctx, old := t.Context(), must(desk.Ledger.Tenant(t.Context(), desk.Gateway.Tenant, "shop"))
	pay(desk, "u1", "o1", 10, "a", spec.Allow)
	pay(desk, "u1", "o2", 4200, "b", spec.Pending)

	other := checkpoint.Adoption{Tenant: must(desk.Ledger.Tenant(ctx, "uid-9", "other")), Namespace: "other", Predecessor: old, By: "admin"}
	if _, _, err := desk.Guard.Adopt(ctx, other); !errors.Is(err, checkpoint.ErrAdoption) {
		t.Fatalf("a namespace of another name adopting: got %v", err)
	}
	heir := checkpoint.Adoption{Tenant: must(desk.Ledger.Tenant(ctx, "uid-2", "shop")), Namespace: "shop", By: "admin"}
	must(desk.Service.Stop(ctx, runs.Halt{Tenant: heir.Tenant, Scope: "capability", Name: "money.note", By: "admin"}))
	if closed, voided, err := desk.Guard.Adopt(ctx, heir); err != nil || closed != 2 || voided != 1 {
		t.Fatalf("closed %d runs and voided %d approvals (%v), want 2 and 1", closed, voided, err)
	}
	desk.Gateway.Tenant = must(desk.Ledger.Tenant(ctx, "uid-2", "shop"))
	pay(desk, "u1", "o1", 10, "a", spec.Repeat)
	desk.Open("u1").Call("money.note", `{"order":"o1"}`, ``, spec.Hold)
}

func TestAPinOnTrialIsNoFirstPinAfterALoss(t *testing.T) {
	desk := runstest.New(t)
	ctx, tenant, pin := t.Context(), desk.Gateway.Tenant, packtest.Pin(t, "pack_version: 1.0.0", "pack_version: 1.1.0")
	history := func() []promotion.Event { return must(desk.Ledger.History(ctx, tenant, "desk")) }
	proposed, known := promotion.Event{Kind: promotion.Proposed, Pin: pin.Exact(), Digest: pin.Digest, Rules: &promotion.Rules{}}, len(history())
	must(0, desk.Ledger.Update(ctx, func(tx *ledger.Tx) error { return tx.AppendHistory(tenant, "desk", known, []promotion.Event{proposed}) }))
	must(0, desk.Guard.Publish(ctx))

	empty := ledgertest.Empty(t)
	desk.Options.Path, desk.Options.URL = empty.Path, empty.URL
	desk.Restart()
	must(desk.Guard.Recover(ctx, desk.Service, "admin", "the volume was lost"))
	if desk.Serve(pin); promotion.Serving(history()) != nil {
		t.Error("a pin that had not passed serves")
	}
	if events := must(promotion.Reinstate(history(), "1.1.0", "admin", "")); len(events) != 1 {
		t.Errorf("reinstating it gave %v", events)
	}
}
