package authorize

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

func (v Vote) names() []string { return append([]string{v.User}, v.Aliases...) }

// byAnyOf reports whether the voter also cast one of the other votes.
func (v Vote) byAnyOf(others []Vote) bool {
	return slices.ContainsFunc(others, func(other Vote) bool { return person.Overlap(v.names(), other.names()) })
}

// Requesters returns the names of all who are behind a call: its run's agents, the root's first, and its user.
func Requesters(run *Run, user *spec.User) []string {
	if user == nil {
		return run.agents()
	}
	return append(run.agents(), user.Usernames...)
}

// Tally returns the state that the votes give under the gate as it is now, and the votes that count.
func (a Approval) Tally(gate spec.Gate) (ApprovalState, []Vote) {
	return a.tally(gate, func(vote Vote, counted []Vote) bool {
		return !person.Overlap(vote.names(), a.Barred) && !vote.byAnyOf(counted)
	})
}

func (a Approval) tally(gate spec.Gate, counts func(vote Vote, counted []Vote) bool) (ApprovalState, []Vote) {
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

// countVotes tallies a request of this call's owner. Votes that an earlier release accepted may not count now.
func (j *judge) countVotes(request Approval, gate spec.Gate) (ApprovalState, []Vote) {
	if !j.since(revisionSafeDefaults) {
		return request.tally(gate, func(Vote, []Vote) bool { return true })
	}
	// Stored facts do not keep the requester's names, so those of the call are used.
	request.Barred = Requesters(j.Run, j.User)
	return request.Tally(gate)
}

// Cast adds a vote to a request, or says why it does not count. An approving
// vote must give the digest of the action that its voter was shown.
func Cast(approval Approval, gates []spec.Gate, vote Vote, shown string) (Approval, *spec.Reason) {
	gate, refused := FindGate(gates, approval.Gate, approval.Role)
	if refused == nil {
		refused = approval.RefuseVote(gate, vote, shown)
	}
	if refused != nil {
		return approval, refused
	}
	if approval.Execution != nil && approval.State == ApprovalPending {
		// An attempt may have found the gate changed, and given up for want of this vote.
		approval.Execution = &Execution{Runs: approval.Execution.Runs}
	}
	approval.Votes = append(slices.Clone(approval.Votes), vote)
	approval.State, _ = approval.Tally(gate)
	approval.Quorum = gate.Needs()
	if !vote.Approve {
		approval.DeniedUntil = vote.At.Add(gate.DenialTTL.Or(DefaultDenialTTL))
		approval = approval.expiringBy(approval.DeniedUntil)
	}
	return approval, nil
}

// RefuseVote says why a vote does not count under a gate, or returns nil.
func (a Approval) RefuseVote(gate spec.Gate, vote Vote, shown string) *spec.Reason {
	if found := a.refuseVoter(gate, vote); found != nil {
		return found.because()
	}
	return a.refuseAnswer(gate, vote, shown).because()
}

func (a Approval) refuseVoter(gate spec.Gate, vote Vote) *finding {
	switch {
	case person.Overlap(vote.names(), a.Barred):
		return refuse(CodeSelfApproval, a.Gate, "%s asked for this, and nobody answers for their own run.", vote.User).
			fix("Ask another %s.", a.Role)
	case !gate.Admits(vote.User, vote.Groups):
		return refuse(CodeNotAnApprover, a.Gate, "%s is not among the users or groups of the gate %s.", vote.User, a.Gate).
			fix("Ask a %s, or an admin to add you to the ApprovalGate.", a.Role)
	}
	return nil
}

func (a Approval) refuseAnswer(gate spec.Gate, vote Vote, shown string) *finding {
	state, counted := a.Tally(gate)
	switch {
	case a.ReplacedBy != "":
		return refuse(CodeApprovalClosed, a.Gate, "%s was replaced by %s, a newer request for the same action.", a.ID, a.ReplacedBy).
			fix("Answer %s instead.", a.ReplacedBy)
	case a.State == ApprovalRedeemed || a.State == ApprovalVoid || state == ApprovalDenied:
		return refuse(CodeApprovalClosed, a.Gate, "%s is already %s.", a.ID, a.State).fix("It takes no more answers.")
	case !a.lasts(gate, vote.At):
		return refuse(CodeApprovalExpired, a.Gate, "%s has expired.", a.ID).fix("The agent's next attempt asks again.")
	case shown != a.Digest && (vote.Approve || shown != ""):
		return refuse(CodeApprovalMismatch, a.Gate, "The action that was shown is not the one that %s asks for.", a.ID).
			fix("Look at it again with: kubectl writ approve %s", a.ID)
	case vote.Approve && vote.byAnyOf(counted):
		return refuse(CodeDuplicateVote, a.Gate, "%s has approved %s already, and one person counts once.", vote.User, a.ID).
			fix("Ask another %s.", a.Role)
	}
	return nil
}
