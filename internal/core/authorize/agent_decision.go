package authorize

import (
	"cmp"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
)

// AgentDecision is a decision that an agent makes by itself, with no tool.
type AgentDecision struct {
	Key string `json:"decision_key"`
	// Outcome is one of the DecisionSpec's. An agent that hands the matter to a person may leave it out.
	Outcome  string         `json:"outcome,omitempty"`
	Escalate bool           `json:"escalate,omitempty"`
	Subjects model.Subjects `json:"subjects,omitempty"`
	// Operation is the write that carried the decision out.
	Operation  string            `json:"operation,omitempty"`
	Rationale  string            `json:"rationale,omitempty"`
	Precedents []string          `json:"precedents,omitempty"`
	Exceptions []StatedException `json:"exceptions,omitempty"`
}

// StatedException says that a decision departs from a rule. It is only recorded, and waives nothing.
type StatedException struct {
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
}

// Check says why the decision is malformed, or returns nil.
func (s AgentDecision) Check(p *pack.Pack) *spec.Reason {
	const maxLinks, maxText = 16, 16 << 10
	switch {
	case p.Decisions[s.Key] == nil:
		return invalidRequest("%s has no decision %.64q", p.Version, s.Key).toReason()
	case len(s.Precedents) > maxLinks || len(s.Exceptions) > maxLinks || len(s.Subjects) > maxSubjects:
		return invalidRequest("A decision has at most %d precedents, %[1]d exceptions and %d subjects", maxLinks, maxSubjects).toReason()
	case len(s.Rationale) > maxText || len(s.Outcome) > MaxLabel || len(s.Operation) > MaxLabel:
		return invalidRequest("rationale holds at most %d bytes, and outcome and operation %d", maxText, MaxLabel).toReason()
	}
	for _, exception := range s.Exceptions {
		if !slices.ContainsFunc(p.Rules, func(rule pack.Rule) bool { return rule.RuleID == exception.Rule }) ||
			exception.Reason == "" || len(exception.Reason) > maxText {
			return invalidRequest("Each exception needs a rule of %s and a reason", p.Version).toReason()
		}
	}
	return checkSubjects(p, s.Subjects).toReason()
}

func (a *Action) checkAgentDecision() *rejection {
	agent := a.Call.AgentDecision
	a.agentRules, a.subjects = a.pack.Decisions[agent.Key], agent.Subjects
	switch {
	case a.agentRules == nil:
		return invalidRequest("%s has no decision %.64q", a.pack.Version, agent.Key)
	case !slices.Contains(a.agentRules.AllowedOutcomes, agent.Outcome) && (agent.Outcome != "" || !agent.Escalate):
		return refuse(CodeOutcomeNotAllowed, agent.Key, "%.64q is no outcome of %s.", agent.Outcome, agent.Key).
			fix("State one of %s, or escalate.", strings.Join(a.agentRules.AllowedOutcomes, ", "))
	}
	return a.checkScopeOf(&pack.Tool{}, "The decision")
}

// classifyOutcome looks the agent's outcome up in the pack's bindings. It returns the writes that have this outcome, and
// whether the outcome means a refusal or an escalation.
func (a *Action) classifyOutcome() (writes []string, declines, escalates bool) {
	agent := a.Call.AgentDecision
	for _, tool := range a.pack.PermittedTools() {
		if outcomes := tool.Binding.Outcomes; outcomes != nil && outcomes.Key == agent.Key && agent.Outcome != "" {
			if tool.IsWrite() && outcomes.Allowed == agent.Outcome {
				writes = append(writes, tool.ID)
			}
			declines = declines || outcomes.Refused == agent.Outcome
			escalates = escalates || outcomes.Escalated == agent.Outcome
		}
	}
	return writes, declines, escalates || agent.Outcome == ""
}

// evaluateAgentDecision accepts an agent's outcome only if the run has the write or the evidence for it.
func (ev *evaluator) evaluateAgentDecision() *rejection {
	writes, declines, escalates := ev.classifyOutcome()
	if rej := runChecks(ev.checkStops, ev.buildContext, ev.evaluateBoundRules); rej != nil {
		return rej
	}
	if escalates {
		return ev.escalateAgentDecision()
	}
	rej := ev.checkNoUnsettledWrite()
	if rej == nil && (len(writes) > 0 || ev.Call.AgentDecision.Operation != "") {
		rej = ev.checkCited(writes)
	}
	if rej == nil && len(writes) == 0 {
		rej = ev.checkDecisionEvidence(declines)
	}
	if rej == nil && ev.Call.AgentDecision.Escalate {
		return ev.escalateAgentDecision()
	}
	return rej
}

// evaluateBoundRules evaluates the rules that are bound to the decision, except those that read a call's arguments.
func (ev *evaluator) evaluateBoundRules() *rejection {
	p := &policyEvaluator{evaluator: ev}
	return p.activateRules(func(rule *pack.Rule) bool {
		return rule.DecisionBinding == ev.agentRules.DecisionKey && ruleApplies(rule, ev.Run.Intent, "", ev.Now) &&
			!slices.ContainsFunc(rule.Condition.Keys, ev.pack.Bound)
	})
}

func (ev *evaluator) checkNoUnsettledWrite() *rejection {
	if len(ev.facts.Unsettled) == 0 {
		return nil
	}
	operation := ev.facts.Unsettled[0]
	rej := ev.hold(operation, "A write of "+operation.Capability)
	ev.decision.Operation = ""
	return rej.fix("No outcome can be stated until that is known. Wait, or escalate.")
}

// checkCited requires a confirmed write by the same owner, about the same subjects. That write's evidence was checked
// when it was made.
func (ev *evaluator) checkCited(writes []string) *rejection {
	key, cited := ev.agentRules.DecisionKey, ev.facts.Cited
	switch {
	case cited == nil || cited.Owner != ev.Run.Owner.Key() || (len(writes) > 0 && !slices.Contains(writes, cited.Capability)):
		return refuse(CodeEffectUnproven, key, "Nothing shows that the outcome %s came about.", ev.Call.AgentDecision.Outcome).
			fix("Give as operation the one that %s returned.", cmp.Or(strings.Join(writes, " or "), "the write"))
	case cited.OutcomeAt(ev.Now) != spec.Confirmed:
		return refuse(CodeEffectUnproven, key, "%s is %s, which is no success.", cited.ID, cited.OutcomeAt(ev.Now)).
			fix("Tell the user so, or escalate.")
	case slices.ContainsFunc(ev.about().IDs(), func(id string) bool { return !slices.Contains(cited.Scopes, id) }):
		return refuse(CodeEffectUnproven, key, "%s is about %s, and this decision is about %s.",
			cited.ID, ev.describeOther(cited.Subjects, "something else"), ev.topic()).
			fix("Cite a write about %s.", ev.topic())
	}
	ev.decision.Subjects, ev.decision.Amount = ev.subjects.With(cited.Subjects), cited.Amount
	ev.decision.Evidence = append(ev.decision.Evidence, EvidenceRef(cited.Capability, cited.Decision))
	return nil
}

// checkDecisionEvidence requires the decision's evidence. For a refusal, it is enough that one requirement is known to fail.
func (ev *evaluator) checkDecisionEvidence(declines bool) *rejection {
	rej := ev.checkEvidence()
	for _, requirement := range ev.decision.Requirements {
		source, isKey := ev.pack.Sources[requirement.Name]
		held, isHeld := ev.evidence[requirement.Name]
		if declines && ((isHeld && !held.Met) || (isKey && source.Kind != pack.FromCaller && ev.context[requirement.Name] == false)) {
			return nil
		}
	}
	if rej != nil || declines {
		return rej
	}
	for _, rule := range ev.agentRules.Eligibility {
		eligible, err := rule.Holds(ev.data)
		if err != nil {
			return policyError(ev.agentRules.DecisionKey, err)
		}
		if !eligible {
			return refuse(CodeNotEligible, ev.agentRules.DecisionKey, "The run does not meet the decision's eligibility rules.").
				fix(policyFix).withKeys(rule.Keys...)
		}
	}
	return nil
}
