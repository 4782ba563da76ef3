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

// StatedException says that a decision departs from a rule. It lifts nothing.
type StatedException struct {
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
}

// Check says why a statement cannot be judged at all, or returns nil.
func (s AgentDecision) Check(p *pack.Pack) *spec.Reason {
	const mostLinks, mostSubjects, mostText = 16, 8, 16 << 10
	switch {
	case p.Decisions[s.Key] == nil:
		return invalidRequest("%s has no decision %.64q", p.Version, s.Key).because()
	case len(s.Precedents) > mostLinks || len(s.Exceptions) > mostLinks || len(s.Subjects) > mostSubjects:
		return invalidRequest("A decision has at most %d precedents, %[1]d exceptions and %d subjects", mostLinks, mostSubjects).because()
	case len(s.Rationale) > mostText || len(s.Outcome) > MaxLabel || len(s.Operation) > MaxLabel:
		return invalidRequest("rationale holds at most %d bytes, and outcome and operation %d", mostText, MaxLabel).because()
	}
	for _, exception := range s.Exceptions {
		if !slices.ContainsFunc(p.Rules, func(rule pack.Rule) bool { return rule.RuleID == exception.Rule }) ||
			exception.Reason == "" || len(exception.Reason) > mostText {
			return invalidRequest("Each exception needs a rule of %s and a reason", p.Version).because()
		}
	}
	return checkSubjects(p, s.Subjects).because()
}

// checkSubjects checks subjects that someone has stated, rather than a binding found.
func checkSubjects(p *pack.Pack, subjects model.Subjects) *finding {
	for kind, id := range subjects {
		if _, plain := subjectID(id); !plain || !p.HasSubject(kind) {
			return invalidRequest("subjects must map the types that the pack's bindings name to ids, and %.64q does not", kind)
		}
	}
	return nil
}

func (a *Action) checkStatement() *finding {
	statement := a.Call.AgentDecision
	a.stated, a.subjects = a.pack.Decisions[statement.Key], statement.Subjects
	switch {
	case a.stated == nil:
		return invalidRequest("%s has no decision %.64q", a.pack.Version, statement.Key)
	case !slices.Contains(a.stated.AllowedOutcomes, statement.Outcome) && (statement.Outcome != "" || !statement.Escalate):
		return refuse(CodeOutcomeNotAllowed, statement.Key, "%.64q is no outcome of %s.", statement.Outcome, statement.Key).
			fix("State one of %s, or escalate.", strings.Join(a.stated.AllowedOutcomes, ", "))
	}
	return cmp.Or(a.outOfScope(a.pack, &pack.Tool{}, a.Run.Tied(a.Progress), a.subjects, "The decision"), checkGranted(a.Run.Grant, a.subjects, "The decision"))
}

func (a *Action) statementQuery() Query {
	about := a.about().IDs()
	return Query{
		Stops: a.Run.StopKeys(""), Ancestors: a.Run.AncestorIDs(), Subjects: about, Holds: a.subjects.IDs(), OpenIn: a.Run.ID, Cited: a.Call.AgentDecision.Operation,
		Evidence: slices.Concat(about, []string{AnySubject, a.subjects.String()}),
	}
}

// claims says what the bindings of writes make of the stated outcome.
func (a *Action) claims() (writes []string, declines, escalates bool) {
	statement := a.Call.AgentDecision
	for _, tool := range a.pack.PermittedTools() {
		if outcomes := tool.Binding.Outcomes; outcomes != nil && outcomes.Key == statement.Key && statement.Outcome != "" {
			if tool.IsWrite() && outcomes.Allowed == statement.Outcome {
				writes = append(writes, tool.ID)
			}
			declines, escalates = declines || outcomes.Refused == statement.Outcome, escalates || outcomes.Escalated == statement.Outcome
		}
	}
	return writes, declines, escalates || statement.Outcome == ""
}

// judgeStatement accepts an outcome only if the run can show it.
func (j *judge) judgeStatement() *finding {
	writes, declines, escalates := j.claims()
	if found := first(j.checkStops, j.gather, j.noteBoundRules); found != nil {
		return found
	}
	if escalates {
		return j.handOver()
	}
	found := first(j.checkNothingIsOpen, func() *finding {
		if len(writes) > 0 || j.Call.AgentDecision.Operation != "" {
			if found := j.checkCited(writes); found != nil || len(writes) > 0 {
				return found
			}
		}
		return j.checkGrounds(declines)
	})
	if found == nil && j.Call.AgentDecision.Escalate {
		return j.handOver()
	}
	return found
}

// noteBoundRules evaluates the rules that are bound to the decision, but for those that read a call's arguments.
func (j *judge) noteBoundRules() *finding {
	for i := range j.pack.Rules {
		rule := &j.pack.Rules[i]
		if rule.DecisionBinding != j.stated.DecisionKey || j.Now.Before(rule.EffectiveFrom) || rule.AppliesTo.Task != "" ||
			cmp.Or(rule.AppliesTo.Intent, j.Run.Intent) != j.Run.Intent || slices.ContainsFunc(rule.Condition.Keys, j.pack.Bound) {
			continue
		}
		holds, err := rule.Condition.Holds(j.data)
		if err != nil {
			return policyError(rule.RuleID, err)
		}
		if branch, active := rule.Branch(holds); active {
			outcome := RuleOutcome{Bundle: rule.Bundle, Rule: rule.RuleID, Priority: rule.Priority, Verdict: RuleAllow, Rationale: branch.Rationale}
			if !branch.Allow {
				outcome.Verdict = RuleDeny
			}
			j.active, j.decision.Rules = append(j.active, activeRule{rule, branch, holds}), append(j.decision.Rules, outcome)
		}
	}
	return nil
}

func (j *judge) checkNothingIsOpen() *finding {
	if len(j.facts.Unsettled) == 0 {
		return nil
	}
	operation := j.facts.Unsettled[0]
	found := j.hold(operation, "A write of "+operation.Capability)
	j.decision.Operation = ""
	return found.fix("No outcome can be stated until that is known. Wait, or escalate.")
}

// checkCited wants a confirmed write of the owner's, about the same things. Its own record shows that it had its evidence.
func (j *judge) checkCited(writes []string) *finding {
	key, cited := j.stated.DecisionKey, j.facts.Cited
	switch {
	case cited == nil || cited.Owner != j.Run.Owner.Key() || (len(writes) > 0 && !slices.Contains(writes, cited.Capability)):
		return refuse(CodeEffectUnproven, key, "Nothing shows that the outcome %s came about.", j.Call.AgentDecision.Outcome).
			fix("Give as operation the one that %s returned.", cmp.Or(strings.Join(writes, " or "), "the write"))
	case cited.OutcomeAt(j.Now) != spec.Confirmed:
		return refuse(CodeEffectUnproven, key, "%s is %s, which is no success.", cited.ID, cited.OutcomeAt(j.Now)).fix("Tell the user so, or escalate.")
	case slices.ContainsFunc(j.about().IDs(), func(id string) bool { return !slices.Contains(cited.Scopes, id) }):
		return refuse(CodeEffectUnproven, key, "%s is about %s, and this decision is about %s.",
			cited.ID, j.describeOther(cited.Subjects, "something else"), j.topic()).
			fix("Cite a write about %s.", j.topic())
	}
	j.decision.Subjects, j.decision.Amount = j.subjects.With(cited.Subjects), cited.Amount
	j.decision.Evidence = append(j.decision.Evidence, EvidenceRef(cited.Capability, cited.Decision))
	return nil
}

// checkGrounds wants the decision's evidence. To decline, it is enough that one requirement is known to fail.
func (j *judge) checkGrounds(declines bool) *finding {
	found := j.checkEvidence()
	for _, requirement := range j.decision.Requirements {
		source, isKey := j.pack.Sources[requirement.Name]
		held, isHeld := j.evidence[requirement.Name]
		if declines && ((isHeld && !held.Met) || (isKey && source.Kind != pack.FromCaller && j.context[requirement.Name] == false)) {
			return nil
		}
	}
	if found != nil || declines {
		return found
	}
	for _, rule := range j.stated.Eligibility {
		if eligible, err := rule.Holds(j.data); err != nil {
			return policyError(j.stated.DecisionKey, err)
		} else if !eligible {
			return refuse(CodeNotEligible, j.stated.DecisionKey, "The run does not meet the decision's eligibility rules.").fix(policyFix).reading(rule.Keys...)
		}
	}
	return nil
}
