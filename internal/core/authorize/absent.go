package authorize

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/rego"
)

// absence finds the rules that let a write pass only because the run lacks some evidence.
type absence struct {
	*policy
	rego.Absent
	// keys are the context keys whose values are unknown.
	keys     []string
	required []Requirement
}

// checkAbsentEvidence refuses a write that a rule could deny, gate or escalate if the run had more evidence.
// Otherwise an agent could escape a rule by not looking, or by waiting until what it saw is too old.
func (p *policy) checkAbsentEvidence(ctx context.Context) *finding {
	if !p.tool.IsWrite() || !p.since(revisionSafeDefaults) {
		return nil
	}
	a := &absence{policy: p}
	if a.findAbsent(); len(a.Evidence) == 0 {
		return nil
	}
	a.examineRules()
	a.examineConditions()
	if found := a.examineRego(ctx); found != nil || len(a.required) == 0 {
		return found
	}
	// What the pack requires outright is named first.
	found, conflicts := p.checkEvidence(), p.conflicts()
	for _, requirement := range a.required {
		if unmet := p.refuseFor(&requirement, conflicts); found == nil {
			found = unmet
		}
		if !slices.ContainsFunc(p.decision.Requirements, func(r Requirement) bool { return r.Name == requirement.Name }) {
			p.decision.Requirements = append(p.decision.Requirements, requirement)
		}
	}
	p.noteConflicts(conflicts)
	return found
}

// refuseFor says why evidence is absent, and how to get it. It never advises a write.
func (p *policy) refuseFor(requirement *Requirement, conflicts []conflict) *finding {
	if disputed := p.contest(*requirement, conflicts); disputed != nil {
		return disputed
	}
	unmet, reads := p.meetEvidence(requirement), readsOf(p.pack, requirement.Name)
	switch {
	case len(reads) == 0:
		return unmet.fix("Only a write gives it (%s). Unless the user asked for that, tell them that this cannot be done.", yielders(p.pack, requirement.Name))
	case unmet.reason.Code == CodeEvidenceNotMet:
		return unmet
	}
	return unmet.fix("Call %s%s first, then repeat this call.", toolIDs(reads), p.forSubjects(reads))
}

// findAbsent lists the evidence that rules read and that the run lacks, or has in dispute.
func (a *absence) findAbsent() {
	consulted := a.pack.Consulted(a.tool.ID)
	if len(consulted) == 0 {
		return
	}
	a.Evidence = map[string]bool{}
	conflicts := a.conflicts()
	for _, name := range consulted {
		switch held := a.evidence[name]; {
		case a.contest(Requirement{Name: name}, conflicts) != nil:
			a.Evidence[name] = false
		case held.current():
		case held.Met:
			a.Evidence[name] = false
		case len(readsOf(a.pack, name)) > 0:
			a.Evidence[name] = held.saidNo() && held.outdated == ""
		case yielders(a.pack, name) != a.tool.ID:
			// Only writes give it, and none has. If only this one does, its first call cannot wait for it.
			a.Evidence[name] = true
		}
	}
	a.Context = a.pack.KeysFrom(a.Evidence)
	// A key that stands for the whole evidence is known to be unset if the evidence is known not to exist.
	maps.DeleteFunc(a.Context, func(key, name string) bool { return a.Evidence[name] && len(a.pack.Sources[key].Fields) == 0 })
	a.keys = slices.Sorted(maps.Keys(a.Context))
}

// readsOf returns the reads that can give some evidence.
func readsOf(p *pack.Pack, evidence string) []*pack.Tool {
	return slices.DeleteFunc(p.Yielders(evidence), (*pack.Tool).IsWrite)
}

func (a *absence) require(rule string, evidence ...string) {
	for _, name := range evidence {
		a.required = append(a.required, Requirement{Name: name, Rule: rule})
	}
}

// undecided returns the absent evidence on which a condition depends.
func (a *absence) undecided(condition pack.Logic) (evidence []string) {
	if len(a.keys) == 0 {
		return nil
	}
	for _, key := range condition.Undecided(a.data, a.keys) {
		evidence = append(evidence, a.Context[key])
	}
	return evidence
}

func (a *absence) needsGate(gate string) bool {
	return slices.ContainsFunc(a.needs, func(need Demand) bool { return need.Gate == gate })
}

// examineRules requires the evidence of each of the document's rules whose other branch would hold the call back more.
func (a *absence) examineRules() {
	// The rules that are active whatever the evidence says, highest priority first.
	certain := slices.DeleteFunc(slices.Clone(a.active), func(rule activeRule) bool { return len(a.undecided(rule.Condition)) > 0 })
	allowedAnyway := len(certain) > 0 && !slices.ContainsFunc(certain, func(rule activeRule) bool {
		return !rule.branch.Allow && rule.Priority == certain[0].Priority
	})
	for i := range a.pack.Rules {
		rule := &a.pack.Rules[i]
		evidence := a.undecided(rule.Condition)
		if len(evidence) == 0 || !a.inScope(rule) {
			continue
		}
		holds := slices.ContainsFunc(a.active, func(active activeRule) bool { return active.Rule == rule && active.holds })
		now, _ := rule.Branch(holds)
		other, isActive := rule.Branch(!holds)
		denies := isActive && !other.Allow && (len(certain) == 0 || rule.Priority >= certain[0].Priority)
		if denies || (now.Allow && !other.Allow && !allowedAnyway) || (!holds && a.restricts(rule)) {
			a.require(rule.RuleID, evidence...)
		}
	}
}

// restricts reports whether a rule would ask more of the call if its condition held, apart from denying it.
func (a *absence) restricts(rule *pack.Rule) bool {
	waivers, broken := a.checkConstraints(a.applicable(rule.Constraints))
	required := a.requirements()
	return broken != nil || slices.ContainsFunc(waivers, func(waiver Demand) bool { return !a.needsGate(waiver.Gate) }) ||
		(rule.Gate != "" && !a.needsGate(rule.Gate)) ||
		slices.Contains(rule.Then.Prohibits, a.tool.ID) ||
		(rule.Then.ApprovalMode != "" && rule.Then.ApprovalMode.Rank() > a.Run.SafetyMode.Rank()) ||
		slices.ContainsFunc(rule.Then.Requires, func(name string) bool {
			return !slices.ContainsFunc(required, func(r Requirement) bool { return r.Name == name }) && a.meet(&Requirement{Name: name}) != nil
		})
}

// examineConditions does the same for guardrails, the gates of permissions, and eligibility rules.
func (a *absence) examineConditions() {
	for _, guardrail := range a.pack.Guardrails {
		if (len(guardrail.Capabilities) == 0 || slices.Contains(guardrail.Capabilities, a.tool.ID)) && !a.escalates(guardrail.Name) {
			a.require(guardrail.Name, a.undecided(guardrail.Condition)...)
		}
	}
	for _, named := range a.tool.Gates {
		if !a.needsGate(named.Gate) {
			a.require(named.Permission, a.undecided(a.pack.Gates[named.Gate].Condition)...)
		}
	}
	if decision := a.tool.Binding.Decision; decision != nil {
		for _, rule := range decision.Eligibility {
			a.require(decision.DecisionKey, a.undecided(rule)...)
		}
	}
}

// escalates reports whether a rule has escalated the call even without the evidence.
func (a *absence) escalates(rule string) bool {
	return slices.ContainsFunc(a.escalations, func(found *finding) bool { return found.reason.Rule == rule })
}

func (a *absence) examineRego(ctx context.Context) *finding {
	if a.pack.Rego == nil {
		return nil
	}
	undecided, err := a.pack.Rego.Undecided(ctx, a.regoInput(), a.Absent)
	if err != nil {
		return policyError(regoRule, err)
	}
	for _, found := range undecided {
		escalated := found.Guardrail != "" && !a.pack.Refuses(found.Guardrail) && a.escalates(found.Rule)
		if !escalated && !a.needsGate(found.Gate) {
			a.require(cmp.Or(found.Rule, regoRule), found.Evidence...)
		}
	}
	return nil
}
