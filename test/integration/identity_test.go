package integration

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/examples/refund/shop"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/manager/sessions"
	"github.com/writ-dev/writ/test/harness"
)

func TestTokensAreVerifiedThroughOIDCDiscovery(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	defer f.Issuer.ServeDiscovery().Close()
	*f.Release.Spec.Identity = f.Issuer.Identity
	f.start()

	f.call(f.newRun("ord_kettle"), harness.RefundCall("ord_kettle", 1200), spec.Allow)
	f.wantPaid("ord_kettle", 1200)

	otherKey, err := harness.NewIssuer(f.Issuer.Identity.Issuer, f.Issuer.Identity.Audience)
	must(t, err)
	for name, token := range map[string]string{
		"another key":      otherKey.Token(harness.SupportRep()),
		"another audience": f.Issuer.Token(map[string]any{"sub": "support-rep", "aud": "another-app"}),
		"expired":          f.Issuer.Token(map[string]any{"sub": "support-rep", "exp": time.Now().Add(-time.Hour).Unix()}),
		"not a token":      "hello",
	} {
		t.Run(name, func(t *testing.T) {
			_, err := harness.Agent{Gateway: f.Gateway, Token: token}.Open(t.Context(), harness.OpenRequest{})
			wantRefusal(t, err, http.StatusUnauthorized, sessions.CodeTokenInvalid)
		})
	}
}

func TestARunDoesNotExistForAnyoneElse(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.Release.Spec.ServiceAccounts = append(f.Release.Spec.ServiceAccounts, "other-agent")
	run := f.start().newRun("ord_kettle")

	f.kubectl(f.Admin, "create", "serviceaccount", "other-agent")
	f.Pod.Name, f.Pod.Spec.ServiceAccountName = "other-agent", "other-agent"
	otherAgent, err := cluster.RunPod(t.Context(), f.Pod)
	must(t, err)
	elsewhere := newFixture(t)
	elsewhere.Release.Spec.Identity = f.Release.Spec.Identity
	elsewhere.start()
	otherUser, otherCustomer := harness.SupportRep(), harness.SupportRep()
	otherUser.Subject, otherCustomer.Customer = "other-rep", shop.OtherCustomer

	routes := []struct {
		method, path string
		body         any
	}{
		{http.MethodGet, "", nil},
		{http.MethodGet, "/tools", nil},
		{http.MethodPost, "/plan", contract.Plan{PlanID: "plan"}},
		{http.MethodPost, "/calls", harness.RefundCall("ord_kettle", 1200)},
		{http.MethodPost, "/usage", map[string]int{"tokens": 1 << 30}},
		{http.MethodPost, "/close", nil},
	}
	for name, stranger := range map[string]harness.Agent{
		"no user":                 {Gateway: f.Gateway},
		"another user":            f.Agent(otherUser),
		"another customer":        f.Agent(otherCustomer),
		"another service account": {Gateway: otherAgent, Token: run.Token},
		"another namespace":       {Gateway: elsewhere.Gateway, Token: run.Token},
	} {
		t.Run(name, func(t *testing.T) {
			for _, route := range routes {
				answer := func(id string) string {
					err := stranger.Do(t.Context(), route.method, "/v1/runs/"+id+route.path, route.body, new(json.RawMessage))
					wantRefusal(t, err, http.StatusNotFound)
					return strings.ReplaceAll(err.Error(), id, "ID")
				}
				if theirs, none := answer(run.ID), answer("run-never-opened"); theirs != none {
					t.Errorf("%s: another's run gets %q, but no run gets %q", route.path, theirs, none)
				}
			}
		})
	}

	f.wantPaid("ord_kettle")
	f.call(run, harness.RefundCall("ord_kettle", 1200), spec.Allow)
	if decisions := elsewhere.decisions(); len(decisions) > 0 {
		t.Errorf("the other namespace lists %+v", decisions)
	}
}
