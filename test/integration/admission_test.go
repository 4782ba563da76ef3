package integration

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/test/harness"
)

// mistake turns the example's pack, as compact JSON, into one with a fault at path.
type mistake struct{ name, old, new, path string }

const firstBundle = "spec.document.policy_layer.policy_bundles[0].policy_dsl."

var documentMistakes = []mistake{
	{
		"dangling gate", `"allow":true,"requires_approval_gate":"finance-approval"`, `"allow":true,"requires_approval_gate":"nobody"`,
		firstBundle + "rules[1].then.requires_approval_gate",
	},
	{"dangling decision", `"decision_binding":"refund.pay"`, `"decision_binding":"refund.repay"`, firstBundle + "rules[0].decision_binding"},
	{
		"dangling adapter", `"adapter_id":"returns","allow"`, `"adapter_id":"retruns","allow"`,
		"spec.document.tooling_layer.permissions[1].adapter_id",
	},
	{"dangling capability", `"capability":"lookup"`, `"capability":"look_up"`, "spec.document.tooling_layer.permissions[0].capability"},
	{"duplicate id", `"rule_id":"LARGE_REFUND_NEEDS_FINANCE"`, `"rule_id":"HELP_VERIFIED_CUSTOMERS"`, firstBundle + "rules[1].rule_id"},
	{"unknown operator", `"if":{"\u003e"`, `"if":{"above"`, firstBundle + "rules[1].if"},
	{"var outside the rule data", `"request.context.identity_verified"`, `"request.contxt.identity_verified"`, firstBundle + "rules[0].if"},
	{
		"approval_mode below the risk", `"adapter_id":"payments","approval_mode":"destructive"`, `"adapter_id":"payments","approval_mode":"network"`,
		"spec.document.tooling_layer.adapter_registry[2].approval_mode",
	},
}

var regoMistakes = []mistake{
	{"Rego that does not compile", `order.risk_score`, `odrer.risk_score`, "spec.rego"},
	{"Rego that calls http.send", `order.risk_score`, `http.send({}).body.risk_score`, "spec.rego"},
}

// unreadMistakes leave a valid ContextOS pack, with a rule that would never take effect.
var unreadMistakes = []mistake{
	{
		"misspelt key", `"allow":true,"requires_approval_gate"`, `"allow":true,"requires_aproval_gate"`,
		firstBundle + "rules[1].then.requires_aproval_gate",
	},
	{"misspelt evidence", `input.evidence.order_lookup`, `input.evidence.order_look_up`, "spec.rego"},
}

func TestLintAndApplyRefuseABadPackAlike(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	tries := map[string][]mistake{"all at once": slices.Concat(documentMistakes, regoMistakes[:1])}
	for _, m := range slices.Concat(documentMistakes, regoMistakes, unreadMistakes) {
		tries[m.name] = []mistake{m}
	}
	for name, mistakes := range tries {
		t.Run(name, func(t *testing.T) {
			manifest, err := harness.Manifest(f.Pack)
			must(t, err)
			for _, m := range mistakes {
				if !bytes.Contains(manifest, []byte(m.old)) {
					t.Fatalf("the example no longer holds %s", m.old)
				}
				manifest = bytes.Replace(manifest, []byte(m.old), []byte(m.new), 1)
			}

			faults := lintErrors(t, manifest)
			for _, m := range mistakes {
				wantText(t, faults.Error(), m.path)
			}
			_, err = f.Admin.Pipe(t.Context(), manifest, "apply", "-f", "-")
			for _, fault := range faults {
				// Admission runs no cases.
				if !strings.HasPrefix(fault.Path, "spec.cases") {
					wantError(t, err, fault.Path, fault.Message)
				}
			}
		})
	}
	if stored := f.kubectl(f.Admin, "get", "contextpacks", "-o", "name"); stored != "" {
		t.Errorf("a bad pack was stored: %s", stored)
	}
}

// lintErrors returns the errors for which lint must refuse a manifest of one object.
func lintErrors(t *testing.T, manifest []byte) contract.Faults {
	t.Helper()
	out, err := cluster.Admin.Pipe(t.Context(), manifest, "writ", "lint", "-o", "json", "-")
	wantError(t, err, "exit status 1")
	var report struct {
		Objects []struct {
			Findings []struct {
				Severity string
				contract.Fault
			}
		}
	}
	must(t, json.Unmarshal([]byte(out), &report))
	var faults contract.Faults
	for _, object := range report.Objects {
		for _, finding := range object.Findings {
			if finding.Severity == "error" {
				faults = append(faults, finding.Fault)
			}
		}
	}
	if len(faults) == 0 {
		t.Fatalf("lint found no error in the object:\n%s", out)
	}
	return faults
}
