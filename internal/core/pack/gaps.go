package pack

import (
	"fmt"
	"maps"
	"slices"

	"github.com/writ-dev/writ/api/spec"
)

// findGaps names what a pack without faults still lacks.
func (l *loader) findGaps() {
	l.findUnsourcedKeys()
	tools := l.PermittedTools()
	for _, tool := range tools {
		l.findToolGaps(tool)
		l.findUndeclaredSubjects(tool)
	}
	for _, rule := range l.Rules {
		for i, name := range rule.Then.Requires {
			l.findRequirementGap(fmt.Sprintf("%s.then.requires[%d]", rule.path, i), name)
		}
		task := rule.AppliesTo.Task
		if task != "" && !slices.ContainsFunc(tools, func(tool *Tool) bool { return tool.Binding.Task == task }) {
			l.Gaps.Addf(rule.path+".applies_to.task", "no call has the task %q, so the rule never applies; set task in a binding", task)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(l.Decisions)) {
		decision := l.Decisions[key]
		if slices.ContainsFunc(tools, func(tool *Tool) bool { return tool.Binding.Decision == decision }) {
			for i, name := range decision.RequiredEvidence {
				l.findRequirementGap(fmt.Sprintf("%s.required_evidence[%d]", decision.path, i), name)
			}
		}
	}
}

func (l *loader) findUnsourcedKeys() {
	reported := map[string]bool{}
	for _, read := range l.reads {
		if _, sourced := l.Sources[read.key]; !sourced && !reported[read.key] {
			reported[read.key] = true
			l.Gaps.Addf(read.path, "reads request.context.%s, which has no source; "+
				"take it from arguments in a binding, or name its source in spec.context", read.key)
		}
	}
}

func (l *loader) findRequirementGap(path, name string) {
	source, isKey := l.Sources[name]
	switch {
	case isKey && (source.Kind == FromCaller || source.Kind == FromArguments):
		l.Gaps.Addf(path, "%q comes from the agent, whose word meets no requirement; take it from the token or from evidence", name)
	case !isKey && len(l.Yielders(name)) == 0:
		l.Gaps.Addf(path, "nothing provides %q; yield it as evidence in a binding, or name its source in spec.context", name)
	}
}

func (l *loader) findToolGaps(tool *Tool) {
	decision := tool.Binding.Decision
	if tool.IsWrite() && decision == nil {
		l.Gaps.Addf(tool.path, "%s is a write with no decision; give it a binding that has one", tool.ID)
	}
	if tool.AlwaysNeedsApproval() && len(tool.Gates) == 0 {
		l.Gaps.Addf(tool.path, "every call of %s needs a person; name a gate in its permission's requires_approval_gate", tool.ID)
	}
	if decision == nil {
		return
	}
	for _, name := range decision.RequiredEvidence {
		yielders := l.Yielders(name)
		if _, isKey := l.Sources[name]; !isKey && len(yielders) > 0 &&
			!slices.ContainsFunc(yielders, func(yielder *Tool) bool { return l.shareSubject(tool, yielder) }) {
			l.Gaps.Addf(tool.Binding.path+".subjects", "shares no subject type with %s, so its evidence %q could never count; "+
				"name a subject that both are about", yielders[0].ID, name)
		}
	}
}

// AlwaysNeedsApproval reports whether the tool's gates apply whatever their conditions.
func (t *Tool) AlwaysNeedsApproval() bool {
	return (t.Risk != nil && t.Risk.Authority == spec.AuthorityHumanApproved) ||
		(t.Binding.Decision != nil && t.Binding.Decision.ChallengeRequired)
}

func (l *loader) shareSubject(tool, yielder *Tool) bool {
	return slices.ContainsFunc(yielder.Binding.Subjects, func(theirs Named) bool {
		return l.knowsSubject(tool, theirs.Name)
	})
}
