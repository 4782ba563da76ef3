package pack

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/rego"
)

// Lint finds policy that a pack states and that could never take effect. A new version is refused for it. Load does not
// report these faults, so that versions already published can still serve and replay.
func (p *Pack) Lint(ctx context.Context) contract.Faults {
	if p.Derived {
		// Pin.Lint does it, once the tools are known.
		return nil
	}
	return p.lint(ctx)
}

func (p *Pack) lint(ctx context.Context) contract.Faults {
	l := &linter{Pack: p, faults: slices.Concat(p.unknownKeys(), p.unknownTerms)}
	for _, tool := range p.PermittedTools() {
		if tool.IsWrite() {
			l.writes = append(l.writes, tool)
		}
		for _, yield := range tool.Binding.Evidence {
			l.yielded = append(l.yielded, yield.Name)
		}
	}
	l.checkYielded()
	l.checkNames()
	l.checkConditions()
	l.checkRego(ctx)
	return slices.Compact(l.faults)
}

type linter struct {
	*Pack
	faults contract.Faults
	writes []*Tool
	// yielded names the evidence that some permitted tool gives.
	yielded []string
}

// checkYielded finds reads of evidence that no permitted tool gives.
func (l *linter) checkYielded() {
	check := func(path, name string) {
		if !slices.Contains(l.yielded, name) {
			l.faults.Addf(path, "no call yields the evidence %.80q, so the rule could never fire; %s",
				name, contract.Suggest(name, l.yielded, "yield it in the binding of a permitted tool"))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(l.Sources)) {
		if source := l.Sources[key]; source.Kind == FromEvidence {
			check("context."+key, source.Name)
		}
	}
	if l.Rego != nil {
		for _, read := range l.Rego.Evidence() {
			check(regoPath(read.File, read.Line), read.Name)
		}
	}
}

// checkReach reports a rule that checks writes against evidence that shares no subject type with any of them.
func (l *linter) checkReach(path, evidence string, writes []*Tool) {
	yielders := l.Yielders(evidence)
	reaches := func(tool *Tool) bool { return slices.Contains(l.Consulted(tool.ID), evidence) }
	if len(writes) > 0 && len(yielders) > 0 && !slices.ContainsFunc(writes, reaches) {
		l.faults.Addf(path, "%s shares no subject type with %s, so its evidence %q could never count; name a subject that both are about",
			writes[0].ID, yielders[0].ID, evidence)
	}
}

func (l *linter) checkConditions() {
	check := func(path string, condition Logic, appliesTo func(*Tool) bool) {
		writes := slices.DeleteFunc(slices.Clone(l.writes), func(tool *Tool) bool { return !appliesTo(tool) })
		for _, key := range condition.Keys {
			if source := l.Sources[key]; source.Kind == FromEvidence {
				l.checkReach(path, source.Name, writes)
			}
		}
	}
	for _, rule := range l.Rules {
		check(rule.path+".if", rule.Condition, func(tool *Tool) bool {
			return rule.AppliesTo.Task == "" || rule.AppliesTo.Task == tool.Binding.Task
		})
	}
	for _, guardrail := range l.Guardrails {
		check(guardrail.path+".when", guardrail.Condition, func(tool *Tool) bool {
			return len(guardrail.Capabilities) == 0 || slices.Contains(guardrail.Capabilities, tool.ID)
		})
	}
	for i, gate := range l.Doc.PolicyLayer.ApprovalGates {
		check(fmt.Sprintf("document.policy_layer.approval_gates[%d].when", i), l.Gates[gate.GateID].Condition, func(tool *Tool) bool {
			return slices.ContainsFunc(tool.Gates, func(named PermissionGate) bool { return named.Gate == gate.GateID })
		})
	}
	for _, key := range slices.Sorted(maps.Keys(l.Decisions)) {
		decision := l.Decisions[key]
		for _, rule := range decision.Eligibility {
			check(decision.path+".eligibility_rules", rule, func(tool *Tool) bool { return tool.Binding.Decision == decision })
		}
	}
}

// checkRego applies checkReach to each Rego rule, for each piece of evidence that the rule names.
func (l *linter) checkRego(ctx context.Context) {
	if l.Rego == nil {
		return
	}
	absent := rego.Absent{Evidence: map[string]bool{}}
	for _, name := range l.yielded {
		absent.Evidence[name] = false
	}
	absent.Context = l.KeysFrom(absent.Evidence)
	var named []string
	for _, read := range l.Rego.Evidence() {
		named = append(named, read.Name)
	}
	for _, key := range l.Rego.ContextKeys() {
		named = append(named, absent.Context[key])
	}
	type use struct{ path, evidence string }
	var uses []use
	checked := map[use][]*Tool{}
	for _, tool := range l.writes {
		// The only possible error is a cancelled context.
		undecided, _ := l.Rego.UndecidedFor(ctx, tool.ID, absent)
		for _, found := range undecided {
			for _, name := range found.Evidence {
				if u := (use{regoPath(found.File, found.Line), name}); found.File != "" && slices.Contains(named, name) {
					checked[u] = append(checked[u], tool)
					if len(checked[u]) == 1 {
						uses = append(uses, u)
					}
				}
			}
		}
	}
	for _, u := range uses {
		l.checkReach(u.path, u.evidence, checked[u])
	}
}

// Lint finds the rules that constrain or read a field which none of the pinned tools has. As with Pack.Lint, these faults
// do not apply to a pin that has already served. The paths are relative to the Release's pin.
func (p *Pin) Lint() (faults contract.Faults) {
	tools := p.Tools()
	for _, rule := range p.Pack.Rules {
		for _, constraint := range rule.Constraints {
			if !slices.ContainsFunc(tools, func(tool *Pinned) bool { return constraint.fits(tool.Capability.Input) }) {
				faults.Addf("pack", "%s constrains the argument %q, which no pinned Capability's inputSchema has",
					rule.RuleID, constraint.Argument)
			}
		}
	}
	return slices.Concat(faults, p.checkFields(), p.underPack(p.lintPolicy()))
}
