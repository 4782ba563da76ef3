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

func (v Vote) Names() []string { return append([]string{v.User}, v.Aliases...) }

// ByAnyOf reports whether the voter also cast one of the other votes.
func (v Vote) ByAnyOf(others []Vote) bool {
	return slices.ContainsFunc(others, func(other Vote) bool { return person.Overlap(v.Names(), other.Names()) })
}

// Requesters returns the names of all who are behind a call: its run's agents, the root's first, and its user.
func Requesters(run *Run, user *spec.User) []string {
	if user == nil {
		return run.Agents()
	}
	return append(run.Agents(), user.Usernames...)
}

// Tally returns the state that the votes give under the gate as it is now, and the votes that count.
func (a Approval) Tally(gate spec.Gate) (ApprovalState, []Vote) {
	return a.TallyIf(gate, func(vote Vote, counted []Vote) bool {
		return !person.Overlap(vote.Names(), a.Barred) && !vote.ByAnyOf(counted)
	})
}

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
	if len(counted) < gate.Needs() {
		return ApprovalPending, counted
	}
	return ApprovalApproved, counted
}

func WithoutReasons(votes []Vote) []Vote {
	votes = slices.Clone(votes)
	for i := range votes {
		votes[i].Reason = ""
	}
	return votes
}
