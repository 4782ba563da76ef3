package compile

import (
	"fmt"
	"slices"

	"github.com/writ-dev/writ/internal/core/contract"
)

// evidenceGates checks the evidence of each decision that an active, allowing rule binds.
func evidenceGates(pack *contract.Pack, rules []activeRule, stated map[string]any, s *sources) ([]contract.EvidenceGate, error) {
	required := map[string][]string{}
	for _, decision := range slices.Backward(pack.DecisionLayer.DecisionSpecs) {
		required[decision.DecisionKey] = decision.RequiredEvidence
	}
	var gates []contract.EvidenceGate
	checked := map[string]bool{}
	for _, rule := range rules {
		if !rule.Allow || rule.decision == "" || checked[rule.decision] {
			continue
		}
		checked[rule.decision] = true
		requirements, known := required[rule.decision]
		if !known {
			return nil, fmt.Errorf("rule %q binds the decision %q, which decision_layer lacks", rule.ruleID, rule.decision)
		}
		gates = append(gates, s.gate(rule.decision, requirements, stated))
	}
	return gates, nil
}

func (s *sources) gate(key string, required []string, stated map[string]any) contract.EvidenceGate {
	gate := contract.EvidenceGate{DecisionKey: key, Required: slices.Clone(required), Sufficiency: contract.Insufficient}
	var reopened []string
	gate.Conflicts, reopened = s.conflictsOver(required)
	disputed := setOf(reopened)

	rejected := rejections{position: map[string]int{}}
	for _, requirement := range distinct(required) {
		value := stated[requirement]
		met := value != nil && value != false
		if !met {
			met = s.isMet(requirement, &rejected)
		}
		if !met {
			gate.Unresolved = append(gate.Unresolved, requirement)
		} else if !disputed[requirement] {
			gate.Satisfied = append(gate.Satisfied, requirement)
		}
	}
	gate.RejectedEvidence = rejected.list
	gate.Unresolved = distinct(append(gate.Unresolved, reopened...))
	if len(gate.Unresolved) == 0 {
		gate.Sufficiency, gate.CommitAllowed = contract.Sufficient, true
	}
	return gate
}

// conflictsOver returns the conflicts that touch a requirement, and the
// requirements that unresolved ones leave open.
func (s *sources) conflictsOver(required []string) (conflicts []contract.EvidenceConflict, open []string) {
	wanted := setOf(required)
	for _, conflict := range s.conflicts {
		touched := slices.DeleteFunc(slices.Clone(conflict.Requirements), func(name string) bool { return !wanted[name] })
		if len(touched) > 0 {
			conflicts = append(conflicts, conflict)
		}
		if conflict.Resolution == nil {
			open = append(open, touched...)
		}
	}
	return conflicts, open
}

// isMet reports whether some evidence meets a requirement, and adds the evidence that cannot be used to rejected.
func (s *sources) isMet(requirement string, rejected *rejections) bool {
	unresolved, superseded := s.disputes(requirement)
	met := false
	for _, c := range s.evidence {
		if !slices.Contains(c.Satisfies, requirement) {
			continue
		}
		var reasons []string
		rejectIf := func(holds bool, reason string) {
			if holds {
				reasons = append(reasons, reason)
			}
		}
		rejectIf(c.omitted, "budget_omitted")
		rejectIf(c.Integrity != contract.IntegrityVerified, "untrusted")
		rejectIf(c.Freshness == contract.FreshnessStale, "stale")
		rejectIf(c.Freshness == contract.FreshnessUnknown, "freshness_unknown")
		rejectIf(unresolved[c.EvidenceRef], "unresolved_conflict")
		rejectIf(superseded[c.EvidenceRef], "superseded_by_resolution")
		if len(reasons) == 0 {
			met = true
		} else {
			rejected.add(c.EvidenceRef, requirement, reasons)
		}
	}
	return met
}

// disputes returns the refs that are in an unresolved conflict over a requirement, and the refs that lost a resolved one.
func (s *sources) disputes(requirement string) (unresolved, superseded map[string]bool) {
	unresolved, superseded = map[string]bool{}, map[string]bool{}
	for _, conflict := range s.conflicts {
		if !slices.Contains(conflict.Requirements, requirement) {
			continue
		}
		losers, selected := unresolved, map[string]bool(nil)
		if conflict.Resolution != nil {
			losers, selected = superseded, setOf(conflict.Resolution.SelectedEvidenceRefs)
		}
		for _, ref := range conflict.EvidenceRefs {
			if !selected[ref] {
				losers[ref] = true
			}
		}
	}
	return unresolved, superseded
}

// rejections merges rejected evidence by ref.
type rejections struct {
	list     []contract.RejectedEvidence
	position map[string]int
}

func (r *rejections) add(ref, requirement string, reasons []string) {
	i, known := r.position[ref]
	if !known {
		i = len(r.list)
		r.position[ref] = i
		r.list = append(r.list, contract.RejectedEvidence{EvidenceRef: ref})
	}
	entry := &r.list[i]
	entry.Requirements = distinct(append(entry.Requirements, requirement))
	entry.Reasons = distinct(append(entry.Reasons, reasons...))
}
