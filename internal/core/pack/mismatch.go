package pack

import (
	"fmt"
	"slices"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/contract"
)

// mismatches says where the pack and the Capability disagree about a tool.
func (p *Pinned) mismatches() []string {
	found := p.riskMismatches()
	if !p.Permitted {
		return found
	}
	if p.HasAuthority(spec.AuthorityHumanApproved) && len(p.Gates) == 0 {
		found = append(found, "every call needs a person, but its permission in the pack names no gate; "+
			"in a pack of rules, give it one with otherwise: {approval: GATE}")
	}
	if p.Capability.Spec.Repeats() == spec.RepeatsUnchecked && (p.Binding.Executes || p.Binding.ReviewGate != "") {
		found = append(found, "its idempotency.repeats is Unchecked, so calling again for the result, "+
			"as onApproval: Execute and reviewGate ask, would send it twice")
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
		if !constraint.fits(p.Capability.Input) {
			found = append(found, fmt.Sprintf("%s constrains the argument %q, which its inputSchema does not have",
				constraint.Rule, constraint.Argument))
		}
	}
	return found
}

func (p *Pinned) riskMismatches() []string {
	actual := p.Capability.Spec.Risk
	if p.Risk == nil {
		if projected := contract.Project(actual); projected.Rank() > p.Mode.Rank() {
			return []string{fmt.Sprintf("the pack understates its risk: it needs approval_mode %s, not %s", projected, p.Mode)}
		}
		return nil
	}
	found := contract.Understatements(*p.Risk, actual)
	for i := range found {
		found[i] = "the pack understates its risk: " + found[i]
	}
	return found
}
