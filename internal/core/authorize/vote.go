package authorize

import (
	"slices"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/person"
)

// countVotes tallies a request of this call's owner. Votes that an earlier release accepted may not count now.
func (j *judge) countVotes(request model.Approval, gate spec.Gate) (model.ApprovalState, []model.Vote) {
	if !j.since(revisionSafeDefaults) {
		return request.TallyIf(gate, func(model.Vote, []model.Vote) bool { return true })
	}
	// Stored facts do not keep the requester's names, so those of the call are used.
	request.Barred = model.Requesters(j.Run, j.User)
	return request.Tally(gate)
}

// Cast adds a vote to a request, or says why it does not count. An approving
// vote must give the digest of the action that its voter was shown.
func Cast(approval model.Approval, gates []spec.Gate, vote model.Vote, shown string) (model.Approval, *spec.Reason) {
	gate, refused := FindGate(gates, approval.Gate, approval.Role)
	if refused == nil {
		refused = RefuseVote(approval, gate, vote, shown)
	}
	if refused != nil {
		return approval, refused
	}
	if approval.Execution != nil && approval.State == model.ApprovalPending {
		// An attempt may have found the gate changed, and given up for want of this vote.
		approval.Execution = &model.Execution{Runs: approval.Execution.Runs}
	}
	approval.Votes = append(slices.Clone(approval.Votes), vote)
	approval.State, _ = approval.Tally(gate)
	approval.Quorum = gate.Needs()
	if !vote.Approve {
		approval.DeniedUntil = vote.At.Add(gate.DenialTTL.Or(model.DefaultDenialTTL))
		approval = approval.ExpiringBy(approval.DeniedUntil)
	}
	return approval, nil
}

// RefuseVote says why a vote does not count under a gate, or returns nil.
func RefuseVote(a model.Approval, gate spec.Gate, vote model.Vote, shown string) *spec.Reason {
	if found := refuseVoter(a, gate, vote); found != nil {
		return found.because()
	}
	return refuseAnswer(a, gate, vote, shown).because()
}

func refuseVoter(a model.Approval, gate spec.Gate, vote model.Vote) *finding {
	switch {
	case person.Overlap(vote.Names(), a.Barred):
		return refuse(CodeSelfApproval, a.Gate, "%s asked for this, and nobody answers for their own run.", vote.User).
			fix("Ask another %s.", a.Role)
	case !gate.Admits(vote.User, vote.Groups):
		return refuse(CodeNotAnApprover, a.Gate, "%s is not among the users or groups of the gate %s.", vote.User, a.Gate).
			fix("Ask a %s, or an admin to add you to the ApprovalGate.", a.Role)
	}
	return nil
}

func refuseAnswer(a model.Approval, gate spec.Gate, vote model.Vote, shown string) *finding {
	state, counted := a.Tally(gate)
	switch {
	case a.ReplacedBy != "":
		return refuse(CodeApprovalClosed, a.Gate, "%s was replaced by %s, a newer request for the same action.", a.ID, a.ReplacedBy).
			fix("Answer %s instead.", a.ReplacedBy)
	case a.State == model.ApprovalRedeemed || a.State == model.ApprovalVoid || state == model.ApprovalDenied:
		return refuse(CodeApprovalClosed, a.Gate, "%s is already %s.", a.ID, a.State).fix("It takes no more answers.")
	case !a.Lasts(gate, vote.At):
		return refuse(CodeApprovalExpired, a.Gate, "%s has expired.", a.ID).fix("The agent's next attempt asks again.")
	case shown != a.Digest && (vote.Approve || shown != ""):
		return refuse(CodeApprovalMismatch, a.Gate, "The action that was shown is not the one that %s asks for.", a.ID).
			fix("Look at it again with: kubectl writ approve %s", a.ID)
	case vote.Approve && vote.ByAnyOf(counted):
		return refuse(CodeDuplicateVote, a.Gate, "%s has approved %s already, and one person counts once.", vote.User, a.ID).
			fix("Ask another %s.", a.Role)
	}
	return nil
}
