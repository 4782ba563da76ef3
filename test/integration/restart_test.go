package integration

import (
	"context"
	"testing"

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
