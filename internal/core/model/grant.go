package model

import (
	"slices"
	"time"

	"github.com/writ-dev/writ/api/spec"
)

// Grant limits a run that got its authority from a parent run or a mandate.
type Grant struct {
	// Ancestors are the runs above this one, the root first.
	Ancestors []Principal `json:"ancestors,omitempty"`
	// Mandate and Job are set if the run, or its root, is a mandate's wake.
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

// Covers reports whether the grant includes a capability. A nil grant includes all of them.
func (g *Grant) Covers(capability string) bool {
	return g == nil || slices.Contains(g.Capabilities, capability)
}

// Reaches reports whether a run under the grant may see data about the subjects.
func (g *Grant) Reaches(subjects Subjects) bool { return g == nil || !Disagree(g.Subjects, subjects) }

// Confines reports whether the grant allows only one subject of a type.
func (g *Grant) Confines(kind string) bool { return g != nil && g.Subjects[kind] != "" }

// Ancestry returns the runs above this one, the root first.
func (r *Run) Ancestry() []Principal {
	if r.Grant == nil {
		return nil
	}
	return r.Grant.Ancestors
}

// AncestorIDs returns the IDs of the runs above this one, the root first.
func (r *Run) AncestorIDs() (ids []string) {
	for _, ancestor := range r.Ancestry() {
		ids = append(ids, ancestor.Run)
	}
	return ids
}

// RootOwner returns the owner of the run at the top of this run's tree. Limits and denials are keyed on it, so that a
// run cannot escape them by delegating.
func (r *Run) RootOwner() Owner {
	owner := r.Owner
	if above := r.Ancestry(); len(above) > 0 {
		owner.ServiceAccount = above[0].ServiceAccount
	}
	return owner
}

// Agents returns the Kubernetes usernames of the agents of the run and its ancestors, the root's first.
func (r *Run) Agents() (names []string) {
	for _, ancestor := range r.Ancestry() {
		names = append(names, Owner{Namespace: r.Owner.Namespace, ServiceAccount: ancestor.ServiceAccount}.Agent())
	}
	return append(names, r.Owner.Agent())
}

// Requesters returns the usernames of everyone behind a call: the run's agents, the root's first, and its user.
func Requesters(run *Run, user *spec.User) []string {
	if user == nil {
		return run.Agents()
	}
	return append(run.Agents(), user.Usernames...)
}

// Mandate is an owner's standing permission for the pods of one CronJob.
type Mandate struct {
	ID      string `json:"id"`
	Release string `json:"release"`
	// Owner is a Kubernetes username. Each wake acts as that user.
	Owner      string `json:"owner"`
	CronJob    string `json:"cron_job"`
	CronJobUID string `json:"cron_job_uid"`

	Capabilities []string `json:"capabilities"`
	Subjects     Subjects `json:"subjects,omitempty"`
	CallsPerWake int64    `json:"calls_per_wake"`
	// MaxWakes is 0 for no bound but the lifetime.
	MaxWakes  int64     `json:"max_wakes,omitempty"`
	GrantedAt time.Time `json:"granted_at"`
	ExpiresAt time.Time `json:"expires_at"`
	Reason    string    `json:"reason,omitempty"`

	// Wakes counts the wakes that were given a budget.
	Wakes int64 `json:"wakes,omitempty"`
}

// Pausing and revoking a mandate are stops, so they take effect as quickly as stops do, and survive a restored backup.
const (
	StopMandate    = "mandate"
	StopRevocation = "revocation"
)

// The states of a mandate.
const (
	MandateActive  = "active"
	MandatePaused  = "paused"
	MandateRevoked = "revoked"
	MandateExpired = "expired"
	MandateSpent   = "spent"
)

// MandateStops returns the keys of the stops that pause and revoke a mandate.
func MandateStops(id string) []string {
	return []string{StopKey(StopMandate, id), StopKey(StopRevocation, id)}
}

// State says whether the next wake could act, given the stops in force.
func (m Mandate) State(stops []Stop, now time.Time) string {
	stopped := func(scope string) bool {
		return slices.ContainsFunc(stops, func(stop Stop) bool { return stop.Key == StopKey(scope, m.ID) })
	}
	switch {
	case stopped(StopRevocation):
		return MandateRevoked
	case !now.Before(m.ExpiresAt):
		return MandateExpired
	case m.MaxWakes > 0 && m.Wakes >= m.MaxWakes:
		return MandateSpent
	case stopped(StopMandate):
		return MandatePaused
	}
	return MandateActive
}
