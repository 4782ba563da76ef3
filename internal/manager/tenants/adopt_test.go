package tenants_test

import (
	"errors"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/manager/stops"
	"github.com/writ-dev/writ/internal/manager/tenants"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/store/storetest"
	"github.com/writ-dev/writ/internal/uplink"
)

func userStop(desk *servicestest.Desk, user string) stops.Request {
	return stops.Request{Tenant: desk.Gateway.Tenant, Scope: model.StopUser, Name: user, By: "admin"}
}

// recreate moves the desk to a new namespace of the same name, and serves its pack there.
func recreate(t *testing.T, desk *servicestest.Desk, uid string) tenants.Adoption {
	t.Helper()
	must(desk.Tenants.Tenant(t.Context(), desk.Gateway.Tenant, "shop"))
	desk.Gateway.Tenant = must(desk.Tenants.Tenant(t.Context(), uid, "shop"))
	desk.Serve(packtest.Pin(t))
	return tenants.Adoption{Tenant: uid, Namespace: "shop", By: "admin", Reason: "it was pruned"}
}

func wantAwaitingAdoption(t *testing.T, desk *servicestest.Desk) {
	t.Helper()
	agent := &servicestest.Agent{Desk: desk, Scope: uplink.Scope{UserToken: desk.Token("u1")}}
	_, err := desk.Runs.Open(t.Context(), desk.Gateway, uplink.OpenRequest{Scope: agent.Scope})
	servicestest.WantRefusal(t, err, tenants.CodeRecreated)
	_, err = agent.Try(agent.Request("money.refund", servicestest.RefundArgs("o1", 10, "a")), servicestest.Answered(`{}`))
	servicestest.WantRefusal(t, err, tenants.CodeRecreated)
}

func TestARecreatedNamespacePaysNothingTwiceAndKeepsItsStops(t *testing.T) {
	t.Parallel()
	desk, ctx := servicestest.New(t), t.Context()
	desk.Pay("u1", "o1", 10, "a", spec.Allow)
	must(desk.Stops.Stop(ctx, userStop(desk, "u2")))

	// The namespace in between records nothing, and must not hide the first.
	recreate(t, desk, "uid-2")
	wantAwaitingAdoption(t, desk)
	adoption := recreate(t, desk, "uid-3")
	desk.Restart()
	wantAwaitingAdoption(t, desk)

	_, _, err := desk.Tenants.Adopt(ctx, adoption)
	must(0, err)
	desk.Gateway.Tenant = must(desk.Tenants.Tenant(ctx, "uid-3", "shop"))
	desk.Pay("u1", "o1", 10, "a", spec.Repeat)
	servicestest.WantCode(t, desk.Open("u2").Call("orders.get", `{"order":"o1"}`, ``, spec.Hold), authorize.CodeStopped)
	desk.Pay("u1", "o2", 10, "b", spec.Allow)
}

func TestAStopAloneHoldsARecreatedNamespace(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	must(desk.Stops.Stop(t.Context(), userStop(desk, "u1")))
	recreate(t, desk, "uid-2")
	wantAwaitingAdoption(t, desk)
}

func TestANamespaceThatWasNeverUsedLeavesNothingToAdopt(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	recreate(t, desk, "uid-2")
	desk.Pay("u1", "o1", 10, "a", spec.Allow)
}

func TestARecreatedNamespaceCanStartFresh(t *testing.T) {
	t.Parallel()
	desk, ctx := servicestest.New(t), t.Context()
	desk.Pay("u1", "o1", 10, "a", spec.Allow)
	adoption := recreate(t, desk, "uid-2")
	wantAwaitingAdoption(t, desk)
	must(0, desk.Tenants.StartFresh(ctx, adoption))
	desk.Pay("u1", "o1", 10, "a", spec.Allow)
	if err := desk.Tenants.StartFresh(ctx, adoption); !errors.Is(err, tenants.ErrAdoption) {
		t.Errorf("starting fresh twice gave %v", err)
	}
	must(desk.Verifier.All(ctx))
}

func TestARecreatedNamespaceAdoptsItsPredecessor(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	ctx, old := t.Context(), must(desk.Tenants.Tenant(t.Context(), desk.Gateway.Tenant, "shop"))
	desk.Pay("u1", "o1", 10, "a", spec.Allow)
	desk.Pay("u1", "o2", 4200, "b", spec.Pending)

	other := tenants.Adoption{Tenant: must(desk.Tenants.Tenant(ctx, "uid-9", "other")), Namespace: "other", Predecessor: old, By: "admin"}
	if _, _, err := desk.Tenants.Adopt(ctx, other); !errors.Is(err, tenants.ErrAdoption) {
		t.Fatalf("a namespace of another name adopting: got %v", err)
	}
	heir := tenants.Adoption{Tenant: must(desk.Tenants.Tenant(ctx, "uid-2", "shop")), Namespace: "shop", By: "admin"}
	must(desk.Stops.Stop(ctx, stops.Request{Tenant: heir.Tenant, Scope: "capability", Name: "money.note", By: "admin"}))
	if closed, voided, err := desk.Tenants.Adopt(ctx, heir); err != nil || closed != 2 || voided != 1 {
		t.Fatalf("closed %d runs and voided %d approvals (%v), want 2 and 1", closed, voided, err)
	}
	desk.Gateway.Tenant = must(desk.Tenants.Tenant(ctx, "uid-2", "shop"))
	desk.Pay("u1", "o1", 10, "a", spec.Repeat)
	desk.Open("u1").Call("money.note", `{"order":"o1"}`, ``, spec.Hold)
}

func TestOnlySignedAdoptionsLeadToAnotherTenant(t *testing.T) {
	t.Parallel()
	const redirect = `UPDATE namespaces SET tenant = 'first' WHERE uid = 'other'`
	for name, statements := range map[string][]string{
		"another's records": {redirect},
		"no records":        {`UPDATE namespaces SET tenant = 'nobody' WHERE uid = 'other'`},
		"a forged adoption": {redirect, `UPDATE bodies SET body = replace(body, 'third', 'other') WHERE chain IN ` + storetest.Chain(store.AdoptionChain)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			desk, ctx := servicestest.New(t), t.Context()
			for _, uid := range []string{"first", "second", "third", "other"} {
				must(desk.Tenants.Tenant(ctx, uid, "shop"))
			}
			for _, step := range [][2]string{{"third", "second"}, {"second", "first"}} {
				// Only a namespace that has recorded something can be adopted.
				must(desk.Stops.Stop(ctx, stops.Request{Tenant: step[1], Scope: model.StopNamespace, By: "admin"}))
				_, _, err := desk.Tenants.Adopt(ctx, tenants.Adoption{Tenant: step[0], Namespace: "shop", Predecessor: step[1], By: "admin"})
				must(0, err)
			}
			if tenant, err := desk.Tenants.Tenant(ctx, "third", "shop"); tenant != "first" || err != nil {
				t.Errorf("two adoptions led to %q (%v)", tenant, err)
			}
			for _, statement := range statements {
				storetest.Alter(t, desk.Options.Options, statement)
			}
			desk.Restart()
			tenant, err := desk.Tenants.Tenant(ctx, "other", "shop")
			if _, tampered := errors.AsType[*record.TamperError](err); !tampered || tenant != "" {
				t.Errorf("got %q (%v), want tampering detected", tenant, err)
			}
		})
	}
}
