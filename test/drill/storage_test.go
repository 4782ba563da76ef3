package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/manager/storage"
	"github.com/writ-dev/writ/test/harness"
)

func TestAFullLedgerTellsAgentsDoctorAndEvents(t *testing.T) {
	t.Parallel()
	s, ctx := newScenario(t, postgresql, 1), t.Context()
	run := s.lookUp(t, 0, s.order(0))
	restart := func(flags ...string) {
		for _, manager := range s.rig.managers {
			must(0, manager.Restart(ctx, flags...))
		}
	}
	// PostgreSQL's empty tables nearly take that much.
	restart("--storage-capacity=1Mi")

	_, err := run.Call(ctx, harness.RefundCall(s.order(0), 1200))
	if held, ok := errors.AsType[*harness.Refusal](err); !ok || held.Status != http.StatusServiceUnavailable || held.Code != storage.CodeFull {
		t.Errorf("got %v, want the call to be held", err)
	}
	if out, err := s.Admin.Kubectl(ctx, "writ", "doctor"); err == nil || !strings.Contains(out+err.Error(), "failed  The ledger, and") {
		t.Errorf("doctor gave %v:\n%s", err, out)
	}
	must(0, harness.Eventually(ctx, "the event", func(ctx context.Context) error {
		out, err := s.Admin.Kubectl(ctx, "get", "events", "-n", harness.SystemNamespace, "--field-selector=reason=LedgerFull")
		if err == nil && !strings.Contains(out, "storage.capacity") {
			return fmt.Errorf("there are only: %s", out)
		}
		return err
	}))

	restart()
	wantVerdict(t, run, harness.RefundCall(s.order(0), 1200), spec.Allow)
}
