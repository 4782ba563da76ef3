package integration

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/contract/contracttest"
	"github.com/writ-dev/writ/test/harness"
)

// The documents are checked as they come off the wire, since decoding them into
// their Go types would hide a field that is missing or extra.
func TestEveryEmittedDocumentFitsItsSchema(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	contracttest.Validate(t, "context-pack.v2", f.Pack.Spec.Document)
	f.start()

	checkRun := func(agent harness.Agent, method, path string, body any) {
		t.Helper()
		var run struct {
			Context  json.RawMessage `json:"run_context"`
			Compiled json.RawMessage `json:"compiled_context"`
		}
		must(t, agent.Do(t.Context(), method, path, body, &run))
		contracttest.Validate(t, "run-context.v1", run.Context)
		contracttest.Validate(t, "compiled-context.v1", run.Compiled)
	}
	run := f.newRun("ord_chair", "ord_desk", "ord_flagged", "ord_gift", "ord_clearance")
	checkRun(run.Agent, http.MethodPost, "/v1/runs", struct{}{})
	checkRun(harness.Agent{Gateway: f.Gateway}, http.MethodPost, "/v1/runs", struct{}{})
	checkRun(run.Agent, http.MethodGet, run.Path(), nil)

	checkCall := func(call harness.Call, want spec.Verdict) contract.ToolMetadata {
		t.Helper()
		var envelope json.RawMessage
		must(t, run.Do(t.Context(), http.MethodPost, run.Path()+"/calls", call, &envelope))
		contracttest.Validate(t, "tool-envelope.v1", envelope)
		var result contract.ToolResult
		must(t, json.Unmarshal(envelope, &result))
		if result.Metadata.Verdict != want {
			t.Fatalf("got %s, want the verdict %s", envelope, want)
		}
		return result.Metadata
	}
	approved, denied := harness.RefundCall("ord_chair", 4200), harness.RefundCall("ord_desk", 4200)
	f.approve(checkCall(approved, spec.Pending).Approvals[0])
	f.kubectl(f.FinanceLead, "writ", "deny", checkCall(denied, spec.Pending).Approvals[0], "--reason", "no")
	checkCall(approved, spec.Allow)
	checkCall(approved, spec.Repeat)
	checkCall(denied, spec.Refuse)
	checkCall(harness.RefundCall("ord_flagged", 100), spec.Escalate)
	checkCall(harness.RefundCall("ord_gift", 100), spec.Fail)
	checkCall(harness.RefundCall("ord_clearance", 100), spec.Refuse)
	checkCall(lookup("ord_mirror"), spec.Withhold)
	checkCall(lookup("ord_that_does_not_exist"), spec.Allow)
	checkCall(harness.Call{Capability: "no.such_tool", Args: struct{}{}}, spec.Refuse)
	checkCall(harness.Call{Capability: harness.Pay, Args: struct{}{}}, spec.Refuse)

	decisions := f.decisions()
	if want := 10 + 12; len(decisions) != want {
		t.Errorf("the ledger holds %d decisions, want one for each of %d calls", len(decisions), want)
	}
	for _, decision := range decisions {
		contracttest.Validate(t, "decision-record.v1", decision.Record.Raw)
		contracttest.Validate(t, "replay-packet.v1", f.replay(decision.Name).Packet.Raw)
	}
}
