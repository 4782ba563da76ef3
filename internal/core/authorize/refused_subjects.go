package authorize

import (
	"slices"

	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
)

// addNamedSubjects gives a refused call the subjects that can be read from it, so that search and erasure find its record.
func (a *Action) addNamedSubjects() {
	if !a.since(revisionSafeDefaults) {
		return
	}
	if statement := a.Call.AgentDecision; statement != nil {
		a.subjects = statement.Subjects
		return
	}
	// Arguments that cannot be decoded name nothing.
	args, _ := canon.Decode(a.Call.Args)
	for _, subject := range a.subjectArguments() {
		value, _ := canon.Get(args, subject.Fields)
		if id, ok := subjectID(value); ok {
			a.subjects = a.subjects.With(model.Subjects{subject.Name: id})
		}
	}
}

// subjectArguments returns where the call's arguments name subjects. For a tool that the pack lacks,
// those are the arguments that mean one type of subject in every tool that binds them.
func (a *Action) subjectArguments() []pack.Named {
	notArgument := func(subject pack.Named) bool { return subject.Root != pack.RootArgs }
	if tool := a.pack.Tools[a.Call.Capability]; tool != nil {
		return slices.DeleteFunc(slices.Clone(tool.Binding.Subjects), notArgument)
	}
	var bound []pack.Named
	for _, tool := range a.pack.PermittedTools() {
		bound = append(bound, tool.Binding.Subjects...)
	}
	bound = slices.DeleteFunc(bound, notArgument)
	return slices.DeleteFunc(slices.Clone(bound), func(subject pack.Named) bool {
		return slices.ContainsFunc(bound, func(other pack.Named) bool {
			return other.Name != subject.Name && slices.Equal(other.Fields, subject.Fields)
		})
	})
}
