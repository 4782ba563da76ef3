package runs_test

import (
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/runs/runstest"
	"github.com/writ-dev/writ/internal/uplink"
)

func TestAToolIsHeldToWhatItWasAtItsFirstCall(t *testing.T) {
	desk := runstest.New(t)
	agent := desk.Open("u1")
	note := func(text string, result spec.Result) (expected *spec.Fingerprint, drift string) {
		request := agent.Request("money.note", `{"order":"o1","text":"`+text+`"}`)
		order := must(desk.Service.Authorize(t.Context(), desk.Gateway, request)).Dispatch
		must(desk.Service.Settle(t.Context(), desk.Gateway, uplink.SettleRequest{Attempt: request.Attempt, Result: result}))
		return order.MCP.Fingerprint, must(desk.Ledger.Sighted(t.Context(), desk.Gateway.Tenant, spec.Version{ID: "money.note", Version: "1.0.0"})).Drift
	}
	first := &spec.Fingerprint{InputSchema: "one"}
	same := spec.Result{Delivery: spec.Answered, Listing: &spec.ToolListing{Fingerprint: first}}
	if expected, drift := note("a", same); expected != nil || drift != "" {
		t.Fatalf("the first call expected %v, and left %q", expected, drift)
	}
	expected, drift := note("b", spec.Result{Delivery: spec.NotSent, Listing: &spec.ToolListing{
		Fingerprint: &spec.Fingerprint{InputSchema: "two"}, InputSchema: []byte(`{"properties":{"order":{},"cc":{}}}`),
	}})
	if *expected != *first || !strings.Contains(drift, `"cc" is new, "text" is gone`) {
		t.Fatalf("expected %v, and left %q", expected, drift)
	}
	if _, still := note("c", spec.Result{Delivery: spec.NotSent}); still != drift {
		t.Errorf("an outage changed the drift to %q", still)
	}
	if _, drift := note("d", same); drift != "" {
		t.Errorf("a restored tool left %q", drift)
	}
}
