package erasure_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/manager/chain/checkpoint"
	"github.com/writ-dev/writ/internal/manager/erasure"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/manager/stops"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/uplink"
)

func recoverOn(t *testing.T, desk *servicestest.Desk, backup store.Options) checkpoint.Recovery {
	t.Helper()
	desk.SwitchLedger(backup)
	_, err := desk.Runs.Open(t.Context(), desk.Gateway, uplink.OpenRequest{})
	servicestest.WantRefusal(t, err, checkpoint.CodeBehind)
	recovery := must(desk.Checkpoint.Recover(t.Context(), desk.Erasure, "admin", "a backup was restored"))
	must(desk.Verifier.All(t.Context()))
	return recovery
}

func TestARecoveryErasesAgainWhatABackupBroughtBack(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"order", "user", "run"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			desk := servicestest.New(t)
			desk.Pay("u2", "o2", 10, "x", spec.Allow)
			desk.EraseSubject("user:u2")
			gone, kept := desk.Pay("u1", "o1", 10, "a", spec.Allow), desk.Pay("u2", "o3", 10, "b", spec.Allow)
			backups := []store.Options{desk.CopyLedger(), desk.CopyLedger()}
			subject := kind + ":" + map[string]string{"order": "o1", "user": "u1", "run": gone.RunID}[kind]
			desk.EraseSubject(subject)
			desk.Pay("u4", "o4", 10, "c", spec.Allow)
			desk.EraseSubject("order:o4")
			saved := string(desk.Checkpoints.Data)
			if desk.Restart(); string(desk.Checkpoints.Data) != saved || strings.Contains(saved, subject) {
				t.Errorf("the checkpoint names the subject, or was written again though nothing has changed: %s", saved)
			}

			// The second backup is restored over the recovery of the first.
			for _, backup := range backups {
				if recovery := recoverOn(t, desk, backup); recovery.Erasures != 2 || len(recovery.EraseAgain) > 0 {
					t.Errorf("got %+v, want two erasures repeated and none left", recovery)
				}
				desk.WantReplay(gone.Decision, replay.Incomplete)
				desk.WantReplay(kept.Decision, replay.Equal)
				if repeat := desk.Open("u1").Refund("o1", 10, "a", spec.Repeat); repeat.Result != nil {
					t.Errorf("a repeat gets the erased result %s", repeat.Result.Value)
				}
			}
		})
	}
}

func TestARecoveryDeletesAMemoryAgain(t *testing.T) {
	t.Parallel()
	desk := servicestest.NewMemoryDesk(t)
	desk.Learn("pigeon", "")
	desk.WantNext("pigeon")
	var name string
	must(0, desk.DB.View(t.Context(), func(tx *store.Tx) error {
		name = must(tx.Memories().About(desk.Gateway.Tenant, "customer:c1"))[0].ID
		return nil
	}))
	backup := desk.CopyLedger()
	deletion := erasure.MemoryChange{Tenant: desk.Gateway.Tenant, Memory: name, By: "privacy", Reason: "asked"}
	_, err := desk.Erasure.DeleteMemory(t.Context(), deletion)
	must(0, err)

	desk.SwitchLedger(backup)
	_, err = desk.Erasure.DeleteMemory(t.Context(), deletion)
	servicestest.WantRefusal(t, err, checkpoint.CodeBehind)
	recoverOn(t, desk.Desk, backup)
	desk.WantNext("")
}

func TestARecoverySaysWhatItCouldNotEraseAgain(t *testing.T) {
	t.Parallel()
	wantLeft := func(t *testing.T, recovery checkpoint.Recovery, text string) {
		t.Helper()
		if len(recovery.EraseAgain) != 1 || !strings.Contains(recovery.EraseAgain[0], text) {
			t.Errorf("got %q, want one with %q", recovery.EraseAgain, text)
		}
	}
	t.Run("an outcome is unknown in the backup", func(t *testing.T) {
		t.Parallel()
		desk := servicestest.New(t)
		agent := desk.Open("u1")
		agent.Look("o1")
		lost := must(agent.Try(agent.Request("money.refund", servicestest.RefundArgs("o1", 100, "a")), spec.Result{Delivery: spec.Lost}))
		backup := desk.CopyLedger()
		must(0, desk.Outcomes.Resolve(t.Context(), desk.Gateway.Tenant, lost.Operation, authorize.Resolution{By: "lead", Outcome: spec.Confirmed, Evidence: "r-1"}))
		desk.EraseSubject("order:o1")
		wantLeft(t, recoverOn(t, desk, backup), "order:o1: first resolve the call that is in flight or unknown in "+lost.RunID)
	})
	t.Run("the checkpoint is gone", func(t *testing.T) {
		t.Parallel()
		desk := servicestest.New(t)
		must(0, desk.Checkpoint.Publish(t.Context()))
		desk.Checkpoints.Data = nil
		wantLeft(t, recoverOn(t, desk, desk.Options.Options), "In every namespace")
	})
	t.Run("too many", func(t *testing.T) {
		t.Parallel()
		const made = 12
		desk := servicestest.New(t)
		desk.Pay("u1", "o1", 10, "a", spec.Allow)
		backup := desk.CopyLedger()
		for i := range made {
			large := record.Receipt{Receipt: fmt.Sprint("erasure-", i), Subject: fmt.Sprint("order:", i, strings.Repeat("x", 10<<10))}
			must(0, desk.DB.Update(t.Context(), func(tx *store.Tx) error {
				return tx.Entries().Append(desk.Gateway.Tenant, store.ReceiptChain, record.KindReceipt, large)
			}))
		}
		must(0, desk.Checkpoint.Publish(t.Context()))
		recovery := recoverOn(t, desk, backup)
		wantLeft(t, recovery, fmt.Sprintf("no room for the first %d of them", made-recovery.Erasures))
	})
}

func TestARecoveryCountsOnlyTheApprovalsThatBecameVoid(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	agent := desk.Open("u1")
	desk.Approve(agent.Ask(), "lead")
	agent.Refund("o1", 4200, "k", spec.Allow)
	desk.Pay("u2", "o2", 4200, "b", spec.Pending)
	backup := desk.CopyLedger()
	must(desk.Stops.Stop(t.Context(), stops.Request{Tenant: desk.Gateway.Tenant, Scope: model.StopUser, Name: "u3", By: "admin"}))

	desk.SwitchLedger(backup)
	if found := must(desk.Checkpoint.Inspect(t.Context())); found.Stops != 1 {
		t.Errorf("a dry run finds %d stops to put back, want 1", found.Stops)
	}
	if recovery := recoverOn(t, desk, backup); recovery.Approvals != 1 {
		t.Errorf("%d approvals were voided, want only the pending one", recovery.Approvals)
	}
}
