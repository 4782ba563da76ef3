package integration

import (
	"context"
	"net/http"
	"testing"

	"github.com/writ-dev/writ/internal/uplink"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/test/harness"
)

// restartManager gives the manager some flags until the test ends.
func restartManager(t *testing.T, flags ...string) {
	t.Helper()
	restoreManager(t)
	must(t, cluster.Manager.Restart(t.Context(), flags...))
}

func restoreManager(t *testing.T) {
	t.Cleanup(func() { must(t, cluster.Manager.Restart(context.WithoutCancel(t.Context()))) })
}

func TestCrashesBetweenRequestAndApprovalLoseNothing(t *testing.T) {
	f := newFixture(t).start()
	run, refund := f.newRun("ord_chair", "ord_kettle"), harness.RefundCall("ord_chair", 4200)
	request := f.ask(run, refund)

	restoreManager(t)
	cluster.Manager.Kill()
	_, err := run.Call(t.Context(), harness.RefundCall("ord_kettle", 1200))
	wantRefusal(t, err, http.StatusServiceUnavailable, uplink.CodeUnavailable)
	f.wantPaid("ord_kettle")

	f.Gateway.Kill()
	must(t, cluster.Manager.Start(t.Context()))
	must(t, f.Gateway.Start(t.Context()))
	if again := f.ask(run, refund); again != request {
		t.Errorf("after the restarts the call waits for %s, want %s", again, request)
	}
	f.approve(request)

	// The gateway outlives this restart, and must find the manager again by itself.
	must(t, cluster.Manager.Restart(t.Context()))
	payment := f.call(run, refund, spec.Allow)
	must(t, cluster.Manager.Restart(t.Context()))
	f.call(run, refund, spec.Repeat)
	f.wantPaid("ord_chair", 4200)
	f.replay(payment.Metadata.Decision)
}

func TestARunAndItsApprovalOutliveTheirPod(t *testing.T) {
	t.Parallel()
	f := newFixture(t).start()
	run, refund := f.newRun("ord_chair"), harness.RefundCall("ord_chair", 4200)
	request := f.ask(run, refund)

	must(t, f.Gateway.Stop())
	f.kubectl(f.Admin, "delete", "pod", f.Pod.Name)
	f.approve(request)

	var err error
	f.Gateway, err = cluster.RunPod(t.Context(), f.Pod)
	must(t, err)
	run.Gateway = f.Gateway
	f.call(run, refund, spec.Allow)
	f.wantPaid("ord_chair", 4200)
}
