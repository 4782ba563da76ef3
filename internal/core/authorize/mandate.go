package authorize

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack"
)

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

	// Wakes counts those that were given a budget.
	Wakes int64 `json:"wakes,omitempty"`
}

// Pausing and revoking a mandate are stops, so they take effect as fast and outlast a restored backup.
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

// Check says why a pack does not allow a mandate, or returns nil.
func (m Mandate) Check(p *pack.Pack) *spec.Reason {
	allowed := p.Spec.Runs.Mandates
	if allowed == nil {
		return refuse(CodeMandateRefused, "runs.mandates", "%s allows no mandates.", p.Version).fix("Its owner can set spec.runs.mandates.").because()
	}
	longest, most := allowed.MaxLifetime.Or(90*24*time.Hour), newBudget(p.Spec.Runs.Budget).ToolCalls
	switch lifetime := m.ExpiresAt.Sub(m.GrantedAt); {
	case len(m.Capabilities) == 0 || slices.ContainsFunc(m.Capabilities, func(id string) bool { return !slices.Contains(allowed.Capabilities, id) }):
		return refuse(CodeMandateRefused, "runs.mandates.capabilities", "%s lets a mandate have only %v.", p.Version, allowed.Capabilities).
			fix("Grant one or more of those.").because()
	case lifetime <= 0 || lifetime > longest:
		return refuse(CodeMandateRefused, "runs.mandates.maxLifetime", "%s lets a mandate last at most %s.", p.Version, longest).
			fix("Give it a lifetime within that.").because()
	case m.CallsPerWake < 1 || m.CallsPerWake > most || m.MaxWakes < 0:
		return refuse(CodeMandateRefused, "runs.budget.toolCalls", "%s lets a wake send from 1 to %d calls.", p.Version, most).
			fix("Give it a budget within that.").because()
	}
	return checkSubjects(p, m.Subjects).because()
}

// Wake opens the run of one Job. run is as for Open. A wake that may do nothing
// gets a run all the same, with no budget, in which its calls are refused on the record.
func (m Mandate) Wake(pin *pack.Pin, run Run, job string, stops []Stop) (*Run, *Opening, *spec.Reason) {
	p, owner := pin.Pack, &spec.User{ID: m.Owner, Issuer: "kubernetes", Usernames: []string{m.Owner}, Claims: map[string]json.RawMessage{}}
	run.Grant = &Grant{Mandate: m.ID, Job: job, Capabilities: []string{}, Subjects: m.Subjects, NotAfter: m.ExpiresAt}
	// The pack that serves now may allow less than the one under which the mandate was granted.
	if allowed := p.Spec.Runs.Mandates; allowed != nil {
		owner.Role = allowed.Role
		for _, id := range m.Capabilities {
			if tool := pin.Tool(id); tool != nil && slices.Contains(allowed.Capabilities, id) {
				run.Grant.Capabilities, owner.Scopes = append(run.Grant.Capabilities, id), append(owner.Scopes, tool.Capability.Spec.Scopes...)
			}
		}
	}
	for kind, source := range p.Ties {
		if id, given := m.Subjects[kind]; given && source.Kind == pack.FromToken {
			owner.Claims[source.Name] = mustJSON(id)
		}
	}
	calls := m.CallsPerWake
	if m.State(stops, run.OpenedAt) != MandateActive {
		calls = 0
	}
	woken, opening, _, reason := Open(pin, run, owner, Proposal{Budget: spec.Budget{ToolCalls: &calls}})
	return woken, opening, reason
}
