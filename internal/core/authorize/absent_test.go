package authorize_test

import (
	"encoding/json"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/core/replay"
)

// The edits that give money.note, which requires no evidence, a rule that reads some.
func withRego(rule string) []string {
	return []string{"      package writ\n", "      package writ\n      " + rule + "\n"}
}

func withRule(priority, rule string) []string {
	return []string{"# more bundles", "- {bundle_id: more, priority: " + priority +
		", policy_dsl: {language: jsonlogic, rules: [{rule_id: MORE, applies_to: {task: money.note}, " + rule + "}]}}"}
}

const (
	isRisky  = `{">": [{var: request.context.risk}, 80]}`
	notRisky = `{"!": ` + isRisky + `}`
	noteIf   = `if { input.capability == "money.note"; `
)

func playSteps(t *testing.T, edits []string, steps string) {
	t.Helper()
	c := spec.Case{User: &spec.CaseUser{ID: "u1", Scopes: []string{"refund"}, Claims: json.RawMessage(`{"verified":true,"customer":"c1"}`)}}
	if err := yaml.UnmarshalStrict([]byte(steps), &c.Steps); err != nil {
		t.Fatal(err)
	}
	for _, failure := range replay.Case(t.Context(), packtest.Pin(t, edits...), c).Failures {
		t.Error(failure)
	}
}

func TestAWriteIsRefusedWhileARuleCouldFireOnAbsentEvidence(t *testing.T) {
	for name, edits := range map[string][]string{
		"a denial in Rego":       withRego(`deny contains {"rule": "R"} ` + noteIf + `input.evidence["order.open"].risk > 80 }`),
		"a gate in Rego":         withRego(`gate contains {"rule": "R", "name": "FINANCE"} ` + noteIf + `input.evidence["order.open"].risk > 80 }`),
		"an escalation in Rego":  withRego(`guardrail contains {"rule": "R", "name": "risky"} ` + noteIf + `input.evidence[_].risk > 80 }`),
		"a context key in Rego":  withRego(`deny contains {"rule": "R"} ` + noteIf + `object.get(input.context, "risk", 0) > 80 }`),
		"a guardrail":            {"capabilities: [money.refund]", "capabilities: [money.note]"},
		"a denying rule":         withRule("10", "if: "+isRisky+", then: {allow: false}"),
		"a denying else":         withRule("10", "if: "+notRisky+", then: {allow: true}, else: {}"),
		"a prohibition":          withRule("1", "if: "+isRisky+", then: {allow: true, prohibits: [money.note]}"),
		"a rule's gate":          withRule("1", "if: "+isRisky+", then: {allow: true, requires_approval_gate: FINANCE}"),
		"a rule's constraint":    withRule("1", "if: "+isRisky+", then: {allow: true, arg_constraints: {text: {enum: [hold]}}}"),
		"the only allowing rule": {`if: {"==": [{var: request.context.verified}, true]}`, "if: " + notRisky},
		"an eligibility rule":    {"required_evidence: [], ", "required_evidence: [], eligibility_rules: [" + notRisky + "], "},
		"a permission's gate": {
			"capability: note, allow: true", "capability: note, allow: true, requires_approval_gate: FINANCE",
			`when: {">": [{var: request.context.amount}, 3000]}, required`, "when: " + isRisky + ", required",
		},
	} {
		t.Run(name, func(t *testing.T) {
			playSteps(t, edits, `
- {call: money.note, args: {order: o1, text: a}, expect: refuse, code: evidence_missing}
- {call: orders.get, args: {order: o2}, result: {customer: c1, risk: 1}, expect: allow}
- {call: money.note, args: {order: o1, text: a}, expect: refuse, code: evidence_subject_mismatch}
- {call: orders.get, args: {order: o1}, result: {customer: c1, risk: 99}, expect: allow}
- {call: money.note, args: {order: o1, text: a}, after: 6m, expect: refuse, code: evidence_stale}
- {call: orders.get, args: {order: o1}, result: {customer: c1, risk: 99, closed: true}, expect: allow}
- {call: money.note, args: {order: o1, text: a}, expect: refuse, code: evidence_not_met}
- {call: orders.get, args: {order: o1}, result: {customer: c1, risk: 1}, expect: allow}
- {call: money.note, args: {order: o1, text: a}, expect: allow}
- {call: money.note, args: {order: o1, text: b}, expect: refuse, code: evidence_stale}`)
		})
	}
}

func TestAbsentEvidenceThatCouldChangeNothingRefusesNothing(t *testing.T) {
	const isLarge = `{">": [{var: request.context.amount}, 100]}`
	for name, edits := range map[string][]string{
		"another tool":               nil,
		"other arguments":            withRego(`deny contains {"rule": "R"} ` + noteIf + `input.evidence["order.open"].frozen; input.args.text == "b" }`),
		"a condition that is false":  withRule("10", `if: {and: [`+isRisky+`, `+isLarge+`]}, then: {allow: false}`),
		"a denial that is outranked": withRule("1", "if: "+isRisky+", then: {allow: false}"),
		"a second allowing rule":     withRule("10", "if: "+notRisky+", then: {allow: true}"),
		"evidence about other things": append(withRego(`deny contains {"rule": "R"} if input.evidence["order.open"].frozen`),
			"    subjects: {customer: token.customer}\n", "", "subjects: {order: args.order}\n      decision: {key: note", "decision: {key: note"),
		"evidence that only this write gives": append(withRego(`deny contains {"rule": "R"} if input.evidence.noted.final`),
			"decision: {key: note", "evidence: [{name: noted}]\n      decision: {key: note"),
	} {
		t.Run(name, func(t *testing.T) {
			playSteps(t, edits, `[{call: money.note, args: {order: o1, text: a}, expect: allow}]`)
		})
	}
	t.Run("a gate that applies anyway", func(t *testing.T) {
		playSteps(t, withRego(`gate contains {"rule": "R", "name": "FINANCE"} if not input.evidence["order.open"].vetted`),
			`[{call: money.note, args: {order: o1, text: a}, expect: pending}]`)
	})
}

func TestAReadThatSaysNoDecidesARuleThatTestsForItsEvidence(t *testing.T) {
	edits := append(withRego(`deny contains {"rule": "FLAGGED"} `+noteIf+`input.evidence.flag }`),
		"fields: [result.total]}", "fields: [result.total]}\n        - {name: flag, maxAge: 5m, when: {var: result.flagged}}")
	playSteps(t, edits, `
- {call: money.note, args: {order: o1, text: a}, expect: refuse, code: evidence_missing, rule: FLAGGED}
- {call: orders.get, args: {order: o1}, result: {customer: c1, total: not a number}, expect: withhold}
- {call: money.note, args: {order: o1, text: a}, expect: refuse, code: evidence_not_met}
- {call: orders.get, args: {order: o1}, result: {customer: c1, flagged: true}, expect: allow}
- {call: money.note, args: {order: o1, text: a}, expect: refuse, code: business_policy_denied}
- {call: orders.get, args: {order: o1}, result: {customer: c1}, expect: allow}
- {call: money.note, args: {order: o1, text: a}, after: 6m, expect: refuse, code: evidence_stale}
- {call: orders.get, args: {order: o1}, result: {customer: c1}, expect: allow}
- {call: money.note, args: {order: o1, text: a}, expect: allow}`)
}

func TestANumberIsNotOrderedAgainstText(t *testing.T) {
	playSteps(t, withRego(`deny contains {"rule": "R"} `+noteIf+`input.args.text > input.evidence["order.open"].most }`), `
- {call: orders.get, args: {order: o1}, result: {customer: c1, most: "100.00"}, expect: allow}
- {call: money.note, args: {order: o1, text: 500}, expect: fail, code: policy_eval_error}
- {call: money.note, args: {order: o1, text: "099.00"}, expect: allow}`)
}

func TestAWriteUsesUpEvidenceThatAContextKeyGivesAboutItsCustomer(t *testing.T) {
	playSteps(t, []string{
		"subjects: {order: args.order, customer: result.customer}", "subjects: {customer: result.customer}",
		"capabilities: [money.refund]", "capabilities: [money.note]",
		`input.evidence["order.open"].frozen`, "false", `input.evidence["order.open"].total`, "1",
	}, `
- {call: orders.get, args: {}, result: {customer: c1, risk: 1}, expect: allow}
- {call: money.note, args: {order: o1, text: a}, expect: allow}
- {call: money.note, args: {order: o2, text: a}, expect: refuse, code: evidence_stale}`)
}
