package runs_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/runs"
	"github.com/writ-dev/writ/internal/runs/runstest"
	"github.com/writ-dev/writ/internal/uplink"
)

var (
	asTheUser = spec.Connection{URL: "https://shop.example", Credential: &spec.Credential{
		SecretRef: spec.SecretKeyRef{Name: "client"}, OAuth: &spec.OAuth{Grant: spec.TokenExchange},
	}}
	byCertificate = spec.Connection{URL: "https://shop.example", ClientCertificate: &spec.SecretRef{Name: "client"}}
)

// connected returns a desk whose capabilities all have one connection.
func connected(t *testing.T, connection spec.Connection, edits ...string) *runstest.Desk {
	t.Helper()
	desk := runstest.New(t, edits...)
	for _, capability := range packtest.Pin(t, edits...).Capabilities {
		must(0, desk.Ledger.PublishCapability(t.Context(), desk.Gateway.Tenant, capability, connection))
	}
	return desk
}

func TestACertificateAloneIsAWritesCredential(t *testing.T) {
	desk := connected(t, byCertificate)
	desk.Cluster.Certificate = &uplink.Certificate{Chain: "chain", Key: "key"}
	agent := desk.Open("u1")
	agent.Look("o1")
	order := must(desk.Service.Authorize(t.Context(), desk.Gateway, agent.Request("money.refund", runstest.RefundArgs("o1", 1200, "k")))).Dispatch
	if order.Certificate != desk.Cluster.Certificate || order.Headers["Authorization"] != "" {
		t.Errorf("got %+v", order)
	}
}

func TestACredentialGoesOnlyToAGatewayThatCanUseAndKeepIt(t *testing.T) {
	for feature, connection := range map[string]spec.Connection{uplink.FeatureOAuth: asTheUser, uplink.FeatureClientCertificate: byCertificate} {
		desk := connected(t, connection)
		agent := desk.Open("u1")
		desk.Gateway.Secrets = []string{"client"}
		_, err := agent.Try(agent.Request("orders.get", `{"order":"o1"}`), spec.Result{})
		wantRefusal(t, err, runs.CodeCredentialUnavailable)

		desk.Gateway.Secrets, desk.Gateway.Features = nil, slices.DeleteFunc(uplink.Features(), func(has string) bool { return has == feature })
		_, err = agent.Try(agent.Request("orders.get", `{"order":"o1"}`), spec.Result{})
		wantRefusal(t, err, runs.CodeGatewayTooOld)
	}
}

func TestAGatewayThatCannotEncodeABodyIsRefused(t *testing.T) {
	desk := runstest.New(t, "method: POST,", "method: POST, contentType: "+spec.FormContentType+",")
	desk.Gateway.Features = slices.DeleteFunc(uplink.Features(), func(has string) bool { return has == uplink.FeatureHTTPEncoding })
	_, err := desk.Service.Open(t.Context(), desk.Gateway, uplink.OpenRequest{})
	wantRefusal(t, err, runs.CodeGatewayTooOld)
}

func TestAnUnknownWriteThatActedAsTheUserNeedsAPerson(t *testing.T) {
	desk := connected(t, asTheUser, withStatusQuery...)
	id := loseRefund(t, desk)
	if order := inquire(t, desk, 200); order != nil {
		t.Fatalf("the gateway was told to send %+v", order)
	}
	got := must(desk.Ledger.Operations(t.Context(), ledger.Query{Name: id})).Items[0].StatusQueries
	if !got.Next.IsZero() || !strings.Contains(got.Note, "acts as the user") {
		t.Errorf("got %+v", got)
	}
}

func TestTheAgentIsToldWhat429And202Mean(t *testing.T) {
	desk := runstest.New(t, withStatusQuery...)
	agent := desk.Open("u1")
	agent.Look("o1")
	refund := func(result spec.Result) *uplink.Answer {
		result.Delivery = spec.Answered
		return must(agent.Try(agent.Request("money.refund", runstest.RefundArgs("o1", 1200, "k")), result))
	}
	if got := refund(spec.Result{Status: 429, RetryAfterSeconds: 30}); got.Outcome != spec.NotApplied || !strings.Contains(got.Reason.Fix, "Wait 30 s") {
		t.Errorf("a 429 is %s: %v", got.Outcome, got.Reason)
	}
	got := refund(spec.Result{Status: 202, RetryAfterSeconds: 30})
	if got.Outcome != spec.Unknown || !strings.Contains(got.Reason.Message, "accepted") || strings.Contains(got.Reason.Fix, "Wait 30 s") {
		t.Errorf("a 202 is %s: %v", got.Outcome, got.Reason)
	}
	inquire(t, desk, 200)
	wantOutcome(t, desk, got.Operation, spec.Confirmed)
	replayAll(t, desk)
}

func TestActingAsTheUserIsRefusedWithoutOne(t *testing.T) {
	desk := connected(t, asTheUser,
		"verified: token", "verified: caller", "[verified, order.open]", "[order.open]", "subjects: {customer: token.customer}", "", `{"==": [{var: request.context.verified}, true]}`, `{"==": [1, 1]}`)
	agent := &runstest.Agent{Desk: desk}
	_, err := agent.Try(agent.Request("orders.get", `{"order":"o1"}`), spec.Result{})
	wantRefusal(t, err, runs.CodeTokenInvalid)

	desk.Cluster.Spec.Identity, agent.Scope.UserToken = nil, desk.Token("u1")
	_, err = agent.Try(agent.Request("orders.get", `{"order":"o1"}`), spec.Result{})
	wantRefusal(t, err, runs.CodeCredentialUnavailable)
}
