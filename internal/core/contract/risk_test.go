package contract_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/contract/contracttest"
)

func risk(dimensions string) spec.ActionRisk {
	d := strings.Fields(dimensions)
	return spec.ActionRisk{Effect: d[0], Authority: d[1], Reversibility: d[2], Interaction: d[3], DataScope: d[4]}
}

func TestProjectTakesTheHighestDimension(t *testing.T) {
	for dimensions, want := range map[string]spec.ApprovalMode{
		"none service read_only api RESTRICTED":             spec.ModeReadOnly,
		"local_state agent read_only api PUBLIC":            spec.ModeLocalWrite,
		"none agent reversible api PUBLIC":                  spec.ModeLocalWrite,
		"none agent read_only computer PUBLIC":              spec.ModeLocalWrite,
		"external_state agent reversible api PUBLIC":        spec.ModeNetwork,
		"none agent compensatable api PUBLIC":               spec.ModeNetwork,
		"none agent read_only browser PUBLIC":               spec.ModeNetwork,
		"local_state user_delegated read_only api PUBLIC":   spec.ModeDelegated,
		"none agent read_only agent_to_agent PUBLIC":        spec.ModeDelegated,
		"none agent read_only human_handoff PUBLIC":         spec.ModeDelegated,
		"physical_world agent read_only api PUBLIC":         spec.ModeDestructive,
		"none human_approved read_only api PUBLIC":          spec.ModeDestructive,
		"none agent irreversible api PUBLIC":                spec.ModeDestructive,
		"none agent read_only api something_else_is_denied": spec.ModeDestructive,
	} {
		if got := contract.Project(risk(dimensions)); got != want {
			t.Errorf("%s projects to %s, want %s", dimensions, got, want)
		}
	}
}

func TestEvaluateRisk(t *testing.T) {
	policy := &contract.RiskPolicy{
		AllowedEffects: []string{"external_state"}, AllowedAuthorities: []string{"service"},
		AllowedReversibility: []string{"reversible"}, AllowedInteractions: []string{"api"},
		DataScopeCeiling: "INTERNAL", MaxDecisionTTLSeconds: new(int64(60)),
	}
	const fits = "external_state service reversible api INTERNAL"
	for name, c := range map[string]struct {
		risk   string
		ttl    *int64
		policy *contract.RiskPolicy
		want   string
	}{
		"no policy":      {risk: "physical_world agent irreversible api RESTRICTED"},
		"at each limit":  {risk: fits, ttl: new(int64(60)), policy: policy},
		"long ttl":       {risk: fits, ttl: new(int64(61)), policy: policy, want: "decision_ttl_exceeds_maximum"},
		"invalid risk":   {risk: fits, ttl: new(int64(-1)), want: "unsupported_action_risk"},
		"invalid policy": {risk: fits, policy: &contract.RiskPolicy{}, want: "unsupported_action_risk_policy"},
		"lower values are not in a set": {
			risk: "none agent read_only browser CONFIDENTIAL", policy: policy,
			want: "effect_not_allowed authority_not_allowed reversibility_not_allowed interaction_not_allowed " +
				"data_scope_exceeds_ceiling decision_ttl_required",
		},
	} {
		r := risk(c.risk)
		r.DecisionTTLSeconds = c.ttl
		got := contract.EvaluateRisk(r, c.policy)
		if strings.Join(got.Violations, " ") != c.want || got.Allowed() != (c.want == "") || got.PolicyApplied != (c.policy != nil) {
			t.Errorf("%s: got %+v, want the violations %q", name, got, c.want)
		}
	}
}

func TestCheckRisks(t *testing.T) {
	pack, _ := contract.ParsePack(contracttest.Library(t, "pack.json"))
	if faults := pack.CheckRisks(); len(faults) > 0 {
		t.Fatal(faults)
	}
	pack.ToolingLayer.AdapterRegistry[0].Capabilities = nil
	pack.ToolingLayer.AdapterRegistry[1].ApprovalMode = spec.ModeLocalWrite
	want := contract.Faults{
		{Path: "tooling_layer.adapter_registry[0].capability_risks.show", Message: `"show" is not one of the capabilities of adapter "loans"`},
		{Path: "tooling_layer.adapter_registry[1].approval_mode", Message: `"local_write" is below network, which the risk of "waive" needs`},
	}
	if diff := cmp.Diff(want, pack.CheckRisks()); diff != "" {
		t.Error(diff)
	}
}
