package pack

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/writ-dev/writ/internal/core/contract"
)

// Rule is one of the document's rules, with what it needs of its bundle.
type Rule struct {
	*contract.Rule
	Bundle        string
	Priority      int64
	EffectiveFrom time.Time
	Condition     Logic
	// Gate is the gate that the rule demands when its condition holds.
	Gate        string
	Constraints []Constraint

	path string
}

// Gate is one of the document's approval gates.
type Gate struct {
	*contract.ApprovalGate
	Condition Logic
}

// DecisionRules is one of the document's decision specs.
type DecisionRules struct {
	*contract.DecisionSpec
	// Eligibility must all hold for a write that makes this decision.
	Eligibility []Logic

	path string
}

func (l *loader) loadGates() {
	l.Gates = map[string]Gate{}
	ids := uniqueIDs{}
	for i := range l.Doc.PolicyLayer.ApprovalGates {
		gate := &l.Doc.PolicyLayer.ApprovalGates[i]
		path := fmt.Sprintf("document.policy_layer.approval_gates[%d]", i)
		condition := l.ruleLogic(path+".when", gate.When)
		if ids.add(&l.faults, path+".gate_id", gate.GateID) {
			l.Gates[gate.GateID] = Gate{ApprovalGate: gate, Condition: condition}
		}
	}
}

func (l *loader) loadDecisions() {
	l.Decisions = map[string]*DecisionRules{}
	keys := uniqueIDs{}
	for i := range l.Doc.DecisionLayer.DecisionSpecs {
		decision := &DecisionRules{
			DecisionSpec: &l.Doc.DecisionLayer.DecisionSpecs[i],
			path:         fmt.Sprintf("document.decision_layer.decision_specs[%d]", i),
		}
		path := decision.path + ".eligibility_rules"
		var list []json.RawMessage
		if json.Unmarshal(decision.EligibilityRules, &list) == nil {
			for j, raw := range list {
				decision.Eligibility = append(decision.Eligibility, l.eligibility(fmt.Sprintf("%s[%d]", path, j), raw))
			}
		} else if len(decision.EligibilityRules) > 0 {
			decision.Eligibility = []Logic{l.eligibility(path, decision.EligibilityRules)}
		}
		if keys.add(&l.faults, decision.path+".decision_key", decision.DecisionKey) {
			l.Decisions[decision.DecisionKey] = decision
		}
	}
}

func (l *loader) eligibility(path string, raw json.RawMessage) Logic {
	var operation map[string]json.RawMessage
	if json.Unmarshal(raw, &operation) != nil || len(operation) != 1 {
		l.Gaps.Addf(path, "is not a JsonLogic operation, so nothing would check it; write it as one")
	}
	return l.ruleLogic(path, raw)
}

func (l *loader) loadRules() {
	if l.Derived {
		return
	}
	bundleIDs, ruleIDs := uniqueIDs{}, uniqueIDs{}
	for i, bundle := range l.Doc.PolicyLayer.PolicyBundles {
		bundlePath := fmt.Sprintf("document.policy_layer.policy_bundles[%d]", i)
		bundleIDs.add(&l.faults, bundlePath+".bundle_id", bundle.BundleID)
		for j := range bundle.PolicyDSL.Rules {
			rule := Rule{
				Rule: &bundle.PolicyDSL.Rules[j], Bundle: bundle.BundleID, Priority: bundle.Priority,
				EffectiveFrom: bundle.EffectiveFrom, path: fmt.Sprintf("%s.policy_dsl.rules[%d]", bundlePath, j),
			}
			ruleIDs.add(&l.faults, rule.path+".rule_id", rule.RuleID)
			l.loadRule(&rule)
			l.Rules = append(l.Rules, rule)
		}
	}
	slices.SortStableFunc(l.Rules, func(a, b Rule) int { return cmp.Compare(b.Priority, a.Priority) })
}

func (l *loader) loadRule(rule *Rule) {
	rule.Condition = l.ruleLogic(rule.path+".if", rule.If)
	rule.Gate = rule.Then.RequiresApprovalGate
	l.checkGate(rule.path+".then.requires_approval_gate", rule.Gate)
	rule.Constraints = l.constraints(rule.path+".then.arg_constraints", rule.Then.ArgConstraints, rule.RuleID, rule.Gate)
	if rule.DecisionBinding != "" {
		l.decision(rule.path+".decision_binding", rule.DecisionBinding)
	}
	for i, id := range rule.Then.Prohibits {
		l.tool(fmt.Sprintf("%s.then.prohibits[%d]", rule.path, i), id)
	}
}

func (l *loader) checkGate(path, id string) {
	if _, declared := l.Gates[id]; id != "" && !declared && l.Derived {
		l.deriveGate(id)
	} else if id != "" && !declared {
		l.faults.Addf(path, "gate %q is not declared; add it to policy_layer.approval_gates", id)
	}
}

func (l *loader) decision(path, key string) *DecisionRules {
	decision := l.Decisions[key]
	if decision == nil {
		l.faults.Addf(path, "decision %q is not declared; add it to decision_layer.decision_specs", key)
	}
	return decision
}
