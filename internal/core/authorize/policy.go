package authorize

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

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

// policyEvaluator collects the results of rules, guardrails and Rego, so that any evaluation error comes before any verdict.
type policyEvaluator struct {
	*evaluator
	refusals, escalations []*rejection
	// inactiveKeys are the context keys of the allowing rules whose conditions did not hold.
	inactiveKeys []string
}

func (ev *evaluator) checkPolicy(ctx context.Context) *rejection {
	p := &policyEvaluator{evaluator: ev}
	return runChecks(
		p.evaluateRules, p.evaluateGuardrails, func() *rejection { return p.evaluateRego(ctx) }, p.evaluateGates, p.evaluateDecision,
		func() *rejection { return cmp.Or(p.refusals...) }, p.checkRules, p.checkRuleConstraints, p.checkMode, p.applyRuling,
		p.checkEscalations, func() *rejection { return p.checkAbsentEvidence(ctx) },
	)
}

func (ev *evaluator) addOutcome(outcome RuleOutcome) {
	ev.decision.Rules = append(ev.decision.Rules, outcome)
}

// ruleApplies reports whether a rule is in force for an intent and a task. task is empty if no tool is called.
func ruleApplies(rule *pack.Rule, intent, task string, now time.Time) bool {
	scope := rule.AppliesTo
	return !now.Before(rule.EffectiveFrom) && cmp.Or(scope.Intent, intent) == intent && cmp.Or(scope.Task, task) == task
}

func (a *Action) inScope(rule *pack.Rule) bool {
	return ruleApplies(rule, a.Run.Intent, a.tool.Binding.Task, a.Now)
}

func (p *policyEvaluator) evaluateRules() *rejection { return p.activateRules(p.inScope) }

// activateRules evaluates the selected rules, and records the branch that each one takes.
func (p *policyEvaluator) activateRules(selected func(*pack.Rule) bool) *rejection {
	for i := range p.pack.Rules {
		rule := &p.pack.Rules[i]
		if !selected(rule) {
			continue
		}
		holds, err := rule.Condition.Holds(p.data)
		if err != nil {
			return policyError(rule.RuleID, err)
		}
		branch, active := rule.Branch(holds)
		if !active {
			if rule.Then.Allow {
				p.inactiveKeys = append(p.inactiveKeys, rule.Condition.Keys...)
			}
			continue
		}
		p.active = append(p.active, activeRule{rule, branch, holds})
		outcome := RuleOutcome{
			Bundle: rule.Bundle, Rule: rule.RuleID, Priority: rule.Priority, Verdict: RuleAllow, Rationale: branch.Rationale,
		}
		if gate := branch.RequiresApprovalGate; gate != "" && p.tool != nil && p.tool.IsWrite() {
			outcome.Verdict, outcome.Gate = RuleRequireApproval, gate
			p.needs = append(p.needs, RequiredGate{gate, rule.RuleID})
		}
		if !branch.Allow {
			outcome.Verdict = RuleDeny
		}
		p.addOutcome(outcome)
	}
	return nil
}

const policyFix = "No approval lifts this. Tell the user why it cannot be done."

// checkRules lets the highest priority decide. A prohibition holds at any priority.
func (p *policyEvaluator) checkRules() *rejection {
	if len(p.active) == 0 && !p.pack.Derived {
		return refuse(CodeNoAllowingRule, "", "No rule of %s allows %s for the intent %s.", p.pack.Version, p.tool.ID, p.Run.Intent).
			fix(policyFix).withKeys(p.inactiveKeys...)
	}
	for _, rule := range p.active {
		switch {
		case slices.Contains(rule.branch.Prohibits, p.tool.ID):
			return refuse(CodeProhibited, rule.RuleID, "%s is prohibited: %s", p.tool.ID, rule.branch.Rationale).
				fix(policyFix).withKeys(rule.Condition.Keys...)
		case !rule.branch.Allow && rule.Priority == p.active[0].Priority:
			return refuse(CodePolicyDenied, rule.RuleID, "Policy denies %s: %s", p.tool.ID, rule.branch.Rationale).
				fix(policyFix).withKeys(rule.Condition.Keys...)
		}
	}
	return nil
}

// checkRuleConstraints applies a rule's constraints to the tools that have those arguments.
func (p *policyEvaluator) checkRuleConstraints() *rejection {
	for _, rule := range p.active {
		if !rule.holds {
			continue
		}
		waivers, rej := p.checkConstraints(p.applicable(rule.Constraints))
		if rej != nil {
			return rej
		}
		p.needs = append(p.needs, waivers...)
	}
	return nil
}

func (p *policyEvaluator) applicable(constraints []pack.Constraint) []pack.Constraint {
	return slices.DeleteFunc(slices.Clone(constraints), func(c pack.Constraint) bool {
		_, given := c.Value(p.args)
		input := p.tool.Capability.Input
		return !given && !input.Declares(c.Argument) && (input != nil || !p.tool.IsWrite())
	})
}

func (p *policyEvaluator) checkMode() *rejection {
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

func (p *policyEvaluator) evaluateGuardrails() *rejection {
	for _, guardrail := range p.pack.Guardrails {
		if len(guardrail.Capabilities) > 0 && !slices.Contains(guardrail.Capabilities, p.tool.ID) {
			continue
		}
		triggered, err := guardrail.Condition.Holds(p.data)
		if err != nil {
			return policyError(guardrail.Name, err)
		}
		if triggered {
			p.trigger(BundleGuardrails, rego.Finding{Rule: guardrail.Name, Name: guardrail.Name}).withKeys(guardrail.Condition.Keys...)
		}
	}
	return nil
}

func (p *policyEvaluator) trigger(bundle string, guardrail rego.Finding) *rejection {
	outcome := RuleOutcome{Bundle: bundle, Rule: guardrail.Rule, Verdict: RuleDeny, Rationale: guardrail.Message}
	message := "The guardrail " + guardrail.Name + " is triggered."
	if guardrail.Message != "" {
		message += " " + guardrail.Message
	}
	rej := refuse(CodeGuardrailDenied, guardrail.Rule, "%s", message).fix(policyFix)
	if p.pack.Refuses(guardrail.Name) {
		p.refusals = append(p.refusals, rej)
	} else {
		outcome.Verdict, rej = RuleEscalate, escalation(guardrail.Rule, message)
		p.escalations = append(p.escalations, rej)
	}
	p.addOutcome(outcome)
	return rej.fix("%s", cmp.Or(guardrail.Fix, rej.reason.Fix))
}

func escalation(rule, message string) *rejection {
	return reject(spec.Escalate, CodeEscalation, rule, "%s", message).fix("Do not try another way. Hand the matter to a person.")
}

func (p *policyEvaluator) regoInput() rego.Input {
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

func (p *policyEvaluator) evaluateRego(ctx context.Context) *rejection {
	if p.pack.Rego == nil {
		return nil
	}
	findings, err := p.pack.Rego.Eval(ctx, p.regoInput())
	if err != nil {
		return p.regoError(err)
	}
	for _, guardrail := range findings.Guardrails {
		p.trigger(BundleRego, guardrail).withKeys(p.pack.Rego.ContextKeys()...)
	}
	for _, denial := range findings.Deny {
		p.addOutcome(RuleOutcome{Bundle: BundleRego, Rule: denial.Rule, Verdict: RuleDeny, Rationale: denial.Message})
		p.refusals = append(p.refusals, refuse(CodePolicyDenied, denial.Rule, "Policy denies %s: %s",
			p.tool.ID, cmp.Or(denial.Message, "(no rationale)")).fix("%s", cmp.Or(denial.Fix, policyFix)))
	}
	for _, gate := range findings.Gates {
		if p.tool.IsWrite() {
			p.addOutcome(RuleOutcome{
				Bundle: BundleRego, Rule: gate.Rule, Verdict: RuleRequireApproval, Gate: gate.Name, Rationale: gate.Message,
			})
			p.needs = append(p.needs, RequiredGate{gate.Name, gate.Rule})
		}
	}
	return nil
}

func (ev *evaluator) regoError(err error) *rejection {
	ev.decision.RegoTimeout = errors.Is(err, rego.ErrDeadline)
	return policyError(regoRule, err)
}

// evaluateGates finds which of the gates that the tool's permissions name apply.
func (p *policyEvaluator) evaluateGates() *rejection {
	always := p.tool.AlwaysNeedsApproval() || p.tool.HasAuthority(spec.AuthorityHumanApproved)
	for _, named := range p.tool.Gates {
		applies, err := p.pack.Gates[named.Gate].Condition.Holds(p.data)
		if err != nil {
			return policyError(named.Gate, err)
		}
		if applies || always {
			p.needs = append(p.needs, RequiredGate{named.Gate, named.Permission})
		}
	}
	return nil
}

// evaluateDecision applies the DecisionSpec's own limits on who decides, and when.
func (p *policyEvaluator) evaluateDecision() *rejection {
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
				"The call does not meet the decision's eligibility rules.").fix(policyFix).withKeys(rule.Keys...))
		}
	}
	if right := decision.DecisionRight; p.tool.IsWrite() && right != "" && right != "execute" {
		p.escalations = append(p.escalations,
			escalation(decision.DecisionKey, "The agent may "+right+" this decision, but not execute it."))
	}
	return nil
}
