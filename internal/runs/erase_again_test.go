package runs_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/manager/checkpoint"
	"github.com/writ-dev/writ/internal/runs"
	"github.com/writ-dev/writ/internal/runs/runstest"
)

func recoverOn(t *testing.T, desk *runstest.Desk, backup ledger.Options) checkpoint.Recovery {
	t.Helper()
	switchLedger(desk, backup)
	wantHeld(t, desk)
	recovery := must(desk.Guard.Recover(t.Context(), desk.Service, "admin", "a backup was restored"))
	must(desk.Ledger.Verify(t.Context()))
	return recovery
}

func TestARecoveryErasesAgainWhatABackupBroughtBack(t *testing.T) {
	for _, kind := range []string{"order", "user", "run"} {
		t.Run(kind, func(t *testing.T) {
			desk := runstest.New(t)
			pay(desk, "u2", "o2", 10, "x", spec.Allow)
			erase(t, desk, "user:u2")
			gone, kept := pay(desk, "u1", "o1", 10, "a", spec.Allow), pay(desk, "u2", "o3", 10, "b", spec.Allow)
			backups := []ledger.Options{copyLedger(t, desk), copyLedger(t, desk)}
			subject := kind + ":" + map[string]string{"order": "o1", "user": "u1", "run": gone.RunID}[kind]
			erase(t, desk, subject)
			pay(desk, "u4", "o4", 10, "c", spec.Allow)
			erase(t, desk, "order:o4")
			saved := string(desk.Checkpoint.Data)
			if desk.Restart(); string(desk.Checkpoint.Data) != saved || strings.Contains(saved, subject) {
				t.Errorf("the checkpoint names the subject, or was written again though nothing has changed: %s", saved)
			}

			// The second backup is restored over the recovery of the first.
			for _, backup := range backups {
				if recovery := recoverOn(t, desk, backup); recovery.Erasures != 2 || len(recovery.EraseAgain) > 0 {
					t.Errorf("got %+v, want two erasures repeated and none left", recovery)
				}
				wantReplay(t, desk, gone.Decision, replay.Incomplete)
				wantReplay(t, desk, kept.Decision, replay.Equal)
				if repeat := desk.Open("u1").Refund("o1", 10, "a", spec.Repeat); repeat.Result != nil {
					t.Errorf("a repeat gets the erased result %s", repeat.Result.Value)
				}
			}
		})
	}
}

func TestARecoveryDeletesAMemoryAgain(t *testing.T) {
	desk := newMemoryDesk(t)
	desk.learn("pigeon", "")
	desk.wantNext("pigeon")
	var name string
	must(0, desk.Ledger.View(t.Context(), func(tx *ledger.Tx) error {
		name = must(tx.MemoriesOf(desk.Gateway.Tenant, "customer:c1"))[0].ID
		return nil
	}))
	backup := copyLedger(t, desk.Desk)
	deletion := runs.MemoryChange{Tenant: desk.Gateway.Tenant, Memory: name, By: "privacy", Reason: "asked"}
	_, _, err := desk.Service.DeleteMemory(t.Context(), deletion)
	must(0, err)

	switchLedger(desk.Desk, backup)
	_, _, err = desk.Service.DeleteMemory(t.Context(), deletion)
	wantRefusal(t, err, checkpoint.CodeBehind)
	recoverOn(t, desk.Desk, backup)
	desk.wantNext("")
}

func TestARecoverySaysWhatItCouldNotEraseAgain(t *testing.T) {
	wantLeft := func(t *testing.T, recovery checkpoint.Recovery, text string) {
		t.Helper()
		if len(recovery.EraseAgain) != 1 || !strings.Contains(recovery.EraseAgain[0], text) {
			t.Errorf("got %q, want one with %q", recovery.EraseAgain, text)
		}
	}
	t.Run("an outcome is unknown in the backup", func(t *testing.T) {
		desk := runstest.New(t)
		agent := desk.Open("u1")
		agent.Look("o1")
		lost := must(agent.Try(agent.Request("money.refund", runstest.RefundArgs("o1", 100, "a")), spec.Result{Delivery: spec.Lost}))
		backup := copyLedger(t, desk)
		must(0, desk.Service.Resolve(t.Context(), desk.Gateway.Tenant, lost.Operation, authorize.Resolution{By: "lead", Outcome: spec.Confirmed, Evidence: "r-1"}))
		erase(t, desk, "order:o1")
		wantLeft(t, recoverOn(t, desk, backup), "order:o1: first resolve the call that is in flight or unknown in "+lost.RunID)
	})
	t.Run("the checkpoint is gone", func(t *testing.T) {
		desk := runstest.New(t)
		must(0, desk.Guard.Publish(t.Context()))
		desk.Checkpoint.Data = nil
		wantLeft(t, recoverOn(t, desk, desk.Options), "In every namespace")
	})
	t.Run("too many", func(t *testing.T) {
		const made = 12
		desk := runstest.New(t)
		pay(desk, "u1", "o1", 10, "a", spec.Allow)
		backup := copyLedger(t, desk)
		for i := range made {
			large := ledger.Receipt{Receipt: fmt.Sprint("erasure-", i), Subject: fmt.Sprint("order:", i, strings.Repeat("x", 10<<10))}
			_, _, err := desk.Ledger.RecordReceipt(t.Context(), desk.Gateway.Tenant, large)
			must(0, err)
		}
		must(0, desk.Guard.Publish(t.Context()))
		recovery := recoverOn(t, desk, backup)
		wantLeft(t, recovery, fmt.Sprintf("no room for the first %d of them", made-recovery.Erasures))
	})
}

func TestARecoveryCountsOnlyTheApprovalsThatBecameVoid(t *testing.T) {
	desk := runstest.New(t)
	agent := desk.Open("u1")
	desk.Approve(ask(agent), "lead")
	agent.Refund("o1", 4200, "k", spec.Allow)
	pay(desk, "u2", "o2", 4200, "b", spec.Pending)
	backup := copyLedger(t, desk)
	must(desk.Service.Stop(t.Context(), userStop(desk, "u3")))

	switchLedger(desk, backup)
	if found := must(desk.Guard.Inspect(t.Context())); found.Stops != 1 {
		t.Errorf("a dry run finds %d stops to put back, want 1", found.Stops)
	}
	if recovery := recoverOn(t, desk, backup); recovery.Approvals != 1 {
		t.Errorf("%d approvals were voided, want only the pending one", recovery.Approvals)
	}
}
