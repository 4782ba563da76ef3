package approvals_test

import (
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/manager/chain/keyring"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/uplink"
)

func withEscalationDesk(t *testing.T) *servicestest.Desk {
	t.Helper()
	desk := servicestest.New(t, servicestest.WithTriage...)
	desk.Cluster.Gate = append(desk.Cluster.Gate, spec.Gate{ID: authorize.DefaultEscalationGate, Role: "fraud", Groups: []string{"finance"}})
	return desk
}

func TestAResolutionLiftsOneEscalation(t *testing.T) {
	t.Parallel()
	desk := withEscalationDesk(t)
	agent := desk.Open("u1")
	agent.LookAtRisky("o1", "")
	asked := agent.Refund("o1", 4000, "a", spec.Escalate).Approvals[0]
	if again := agent.Refund("o1", 4000, "a", spec.Escalate).Approvals[0]; again != asked || desk.Approval(asked).Kind != model.KindEscalation {
		t.Fatalf("asked as %s, and then as %s", asked, again)
	}
	desk.Approve(asked, "lead")
	if variant := agent.Refund("o1", 100, "b", spec.Escalate).Approvals[0]; variant == asked {
		t.Error("the resolution covers another amount")
	}
	// It is no approval of the action, whose own gate still holds.
	desk.Approve(agent.Refund("o1", 4000, "a", spec.Pending).Approvals[1], "lead")
	agent.Refund("o1", 4000, "a", spec.Allow)
	if state := desk.Approval(asked).State; state != model.ApprovalRedeemed {
		t.Errorf("the resolution is %s", state)
	}
	desk.ReplayAll()
}

func TestAResolutionLiftsNoRefusal(t *testing.T) {
	t.Parallel()
	desk := withEscalationDesk(t)
	agent := desk.Open("u1")
	agent.LookAtRisky("o1", "")
	desk.Approve(agent.Refund("o1", 100, "a", spec.Escalate).Approvals[0], "lead")
	agent.LookAtRisky("o1", `,"frozen":true`)
	servicestest.WantCode(t, agent.Refund("o1", 100, "a", spec.Refuse), authorize.CodeGuardrailDenied)

	agent.LookAtRisky("o2", "")
	must(desk.Vote(agent.Refund("o2", 100, "b", spec.Escalate).Approvals[0], "lead", false))
	servicestest.WantCode(t, agent.Refund("o2", 100, "b", spec.Refuse), authorize.CodeEscalationUpheld)
	servicestest.WantCode(t, agent.Refund("o2", 99, "c", spec.Refuse), authorize.CodeEscalationUpheld)

	agent.Look("o2")
	servicestest.WantCode(t, agent.Refund("o2", 98, "d", spec.Refuse), authorize.CodeEscalationUpheld)

	posted := uplink.Posted{Scope: agent.Scope, Body: []byte(`{"decision_key":"triage","escalate":true}`)}
	_, rationale, _ := authorize.ReadRecord(must(desk.Calls.Decide(t.Context(), desk.Gateway, posted)).Record)
	if own := must(desk.Vote(rationale.Requests[0], "lead", true)); own.Kind != model.KindEscalation || own.Capability != "triage" {
		t.Errorf("an agent's own escalation is %+v", own)
	}
	desk.ReplayAll()
}

// withReview holds the results of notes, and of a read that gives no evidence.
var withReview = []string{
	"decision: {key: note, allowed: kept, refused: dropped}",
	"decision: {key: note, allowed: kept, refused: dropped}\n      reviewGate: FINANCE\n    - {capability: orders.file, reviewGate: FINANCE}",
	"capabilities: [get]", "capabilities: [get, file]",
	"            get: {effect: none,", "            file: {effect: none, authority: service, reversibility: read_only, interaction: api, data_scope: RESTRICTED}\n            get: {effect: none,",
	"        - {permission_id: may_note,", "        - {permission_id: may_file, adapter_id: orders, capability: file, allow: true}\n        - {permission_id: may_note,",
	"  - id: money.note\n", "  - id: orders.file\n    version: 1.0.0\n    http: {method: GET, path: /file}\n    inputSchema: {type: object}\n" +
		"    risk: {effect: none, authority: service, reversibility: read_only, interaction: api, data_scope: RESTRICTED}\n  - id: money.note\n",
}

func TestAHeldReadIsReleasedExactlyAndOnlyToItsAudience(t *testing.T) {
	t.Parallel()
	const first, second = `{"secret":1}`, `{"secret":2}`
	desk := servicestest.New(t, withReview...)
	agent := desk.Open("u1")
	held := agent.Call("orders.file", `{}`, first, spec.Withhold)
	servicestest.WantResult(t, held, "")
	servicestest.WantResult(t, agent.Call("orders.file", `{}`, second, spec.Pending), "")
	desk.Approve(held.Approvals[0], "lead")
	other := desk.Open("u2").Call("orders.file", `{}`, second, spec.Withhold)
	servicestest.WantResult(t, desk.Open("u1").Call("orders.file", `{}`, second, spec.Repeat), first)

	must(desk.Vote(other.Approvals[0], "lead", false))
	servicestest.WantCode(t, desk.Open("u2").Call("orders.file", `{}`, second, spec.Refuse), authorize.CodeOutputDenied)
	for _, decision := range desk.ReplayAll() {
		if record := decision.Record(); len(record.Approvals) > 0 {
			t.Errorf("%s counts a review as an approval", record.RecordID)
		}
	}
}

func TestAChangeOfKeyPinOrAuthorityVoidsAHold(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*servicestest.Desk){
		"key": func(desk *servicestest.Desk) {
			next, _, err := keyring.NextKey(desk.Keys.Data())
			must(0, desk.Keys.Use(t.Context(), []map[string][]byte{must(next, err)}))
		},
		"pin": func(desk *servicestest.Desk) {
			desk.Serve(packtest.Pin(t, append(withReview, "pack_version: 1.0.0", "pack_version: 1.1.0")...))
		},
		"authority": func(desk *servicestest.Desk) { desk.Cluster.Spec.Containment = spec.ContainmentNone },
	} {
		t.Run(name, func(t *testing.T) {
			desk := servicestest.New(t, withReview...)
			agent := desk.Open("u1")
			hold := agent.Call("orders.file", `{}`, `{"secret":1}`, spec.Withhold).Approvals[0]
			desk.Approve(hold, "lead")
			change(desk)
			servicestest.WantResult(t, agent.Call("orders.file", `{}`, `{"secret":2}`, spec.Withhold), "")
			if state := desk.Approval(hold).State; state != model.ApprovalVoid {
				t.Errorf("the hold is %s", state)
			}
			desk.ReplayAll()
		})
	}
}

func TestAHeldWriteIsMadeOnce(t *testing.T) {
	t.Parallel()
	const args, result = `{"order":"o1","text":"hello"}`, `{"kept":true}`
	desk := servicestest.New(t, withReview...)
	agent := desk.Open("u1")
	held := agent.Call("money.note", args, result, spec.Withhold)
	waiting := agent.Call("money.note", args, "", spec.Repeat)
	if servicestest.WantResult(t, waiting, ""); held.Outcome != spec.Confirmed || !strings.Contains(waiting.Reason.Message, "is pending") {
		t.Errorf("the write is %s, and its repeat is told %v", held.Outcome, waiting.Reason)
	}
	desk.Approve(held.Approvals[0], "lead")
	servicestest.WantResult(t, agent.Call("money.note", args, "", spec.Repeat), result)
	desk.ReplayAll()
}

func TestAHeldReadNeedsItsEvidenceWhenItIsCollected(t *testing.T) {
	t.Parallel()
	const args, result = `{"order":"o1"}`, `{"secret":1}`
	desk := servicestest.New(t, append(withReview,
		"{capability: orders.file,", "{capability: orders.file, subjects: {order: args.order}, decision: {key: file, allowed: shown, refused: kept},",
		"      decision_specs:\n", "      decision_specs:\n"+
			"        - {decision_key: file, version: 1.0.0, required_evidence: [order.open], allowed_outcomes: [shown, kept], approval_mode: read_only}\n",
		"inputSchema: {type: object}\n", "inputSchema: {type: object, properties: {order: {}}}\n")...)
	agent := desk.Open("u1")
	agent.Look("o1")
	desk.Approve(agent.Call("orders.file", args, result, spec.Withhold).Approvals[0], "lead")
	later := desk.Open("u1")
	servicestest.WantResult(t, later.Call("orders.file", args, "", spec.Refuse), "")
	later.Look("o1")
	servicestest.WantResult(t, later.Call("orders.file", args, "", spec.Repeat), result)
	desk.ReplayAll()
}

func TestAHoldWaitsForARunThatIsTiedToItsSubjects(t *testing.T) {
	t.Parallel()
	const args, result = `{"order":"o1","text":"hello"}`, `{"kept":true}`
	desk := servicestest.New(t, append(withReview, "customer: token.customer", "customer: evidence.order.open")...)
	agent := desk.Open("u1")
	agent.Look("o1")
	desk.Approve(agent.Call("money.note", args, result, spec.Withhold).Approvals[0], "lead")
	later := desk.Open("u1")
	servicestest.WantResult(t, later.Call("money.note", args, "", spec.Refuse), "")
	later.Look("o1")
	servicestest.WantResult(t, later.Call("money.note", args, "", spec.Repeat), result)
	desk.ReplayAll()
}
