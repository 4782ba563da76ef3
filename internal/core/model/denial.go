package model

import (
	"slices"
	"time"

	"github.com/writ-dev/writ/internal/core/person"
)

// DefaultDenialTTL is how long a denial lasts under a gate that sets no denialTTL.
const DefaultDenialTTL = 7 * 24 * time.Hour

// Denial returns the vote that denied the request.
func (a Approval) Denial() (Vote, bool) {
	if i := slices.IndexFunc(a.Votes, func(vote Vote) bool { return !vote.Approve }); i >= 0 {
		return a.Votes[i], true
	}
	return Vote{}, false
}

// DenialEnd returns until when a denied request refuses its arguments. It is zero for any other request.
func (a Approval) DenialEnd() time.Time {
	denial, _ := a.Denial()
	// A memory, a sign-off, an agent's own escalation and the result of a write have no call to refuse.
	if a.State != ApprovalDenied || (a.Action == "" && (a.Call == "" || a.Kind == KindOutput)) {
		return time.Time{}
	}
	if !a.DeniedUntil.IsZero() {
		return a.DeniedUntil
	}
	// It was denied before gates had a denialTTL.
	return slices.MaxFunc([]time.Time{denial.At.Add(DefaultDenialTTL), a.ExpiresAt}, time.Time.Compare)
}

// MattersUntil returns when the request stops bearing on any call.
func (a Approval) MattersUntil() time.Time {
	return slices.MaxFunc([]time.Time{a.ExpiresAt, a.DenialEnd()}, time.Time.Compare)
}

// SameAction reports whether two requests are for the same capability and arguments, about the same things.
func (a Approval) SameAction(other Approval) bool {
	equal := (a.Action != "" && a.Action == other.Action) || (a.Call != "" && a.Call == other.Call)
	return equal && !Disagree(a.Subjects, other.Subjects)
}

// Refuses reports whether a is a denial that stands against the call of another request. If they share a subject, it
// does whoever asks. If not, equal arguments may mean something else for each user, as "close my account" does.
func (a Approval) Refuses(other Approval, now time.Time) bool {
	if !now.Before(a.DenialEnd()) || !a.SameAction(other) {
		return false
	}
	if a.Kind != KindOutput && len(a.Subjects.Shared(other.Subjects)) > 0 {
		return true
	}
	sameRequester := a.Call == other.Call || person.Overlap([]string{a.Requester}, other.Barred) || (a.Kind != KindOutput && a.Scope == other.Scope)
	return sameRequester && MayBeOneCustomer(a.Customer, other.Customer)
}

// Overruled returns those of the other requests that a denial ends, as they then stand.
func (a Approval) Overruled(others []Approval, now time.Time) (ended []Approval) {
	for _, other := range others {
		// A held result is of a call that has been made, so its review neither overrules nor is overruled by an approval.
		if other.ID != a.ID && (other.Kind == KindOutput) == (a.Kind == KindOutput) && other.Usable(now) && a.Refuses(other, now) {
			ended = append(ended, other.Ended(now))
		}
	}
	return ended
}

// MayBeOneCustomer reports whether two values of Customer could stand for the same person.
func MayBeOneCustomer(a, b string) bool { return a == "" || b == "" || a == b }
