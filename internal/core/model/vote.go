package model

import (
	"slices"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/person"
)

// Vote is one person's answer. User and Groups are as the API server authenticated them.
type Vote struct {
	User   string   `json:"user"`
	Groups []string `json:"groups,omitempty"`
	// Aliases are other names that the voter says are theirs. They can only keep a vote from counting.
	Aliases []string  `json:"aliases,omitempty"`
	Approve bool      `json:"approve"`
	Reason  string    `json:"reason,omitempty"`
	At      time.Time `json:"at"`
	// Lifts is set on the vote that lifted the request's denial.
	Lifts bool `json:"lifts,omitempty"`
}

// Names returns the voter's username and aliases.
func (v Vote) Names() []string { return append([]string{v.User}, v.Aliases...) }

// ByAnyOf reports whether the voter also cast one of the other votes.
func (v Vote) ByAnyOf(others []Vote) bool {
	return slices.ContainsFunc(others, func(other Vote) bool { return person.Overlap(v.Names(), other.Names()) })
}

// WithoutReasons returns a copy of the votes with their reasons removed.
func WithoutReasons(votes []Vote) []Vote {
	votes = slices.Clone(votes)
	for i := range votes {
		votes[i].Reason = ""
	}
	return votes
}

// Tally returns the state that the votes give under the gate's current settings, and the votes that count.
func (a Approval) Tally(gate spec.Gate) (ApprovalState, []Vote) {
	return a.TallyIf(gate, func(vote Vote, counted []Vote) bool {
		return !person.Overlap(vote.Names(), a.Barred) && !vote.ByAnyOf(counted)
	})
}

// TallyIf is like Tally, but counts decides whether an approver's vote counts.
func (a Approval) TallyIf(gate spec.Gate, counts func(vote Vote, counted []Vote) bool) (ApprovalState, []Vote) {
	if denial, denied := a.Denial(); denied {
		return ApprovalDenied, []Vote{denial}
	}
	var counted []Vote
	for _, vote := range a.Votes {
		if gate.Admits(vote.User, vote.Groups) && counts(vote, counted) {
			counted = append(counted, vote)
		}
	}
	if len(counted) < gate.EffectiveQuorum() {
		return ApprovalPending, counted
	}
	return ApprovalApproved, counted
}

// DefaultDenialTTL is how long a denial lasts under a gate that sets no denialTTL.
const DefaultDenialTTL = 7 * 24 * time.Hour

// Denial returns the vote that denied the request.
func (a Approval) Denial() (Vote, bool) {
	if i := slices.IndexFunc(a.Votes, func(vote Vote) bool { return !vote.Approve }); i >= 0 {
		return a.Votes[i], true
	}
	return Vote{}, false
}

// DenialEnd returns the time until which a denied request refuses its action. It is zero for any other request.
func (a Approval) DenialEnd() time.Time {
	denial, _ := a.Denial()
	// A memory, a sign-off, an agent's own escalation and the result of a write have no call to refuse.
	if a.State != ApprovalDenied || (a.Action == "" && (a.Call == "" || a.Kind == KindOutput)) {
		return time.Time{}
	}
	if !a.DeniedUntil.IsZero() {
		return a.DeniedUntil
	}
	// The request was denied before gates had a denialTTL.
	return slices.MaxFunc([]time.Time{denial.At.Add(DefaultDenialTTL), a.ExpiresAt}, time.Time.Compare)
}

// MattersUntil returns the time after which the request affects no call.
func (a Approval) MattersUntil() time.Time {
	return slices.MaxFunc([]time.Time{a.ExpiresAt, a.DenialEnd()}, time.Time.Compare)
}

// SameAction reports whether two requests are for the same capability and arguments, about the same things.
func (a Approval) SameAction(other Approval) bool {
	equal := (a.Action != "" && a.Action == other.Action) || (a.Call != "" && a.Call == other.Call)
	return equal && !Disagree(a.Subjects, other.Subjects)
}

// Refuses reports whether a is a denial that applies to the call of another request. If the two share a subject, it
// applies to every requester. If not, it applies only to the same requester, because equal arguments can mean something
// different for each user ("close my account").
func (a Approval) Refuses(other Approval, now time.Time) bool {
	if !now.Before(a.DenialEnd()) || !a.SameAction(other) {
		return false
	}
	if a.Kind != KindOutput && len(a.Subjects.Shared(other.Subjects)) > 0 {
		return true
	}
	sameRequester := a.Call == other.Call || person.Overlap([]string{a.Requester}, other.Barred) ||
		(a.Kind != KindOutput && a.Scope == other.Scope)
	return sameRequester && MayBeOneCustomer(a.Customer, other.Customer)
}

// Overruled returns the other requests that this denial ends, in their new states.
func (a Approval) Overruled(others []Approval, now time.Time) (ended []Approval) {
	for _, other := range others {
		// A held result belongs to a call that was already sent, so reviews and approvals do not overrule each other.
		sameStage := (other.Kind == KindOutput) == (a.Kind == KindOutput)
		if other.ID != a.ID && sameStage && other.Usable(now) && a.Refuses(other, now) {
			ended = append(ended, other.Ended(now))
		}
	}
	return ended
}

// MayBeOneCustomer reports whether two customers could be the same person. An empty customer could be anyone.
func MayBeOneCustomer(a, b string) bool { return a == "" || b == "" || a == b }
