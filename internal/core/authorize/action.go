package authorize

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
)

// Action is a call that has been through the checks that need no facts.
type Action struct {
	Request
	pin  *pack.Pin
	pack *pack.Pack
	// tool is nil if those checks refused the call, and refusal says why.
	tool    *pack.Pinned
	refusal *finding
	// stated is the decision of a Statement, which has no tool.
	stated *pack.DecisionRules

	args map[string]any
	// named are those of the subjects that the arguments give.
	subjects, named model.Subjects
	bound           map[string]any
	amount          *spec.Money
	// waivers are the gates that must lift a broken constraint.
	waivers []Demand
	// consulted is the evidence that Rego reads, and that only the run's subjects connect with this write.
	consulted []string

	key, argsDigest, callKey, operationKey, actionKey string
}

// Prepare checks that the run may make this call, and reads its arguments.
func Prepare(pin *pack.Pin, request Request) *Action {
	a := &Action{Request: request, pin: pin, pack: pin.Pack, tool: pin.Tool(request.Call.Capability)}
	if request.Call.AgentDecision != nil {
		if a.refusal = first(a.checkRun, a.checkStatement); a.refusal != nil {
			a.addNamedSubjects()
		}
		return a
	}
	a.refusal = first(a.checkRun, a.checkManifest, a.checkUser, a.checkArguments, a.bind, a.checkScope, a.identify)
	if a.refusal != nil {
		a.tool = nil
		a.addNamedSubjects()
	}
	return a
}

func (a *Action) checkRun() *finding { return checkEnded(a.Run, a.Progress, a.Now) }

func (a *Action) checkManifest() *finding {
	switch {
	case a.tool == nil || !a.tool.Permitted:
		return refuse(CodeUnknownTool, "", "%s has no tool %q.", a.pack.Version, a.Call.Capability).
			fix("List the tools again, and call one of those.")
	case !a.Run.Grant.Covers(a.tool.ID):
		return notGiven(a.tool.ID)
	case a.tool.Mode.Rank() > a.Run.SafetyMode.Rank():
		return refuse(CodeNotInManifest, "safety_mode", "%s needs the mode %s, and this run is limited to %s.",
			a.tool.ID, a.tool.Mode, a.Run.SafetyMode).fix("Use a tool of this run's manifest.")
	}
	return nil
}

func (a *Action) checkUser() *finding {
	scopes := a.tool.Capability.Spec.Scopes
	if a.User == nil {
		if len(scopes) > 0 || a.tool.HasAuthority(spec.AuthorityUserDelegated) {
			return refuse(CodeUserRequired, "", "%s acts for a user, and this run has none.", a.tool.ID).
				fix("Send the user's token as a bearer token.")
		}
		return nil
	}
	for _, scope := range scopes {
		if !slices.Contains(a.User.Scopes, scope) {
			return refuse(CodeScopeMissing, scope, "%s needs the scope %s, which the user's token lacks.", a.tool.ID, scope).
				fix("The user must grant that scope.")
		}
	}
	return nil
}

func (a *Action) checkArguments() *finding {
	const fix = "Correct the arguments, and call again."
	if limit := a.Run.Budget.PayloadBytes; limit > 0 && int64(len(a.Call.Args)) > limit {
		return refuse(CodeArgumentsInvalid, "max_payload_bytes", "The arguments exceed the run's limit of %d bytes.", limit).fix(fix)
	}
	decoded, err := canon.Decode(a.Call.Args)
	if err != nil {
		return refuse(CodeArgumentsInvalid, "", "The arguments cannot be read: %v.", err).fix(fix)
	}
	var isObject bool
	if a.args, isObject = decoded.(map[string]any); !isObject {
		return refuse(CodeArgumentsInvalid, "", "The arguments are not a JSON object.").fix(fix)
	}
	if violations := a.tool.Capability.Input.Violations(decoded); len(violations) > 0 {
		return refuse(CodeArgumentsInvalid, "inputSchema", "The arguments do not fit the schema of %s: %s.",
			a.tool.ID, strings.Join(violations, "; ")).fix(fix)
	}
	var f *finding
	a.waivers, f = a.checkConstraints(a.tool.Constraints)
	return f
}

// checkConstraints returns the gates that could lift the broken constraints, unless one is absolute.
func (a *Action) checkConstraints(constraints []pack.Constraint) ([]Demand, *finding) {
	var waivers []Demand
	for _, constraint := range constraints {
		switch violation := constraint.Violation(a.args); {
		case violation == "":
		case constraint.UnlessApproved != "":
			waivers = append(waivers, Demand{constraint.UnlessApproved, constraint.Rule})
		default:
			return nil, refuse(CodeArgumentConstraint, constraint.Rule, "The argument %s %s.", constraint.Argument, violation).
				fix("No approval lifts this. Call within the constraint, or tell the user that it cannot be done.")
		}
	}
	return waivers, nil
}

// bind takes the call's subjects, context and amount from its arguments.
func (a *Action) bind() *finding {
	binding := a.tool.Binding
	for _, subject := range binding.Subjects {
		if subject.Root != pack.RootArgs {
			continue
		}
		value, _ := canon.Get(a.args, subject.Fields)
		id, ok := subjectID(value)
		if !ok {
			return unbound(subject.Path, "the id of the "+subject.Name+", as a number or up to 256 bytes of plain text")
		}
		a.subjects = a.subjects.With(model.Subjects{subject.Name: id})
	}
	a.named, a.subjects = a.subjects, a.subjects.With(a.reliedOn())
	a.bound = map[string]any{}
	for _, key := range binding.Context {
		value, _ := canon.Get(a.args, key.Fields)
		if want := cmp.Or(a.pack.Types[key.Name], pack.TypeAny); value == nil || !fits(value, want) {
			return unbound(key.Path, string(want))
		}
		a.bound[key.Name] = value
	}
	if binding.Amount == nil {
		return nil
	}
	var f *finding
	a.amount, f = readAmount(*binding.Amount, a.args)
	return f
}

func fits(value any, want pack.ValueType) bool {
	return want == "" || want == pack.TypeAny || pack.TypeOf(value) == want
}

func unbound(path pack.Path, want string) *finding {
	return refuse(CodeBoundValueInvalid, "", "Policy reads %s, which is missing or is not %s.", path, want).
		fix("Correct that argument, and call again.")
}

func (a *Action) checkScope() *finding {
	return cmp.Or(a.outOfScope(a.pack, a.tool.Tool, a.Run.Tied(a.Progress), a.subjects, "The call"), checkGranted(a.Run.Grant, a.subjects, "The call"))
}

// outOfScope refuses subjects of a type that the run must be tied to, unless they are the run's own.
func (r Request) outOfScope(p *pack.Pack, tool *pack.Tool, tied, subjects model.Subjects, what string) *finding {
	for _, kind := range slices.Sorted(maps.Keys(p.Ties)) {
		id, named := subjects[kind]
		own, isTied := tied[kind]
		switch source := p.Ties[kind]; {
		case !named, isTied && id == own, !isTied && verifies(tool, source):
		case isTied && r.since(revisionSafeDefaults):
			// Whoever shares the run must not learn whom it is tied to.
			return refuse(CodeSubjectOutOfScope, "runs.subjects."+kind, "%s is about another %s than this run's.", what, kind).
				fix("Act only on what belongs to this run's %[1]s. Another %[1]s needs a conversation of their own.", kind)
		case isTied:
			return refuse(CodeSubjectOutOfScope, "runs.subjects."+kind, "%s is about another %s than this run's (%s).", what, kind, own).
				fix("Act only on what belongs to %s:%s.", kind, own)
		case source.Kind == pack.FromToken:
			return refuse(CodeSubjectOutOfScope, "runs.subjects."+kind, "%s is about a %s, and the run is tied to none.", what, kind).
				fix("Send a user's token that has the claim %s.", source.Name)
		default:
			return refuse(CodeSubjectOutOfScope, "runs.subjects."+kind, "%s is about a %s, and the run is tied to none yet.", what, kind).
				fix("First verify the %s: call %s.", kind, yielders(p, source.Name))
		}
	}
	return nil
}

func verifies(tool *pack.Tool, tie pack.Source) bool {
	return tie.Kind == pack.FromEvidence &&
		slices.ContainsFunc(tool.Binding.Evidence, func(yield pack.Yield) bool { return yield.Name == tie.Name })
}

// about returns the call's own subjects with those that its run is tied to.
func (a *Action) about() model.Subjects { return a.Run.Tied(a.Progress).With(a.subjects) }

// identify works out the keys under which earlier requests and operations are found.
func (a *Action) identify() *finding {
	const maxKey = 256
	var err error
	if a.argsDigest, err = canon.Digest(a.args); err != nil {
		return refuse(CodeArgumentsInvalid, "", "The arguments cannot be read: %v.", err).fix("Correct the arguments, and call again.")
	}
	a.callKey = model.Digest("call", a.Run.Owner.Key(), a.tool.ID, a.argsDigest)
	if !a.tool.IsWrite() {
		return nil
	}
	a.key = a.Call.Key
	substance := a.argsDigest
	if path := a.keyPath(a.tool.Capability.Spec.Idempotency.KeyArgument, a.args); path != nil {
		value, _ := canon.Get(a.args, path)
		key, ok := subjectID(value)
		if !ok {
			return unbound(pack.Path{Root: pack.RootArgs, Fields: path}, "an idempotency key of up to 256 bytes of plain text")
		}
		substance, _ = canon.Digest(without(a.args, path))
		a.key = key
	}
	if len(a.key) > maxKey {
		return refuse(CodeArgumentsInvalid, "", "The idempotency key is over %d bytes.", maxKey).fix("Use a shorter one.")
	}
	a.actionKey, a.operationKey = model.Digest("action", a.tool.ID, substance), a.callKey
	if a.key != "" {
		a.operationKey = model.Digest("key", a.tool.ID, a.key)
	}
	return nil
}

// Query says which facts Decide needs.
func (a *Action) Query() Query {
	if a.stated != nil && a.refusal == nil {
		return a.statementQuery()
	}
	if a.tool == nil {
		return Query{}
	}
	query := Query{Stops: a.Run.StopKeys(a.tool.ID), Compensated: a.Call.Compensates, Subjects: a.about().IDs(), ApprovalScope: a.approvalScope()}
	query.Ancestors, query.ApprovalAction = a.Run.AncestorIDs(), a.approvalAction()
	query.Evidence = slices.Concat(query.Subjects, []string{AnySubject, a.subjects.String()})
	if a.tool.IsWrite() {
		query.Operation, query.Holds = a.operationKey, append(a.subjects.IDs(), a.actionKey)
		if a.key == "" {
			query.Customer = Customer(a.ties(a.pack))
		}
	}
	for _, limit := range a.limits() {
		query.Tallies = append(query.Tallies, a.tally(limit))
	}
	return query
}

func mustJSON(value any) json.RawMessage {
	encoded, err := canon.Marshal(value)
	if err != nil {
		panic("authorize: a value that was decoded or built here does not encode: " + err.Error())
	}
	return encoded
}
