package runs_test

import (
	"errors"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/manager/checkpoint"
	"github.com/writ-dev/writ/internal/runs"
	"github.com/writ-dev/writ/internal/runs/runstest"
	"github.com/writ-dev/writ/internal/uplink"
)

// recreate moves the desk to a new namespace of the same name, and serves its pack there.
func recreate(t *testing.T, desk *runstest.Desk, uid string) checkpoint.Adoption {
	t.Helper()
	must(desk.Ledger.Tenant(t.Context(), desk.Gateway.Tenant, "shop"))
	desk.Gateway.Tenant = must(desk.Ledger.Tenant(t.Context(), uid, "shop"))
	desk.Serve(packtest.Pin(t))
	return checkpoint.Adoption{Tenant: uid, Namespace: "shop", By: "admin", Reason: "it was pruned"}
}

func wantAwaitingAdoption(t *testing.T, desk *runstest.Desk) {
	t.Helper()
	agent := &runstest.Agent{Desk: desk, Scope: uplink.Scope{UserToken: desk.Token("u1")}}
	_, err := desk.Service.Open(t.Context(), desk.Gateway, uplink.OpenRequest{Scope: agent.Scope})
	wantRefusal(t, err, runs.CodeNamespaceRecreated)
	_, err = agent.Try(agent.Request("money.refund", runstest.RefundArgs("o1", 10, "a")), runstest.Answered(`{}`))
	wantRefusal(t, err, runs.CodeNamespaceRecreated)
}

func TestARecreatedNamespacePaysNothingTwiceAndKeepsItsStops(t *testing.T) {
	desk, ctx := runstest.New(t), t.Context()
	pay(desk, "u1", "o1", 10, "a", spec.Allow)
	must(desk.Service.Stop(ctx, userStop(desk, "u2")))

	// The namespace in between records nothing, and must not hide the first.
	recreate(t, desk, "uid-2")
	wantAwaitingAdoption(t, desk)
	adoption := recreate(t, desk, "uid-3")
	desk.Restart()
	wantAwaitingAdoption(t, desk)

	_, _, err := desk.Guard.Adopt(ctx, adoption)
	must(0, err)
	desk.Gateway.Tenant = must(desk.Ledger.Tenant(ctx, "uid-3", "shop"))
	pay(desk, "u1", "o1", 10, "a", spec.Repeat)
	wantCode(t, desk.Open("u2").Call("orders.get", `{"order":"o1"}`, ``, spec.Hold), authorize.CodeStopped)
	pay(desk, "u1", "o2", 10, "b", spec.Allow)
}

func TestAStopAloneHoldsARecreatedNamespace(t *testing.T) {
	desk := runstest.New(t)
	must(desk.Service.Stop(t.Context(), userStop(desk, "u1")))
	recreate(t, desk, "uid-2")
	wantAwaitingAdoption(t, desk)
}

func TestANamespaceThatWasNeverUsedLeavesNothingToAdopt(t *testing.T) {
	desk := runstest.New(t)
	recreate(t, desk, "uid-2")
	pay(desk, "u1", "o1", 10, "a", spec.Allow)
}

func TestARecreatedNamespaceCanStartFresh(t *testing.T) {
	desk, ctx := runstest.New(t), t.Context()
	pay(desk, "u1", "o1", 10, "a", spec.Allow)
	adoption := recreate(t, desk, "uid-2")
	wantAwaitingAdoption(t, desk)
	must(0, desk.Guard.StartFresh(ctx, adoption))
	pay(desk, "u1", "o1", 10, "a", spec.Allow)
	if err := desk.Guard.StartFresh(ctx, adoption); !errors.Is(err, checkpoint.ErrAdoption) {
		t.Errorf("starting fresh twice gave %v", err)
	}
	must(desk.Ledger.Verify(ctx))
}
