package authorize

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/compile"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
)

// MaxLabel bounds the ids and names that an agent gives, which records keep in the clear.
const MaxLabel = 256

var traceIDPattern = regexp.MustCompile(`^[0-9a-f]{32}$`)

// Proposal is all that the agent states when it opens a run.
type Proposal struct {
	Request    contract.InvokeRequest
	SafetyMode spec.ApprovalMode
	Budget     spec.Budget
}

// Open completes a run whose ID, Owner, OpenedAt and environment are set, and
// compiles its context. The agent may narrow what the pack gives, never widen it.
func Open(pin *pack.Pin, run model.Run, user *spec.User, proposal Proposal) (*model.Run, *Opening, *contract.CompiledContext, *spec.Reason) {
	p, request := pin.Pack, proposal.Request
	opening := &Opening{User: user, Message: request.Input.Message}
	if found := proposal.check(p, opening); found != nil {
		return nil, nil, nil, &found.reason
	}
	run.Revision = CurrentRevision
	run.Owner, run.Pin, run.Pack = OwnerFor(run.Owner, p, user), pin.Digest, p.Version.String()
	run.TraceID = cmp.Or(request.Trace.TraceID, model.Digest("trace", run.ID)[len("sha256:"):][:32])
	run.RequestID, run.SessionID = cmp.Or(request.RequestID, run.ID), request.SessionID
	run.Intent, run.Channel, run.Locale = cmp.Or(request.Input.Intent, p.Intent), request.Input.Channel, request.Input.Locale
	run.SafetyMode, run.Budget = SafetyMode(p), newBudget(p.Spec.Runs.Budget)
	if asked := proposal.SafetyMode; asked != "" && asked.Rank() < run.SafetyMode.Rank() {
		run.SafetyMode = asked
	}
	if err := narrowBudget(&run.Budget, proposal.Budget, request.Runtime); err != nil {
		return nil, nil, nil, invalidRequest("%v", err).because()
	}
	compiled, reason := Compile(pin, &run, opening, nil)
	if reason != nil {
		return nil, nil, nil, reason
	}
	run.ContextHash = compiled.ContextLedger.CompiledContextHash
	return &run, opening, compiled, nil
}

// SafetyMode returns the highest mode that a pack's runs may have.
func SafetyMode(p *pack.Pack) spec.ApprovalMode {
	return cmp.Or(p.Spec.Runs.SafetyMode, spec.ModeDestructive)
}

func invalidRequest(format string, args ...any) *finding {
	return refuse(model.CodeRequestInvalid, "", format+".", args...).fix("Correct the request.")
}

func (p Proposal) check(served *pack.Pack, opening *Opening) *finding {
	request := p.Request
	labels := []string{request.RequestID, request.SessionID, request.Input.Intent, request.Input.Channel, request.Input.Locale}
	switch faults := pack.CheckBudget(p.Budget); {
	case len(faults) > 0:
		return invalidRequest("%v", faults.Under("run_budget"))
	case slices.ContainsFunc(labels, func(label string) bool { return len(label) > MaxLabel }):
		return invalidRequest("request_id, session_id, intent, channel and locale may each hold at most %d bytes", MaxLabel)
	case request.Trace.TraceID != "" && !traceIDPattern.MatchString(request.Trace.TraceID):
		return invalidRequest("trace.trace_id must be 32 lower-case hexadecimal digits")
	case p.SafetyMode != "" && p.SafetyMode.Rank() < 0:
		return invalidRequest("safety_mode must be one of %v", spec.ApprovalModes())
	case len(request.Attachments) > 0:
		return invalidRequest("attachments are not supported; evidence comes only from governed tools")
	case len(request.Input.Context) > 0 && canon.Unmarshal(request.Input.Context, &opening.Stated) != nil:
		return invalidRequest("input.context must be a JSON object")
	case request.Input.Intent != "" && !served.Allows(request.Input.Intent):
		return refuse(CodeIntentRefused, "runs.intents", "%s does not let a run have the intent %q.", served.Version, request.Input.Intent).
			fix("Leave the intent out, or use %s.", served.Intent)
	case len(request.ContextPackRefs) > 0 && !slices.Contains(request.ContextPackRefs, served.Version.String()):
		return refuse(CodePackMismatch, "", "The Release serves %s, which context_pack_refs does not name.", served.Version).
			fix("Leave context_pack_refs out; the Release chooses the pack.")
	}
	return nil
}

// Compile returns a run's CompiledContext, from only what can be believed.
func Compile(pin *pack.Pin, run *model.Run, opening *Opening, gathered *Gathered) (*contract.CompiledContext, *spec.Reason) {
	doc := *pin.Pack.Doc
	doc.PolicyLayer.PolicyBundles = slices.DeleteFunc(slices.Clone(doc.PolicyLayer.PolicyBundles), func(bundle contract.Bundle) bool {
		return run.OpenedAt.Before(bundle.EffectiveFrom)
	})
	doc.ToolingLayer.Permissions = slices.DeleteFunc(slices.Clone(doc.ToolingLayer.Permissions), func(permission contract.Permission) bool {
		return !run.Grant.Covers(permission.AdapterID + "." + permission.Capability)
	})
	request := invokeRequest(run, opening, runContext(pin.Pack, opening.User, opening))
	compiled, err := compile.Compile(&doc, request, RunContext(run, opening.User, model.Progress{}, run.OpenedAt), gathered.deps(pin.Pack))
	if err != nil {
		var rule string
		if failure, ok := errors.AsType[*compile.PolicyError](err); ok {
			rule = failure.RuleID
		}
		return nil, policyError(rule, err).because()
	}
	return compiled, nil
}

// isCurrent reports whether the evidence is young enough, and nothing that its call named has changed.
func (e Evidence) isCurrent(facts Facts, now time.Time) bool {
	return now.Before(e.ValidUntil) &&
		!slices.ContainsFunc(e.Asked.IDs(), func(id string) bool { return e.Versions[id] != facts.Subjects[id].Version })
}

// RunContext returns the run as a ContextOS RunContext. With no user, user_id is empty.
func RunContext(r *model.Run, user *spec.User, p model.Progress, now time.Time) contract.RunContext {
	document := contract.RunContext{
		RunID: r.ID, TraceID: r.TraceID, SessionID: r.SessionID, TenantID: r.Owner.Namespace,
		Agent:  contract.Agent{AgentID: r.Owner.ServiceAccount, WorkloadIdentity: r.Owner.Agent()},
		Intent: r.Intent, Locale: r.Locale, SafetyMode: r.SafetyMode,
		RunBudget: contract.RunBudget{
			TotalTokens: r.Budget.Tokens, BucketTokens: r.Budget.BucketTokens, MaxToolCalls: r.Budget.ToolCalls,
			MaxReplanAttempts: r.Budget.Replans, WallClockMS: r.Budget.WallClock.Milliseconds(), MaxCostCents: r.Budget.Cost.Cents(),
			TokensUsed: p.Tokens, ToolCallsUsed: p.Sent, LatencyMSUsed: r.Elapsed(p, now).Milliseconds(), CostCentsUsed: p.Cost.Cents(),
		},
	}
	if user == nil {
		return document
	}
	document.User = contract.User{
		UserID: user.ID, Role: user.Role, Delegation: &contract.Delegation{AuthType: "oidc", Scopes: user.Scopes, Subject: user.ID},
	}
	if days, ok := model.Scaled(json.Number(user.Claims[pack.TenureClaim]), 0); ok {
		document.User.Extra = map[string]json.RawMessage{pack.TenureClaim: fmt.Append(nil, days)}
	}
	return document
}

// RunUnder returns the run as it would have opened under another pack. What its agent narrowed stays narrowed.
func RunUnder(r model.Run, from, to *pack.Pack, user *spec.User) *model.Run {
	was, is := newBudget(from.Spec.Runs.Budget), newBudget(to.Spec.Runs.Budget)
	r.Budget.ToolCalls, r.Budget.Tokens = carry(r.Budget.ToolCalls, was.ToolCalls, is.ToolCalls), carry(r.Budget.Tokens, was.Tokens, is.Tokens)
	r.Budget.Cost, r.Budget.WallClock = carry(r.Budget.Cost, was.Cost, is.Cost), carry(r.Budget.WallClock, was.WallClock, is.WallClock)
	r.SafetyMode = spec.ApprovalModes()[carry(r.SafetyMode.Rank(), SafetyMode(from).Rank(), SafetyMode(to).Rank())]
	if r.Intent == from.Intent {
		r.Intent = to.Intent
	}
	// An approval binds the pin that it was asked under, so under another only policy can be asked.
	r.Owner, r.Pack, r.Executes = OwnerFor(r.Owner, to, user), to.Version.String(), ""
	return &r
}

// carry moves a ceiling from one pack's default to another's.
func carry[T cmp.Ordered](ceiling, was, is T) T {
	if ceiling == was {
		return is
	}
	return min(ceiling, is)
}
