package authorize

import (
	"cmp"
	"encoding/json"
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
	refusal *rejection
	// agentRules is set for an AgentDecision, which has no tool.
	agentRules *pack.DecisionRules

	args map[string]any
	// named are the subjects that the arguments give. subjects adds those of the run that the call relies on.
	subjects, named model.Subjects
	bound           map[string]any
	amount          *spec.Money
	// waivers are the gates that must waive a broken constraint.
	waivers []RequiredGate
	// consulted is the evidence that Rego reads, and that only the run's subjects connect with this write.
	consulted []string

	// ruling is nil until Consult has evaluated the CEL rules.
	ruling *ruling
	// observed is what the rules under Observe say, if the tool has any and the others do not refuse the call.
	observed *ruling
	// enforced is set under a pin that observes all of its policy. It is the same call, as Enforce would take it.
	enforced *Action

	identity
}

// Prepare checks that the run may make this call, and reads its arguments.
func Prepare(pin *pack.Pin, request Request) *Action {
	var enforced *Action
	if pin.ObservesAll() && request.Call.AgentDecision == nil && request.Call.Lookup == "" {
		enforced = prepare(pin, request, nil)
	}
	return prepare(pin, request, enforced)
}

func prepare(pin *pack.Pin, request Request, enforced *Action) *Action {
	a := &Action{Request: request, pin: pin, pack: pin.Pack, tool: pin.Tool(request.Call.Capability), enforced: enforced}
	switch {
	case enforced != nil:
		a.refusal = a.prepareUnderObserve()
	case request.Call.AgentDecision != nil:
		a.refusal = runChecks(a.checkRun, a.checkAgentDecision)
	case request.Call.Lookup != "":
		a.refusal = runChecks(a.checkRun, a.checkLookupTool, a.checkUser, a.checkArguments)
		if a.refusal == nil {
			a.subjects = mentioned(a.tool, a.args)
		}
	default:
		a.refusal = runChecks(a.checkRun, a.checkManifest, a.checkUser, a.checkArguments, a.bind, a.checkScope, a.identify)
	}
	if a.refusal != nil {
		a.tool = nil
		a.addNamedSubjects()
	}
	return a
}

func (a *Action) checkRun() *rejection {
	if ended := checkEnded(a.Run, a.Progress, a.Now); ended != nil || !a.pack.ReadsRole || !a.User.LacksOneRole() {
		return ended
	}
	return refuse(CodeRoleAmbiguous, "", "%s reads user.role, and the user's token has several roles.", a.pack.Version).
		fix("Tell a person: an admin must rank the roles in the Release's identity.rolePriority, or have the rules read user.roles.")
}

func (a *Action) checkManifest() *rejection {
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

func (a *Action) checkUser() *rejection {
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

const argumentsFix = "Correct the arguments, and call again."

func (a *Action) readArguments() *rejection {
	if limit := a.Run.Budget.PayloadBytes; limit > 0 && int64(len(a.Call.Args)) > limit {
		return refuse(CodeArgumentsInvalid, "max_payload_bytes", "The arguments exceed the run's limit of %d bytes.", limit).
			fix(argumentsFix)
	}
	decoded, err := canon.Decode(a.Call.Args)
	if err != nil {
		return refuse(CodeArgumentsInvalid, "", "The arguments cannot be read: %v.", err).fix(argumentsFix)
	}
	var isObject bool
	if a.args, isObject = decoded.(map[string]any); !isObject {
		return refuse(CodeArgumentsInvalid, "", "The arguments are not a JSON object.").fix(argumentsFix)
	}
	return a.completeResource()
}

func (a *Action) checkArguments() (rej *rejection) {
	if rej = a.readArguments(); rej != nil {
		return rej
	}
	if violations := a.tool.Capability.Input.Violations(a.args); len(violations) > 0 {
		return refuse(CodeArgumentsInvalid, "inputSchema", "The arguments do not fit the schema of %s: %s.",
			a.tool.ID, strings.Join(violations, "; ")).fix(argumentsFix)
	}
	a.waivers, rej = a.checkConstraints(a.tool.Constraints)
	return rej
}

// checkConstraints returns the gates that could waive the broken constraints. It refuses the call if one cannot be waived.
func (a *Action) checkConstraints(constraints []pack.Constraint) ([]RequiredGate, *rejection) {
	var waivers []RequiredGate
	for _, constraint := range constraints {
		switch violation := constraint.Violation(a.args); {
		case violation == "":
		case constraint.UnlessApproved != "":
			waivers = append(waivers, RequiredGate{constraint.UnlessApproved, constraint.Rule})
		default:
			return nil, refuse(CodeArgumentConstraint, constraint.Rule, "The argument %s %s.", constraint.Argument, violation).
				fix("No approval lifts this. Call within the constraint, or tell the user that it cannot be done.")
		}
	}
	return waivers, nil
}

// bind takes the call's subjects, context and amount from its arguments.
func (a *Action) bind() (rej *rejection) {
	binding := a.tool.Binding
	a.subjects = mentioned(a.tool, a.args)
	for _, subject := range binding.Subjects {
		if subject.Root != pack.RootArgs {
			continue
		}
		value, _ := canon.Get(a.args, subject.Fields)
		id, ok := subjectID(value)
		if !ok {
			return refuseUnbound(subject.Path, "the id of the "+subject.Name+", as a number or up to 256 bytes of plain text")
		}
		a.subjects = a.subjects.With(model.Subjects{subject.Name: id})
	}
	a.named, a.subjects = a.subjects, a.subjects.With(a.reliedOn())
	a.bound = map[string]any{}
	for _, key := range binding.Context {
		value, _ := canon.Get(a.args, key.Fields)
		if want := cmp.Or(a.pack.Types[key.Name], pack.TypeAny); value == nil || !fits(value, want) {
			return refuseUnbound(key.Path, string(want))
		}
		a.bound[key.Name] = value
	}
	if binding.Amount != nil {
		a.amount, rej = readAmount(*binding.Amount, a.args)
	}
	return rej
}

func fits(value any, want pack.ValueType) bool {
	return want == "" || want == pack.TypeAny || pack.TypeOf(value) == want
}

func refuseUnbound(path pack.Path, want string) *rejection {
	return refuse(CodeBoundValueInvalid, "", "Policy reads %s, which is missing or is not %s.", path, want).
		fix("Correct that argument, and call again.")
}

// Query says which facts Decide needs.
func (a *Action) Query() Query {
	if a.refusal != nil {
		// A stop outranks a refusal, so that an agent which repeats a faulty call is told to give up.
		if a.refusal.verdict == spec.Refuse && a.Call.Lookup == "" && a.Call.AgentDecision == nil {
			return Query{Stops: a.Run.StopKeys(a.Call.Capability)}
		}
		return Query{}
	}
	if a.Call.Lookup != "" {
		return Query{Ancestors: a.Run.AncestorIDs(), Stops: a.Run.StopKeys(a.tool.ID)}
	}
	about := a.about().IDs()
	query := Query{
		Ancestors: a.Run.AncestorIDs(), Subjects: about,
		Evidence: slices.Concat(about, []string{AnySubject, a.subjects.String()}),
	}
	if agent := a.Call.AgentDecision; agent != nil {
		query.Stops, query.Holds, query.OpenIn, query.Cited = a.Run.StopKeys(""), a.subjects.IDs(), a.Run.ID, agent.Operation
		return query
	}
	query.Stops, query.Compensated = a.Run.StopKeys(a.tool.ID), a.Call.Compensates
	query.ApprovalCall, query.ApprovalAction, query.ApprovalScope = a.callKey, a.actionKey, a.approvalScope()
	if a.tool.IsWrite() {
		query.Operation, query.Holds = a.operationKey, append(a.subjects.IDs(), a.actionKey)
		if a.key == "" {
			query.Customer = a.customer(a.pack)
		}
	}
	for _, limit := range a.limits() {
		query.Tallies = append(query.Tallies, a.tally(limit))
	}
	a.addLookups(&query)
	a.addObserved(&query)
	return query
}

func mustJSON(value any) json.RawMessage {
	encoded, err := canon.Marshal(value)
	if err != nil {
		panic("authorize: a value that was decoded or built here does not encode: " + err.Error())
	}
	return encoded
}
