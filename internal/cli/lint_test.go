package cli_test

import (
	"strings"
	"testing"
)

// withRego gives the library's pack a Rego rule.
func withRego(rule string) []string {
	return []string{"  context: {card_shown: token}\n", "  context: {card_shown: token}\n  rego: {a.rego: 'package writ " + rule + "'}\n"}
}

func TestLintFailsOnWhatWouldNotBeEnforcedOrWouldNotServe(t *testing.T) {
	const (
		release   = "  serviceAccounts: [desk-agent]"
		noSubject = "      subjects: {loan: args.loan_id}\n      context:"
	)
	for name, c := range map[string]struct {
		edits []string
		want  string
	}{
		"a misspelt gate": {
			[]string{`"network", "requires_approval_gate"`, `"network", "requires_aproval_gate"`},
			`rules[1].then.requires_aproval_gate: is not a known field; did you mean "requires_approval_gate"?`,
		},
		"a key in another case":      {[]string{`"arg_constraints"`, `"argConstraints"`}, `argConstraints: is not a known field; did you mean "arg_constraints"?`},
		"a misspelt required key":    {[]string{`"required_evidence"`, `"required_evidense"`}, `did you mean "required_evidence"?`},
		"a misspelt release gate":    {[]string{`"release_gates"`, `"release_gate"`}, "evaluation_layer.release_gate: is not a known field"},
		"a gate on else":             {[]string{`"else": {`, `"else": {"requires_approval_gate": "head-librarian", `}, "else.requires_approval_gate: is not a known field"},
		"a field of spec, misplaced": {[]string{`"tone_and_comms":`, `"limits": [], "tone_and_comms":`}, "spec.document.limits: is not a known field"},
		"a misspelt constraint":      {[]string{`"max": 100`, `"maximum": 100`}, "arg_constraints.amount.maximum: nothing would check this"},
		"a rule's misspelt argument": {
			[]string{`"approval_mode": "network", "req`, `"arg_constraints": {"amont": {"max": 60}}, "req`}, `large_waiver constrains the argument "amont"`,
		},
		"misspelt evidence": {
			withRego(`deny contains {"rule": "R"} if input.evidence.loan_recrod.lost`),
			`rego[a.rego]:1: no call yields the evidence "loan_recrod", so the rule could never fire; did you mean "loan_record"?`,
		},
		"misspelt evidence behind an alias": {withRego(`deny contains {"rule": "R"} if { e := input.evidence; e.loan.lost }`), `the evidence "loan"`},
		"evidence about other things": {
			append(withRego(`deny contains {"rule": "R"} if input.evidence.loan_record.lost`), noSubject, "      context:"),
			`rego[a.rego]:1: fines.waive shares no subject type with loans.show`,
		},
		"a context key about other things": {
			[]string{"{card_shown: token}", "{card_shown: token, lost: evidence.loan_record.lost}", "unenforced: true", "when: {var: request.context.lost}", noSubject, "      context:"},
			`guardrails[0].when: fines.waive shares no subject type with loans.show`,
		},
		"a listed tool host":                {[]string{release, release + "\n  containment: Network\n  allowedHosts: [shop.test]", "http://127.0.0.1:8080", "https://shop.test"}, "spec.allowedHosts: lists the host of"},
		"a long name":                       {[]string{"{name: desk}", "{name: " + strings.Repeat("a", 64) + "}"}, "at most 63 characters"},
		"a soak in itself":                  {[]string{release, release + "\n  gates: {soak: {release: desk, duration: 1h}}"}, "is this Release itself"},
		"no approvers":                      {[]string{release, release + "\n  gates: {approval: leads}"}, `spec.gates.approval: no single ApprovalGate among the files has the id "leads"`},
		"a candidate":                       {[]string{release, release + "\n  candidate: {pack: library.desk@2.1.0}"}, "spec.candidate.capabilities: library.desk@2.1.0 permits"},
		"a case that the real schema fails": {[]string{"amount: {type: number}", "amount: {type: number, maximum: 10}"}, `spec.active.pack: case "a large fine waits" fails`},
	} {
		t.Run(name, func(t *testing.T) {
			if stdout, _, status := runOffline(t, libraryFiles(t, c.edits...), "", "lint", "deploy"); status != 1 || !strings.Contains(stdout, c.want) {
				t.Errorf("exit status %d, want 1 and %q in:\n%s", status, c.want, stdout)
			}
		})
	}
}

func TestLintAllowsNotesAndExtensions(t *testing.T) {
	edits := append(withRego(`deny contains {"rule": "R"} if input.evidence.loan_record == {"lost": true}`),
		`"rule_id": "large_waiver"`, `"x-ticket": "LIB-7", "rule_id": "large_waiver"`,
		`"voice_attributes"`, `"greeting": "Hello", "voice_attributes"`,
		`"tone_and_comms":`, `"$schema": "context-pack.v2.schema.json", "tone_and_comms":`)
	if stdout, _, status := runOffline(t, libraryFiles(t, edits...), "", "lint", "--strict", "deploy"); status != 0 {
		t.Errorf("exit status %d:\n%s", status, stdout)
	}
}

func TestStrictLintFailsOnAFieldThatNoCaseGives(t *testing.T) {
	files := libraryFiles(t, withRego(`deny contains {"rule": "R"} if input.evidence.loan_record.lost`)...)
	const want = "warning: line 34: spec.active.pack: rego[a.rego]:1 reads evidence.loan_record.lost, which no result in the pack's cases has"
	if stdout, _, status := runOffline(t, files, "", "lint", "--strict", "deploy"); status != 1 || !strings.Contains(stdout, want) {
		t.Errorf("exit status %d, want 1 and %q in:\n%s", status, want, stdout)
	}
}
