package authorize

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
)

// The limits on the length of a subject's id, and on the number of subjects that an agent may state.
const maxSubjectID, maxSubjects = 256, 8

// subjectID turns a decoded value into an id. 881, 881.0 and "881" are one subject.
func subjectID(value any) (string, bool) {
	id, _ := value.(string)
	if number, ok := value.(json.Number); ok {
		encoded, _ := canon.Marshal(number)
		id = string(encoded)
	}
	return id, id != "" && len(id) <= maxSubjectID && !strings.ContainsFunc(id, unicode.IsControl)
}

func (a *Action) checkScope() *rejection { return a.checkScopeOf(a.tool.Tool, "The call") }

// checkScopeOf refuses subjects that the run's ties or its grant exclude. what names them in the message.
func (a *Action) checkScopeOf(tool *pack.Tool, what string) *rejection {
	if rej := a.outOfScope(a.pack, tool, a.Run.Tied(a.Progress), a.subjects, what); rej != nil {
		return rej
	}
	return checkGranted(a.Run.Grant, a.subjects, what)
}

// outOfScope refuses a subject of a type that runs are tied to, unless it is this run's own.
func (r Request) outOfScope(p *pack.Pack, tool *pack.Tool, tied, subjects model.Subjects, what string) *rejection {
	for _, kind := range slices.Sorted(maps.Keys(p.Ties)) {
		id, named := subjects[kind]
		own, isTied := tied[kind]
		rule := "runs.subjects." + kind
		if _, declared := p.Spec.Identify[kind]; declared {
			rule = "identify." + kind
		}
		switch source := p.Ties[kind]; {
		case !named, isTied && id == own, !isTied && verifies(tool, source):
		case isTied && r.since(revisionSafeDefaults):
			// Another caller who shares the run must not learn whom it is tied to.
			return refuse(CodeSubjectOutOfScope, rule, "%s is about another %s than this run's.", what, kind).
				fix("Act only on what belongs to this run's %[1]s. Another %[1]s needs a conversation of their own.", kind)
		case isTied:
			return refuse(CodeSubjectOutOfScope, rule, "%s is about another %s than this run's (%s).", what, kind, own).
				fix("Act only on what belongs to %s:%s.", kind, own)
		case source.Kind == pack.FromToken:
			return refuse(CodeSubjectOutOfScope, rule, "%s is about a %s, and the run is tied to none.", what, kind).
				fix("Send a user's token that has the claim %s.", source.Name)
		default:
			return refuse(CodeSubjectOutOfScope, rule, "%s is about a %s, and the run is tied to none yet.", what, kind).
				fix("First verify the %s: call %s.", kind, r.advisedIDs(p, source.Name))
		}
	}
	return nil
}

func verifies(tool *pack.Tool, tie pack.Source) bool {
	return tie.Kind == pack.FromEvidence && (tool.IdentifiesAs(tie.Name) ||
		slices.ContainsFunc(tool.Binding.Evidence, func(yield pack.Yield) bool { return yield.Name == tie.Name }))
}

// about returns the call's own subjects with those that its run is tied to.
func (a *Action) about() model.Subjects { return a.Run.Tied(a.Progress).With(a.subjects) }

// checkSubjects validates subjects that a caller gave directly, and not through a binding.
func checkSubjects(p *pack.Pack, subjects model.Subjects) *rejection {
	for kind, id := range subjects {
		if _, plain := subjectID(id); !plain || !p.HasSubject(kind) {
			return invalidRequest("subjects must map the types that the pack's bindings name to ids, and %.64q does not", kind)
		}
	}
	return nil
}

// addNamedSubjects gives a refused call the subjects that can be read from it, so that search and erasure find its record.
func (a *Action) addNamedSubjects() {
	if !a.since(revisionSafeDefaults) {
		return
	}
	if agent := a.Call.AgentDecision; agent != nil {
		a.subjects = agent.Subjects
		return
	}
	// Arguments that cannot be decoded name nothing.
	args, _ := canon.Decode(a.Call.Args)
	if tool := a.pin.Tool(a.Call.Capability); tool != nil {
		a.subjects = a.subjects.With(mentioned(tool, args))
	}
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

// customer digests the subjects that tools, such as a login, have tied the run to. It is empty until the run has
// them all, and never changes after that. It tells apart the people who share one owner, as all the users of an
// agent without user tokens do.
func (r Request) customer(p *pack.Pack) string {
	for kind, source := range p.Ties {
		if source.Kind == pack.FromEvidence && r.Progress.Subjects[kind] == "" {
			return ""
		}
	}
	if len(r.Progress.Subjects) == 0 {
		return ""
	}
	return model.Name("tie", r.Progress.Subjects.IDs()...)
}

// OwnsOperation reports whether a request has the operation's owner and customer.
func OwnsOperation(o model.Operation, p *pack.Pack, request Request) bool {
	if o.Owner != request.Run.Owner.Key() {
		return false
	}
	if o.Run == request.Run.ID || o.Ties == cmp.Or(request.customer(p), model.NoCustomer) {
		return true
	}
	// Earlier releases did not store the customer, so their operations match only if the pack has no login.
	return o.Ties == "" && len(p.Logins()) == 0
}

// reliedOn returns the run's subjects that link a write to its evidence, where the write names none itself. The write
// must hold and change those too, or two writes could use one reading. The subjects that identify whom the run is for
// are left out.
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

// staleConsulted returns the consulted evidence that an earlier write made stale. Rego no longer sees it, so it must be read
// again. From revisionSafeDefaults on, checkAbsentEvidence does this job.
func (ev *evaluator) staleConsulted() []string {
	return slices.DeleteFunc(slices.Clone(ev.consulted), func(name string) bool {
		held := ev.evidence[name]
		return !held.Met || held.current() || !ev.Now.Before(held.ValidUntil)
	})
}
