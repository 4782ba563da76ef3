package model

import (
	"cmp"
	"slices"
	"time"

	"github.com/writ-dev/writ/api/spec"
)

// Run holds the properties that are fixed when a run opens.
type Run struct {
	ID        string `json:"id"`
	TraceID   string `json:"trace_id"`
	SessionID string `json:"session_id,omitempty"`
	RequestID string `json:"request_id"`
	Owner     Owner  `json:"owner"`

	Pin  string `json:"pin"`
	Pack string `json:"pack"`
	// Environment is the digest of the Release's environment, which its history holds.
	Environment string           `json:"environment,omitempty"`
	Containment spec.Containment `json:"containment,omitempty"`

	Intent      string            `json:"intent"`
	Channel     string            `json:"channel,omitempty"`
	Locale      string            `json:"locale,omitempty"`
	SafetyMode  spec.ApprovalMode `json:"safety_mode"`
	Budget      Budget            `json:"budget"`
	OpenedAt    time.Time         `json:"opened_at"`
	ContextHash string            `json:"compiled_context_hash"`
	// Memories counts those in that context. The entry after the opening holds them.
	Memories int `json:"memories,omitempty"`

	// Revision is the version of the rules that decide its calls, so that they replay equal.
	Revision int `json:"revision,omitempty"`

	// Grant is nil for a run that an agent opened on its own authority.
	Grant *Grant `json:"grant,omitempty"`
	// Executes is the approval that a gateway opened the run to carry out, and Continues the run that asked for it.
	Executes  string `json:"executes,omitempty"`
	Continues string `json:"continues,omitempty"`
	// About are the subjects of the action that it executes.
	About Subjects `json:"about,omitempty"`
	// Inherited is the progress that the run starts with.
	Inherited Progress `json:"inherited,omitzero"`
}

// Elapsed is how much of its wall clock the run has used.
func (r *Run) Elapsed(p Progress, now time.Time) time.Duration {
	return max(0, now.Sub(r.OpenedAt)-p.waited(now))
}

// Deadline is when the run expires, unless a wait starts or ends before then.
func (r *Run) Deadline(p Progress) time.Time {
	deadline := r.OpenedAt.Add(r.Budget.WallClock).Add(p.waited(p.Waiting.Until))
	if r.Grant != nil && r.Grant.NotAfter.Before(deadline) {
		return r.Grant.NotAfter
	}
	return deadline
}

// RenewsAt returns when a group of calls whose run has used up its budget gets a new run.
func (r *Run) RenewsAt() time.Time { return r.OpenedAt.Add(r.Budget.WallClock) }

// The states of a run.
const (
	RunOpen    = "open"
	RunClosed  = "closed"
	RunExpired = "expired"
)

// State says whether the run may still act.
func (r *Run) State(p Progress, now time.Time) string {
	switch {
	case p.Closed:
		return RunClosed
	case !now.Before(r.Deadline(p)):
		return RunExpired
	}
	return RunOpen
}

// Tied returns the subjects that the run is tied to.
func (r *Run) Tied(p Progress) Subjects { return r.Owner.Subjects.With(p.Subjects) }

// IsAllAbout reports whether the whole run is about one subject, given as type:id.
func (r *Run) IsAllAbout(p Progress, subject string) bool {
	about := r.Tied(p).With(r.About)
	if r.Grant != nil {
		about = about.With(r.Grant.Subjects)
	}
	return slices.Contains(about.IDs(), subject)
}

// Owner identifies whom a run belongs to. Nobody else can see the run.
type Owner struct {
	Namespace      string `json:"namespace"`
	Release        string `json:"release"`
	ServiceAccount string `json:"service_account"`
	Issuer         string `json:"issuer,omitempty"`
	User           string `json:"user,omitempty"`
	// Subjects are those that the user's token ties the run to.
	Subjects Subjects `json:"subjects,omitempty"`
}

// Key identifies the owner.
func (o Owner) Key() string {
	return Digest(append([]string{o.Namespace, o.Release, o.ServiceAccount, o.Issuer, o.User}, o.Subjects.IDs()...)...)
}

// Agent is the Kubernetes username of the run's agent.
func (o Owner) Agent() string { return "system:serviceaccount:" + o.Namespace + ":" + o.ServiceAccount }

// Requester returns the run's user, or its agent if it has no user.
func (o Owner) Requester() string { return cmp.Or(o.User, o.Agent()) }
