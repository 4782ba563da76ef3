package authorize

import (
	"cmp"
	"context"
	"slices"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/rego"
)

// activeRule is a rule whose then or else applies.
type activeRule struct {
	*pack.Rule
	branch contract.Branch
	holds  bool
}

// policy gathers what rules, guardrails and Rego say, so that an error
// anywhere comes before any verdict.
type policy struct {
	*judge
	refusals, escalations []*finding
	// dormant are the context keys of the allowing rules that did not hold.
	dormant []string
}

func (j *judge) checkPolicy(ctx context.Context) *finding {
	p := &policy{judge: j}
	return first(
		p.evaluateRules, p.evaluateGuardrails, func() *finding { return p.evaluateRego(ctx) }, p.evaluateGates, p.evaluateDecision,
		func() *finding { return cmp.Or(p.refusals...) }, p.checkRules, p.checkRuleConstraints, p.checkMode,
		p.checkEscalations, func() *finding { return p.checkAbsentEvidence(ctx) },
	)
}

func (p *policy) note(outcome RuleOutcome) { p.decision.Rules = append(p.decision.Rules, outcome) }

func (a *Action) inScope(rule *pack.Rule) bool {
	scope := rule.AppliesTo
	return !a.Now.Before(rule.EffectiveFrom) &&
		(scope.Intent == "" || scope.Intent == a.Run.Intent) && (scope.Task == "" || scope.Task == a.tool.Binding.Task)
}

func (p *policy) evaluateRules() *finding {
	for i := range p.pack.Rules {
		rule := &p.pack.Rules[i]
		if !p.inScope(rule) {
			continue
		}
		holds, err := rule.Condition.Holds(p.data)
		if err != nil {
			return policyError(rule.RuleID, err)
		}
		branch, active := rule.Branch(holds)
		if !active {
			if rule.Then.Allow {
				p.dormant = append(p.dormant, rule.Condition.Keys...)
			}
			continue
		}
		p.active = append(p.active, activeRule{rule, branch, holds})
		outcome := RuleOutcome{Bundle: rule.Bundle, Rule: rule.RuleID, Priority: rule.Priority, Verdict: RuleAllow, Rationale: branch.Rationale}
		if gate := branch.RequiresApprovalGate; gate != "" && p.tool.IsWrite() {
			outcome.Verdict, outcome.Gate = RuleRequireApproval, gate
			p.needs = append(p.needs, Demand{gate, rule.RuleID})
		}
		if !branch.Allow {
			outcome.Verdict = RuleDeny
		}
		p.note(outcome)
	}
	return nil
}

const policyFix = "No approval lifts this. Tell the user why it cannot be done."

// checkRules lets the highest priority decide. A prohibition holds at any priority.
func (p *policy) checkRules() *finding {
	if len(p.active) == 0 {
		return refuse(CodeNoAllowingRule, "", "No rule of %s allows %s for the intent %s.", p.pack.Version, p.tool.ID, p.Run.Intent).
			fix(policyFix).reading(p.dormant...)
	}
	for _, rule := range p.active {
		switch {
		case slices.Contains(rule.branch.Prohibits, p.tool.ID):
			return refuse(CodeProhibited, rule.RuleID, "%s is prohibited: %s", p.tool.ID, rule.branch.Rationale).
				fix(policyFix).reading(rule.Condition.Keys...)
		case !rule.branch.Allow && rule.Priority == p.active[0].Priority:
			return refuse(CodePolicyDenied, rule.RuleID, "Policy denies %s: %s", p.tool.ID, rule.branch.Rationale).
				fix(policyFix).reading(rule.Condition.Keys...)
		}
	}
	return nil
}

// checkRuleConstraints applies a rule's constraints to the tools that have those arguments.
func (p *policy) checkRuleConstraints() *finding {
	for _, rule := range p.active {
		if !rule.holds {
			continue
		}
		waivers, found := p.checkConstraints(p.applicable(rule.Constraints))
		if found != nil {
			return found
		}
		p.needs = append(p.needs, waivers...)
	}
	return nil
}

func (p *policy) applicable(constraints []pack.Constraint) []pack.Constraint {
	return slices.DeleteFunc(slices.Clone(constraints), func(c pack.Constraint) bool {
		_, given := c.Value(p.args)
		input := p.tool.Capability.Input
		return !given && !input.Declares(c.Argument) && (input != nil || !p.tool.IsWrite())
	})
}

func (p *policy) checkMode() *finding {
	if !p.tool.IsWrite() {
		return nil
	}
	var by string
	raise := func(mode spec.ApprovalMode, rule string) {
		if mode.Rank() > p.decision.Mode.Rank() {
			p.decision.Mode, by = mode, rule
		}
	}
	if decision := p.tool.Binding.Decision; decision != nil {
		raise(decision.ApprovalMode, decision.DecisionKey)
	}
	for _, rule := range p.active {
		raise(rule.branch.ApprovalMode, rule.RuleID)
	}
	if p.decision.Mode.Rank() > p.Run.SafetyMode.Rank() {
		return refuse(CodeSafetyMode, by, "This call needs the mode %s, and the run is limited to %s.", p.decision.Mode, p.Run.SafetyMode).
			fix(policyFix)
	}
	return nil
}

func (p *policy) evaluateGuardrails() *finding {
	for _, guardrail := range p.pack.Guardrails {
		if len(guardrail.Capabilities) > 0 && !slices.Contains(guardrail.Capabilities, p.tool.ID) {
			continue
		}
		triggered, err := guardrail.Condition.Holds(p.data)
		if err != nil {
			return policyError(guardrail.Name, err)
		}
		if triggered {
			p.trigger(BundleGuardrails, rego.Finding{Rule: guardrail.Name, Name: guardrail.Name}).reading(guardrail.Condition.Keys...)
		}
	}
	return nil
}

func (p *policy) trigger(bundle string, guardrail rego.Finding) *finding {
	outcome := RuleOutcome{Bundle: bundle, Rule: guardrail.Rule, Verdict: RuleDeny, Rationale: guardrail.Message}
	message := "The guardrail " + guardrail.Name + " is triggered."
	if guardrail.Message != "" {
		message += " " + guardrail.Message
	}
	found := refuse(CodeGuardrailDenied, guardrail.Rule, "%s", message).fix(policyFix)
	if p.pack.Refuses(guardrail.Name) {
		p.refusals = append(p.refusals, found)
	} else {
		outcome.Verdict, found = RuleEscalate, escalation(guardrail.Rule, message)
		p.escalations = append(p.escalations, found)
	}
	p.note(outcome)
	return found.fix("%s", cmp.Or(guardrail.Fix, found.reason.Fix))
}

func escalation(rule, message string) *finding {
	return find(spec.Escalate, CodeEscalation, rule, "%s", message).fix("Do not try another way. Hand the matter to a person.")
}

func (p *policy) regoInput() rego.Input {
	evidence := map[string]any{}
	for name, held := range p.evidence {
		if held.current() {
			evidence[name] = held.value
		}
	}
	return rego.Input{
		Intent: p.Run.Intent, Capability: p.tool.ID, User: p.data["user"], Agent: p.data["agent"],
		Args: p.args, Context: p.context, Subjects: p.about(), Evidence: evidence, Now: p.Now,
		StrictOrder: p.since(revisionSafeDefaults),
	}
}

func (p *policy) evaluateRego(ctx context.Context) *finding {
	if p.pack.Rego == nil {
		return nil
	}
	findings, err := p.pack.Rego.Eval(ctx, p.regoInput())
	if err != nil {
		return policyError(regoRule, err)
	}
	for _, guardrail := range findings.Guardrails {
		p.trigger(BundleRego, guardrail).reading(p.pack.Rego.ContextKeys()...)
	}
	for _, denial := range findings.Deny {
		p.note(RuleOutcome{Bundle: BundleRego, Rule: denial.Rule, Verdict: RuleDeny, Rationale: denial.Message})
		p.refusals = append(p.refusals, refuse(CodePolicyDenied, denial.Rule, "Policy denies %s: %s",
			p.tool.ID, cmp.Or(denial.Message, "(no rationale)")).fix("%s", cmp.Or(denial.Fix, policyFix)))
	}
	for _, gate := range findings.Gates {
		if p.tool.IsWrite() {
			p.note(RuleOutcome{Bundle: BundleRego, Rule: gate.Rule, Verdict: RuleRequireApproval, Gate: gate.Name, Rationale: gate.Message})
			p.needs = append(p.needs, Demand{gate.Name, gate.Rule})
		}
	}
	return nil
}

// evaluateGates finds which of the gates that the tool's permissions name apply.
func (p *policy) evaluateGates() *finding {
	always := p.tool.AlwaysNeedsApproval() || p.tool.HasAuthority(spec.AuthorityHumanApproved)
	for _, named := range p.tool.Gates {
		applies, err := p.pack.Gates[named.Gate].Condition.Holds(p.data)
		if err != nil {
			return policyError(named.Gate, err)
		}
		if applies || always {
			p.needs = append(p.needs, Demand{named.Gate, named.Permission})
		}
	}
	return nil
}

// evaluateDecision applies the DecisionSpec's own limits on who decides, and when.
func (p *policy) evaluateDecision() *finding {
	decision := p.tool.Binding.Decision
	if decision == nil {
		return nil
	}
	for _, rule := range decision.Eligibility {
		eligible, err := rule.Holds(p.data)
		if err != nil {
			return policyError(decision.DecisionKey, err)
		}
		if !eligible {
			p.refusals = append(p.refusals, refuse(CodeNotEligible, decision.DecisionKey,
				"The call does not meet the decision's eligibility rules.").fix(policyFix).reading(rule.Keys...))
		}
	}
	if right := decision.DecisionRight; p.tool.IsWrite() && right != "" && right != "execute" {
		p.escalations = append(p.escalations, escalation(decision.DecisionKey, "The agent may "+right+" this decision, but not execute it."))
	}
	return nil
}
