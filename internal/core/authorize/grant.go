package authorize

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack"
)

// Grant bounds a run that acts on authority which it was handed: by a parent, or by a mandate.
type Grant struct {
	// Ancestors start with the root.
	Ancestors []Principal `json:"ancestors,omitempty"`
	// Mandate and Job are those of the wake that the run is, or descends from.
	Mandate      string   `json:"mandate,omitempty"`
	Job          string   `json:"job,omitempty"`
	Capabilities []string `json:"capabilities"`
	// Subjects are the only ones of their types that a call or a result may be about.
	Subjects Subjects  `json:"subjects,omitempty"`
	NotAfter time.Time `json:"not_after"`
}

// Principal is one agent in one run.
type Principal struct {
	Run            string `json:"run"`
	ServiceAccount string `json:"service_account"`
}

// Covers reports whether the grant has a capability. A nil one has all.
func (g *Grant) Covers(capability string) bool {
	return g == nil || slices.Contains(g.Capabilities, capability)
}

// Ancestry returns the runs above this one, the root first.
func (r *Run) Ancestry() []Principal {
	if r.Grant == nil {
		return nil
	}
	return r.Grant.Ancestors
}

func (r *Run) ancestorIDs() (ids []string) {
	for _, ancestor := range r.Ancestry() {
		ids = append(ids, ancestor.Run)
	}
	return ids
}

// rootOwner owns the run at the top of this one's tree. What binds an owner is keyed on it, so that delegating escapes nothing.
func (r *Run) rootOwner() Owner {
	owner := r.Owner
	if above := r.Ancestry(); len(above) > 0 {
		owner.ServiceAccount = above[0].ServiceAccount
	}
	return owner
}

// agents returns the Kubernetes usernames of the run's agent and of those above it, the root's first.
func (r *Run) agents() (names []string) {
	for _, ancestor := range r.Ancestry() {
		names = append(names, Owner{Namespace: r.Owner.Namespace, ServiceAccount: ancestor.ServiceAccount}.Agent())
	}
	return append(names, r.Owner.Agent())
}

// principals is the chain through which the run has its authority, as records give it.
func (r *Run) principals() string {
	var chain []string
	if r.Owner.User != "" {
		chain = append(chain, "user:"+r.Owner.User)
	}
	if r.Grant != nil && r.Grant.Mandate != "" {
		chain = append(chain, "mandate:"+r.Grant.Mandate)
	}
	return strings.Join(append(chain, r.agents()...), " > ")
}

// Reaches reports whether a run under the grant may see what is about some subjects.
func (g *Grant) Reaches(subjects Subjects) bool { return g == nil || !disagree(g.Subjects, subjects) }

func (g *Grant) confines(kind string) bool { return g != nil && g.Subjects[kind] != "" }

// outside refuses subjects that the grant leaves out.
func (g *Grant) outside(subjects Subjects, what string) *finding {
	if g.Reaches(subjects) {
		return nil
	}
	return refuse(CodeSubjectOutOfScope, "grant", "%s is about something else than this run was given (%s).", what, g.Subjects).
		fix("Act only on %s.", g.Subjects)
}

// Standing asks for the facts that Barred needs.
func (r *Run) Standing(capability string) Query {
	return Query{Stops: r.StopKeys(capability), Ancestors: r.ancestorIDs()}
}

// Barred says why a run may not use a tool that the manager serves, or with none do anything, or returns nil.
func (r *Run) Barred(capability string, facts Facts) *spec.Reason {
	if capability != "" && !r.Grant.Covers(capability) {
		return notGiven(capability).because()
	}
	return cmp.Or(r.stopped(facts.Stops), orphaned(facts.Closed)).because()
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

// Share is the part of a run's budget that it has given to its children. It never comes back.
type Share struct {
	ToolCalls int64 `json:"tool_calls,omitempty"`
	Tokens    int64 `json:"tokens,omitempty"`
	Cost      Cost  `json:"cost,omitempty"`
}

// Child is what an agent asks to hand to another.
type Child struct {
	Agent        string            `json:"agent"`
	Capabilities []string          `json:"capabilities"`
	Scopes       []string          `json:"scopes"`
	Subjects     Subjects          `json:"subjects"`
	SafetyMode   spec.ApprovalMode `json:"safety_mode"`
	Message      string            `json:"message"`
	// Tokens and cost are shared in the same proportion as calls.
	ToolCalls int64 `json:"max_tool_calls"`
}

// Delegated is a child run, and its parent's progress once it has given the child its share.
type Delegated struct {
	Run     *Run
	Opening *Opening
	Parent  Progress
	// Exposure is the most that the child can be shown.
	Exposure Exposure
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
	share, found := run.Budget.share(progress, child.ToolCalls)
	if found != nil {
		return Delegated{}, &found.reason
	}
	progress.Calls++
	progress.Given = Share{progress.Given.ToolCalls + share.ToolCalls, progress.Given.Tokens + share.Tokens, progress.Given.Cost + share.Cost}
	// What the child reads, it can tell its parent.
	exposure := exposureOf(pin, child.Capabilities)
	progress = progress.Exposed(exposure)

	grant := *cmp.Or(run.Grant, &Grant{})
	grant.Ancestors = append(slices.Clip(grant.Ancestors), Principal{run.ID, run.Owner.ServiceAccount})
	grant.Capabilities, grant.Subjects = slices.Compact(slices.Sorted(slices.Values(child.Capabilities))), grant.Subjects.with(child.Subjects)
	grant.NotAfter = run.Deadline(progress.StopWaiting(parent.Now))
	run.ID, run.RequestID, run.OpenedAt, run.Owner.ServiceAccount, run.Grant = id, id, parent.Now, child.Agent, &grant
	run.SafetyMode = cmp.Or(child.SafetyMode, run.SafetyMode)
	run.Inherited = Progress{Subjects: progress.Subjects}.Exposed(parent.Progress.Exposure())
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
	case disagree(run.Tied(parent.Progress), c.Subjects) || !run.Grant.Reaches(c.Subjects):
		return wider("subjects", c.Subjects.String())
	case c.SafetyMode.Rank() > run.SafetyMode.Rank():
		return wider("safety_mode", string(c.SafetyMode))
	}
	return nil
}

// share takes calls from what is left of a budget, with as large a part of its tokens and cost.
func (b Budget) share(p Progress, calls int64) (Share, *finding) {
	if found := b.shortfall(p, min(calls, pack.MaxCalls+1)); found != nil {
		return Share{}, found
	}
	left := b.ToolCalls - p.Sent - p.Given.ToolCalls
	return Share{calls, (b.Tokens - p.Tokens - p.Given.Tokens) / left * calls, (b.Cost - p.Cost - p.Given.Cost) / Cost(left) * Cost(calls)}, nil
}
