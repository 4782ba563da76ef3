package runs_test

import (
	"slices"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/graph"
	"github.com/writ-dev/writ/internal/runs/runstest"
)

func TestWhatARunHasReadBoundsWhereItMaySend(t *testing.T) {
	desk := runstest.New(t, withDataFlow...)
	note(desk.Open("u0"), "before any read", spec.Allow)
	agent := desk.Open("u1")
	agent.Look("o1")
	wantCode(t, note(agent, "after", spec.Refuse), authorize.CodeDataFlowDenied)
	agent.Refund("o1", 100, "a", spec.Allow)

	noting := authorize.Child{Capabilities: []string{"money.note"}, ToolCalls: 1}
	wantCode(t, note(must(delegate(t, agent, noting)), "through a child", spec.Refuse), authorize.CodeDataFlowDenied)
	parent := desk.Open("u2")
	must(delegate(t, parent, refunding))
	wantCode(t, note(parent, "what a child read", spec.Refuse), authorize.CodeDataFlowDenied)
	replayAll(t, desk)
}

func TestARequiredRelationshipIsShownByEvidenceAndInLineage(t *testing.T) {
	desk := runstest.New(t,
		"text: {}", "customer: {}",
		"relationship_types: []", "relationship_types: [placed_by]",
		"    subjects: {customer: token.customer}\n", "",
		"      subjects: {order: args.order}\n      decision: {key: note,",
		"      subjects: {order: args.order, customer: args.customer}\n"+
			"      relationships: [{name: placed_by, from: order, to: customer, evidence: order.open}]\n      decision: {key: note,")
	agent := desk.Open("u1")
	wantCode(t, agent.Call("money.note", `{"order":"o1","customer":"c1"}`, "", spec.Refuse), authorize.CodeEvidenceMissing)
	agent.Look("o1")
	if refused := agent.Call("money.note", `{"order":"o1","customer":"c2"}`, "", spec.Refuse); refused.Reason.Rule != "placed_by" {
		t.Errorf("another's order is refused by %v", refused.Reason)
	}
	done := agent.Call("money.note", `{"order":"o1","customer":"c1"}`, `{}`, spec.Allow)
	_, edges := must(desk.Ledger.Lineage(t.Context(), desk.Gateway.Tenant, done.Decision)).Graph()
	if !slices.ContainsFunc(edges, func(e graph.Edge) bool {
		return e.From.ID == "order:o1" && e.Detail == "placed_by" && e.To.ID == "customer:c1"
	}) {
		t.Errorf("the lineage has %v", edges)
	}
	replayAll(t, desk)
}
