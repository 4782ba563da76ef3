package integration

import (
	"encoding/json"
	"net/http"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/writ-dev/writ/api/spec"
	writv1 "github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/examples/refund/shop"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/testshared"
	"github.com/writ-dev/writ/internal/uplink"
	"github.com/writ-dev/writ/test/harness"
)

func quickstart(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(testshared.Path(t, "data/quickstart/"+name))
	must(t, err)
	return data
}

func TestTheQuickstartsPackIsAdmittedUnchanged(t *testing.T) {
	t.Parallel()
	document := quickstart(t, "pack.json")
	f := newFixture(t)
	f.Pack.Spec = spec.Pack{Document: document}
	_, err := f.Admin.Apply(t.Context(), f.Pack)
	must(t, err)

	var stored writv1.ContextPack
	must(t, cluster.Client.Get(t.Context(), client.ObjectKeyFromObject(f.Pack), &stored))
	var want, got any
	must(t, json.Unmarshal(document, &want))
	must(t, json.Unmarshal(stored.Spec.Document, &got))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the stored document differs (-applied +stored):\n%s", diff)
	}
}

// useQuickstartPack puts the published pack in the example's place, over the same shop.
func (f fixture) useQuickstartPack() {
	ids := map[string]string{harness.Lookup: "adp_orders.lookup", harness.Check: "adp_policy.eval", harness.Pay: "adp_payments.issue_refund"}
	f.Release.Spec.Active = spec.Pin{Pack: "ctxpack.support@1.0.0"}
	for id, capability := range f.Capabilities {
		capability.Spec.ID, capability.Spec.Scopes = ids[id], nil
		f.Release.Spec.Active.Capabilities = append(f.Release.Spec.Active.Capabilities, spec.Ref(ids[id]+"@1.0.0"))
	}
	refund := &f.Capabilities[harness.Pay].Spec
	refund.InputSchema, refund.Risk.Reversibility = json.RawMessage(`{"type": "object"}`), "compensatable"
	f.Gate.Spec.ID = "GATE_FINANCE_APPROVAL"

	pack := &f.Pack.Spec
	pack.Document, pack.Rego, pack.Cases = quickstart(f.t, "pack.json"), nil, nil
	for i := range pack.Bindings {
		pack.Bindings[i].Capability = ids[pack.Bindings[i].Capability]
	}
	pack.Bindings[1].Evidence[0].Name = "policy.eval"
	pack.Bindings[2].Decision = &spec.DecisionOutcomes{Key: "support.refund.execute", Allowed: "approved", Refused: "denied"}
	pack.Guardrails = []spec.Guardrail{
		{Name: "refund_without_identity", When: pack.Guardrails[0].When},
		{Name: "fraud_signal_high", Unenforced: true},
	}
}

func TestTheQuickstartsRequestPlanAndCallWork(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.useQuickstartPack()
	f.Shop.Put(shop.Order{ID: "ord_881", Customer: shop.Customer, TotalINR: 4200})
	claims := harness.SupportRep()
	claims.Role = "support_agent"
	agent := f.start().Agent(claims)

	var opened uplink.Run
	must(t, agent.Do(t.Context(), http.MethodPost, "/v1/runs", quickstart(t, "request.json"), &opened))
	run := harness.Run{Agent: agent, ID: opened.RunContext.RunID}
	var report contract.PlanReport
	must(t, run.Do(t.Context(), http.MethodPost, run.Path()+"/plan", quickstart(t, "plan.json"), &report))
	if !report.Passed {
		t.Errorf("the plan failed its checks: %+v", report.Checks)
	}
	for _, read := range []string{"adp_orders.lookup", "adp_policy.eval"} {
		f.call(run, harness.Call{Capability: read, Args: harness.OrderArgs("ord_881")}, spec.Allow)
	}

	var envelope contract.ToolCall
	must(t, json.Unmarshal(quickstart(t, "tool-call.json"), &envelope))
	envelope.RunID = run.ID
	send := func(want contract.ToolStatus) (result contract.ToolResult) {
		t.Helper()
		must(t, run.Do(t.Context(), http.MethodPost, run.Path()+"/calls", envelope, &result))
		if result.Status != want {
			t.Fatalf("the refund is %s, want %s: %s", result.Status, want, result.Error)
		}
		return result
	}
	// The envelope claims that a person has approved, which counts for nothing.
	f.approve(send(contract.ToolPaused).Metadata.Approvals[0])
	f.replay(send(contract.ToolCompleted).Metadata.Decision)
	f.wantPaid("ord_881", 4200)
}
