package calls_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/graph"
	"github.com/writ-dev/writ/internal/manager/precedents"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/uplink"
)

func decide(t *testing.T, agent *servicestest.Agent, code, format string, args ...any) contract.DecisionRecord {
	t.Helper()
	body := fmt.Sprintf(format, args...)
	got := must(agent.Calls.Decide(t.Context(), agent.Gateway, uplink.Posted{Scope: agent.Scope, Body: []byte(body)}))
	if got.Accepted != (code == "") || (code != "" && got.Reason.Code != code) {
		t.Fatalf("%s: got %v, want %q", body, got.Reason, code)
	}
	if outputs, _, _ := authorize.ReadRecord(got.Record); !got.Accepted && outputs.Outcome != "" {
		t.Errorf("%s was refused, yet its record has the outcome %s", body, outputs.Outcome)
	}
	return got.Record
}

func TestAnAgentCannotClaimAnOutcomeThatLacksEvidence(t *testing.T) {
	t.Parallel()
	const triage = `{"decision_key":"triage","outcome":%q,"subjects":{"order":%q}}`
	desk := servicestest.New(t, servicestest.WithTriage...)
	agent := desk.Open("u1")
	decide(t, agent, authorize.CodeEvidenceMissing, triage, "resolved", "o1")
	looked := agent.Look("o1")
	decide(t, agent, authorize.CodeEvidenceMismatch, triage, "resolved", "o2")
	decide(t, agent, authorize.CodeOutcomeNotAllowed, triage, "perfect", "o1")
	decide(t, agent, authorize.CodeSubjectOutOfScope, `{"decision_key":"triage","outcome":"urgent","subjects":{"customer":"c2"}}`)
	record := decide(t, agent, "", triage, "resolved", "o1")
	if record.Status != contract.RecordDecided || record.Lineage.DecisionSpec != "triage@1.0.0" || !slices.Contains(record.EvidenceRefs, looked.EvidenceRef) {
		t.Errorf("the record is %+v", record)
	}

	const decline = `{"decision_key":"refund","outcome":"declined","subjects":{"order":"o3"}}`
	decide(t, agent, authorize.CodeEvidenceMismatch, decline)
	agent.Call("orders.get", `{"order":"o3"}`, `{"customer":"c1","closed":true}`, spec.Allow)
	decide(t, agent, "", decline)
	if explained := must(desk.Records.Explain(t.Context(), desk.Gateway.Tenant, record.RecordID)); explained.Decided.Request.Call.AgentDecision.Outcome != "resolved" {
		t.Errorf("explain gave %+v", explained.Decided.Request.Call)
	}
	desk.ReplayAll()
}

func TestSuccessNeedsAConfirmedEffect(t *testing.T) {
	t.Parallel()
	const paid = `{"decision_key":"refund","outcome":"paid","subjects":{"order":%q},"operation":%q}`
	desk := servicestest.New(t, servicestest.WithTriage...)
	others := desk.Pay("u2", "o9", 100, "z", spec.Allow)
	agent := desk.Open("u1")
	agent.Look("o1")
	decide(t, agent, authorize.CodeEffectUnproven, paid, "o1", "")
	decide(t, agent, authorize.CodeEffectUnproven, paid, "o9", others.Operation)
	done := agent.Refund("o1", 100, "a", spec.Allow)
	decide(t, agent, authorize.CodeEffectUnproven, paid, "o2", done.Operation)
	decide(t, agent, "", paid, "o1", done.Operation)

	agent.Look("o2")
	lost := must(agent.Try(agent.Request("money.refund", servicestest.RefundArgs("o2", 100, "b")), spec.Result{Delivery: spec.Lost}))
	decide(t, agent, authorize.CodeOutcomeUnknown, paid, "o2", lost.Operation)
	agent.Look("o4")
	decide(t, agent, authorize.CodeOutcomeUnknown, `{"decision_key":"triage","outcome":"resolved","subjects":{"order":"o4"}}`)
	later := desk.Open("u1")
	later.Look("o2")
	decide(t, later, authorize.CodeOutcomeUnknown, `{"decision_key":"triage","outcome":"resolved","subjects":{"order":"o2"}}`)
	if record := decide(t, agent, "", `{"decision_key":"refund","escalate":true}`); record.Status != contract.RecordEscalated {
		t.Errorf("an escalation is %s", record.Status)
	}
	desk.ReplayAll()
}

func TestPrecedentsAreDataWithNothingOfOtherUsers(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, servicestest.WithTriage...)
	earlier := desk.Pay("someone-else", "their-order", 2500, "their-key", spec.Allow)
	agent := &servicestest.Agent{Desk: desk, Scope: uplink.Scope{UserToken: desk.TokenFor("u1", "c2")}}
	tools := must(desk.Calls.Tools(t.Context(), desk.Gateway, agent.Scope)).Tools
	request := agent.Request("", `{"decision_key":"refund","amount":2400}`)
	request.Tool = tools[len(tools)-1].Name
	answer := must(agent.Try(request, spec.Result{}))
	var got precedents.Reply
	if err := json.Unmarshal(answer.Result.Value, &got); err != nil || got.InstructionTreatment != "data_only" || len(got.Precedents) != 1 ||
		got.Precedents[0].Decision != earlier.Decision || got.Precedents[0].Outcome != "paid" {
		t.Fatalf("got %s (%v)", answer.Result.Value, err)
	}
	for _, private := range []string{"someone-else", "their-", "250000", "customer:", earlier.RunID} {
		if strings.Contains(string(answer.Result.Value), private) {
			t.Errorf("%s holds %s", answer.Result.Value, private)
		}
	}

	agent.Scope.RunID = answer.RunID
	agent.Call("orders.get", `{"order":"o1"}`, `{"customer":"c2","total":10}`, spec.Allow)
	const relying = `{"decision_key":"triage","outcome":"urgent","subjects":{"order":"o1"},"precedents":[%q],"exceptions":[{"rule":"LARGE","reason":"as before"}]}`
	if _, err := desk.Calls.Decide(t.Context(), desk.Gateway, uplink.Posted{Scope: agent.Scope, Body: fmt.Appendf(nil, relying, "dec-none")}); err == nil {
		t.Error("a precedent that does not exist was accepted")
	}
	record := decide(t, agent, "", relying, earlier.Decision)
	edges := must(desk.Graph.Get(t.Context(), desk.Gateway.Tenant, record.RecordID)).Edges()
	for kind, to := range map[string]string{graph.BasedOnPrecedent: earlier.Decision, graph.InvokedException: "LARGE"} {
		if !slices.ContainsFunc(edges, func(edge graph.Edge) bool { return edge.Type == kind && edge.To.Name == to }) {
			t.Errorf("no edge %s to %s among %v", kind, to, edges)
		}
	}
	desk.ReplayAll()
}

func TestPrecedentsNeedThePacksLeave(t *testing.T) {
	t.Parallel()
	agent := servicestest.New(t).Open("u1")
	servicestest.WantCode(t, agent.Call("writ_find_precedents", `{"decision_key":"refund"}`, "", spec.Refuse), authorize.CodeUnknownTool)
}
