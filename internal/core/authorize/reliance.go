package authorize

import (
	"slices"

	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
)

// reliedOn returns the run's subjects through which alone a write meets its evidence. The write
// must hold and change those too, or two writes could rest on one reading. Who the run is for does not change.
func (a *Action) reliedOn() (relied model.Subjects) {
	if !a.tool.IsWrite() || a.tool.Binding.Decision == nil {
		return nil
	}
	names := a.tool.Binding.Decision.RequiredEvidence
	if a.since(revisionReliance) {
		names = a.mayRequire()
		for _, name := range a.regoReads() {
			if len(a.tiesOf(name)) > 0 {
				a.consulted = append(a.consulted, name)
			}
		}
	}
	if a.since(revisionSafeDefaults) {
		names = append(names, a.pack.Consulted(a.tool.ID)...)
	}
	for _, name := range slices.Concat(names, a.consulted) {
		relied = relied.With(a.tiesOf(name))
	}
	return relied
}

// tiesOf returns the run's subjects that some evidence is about, where the call names none of its subjects.
func (a *Action) tiesOf(evidence string) (ties model.Subjects) {
	tied := a.Run.Tied(a.Progress)
	for _, yielder := range a.pack.Yielders(evidence) {
		kinds := yielder.Binding.Subjects
		if slices.ContainsFunc(kinds, func(kind pack.Named) bool {
			return a.subjects[kind.Name] != "" || verifies(yielder, a.pack.Ties[kind.Name])
		}) {
			continue
		}
		for _, kind := range kinds {
			if id, isTied := tied[kind.Name]; isTied {
				ties = ties.With(model.Subjects{kind.Name: id})
			}
		}
	}
	return ties
}

// mayRequire returns the evidence that the call's decision, or any rule that could be active, requires.
func (a *Action) mayRequire() []string {
	names := slices.Clone(a.tool.Binding.Decision.RequiredEvidence)
	for i := range a.pack.Rules {
		if rule := &a.pack.Rules[i]; a.inScope(rule) {
			otherwise, _ := rule.Branch(false)
			names = slices.Concat(names, rule.Then.Requires, otherwise.Requires)
		}
	}
	for i, name := range names {
		if source := a.pack.Sources[name]; source.Kind == pack.FromEvidence {
			names[i] = source.Name
		}
	}
	return names
}

// regoReads returns the evidence that Rego can read, directly or as a context key.
func (a *Action) regoReads() (names []string) {
	program := a.pack.Rego
	if program == nil {
		return nil
	}
	for _, tool := range a.pack.PermittedTools() {
		for _, yield := range tool.Binding.Evidence {
			if program.ReadsEvidence(yield.Name) {
				names = append(names, yield.Name)
			}
		}
	}
	for _, key := range program.ContextKeys() {
		if source := a.pack.Sources[key]; source.Kind == pack.FromEvidence {
			names = append(names, source.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// spent returns the consulted evidence that an earlier write has used up. It must be
// read again: Rego no longer sees it. From revisionSafeDefaults on, checkAbsentEvidence covers this.
func (j *judge) spent() []string {
	return slices.DeleteFunc(slices.Clone(j.consulted), func(name string) bool {
		held := j.evidence[name]
		return !held.Met || held.current() || !j.Now.Before(held.ValidUntil)
	})
}
