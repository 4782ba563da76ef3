package authorize

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
)

// principals is the chain through which the run has its authority, as records give it.
func principals(r *model.Run) string {
	var chain []string
	if r.Owner.User != "" {
		chain = append(chain, "user:"+r.Owner.User)
	}
	if r.Grant != nil && r.Grant.Mandate != "" {
		chain = append(chain, "mandate:"+r.Grant.Mandate)
	}
	return strings.Join(append(chain, r.Agents()...), " > ")
}

// checkGranted refuses subjects that the grant leaves out.
func checkGranted(g *model.Grant, subjects model.Subjects, what string) *finding {
	if g.Reaches(subjects) {
		return nil
	}
	return refuse(CodeSubjectOutOfScope, "grant", "%s is about something else than this run was given (%s).", what, g.Subjects).
		fix("Act only on %s.", g.Subjects)
}

// BarringQuery asks for the facts that Barred needs.
func BarringQuery(r *model.Run, capability string) Query {
	return Query{Stops: r.StopKeys(capability), Ancestors: r.AncestorIDs()}
}

// Barred says why a run may not use a tool that the manager serves, or with none do anything, or returns nil.
func Barred(r *model.Run, capability string, facts Facts) *spec.Reason {
	if capability != "" && !r.Grant.Covers(capability) {
		return notGiven(capability).because()
	}
	return cmp.Or(checkStopped(r, facts.Stops), orphaned(facts.Closed)).because()
}

func notGiven(capability string) *finding {
	return refuse(CodeNotInManifest, "grant", "This run was not given %s.", capability).fix("Use a tool of this run's manifest.")
}

func orphaned(closed []string) *finding {
	if len(closed) == 0 {
		return nil
	}
	return find(spec.Fail, CodeRevoked, "grant", "This run has its authority from %s, which is closed.", closed[0]).fix("Stop, and do not look for another way.")
}

// Child is what an agent asks to hand to another.
type Child struct {
	Agent        string            `json:"agent"`
	Capabilities []string          `json:"capabilities"`
	Scopes       []string          `json:"scopes"`
	Subjects     model.Subjects    `json:"subjects"`
	SafetyMode   spec.ApprovalMode `json:"safety_mode"`
	Message      string            `json:"message"`
	// Tokens and cost are shared in the same proportion as calls.
	ToolCalls int64 `json:"max_tool_calls"`
}

// Delegated is a child run, and its parent's progress once it has given the child its share.
type Delegated struct {
	Run     *model.Run
	Opening *Opening
	Parent  model.Progress
	// Exposure is the most that the child can be shown.
	Exposure model.Exposure
}

// Delegate makes a child of the run in a request. extra are the tools that the manager serves under the pin.
func Delegate(pin *pack.Pin, parent Request, id string, child Child, extra []string) (Delegated, *spec.Reason) {
	if found := first(
		func() *finding { return child.check(pin.Pack, parent) },
		func() *finding { return child.checkNarrows(pin, parent, extra) },
	); found != nil {
		return Delegated{}, &found.reason
	}
	run, progress := *parent.Run, parent.Progress
	share, found := shareBudget(run.Budget, progress, child.ToolCalls)
	if found != nil {
		return Delegated{}, &found.reason
	}
	progress.Calls++
	progress.Given.ToolCalls += share.ToolCalls
	progress.Given.Tokens += share.Tokens
	progress.Given.Cost += share.Cost
	// What the child reads, it can tell its parent.
	exposure := exposureOf(pin, child.Capabilities)
	progress = progress.Exposed(exposure)

	grant := *cmp.Or(run.Grant, &model.Grant{})
	grant.Ancestors = append(slices.Clip(grant.Ancestors), model.Principal{Run: run.ID, ServiceAccount: run.Owner.ServiceAccount})
	grant.Capabilities, grant.Subjects = slices.Compact(slices.Sorted(slices.Values(child.Capabilities))), grant.Subjects.With(child.Subjects)
	grant.NotAfter = run.Deadline(progress.StopWaiting(parent.Now))
	run.ID, run.RequestID, run.OpenedAt, run.Owner.ServiceAccount, run.Grant = id, id, parent.Now, child.Agent, &grant
	run.SafetyMode = cmp.Or(child.SafetyMode, run.SafetyMode)
	run.Inherited = model.Progress{Subjects: progress.Subjects}.Exposed(parent.Progress.Exposure())
	run.Budget.ToolCalls, run.Budget.Tokens, run.Budget.Cost, run.Budget.Replans = share.ToolCalls, share.Tokens, share.Cost, 0
	run.Budget.WallClock, run.Budget.BucketTokens = grant.NotAfter.Sub(parent.Now), maps.Clone(run.Budget.BucketTokens)
	opening := &Opening{Message: child.Message, Stated: parent.Opening.Stated}
	if parent.User != nil {
		opening.User = new(*parent.User)
		opening.User.Scopes = child.Scopes
	}
	compiled, reason := Compile(pin, &run, opening, nil)
	if reason != nil {
		return Delegated{}, reason
	}
	run.ContextHash, run.Memories = compiled.ContextLedger.CompiledContextHash, 0
	return Delegated{&run, opening, progress, exposure}, nil
}

func (c Child) check(p *pack.Pack, parent Request) *finding {
	const mostSubjects = 8
	delegation := p.Spec.Delegation
	switch {
	case delegation == nil || !slices.Contains(delegation.ServiceAccounts, c.Agent):
		return refuse(CodeDelegationRefused, "delegation.serviceAccounts", "%s lets no run be handed to %.64q.", p.Version, c.Agent).fix(policyFix)
	case len(parent.Run.Ancestry()) >= delegation.Depth():
		return refuse(CodeDelegationRefused, "delegation.maxDepth", "This run is as far from its root as %s allows.", p.Version).fix("Do the work in this run.")
	case len(c.Capabilities) == 0 || c.ToolCalls < 1 || len(c.Subjects) > mostSubjects || (c.SafetyMode != "" && c.SafetyMode.Rank() < 0):
		return invalidRequest("A child needs capabilities and max_tool_calls, and may have a safety_mode and up to %d subjects", mostSubjects)
	}
	for _, kind := range slices.Sorted(maps.Keys(p.Ties)) {
		// Otherwise each child could be tied to another, where the parent could only ever have had one.
		if source := p.Ties[kind]; source.Kind == pack.FromEvidence && parent.Progress.Subjects[kind] == "" {
			return refuse(CodeDelegationRefused, "runs.subjects."+kind, "The run is tied to no %s yet.", kind).fix("First call %s.", yielders(p, source.Name))
		}
	}
	return checkSubjects(p, c.Subjects)
}

func (c Child) checkNarrows(pin *pack.Pin, parent Request, extra []string) *finding {
	wider := func(what, name string) *finding {
		return refuse(CodeDelegationWidens, what, "This run cannot hand on %.64q, which it does not have.", name).fix("Ask for no more than the run has.")
	}
	run, manifest := parent.Run, Manifest(pin, parent.Run, parent.Opening)
	for _, id := range c.Capabilities {
		if !slices.Contains(manifest, pin.Tool(id)) && (!slices.Contains(extra, id) || !run.Grant.Covers(id)) {
			return wider("capabilities", id)
		}
	}
	for _, scope := range c.Scopes {
		if parent.User == nil || !slices.Contains(parent.User.Scopes, scope) {
			return wider("scopes", scope)
		}
	}
	switch {
	case model.Disagree(run.Tied(parent.Progress), c.Subjects) || !run.Grant.Reaches(c.Subjects):
		return wider("subjects", c.Subjects.String())
	case c.SafetyMode.Rank() > run.SafetyMode.Rank():
		return wider("safety_mode", string(c.SafetyMode))
	}
	return nil
}

// shareBudget takes calls from what is left of a budget, with as large a part of its tokens and cost.
func shareBudget(b model.Budget, p model.Progress, calls int64) (model.Share, *finding) {
	if found := checkBudget(b, p, min(calls, pack.MaxCalls+1)); found != nil {
		return model.Share{}, found
	}
	left := b.ToolCalls - p.Sent - p.Given.ToolCalls
	return model.Share{
		ToolCalls: calls,
		Tokens:    (b.Tokens - p.Tokens - p.Given.Tokens) / left * calls,
		Cost:      (b.Cost - p.Cost - p.Given.Cost) / model.Cost(left) * model.Cost(calls),
	}, nil
}
