package model

import (
	"slices"
	"time"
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
