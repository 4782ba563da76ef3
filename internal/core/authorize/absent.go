package authorize

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/rego"
)

// absenceCheck finds the rules that let a write pass only because the run lacks some evidence.
type absenceCheck struct {
	*policyEvaluator
	rego.Absent
	// keys are the context keys whose values are unknown.
	keys     []string
	required []Requirement
}

// checkAbsentEvidence refuses a write that a rule could deny, gate or escalate if the run had more evidence.
// Otherwise an agent could escape a rule by not looking, or by waiting until what it saw is too old.
func (p *policyEvaluator) checkAbsentEvidence(ctx context.Context) *rejection {
	if !p.tool.IsWrite() || !p.since(revisionSafeDefaults) {
		return nil
	}
	a := &absenceCheck{policyEvaluator: p}
	a.findAbsent()
	if len(a.Evidence) == 0 {
		return nil
	}
	a.examineRules()
	a.examineConditions()
	if rej := a.examineRego(ctx); rej != nil || len(a.required) == 0 {
		return rej
	}
	// Evidence that the pack requires explicitly is reported first.
	rej, conflicts := p.checkEvidence(), p.conflicts()
	for _, requirement := range a.required {
		unmet := p.refuseFor(&requirement, conflicts)
		rej = cmp.Or(rej, unmet)
		if !hasRequirement(p.decision.Requirements, requirement.Name) {
			p.decision.Requirements = append(p.decision.Requirements, requirement)
		}
	}
	p.noteConflicts(conflicts)
	return rej
}

// refuseFor says why evidence is absent, and how to get it. It never tells the agent to make a write.
func (p *policyEvaluator) refuseFor(requirement *Requirement, conflicts []conflict) *rejection {
	if disputed := p.checkConflict(*requirement, conflicts); disputed != nil {
		return disputed
	}
	unmet, reads := p.checkEvidenceRequirement(requirement), readsOf(p.pack, requirement.Name)
	switch {
	case len(reads) == 0:
		return unmet.fix("%s", onlyWrites(p.pack, requirement.Name))
	case unmet.reason.Code == CodeEvidenceNotMet:
		return unmet
	}
	return unmet.fix("Call %s%s first, then repeat this call.", toolIDs(reads), p.forSubjects(reads))
}

// findAbsent lists the evidence that rules read and that the run lacks, or has in dispute.
func (a *absenceCheck) findAbsent() {
	consulted := a.pack.Consulted(a.tool.ID)
	if len(consulted) == 0 {
		return
	}
	a.Evidence = map[string]bool{}
	conflicts := a.conflicts()
	for _, name := range consulted {
		switch held := a.evidence[name]; {
		case a.checkConflict(Requirement{Name: name}, conflicts) != nil:
			a.Evidence[name] = false
		case held.current():
		case held.Met:
			a.Evidence[name] = false
		case len(readsOf(a.pack, name)) > 0:
			a.Evidence[name] = held.isRefuted() && held.staleReason == ""
		case yielderIDs(a.pack, name) != a.tool.ID:
			// Only writes give this evidence. If this write is the only one, it cannot be required, or the first call
			// could never pass.
			a.Evidence[name] = true
		}
	}
	a.Context = a.pack.KeysFrom(a.Evidence)
	// A key that stands for the whole evidence is known to be unset if the evidence is known not to exist.
	maps.DeleteFunc(a.Context, func(key, name string) bool { return a.Evidence[name] && len(a.pack.Sources[key].Fields) == 0 })
	a.keys = slices.Sorted(maps.Keys(a.Context))
}

func (a *absenceCheck) require(rule string, evidence ...string) {
	for _, name := range evidence {
		a.required = append(a.required, Requirement{Name: name, Rule: rule})
	}
}

// undecided returns the absent evidence on which a condition depends.
func (a *absenceCheck) undecided(condition pack.Logic) (evidence []string) {
	if len(a.keys) == 0 {
		return nil
	}
	for _, key := range condition.Undecided(a.data, a.keys) {
		evidence = append(evidence, a.Context[key])
	}
	return evidence
}

// examineRules requires the evidence of each JSONLogic rule whose other branch would restrict the call more.
func (a *absenceCheck) examineRules() {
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

// restricts reports whether a rule would add a constraint, gate, prohibition, mode or requirement if its condition held.
func (a *absenceCheck) restricts(rule *pack.Rule) bool {
	waivers, broken := a.checkConstraints(a.applicable(rule.Constraints))
	required := a.requirements()
	return broken != nil || slices.ContainsFunc(waivers, func(waiver RequiredGate) bool { return !a.needsGate(waiver.Gate) }) ||
		(rule.Gate != "" && !a.needsGate(rule.Gate)) ||
		slices.Contains(rule.Then.Prohibits, a.tool.ID) ||
		(rule.Then.ApprovalMode != "" && rule.Then.ApprovalMode.Rank() > a.Run.SafetyMode.Rank()) ||
		slices.ContainsFunc(rule.Then.Requires, func(name string) bool {
			return !hasRequirement(required, name) && a.checkRequirement(&Requirement{Name: name}) != nil
		})
}

// examineConditions requires the evidence that guardrails, the gates of permissions and eligibility rules depend on.
func (a *absenceCheck) examineConditions() {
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
func (a *absenceCheck) escalates(rule string) bool {
	return slices.ContainsFunc(a.escalations, func(rej *rejection) bool { return rej.reason.Rule == rule })
}

func (a *absenceCheck) examineRego(ctx context.Context) *rejection {
	if a.pack.Rego == nil {
		return nil
	}
	undecided, err := a.pack.Rego.Undecided(ctx, a.regoInput(), a.Absent)
	if err != nil {
		return a.regoError(err)
	}
	for _, u := range undecided {
		escalated := u.Guardrail != "" && !a.pack.Refuses(u.Guardrail) && a.escalates(u.Rule)
		if !escalated && !a.needsGate(u.Gate) {
			a.require(cmp.Or(u.Rule, regoRule), u.Evidence...)
		}
	}
	return nil
}
