package authorize

import (
	"cmp"
	"slices"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/person"
)

// countVotes counts the votes on a request of this call's owner. Votes that an earlier release accepted may not count now.
func (ev *evaluator) countVotes(request model.Approval, gate spec.Gate) (model.ApprovalState, []model.Vote) {
	if !ev.since(revisionSafeDefaults) {
		return request.TallyIf(gate, func(model.Vote, []model.Vote) bool { return true })
	}
	// Stored facts do not keep the requester's names, so those of the call are used.
	request.Barred = model.Requesters(ev.Run, ev.User)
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
		// An attempt may have given up because the gate had changed and needed this vote.
		approval.Execution = &model.Execution{Runs: approval.Execution.Runs}
	}
	approval.Votes = append(slices.Clone(approval.Votes), vote)
	approval.State, _ = approval.Tally(gate)
	approval.Quorum = gate.EffectiveQuorum()
	if !vote.Approve {
		approval.DeniedUntil = vote.At.Add(gate.DenialTTL.Or(model.DefaultDenialTTL))
		approval = approval.ExpiringBy(approval.DeniedUntil)
	}
	return approval, nil
}

// RefuseVote says why a vote does not count under a gate, or returns nil.
func RefuseVote(a model.Approval, gate spec.Gate, vote model.Vote, shown string) *spec.Reason {
	rej := refuseVoter(a, gate, vote)
	switch state, counted := a.Tally(gate); {
	case rej != nil:
	case a.ReplacedBy != "":
		rej = refuse(CodeApprovalClosed, a.Gate, "%s was replaced by %s, a newer request for the same action.", a.ID, a.ReplacedBy).
			fix("Answer %s instead.", a.ReplacedBy)
	case a.State == model.ApprovalRedeemed || a.State == model.ApprovalVoid || state == model.ApprovalDenied:
		rej = refuse(CodeApprovalClosed, a.Gate, "%s is already %s.", a.ID, a.State).fix("It takes no more answers.")
	case !a.Lasts(gate, vote.At):
		rej = refuse(CodeApprovalExpired, a.Gate, "%s has expired.", a.ID).fix("The agent's next attempt asks again.")
	case shown != a.Digest && (vote.Approve || shown != ""):
		rej = refuse(CodeApprovalMismatch, a.Gate, "The action that was shown is not the one that %s asks for.", a.ID).
			fix("Look at it again with: kubectl writ approve %s", a.ID)
	case vote.Approve && vote.ByAnyOf(counted):
		rej = refuse(CodeDuplicateVote, a.Gate, "%s has approved %s already, and one person counts once.", vote.User, a.ID).
			fix("Ask another %s.", a.Role)
	}
	return rej.toReason()
}

func refuseVoter(a model.Approval, gate spec.Gate, vote model.Vote) *rejection {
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

// Lift ends a denial early, or says why this person cannot. It approves nothing: the next call asks again.
func Lift(approval model.Approval, gates []spec.Gate, vote model.Vote) (model.Approval, *spec.Reason) {
	gate, rej := findGate(gates, approval.Gate, approval.Role)
	if rej == nil {
		rej = refuseVoter(approval, gate, vote)
	}
	if rej == nil && !vote.At.Before(approval.DenialEnd()) {
		rej = refuse(CodeApprovalClosed, approval.Gate, "%s is %s and refuses no call, so there is nothing to lift.",
			approval.ID, approval.StateAt(vote.At)).fix("The refusal that the agent got names the request to lift.")
	}
	if rej != nil {
		return approval, rej.toReason()
	}
	vote.Approve, vote.Lifts = false, true
	approval.State, approval.Votes = model.ApprovalLifted, append(slices.Clone(approval.Votes), vote)
	return approval.ExpiringBy(vote.At), nil
}

// checkDenials refuses arguments that a person has denied, even if they would now need no approval.
func (ev *evaluator) checkDenials() *rejection {
	if !ev.since(revisionSafeDefaults) || len(ev.facts.Approvals) == 0 {
		return nil
	}
	call := ev.asRequest()
	i := slices.IndexFunc(ev.facts.Approvals, func(approval model.Approval) bool { return approval.Refuses(call, ev.Now) })
	if i < 0 {
		return nil
	}
	denied := ev.facts.Approvals[i]
	// The record lists the evidence, although the denial applies whatever the evidence says.
	_ = ev.checkEvidence()
	if denied.Kind == model.KindOutput {
		ev.decision.Review = &Review{Request: denied.ID, State: model.ApprovalDenied}
	} else {
		ev.decision.ActionDigest, ev.decision.RequiredGates, ev.decision.Gates = ev.actionDigest(), ev.needs, deniedGate(denied)
	}
	return refuseDenied(denied, ev.denialReason(denied)).
		fix("Do not ask again; tell the user. This call is refused until %s, unless a %s lifts the denial.",
			denied.DenialEnd().Format(time.RFC3339), denied.Role)
}

// refuseDenied returns the refusal of a call whose request was denied. The caller adds the fix.
func refuseDenied(denied model.Approval, reason string) *rejection {
	switch denied.Kind {
	case model.KindEscalation:
		return refuse(CodeEscalationUpheld, denied.Rule, "A %s looked at this (%s), and it may not go ahead: %s",
			denied.Role, denied.ID, reason)
	case model.KindOutput:
		return refuse(CodeOutputDenied, denied.Gate, "A %s withheld this result (%s).", denied.Role, denied.ID)
	}
	return refuse(CodeApprovalDenied, denied.Gate, "A %s denied this action (%s): %s", denied.Role, denied.ID, reason)
}

func deniedGate(denied model.Approval) []GateOutcome {
	vote, _ := denied.Denial()
	return []GateOutcome{{denied.Gate, denied.Rule, denied.ID, model.ApprovalDenied, []model.Vote{vote}}}
}

// denialReason returns the approver's reason only to the original requester, because it is about their case.
func (ev *evaluator) denialReason(denied model.Approval) string {
	call := ev.asRequest()
	someoneElse := denied.Requester != call.Requester || (denied.Customer != "" && denied.Customer != call.Customer)
	if ev.since(revisionSafeDefaults) && someoneElse {
		return "the reason is shown only to whoever asked then."
	}
	vote, _ := denied.Denial()
	return cmp.Or(vote.Reason, "no reason was given.")
}

// RecordedAction returns the Action of a request that was stored without one, given the arguments of its call.
func RecordedAction(pin *pack.Pin, request model.Approval, args []byte) string {
	a := &Action{Request: Request{Run: &model.Run{}}, tool: pin.Tool(request.Capability)}
	decoded, _ := canon.Decode(args)
	a.args, _ = decoded.(map[string]any)
	if a.tool == nil || a.args == nil || a.identify() != nil || (request.Kind == model.KindOutput && a.tool.IsWrite()) {
		return ""
	}
	return a.actionKey
}
