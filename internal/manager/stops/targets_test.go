package stops_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/manager/stops"
)

func TestAStopTakesTheNamesThatPeopleMean(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	desk.Open("u1")
	for _, c := range []struct{ scope, name, id, says string }{
		{"capability", "money.refund", "money.refund", ""},
		{"capability", "refund", "money.refund", ""},
		{"capability", "Money_Refund", "money.refund", ""},
		{"capability", "money.refund@1.0.0", "money.refund", ""},
		{"capability", "money.refund@1.0.0@sha256:ab", "money.refund", ""},
		{"capability", "capability.writ.dev/money.refund-1.0.0", "money.refund", ""},
		{"capability", "money.refnud", "", "The nearest: money.refund,"},
		{"release", "desk", "desk", ""},
		{"release", "des", "", "The nearest: desk."},
		{"serviceaccount", "system:serviceaccount:shop:agent", "agent", ""},
		{"serviceaccount", "system:serviceaccount:bank:agent", "", "The nearest: agent, other."},
		{"user", "u1", "u1", ""},
		{"user", "oidc:U1", "u1", ""},
		{"user", "u2", "u2", `no user named "u2" has called`},
	} {
		request := stops.Request{Tenant: desk.Gateway.Tenant, Scope: c.scope, Name: c.name}
		id, warning, err := desk.Stops.Resolve(t.Context(), request, "shop", stops.Targets{})
		if err != nil {
			warning = err.Error()
		}
		if id != c.id || (err != nil) != (id == "") || (warning == "") != (c.says == "") || !strings.Contains(warning, c.says) {
			t.Errorf("%s %s is %q, with %q; want %q, with %q", c.scope, c.name, id, warning, c.id, c.says)
		}
	}
}

func TestAStopDoesNotGuessBetweenTwoTargets(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	request := stops.Request{Tenant: desk.Gateway.Tenant, Scope: "capability", Name: "refund"}
	_, _, err := desk.Stops.Resolve(t.Context(), request, "shop", stops.Targets{"bank.refund": {"refund"}})
	if !strings.Contains(fmt.Sprint(err), "bank.refund or money.refund") {
		t.Errorf("got %v", err)
	}
}

func TestAFailedLookupDoesNotPreventAStop(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, scope := range []string{"release", "capability", "serviceaccount", "user"} {
		request := stops.Request{Tenant: desk.Gateway.Tenant, Scope: scope, Name: "x"}
		id, warning, err := desk.Stops.Resolve(ctx, request, "shop", stops.Targets{})
		if id != "x" || !strings.Contains(warning, "could not be checked") || err != nil {
			t.Errorf("%s: got %q, %q, %v", scope, id, warning, err)
		}
	}
}
