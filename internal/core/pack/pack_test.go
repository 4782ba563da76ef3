package pack_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/testshared"
)

const rules = "document.policy_layer.policy_bundles[0].policy_dsl.rules"

// flaw is an edit of the fixture, and the path and words of what must be reported.
type flaw struct{ old, new, path, words string }

func (f flaw) check(t *testing.T, found contract.Faults) {
	t.Helper()
	for _, fault := range found {
		if strings.HasPrefix(fault.Path, f.path) && strings.Contains(fault.Message, f.words) {
			return
		}
	}
	t.Errorf("with %s: want %q at %s, got: %v", f.new, f.words, f.path, found)
}

func TestFaults(t *testing.T) {
	for _, f := range []flaw{
		{"requires_approval_gate: FINANCE}", "requires_approval_gate: LEGAL}", rules + "[1].then.requires_approval_gate", `gate "LEGAL" is not declared`},
		{"decision_binding: refund", "decision_binding: rebate", rules + "[1].decision_binding", `decision "rebate"`},
		{"adapter_id: orders, capability: get", "adapter_id: stock, capability: get", "document.tooling_layer.permissions[0].adapter_id", `adapter "stock"`},
		{"capability: get, allow", "capability: list, allow", "document.tooling_layer.permissions[0].capability", `"orders.list"`},
		{"then: {allow: true}", "then: {allow: true, prohibits: [money.burn]}", rules + "[0].then.prohibits[0]", "not declared"},
		{"rule_id: LARGE", "rule_id: SIGNED_IN", rules + "[1].rule_id", "duplicate id"},
		{"capabilities: [refund, note]", "capabilities: [refund, note, note]", "document.tooling_layer.adapter_registry[1].capabilities[2]", "duplicate id"},
		{`if: {"==":`, `if: {"equals":`, rules + "[0].if", "equals"},
		{"request.context.verified", "request.ctx.verified", rules + "[0].if", "outside the rule data"},
		{"{var: request.context.verified}", "{var: {cat: [user, .role]}}", rules + "[0].if", "computes the name"},
		{"          approval_mode: destructive", "          approval_mode: network", "document.tooling_layer.adapter_registry[1].approval_mode", "raise it to destructive"},
		{"pack_version: 1.0.0", "pack_version: latest", "document.pack_meta.pack_version", "major.minor.patch"},
		{"max: 50000", "max: lots", "document.tooling_layer.permissions[2].arg_constraints.amount.max", "a number"},
		{"min: 1,", "min: 60000,", "document.tooling_layer.permissions[2].arg_constraints.amount", "no value could pass"},
		{"{amount: args.amount}", "{amount: result.amount}", "bindings[1].context.amount", "write args.FIELD"},
		{"allowed: paid", "allowed: done", "bindings[1].decision.allowed", "allowed_outcomes"},
		{"args.amount, currency: INR", "args.amount, currency: rupees", "bindings[1].amount.currency", "not a currency"},
		{"maxAge: 5m", "maxAge: 5d", "bindings[0].evidence[0].maxAge", "not a positive duration"},
		{"var: result.closed", "var: closed", "bindings[0].evidence[0].when", "outside the data"},
		{"mood: caller", "amount: caller", "context.amount", "one source"},
		{"evidence.order.open.risk", "evidence.order.shut.risk", "context.risk", "not a source"},
		{"customer: token.customer", "customer: caller", "runs.subjects.customer", "cannot tie"},
		{"name: risky,", "name: odd,", "guardrails[0].name", "not declared"},
		{`"name": "frozen"`, `"name": "melted"`, "rego[desk.rego]:3", "not declared"},
		{`input.capability == "money.refund"`, `http.send({"url": "x", "method": "GET"})`, "rego[desk.rego]", "http.send"},
		{"package writ", "package writ if", "rego[desk.rego]", ""},
		{"toolCalls: 40", "toolCalls: 10001", "runs.budget.toolCalls", "to 10000"},
		{"Take returns", strings.Repeat("x", pack.MaxBytes), "document", "1 MiB"},
	} {
		p, faults := pack.Load(packtest.Desk(t, f.old, f.new).Pack)
		if f.check(t, faults); p != nil {
			t.Errorf("with %s: got a pack beside its faults", f.new)
		}
	}
}

func TestEveryFaultIsListed(t *testing.T) {
	_, faults := pack.Load(packtest.Desk(t,
		"priority: 10", "priority: high", "decision_binding: refund", "decision_binding: rebate", "maxAge: 5m", "maxAge: soon").Pack)
	if len(faults) != 3 {
		t.Errorf("want a fault of shape, of reference and of binding, got: %v", faults)
	}
}

func TestGaps(t *testing.T) {
	for _, f := range []flaw{
		{"verified: token, ", "", rules + "[0].if", "request.context.verified, which has no source"},
		{"verified: token", "verified: caller", "document.decision_layer.decision_specs[0].required_evidence[0]", "comes from the agent"},
		{"[verified, order.open]", "[verified, receipt]", "document.decision_layer.decision_specs[0].required_evidence[1]", "nothing provides"},
		{"      decision: {key: note, allowed: kept, refused: dropped}\n", "", "document.tooling_layer.adapter_registry[1].capabilities[1]", "no decision"},
		{"must_refuse: [frozen]", "must_refuse: [frozen, rude]", "document.policy_layer.guardrails.must_refuse[1]", "no definition"},
		{"[credit_card]", "[credit_card, iban]", "document.policy_layer.guardrails.redaction_rules[1]", "no definition"},
		{"ceid_namespaces: [customer, order]", "ceid_namespaces: [customer]", "bindings[0].subjects.order", "identity namespaces"},
		{"min: 1,", "least: 1,", "document.tooling_layer.permissions[2].arg_constraints.amount.least", "nothing would check"},
		{"{intent: returns}", "{intent: sales}", "runs.defaultIntent", "several intents"},
		{"{intent: returns}", "{task: paperwork}", rules + "[0].applies_to.task", "never applies"},
		{"request.context.verified}", "agent.role}", rules + "[0].if", "no run has agent.role"},
		{"input.args.amount /", "input.context.tip /", "rego", "request.context.tip"},
		{"local_state, authority: service", "local_state, authority: human_approved", "document.tooling_layer.adapter_registry[1].capabilities[1]", "needs a person"},
	} {
		p, _ := packtest.Desk(t, f.old, f.new).Load(t)
		f.check(t, p.Gaps)
	}
}

func TestUnenforcedClosesTheGapAndIsListed(t *testing.T) {
	pin := packtest.Pin(t, "must_refuse: [frozen]", "must_refuse: [frozen, rude]", "  guardrails:\n    -", "  guardrails:\n    - {name: rude, unenforced: true}\n    -")
	if got := pin.Pack.Unenforced; len(got) != 1 || got[0] != "rude" {
		t.Errorf("Unenforced = %v", got)
	}
}

func TestDigestFollowsContentNotSpelling(t *testing.T) {
	digest := func(edits ...string) string { return packtest.Pin(t, edits...).Pack.Version.Digest }
	if digest() != digest("then: {allow: true}", "then: {requires_approval_gate: null, allow: true}", "max: 50000", "max: 5.0e+4") {
		t.Error("order, a null member or a number's spelling changed the digest")
	}
	if digest() == digest("max: 50000", "max: 50001") || digest() == digest("maxAge: 5m", "maxAge: 6m") {
		t.Error("other content has the same digest")
	}
}

func TestQuickstartPackIsAdmittedWithGaps(t *testing.T) {
	document, err := os.ReadFile(testshared.Path(t, "data/quickstart/pack.json"))
	if err != nil {
		t.Fatal(err)
	}
	p, faults := pack.Load(spec.Pack{Document: document})
	if len(faults) > 0 {
		t.Fatal(faults)
	}
	flaw{path: "document.tooling_layer.adapter_registry[2]", words: "write with no decision"}.check(t, p.Gaps)
}

func FuzzLoad(f *testing.F) {
	seed, err := json.Marshal(packtest.Desk(f).Pack)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		var s spec.Pack
		if json.Unmarshal(data, &s) != nil {
			return
		}
		p, faults := pack.Load(s)
		if (p == nil) == (len(faults) == 0) {
			t.Fatalf("want either a pack or faults, got %v and %v", p, faults)
		}
		if p == nil {
			return
		}
		if again, _ := pack.Load(p.Spec); again == nil || again.Version != p.Version {
			t.Fatal("the stored spec does not load as the same version")
		}
	})
}
