package pack

import (
	"fmt"
	"slices"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/contract"
)

// mismatches says where the pack and the Capability disagree about a tool.
func (p *Pinned) mismatches() []string {
	found := p.understated()
	if !p.Permitted {
		return found
	}
	if p.HasAuthority(spec.AuthorityHumanApproved) && len(p.Gates) == 0 {
		found = append(found, "every call needs a person, but its permission in the pack names no gate")
	}
	if p.Capability.Spec.Repeats() == spec.RepeatsUnchecked && (p.Binding.Executes || p.Binding.ReviewGate != "") {
		found = append(found, "its idempotency.repeats is Unchecked, so calling again for the result, as onApproval: Execute and reviewGate ask, would send it twice")
	}
	paths := slices.Concat(p.Binding.Subjects, p.Binding.Context)
	if amount := p.Binding.Amount; amount != nil {
		paths = append(paths, Named{Name: "amount", Path: amount.From})
	}
	for _, named := range paths {
		if named.Root == RootArgs && !p.Capability.Input.MayHave(named.Fields) {
			found = append(found, fmt.Sprintf("the pack takes %s from %s, which its inputSchema does not have", named.Name, named.Path))
		}
	}
	for _, constraint := range p.Constraints {
		if input := p.Capability.Input; !input.Declares(constraint.Argument) && !input.MayHave(constraint.fields()) {
			found = append(found, fmt.Sprintf("%s constrains the argument %q, which its inputSchema does not have",
				constraint.Rule, constraint.Argument))
		}
	}
	return found
}

func (p *Pinned) understated() []string {
	actual := p.Capability.Spec.Risk
	if p.Risk == nil {
		if projected := contract.Project(actual); projected.Rank() > p.Mode.Rank() {
			return []string{fmt.Sprintf("the pack understates its risk: it needs approval_mode %s, not %s", projected, p.Mode)}
		}
		return nil
	}
	var found []string
	for _, dimension := range []struct {
		name, stated, actual string
		// tiers holds the values from least to most risky; those in one tier are equal.
		tiers [][]string
	}{
		{"effect", p.Risk.Effect, actual.Effect, [][]string{{"none"}, {"local_state"}, {"external_state"}, {"physical_world"}}},
		{"authority", p.Risk.Authority, actual.Authority, [][]string{{"agent", "service"}, {"user_delegated"}, {"human_approved"}}},
		{"reversibility", p.Risk.Reversibility, actual.Reversibility, [][]string{{"read_only"}, {"reversible"}, {"compensatable"}, {"irreversible"}}},
		{"interaction", p.Risk.Interaction, actual.Interaction, [][]string{{"api"}, {"computer"}, {"browser"}, {"agent_to_agent", "human_handoff"}}},
		{"data_scope", p.Risk.DataScope, actual.DataScope, [][]string{{"PUBLIC"}, {"INTERNAL"}, {"CONFIDENTIAL"}, {"RESTRICTED"}}},
	} {
		tier := func(value string) int {
			return slices.IndexFunc(dimension.tiers, func(values []string) bool { return slices.Contains(values, value) })
		}
		if tier(dimension.stated) < tier(dimension.actual) {
			found = append(found, fmt.Sprintf("the pack understates its risk: %s is %s, not %s",
				dimension.name, dimension.actual, dimension.stated))
		}
	}
	return found
}
