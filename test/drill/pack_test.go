package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/store/storetest"
	"github.com/writ-dev/writ/test/harness"
)

// This is a short drill on PostgreSQL, with three replicas. make drill runs a longer one on SQLite.
func TestEveryRecordOfADrillReplaysFromItsPack(t *testing.T) {
	t.Parallel()
	s, ctx := must(newRig(t, postgresql).startScenario(t.Context(), "shop", 3, orderLimit)), t.Context()
	run := s.lookUp(t, 0, s.order(0))
	paid := wantVerdict(t, run, harness.RefundCall(s.order(0), 1200), spec.Allow)
	key := regexp.MustCompile(`ed25519:\w+`).Find(s.rig.maintain(t, "rotate-key", nil))
	must(plan{seed: 1, effects: 30, faults: 6}.work(ctx, s))
	must(0, must(s.reconcile(ctx)).err())
	must(0, harness.Eventually(ctx, "a record signed by the new key", func(ctx context.Context) error {
		s.lookUp(t, 0, s.order(0))
		if out, err := s.Admin.Kubectl(ctx, "writ", "export", "-", "--format=jsonl"); !strings.Contains(out, `"signed_by":"`+string(key)+`"`) {
			return errors.Join(err, errors.New("there is none yet"))
		}
		return nil
	}))
	s.kubectl(t, "verified: ", "writ", "verify", "--since=2001-01-01")
	s.kubectl(t, "Result: equal", "writ", "replay", "--all")
	s.kubectl(t, "1 calls are decided as before", "writ", "replay", paid.Decision, "--under=shop.refunds@1.0.0")
	s.wantPayloadsGuarded(t)
	s.wantTamperingNoticed(t)
	if records := must(s.rig.StopAndReplay(ctx, s.Admin)); records < 60 {
		t.Errorf("30 effects left only %d records", records)
	}
}

// wantExport has a user export to a new directory, and checks that a failure says why and leaves nothing there.
func wantExport(t *testing.T, user *harness.User, refusal string, args ...string) {
	t.Helper()
	dir := t.TempDir()
	_, err := user.Kubectl(t.Context(), append([]string{"writ", "export", filepath.Join(dir, "pack.gz")}, args...)...)
	files := len(must(os.ReadDir(dir)))
	if files != count(refusal == "") || (err == nil) != (refusal == "") || (err != nil && !strings.Contains(err.Error(), refusal)) {
		t.Errorf("export %v: got %d files and %v, want the refusal %q", args, files, err, refusal)
	}
}

func (s *scenario) wantPayloadsGuarded(t *testing.T) {
	t.Helper()
	s.kubectl(t, "", "create", "role", "exporter", "--verb=create", "--resource=trails.ledger.writ.dev/export")
	s.kubectl(t, "", "create", "rolebinding", "exporter", "--role=exporter", "--user="+s.Outsider.Name)
	must(0, harness.Eventually(t.Context(), "the role", func(ctx context.Context) error {
		_, err := s.Outsider.Kubectl(ctx, "writ", "export", "-", "--format=csv")
		return err
	}))
	wantExport(t, s.Outsider, "")
	wantExport(t, s.Outsider, "trails/payloads", "--payloads")
	wantExport(t, s.Outsider, "forbidden", "--namespace=default")
	wantExport(t, s.Admin, "no run matches", "--run=run-mistyped")
}

// wantTamperingNoticed edits some records, and then puts them right.
func (s *scenario) wantTamperingNoticed(t *testing.T) {
	t.Helper()
	database := store.Options{URL: s.rig.databaseURL}
	storetest.Alter(t, database, `UPDATE bodies SET body = replace(body, '"status":"DECIDED"', '"status":"decided"') WHERE kind = 'settle'`)
	wantExport(t, s.Admin, "tamper_detected")
	for _, args := range [][]string{{"writ", "verify"}, {"writ", "replay", "--all"}} {
		if out, err := s.Admin.Kubectl(t.Context(), args...); err == nil || !strings.Contains(out, "tamper_detected") {
			t.Errorf("%v: got %v:\n%s", args, err, out)
		}
	}
	storetest.Alter(t, database, `UPDATE bodies SET body = replace(body, '"status":"decided"', '"status":"DECIDED"') WHERE kind = 'settle'`)
}
