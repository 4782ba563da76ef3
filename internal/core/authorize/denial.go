package authorize

import (
	"cmp"
	"slices"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
)

// Lift ends a denial early, or says why this person cannot. It approves nothing: the next call asks again.
func Lift(approval model.Approval, gates []spec.Gate, vote model.Vote) (model.Approval, *spec.Reason) {
	gate, found := findGate(gates, approval.Gate, approval.Role)
	if found == nil {
		found = refuseVoter(approval, gate, vote)
	}
	if found == nil && !vote.At.Before(approval.DenialEnd()) {
		found = refuse(CodeApprovalClosed, approval.Gate, "%s is %s and refuses no call, so there is nothing to lift.",
			approval.ID, approval.StateAt(vote.At)).fix("The refusal that the agent got names the request to lift.")
	}
	if found != nil {
		return approval, found.because()
	}
	vote.Approve, vote.Lifts = false, true
	approval.State, approval.Votes = model.ApprovalLifted, append(slices.Clone(approval.Votes), vote)
	return approval.ExpiringBy(vote.At), nil
}

// checkDenials refuses arguments that a person has denied, even if they would now need no approval.
func (j *judge) checkDenials() *finding {
	if !j.since(revisionSafeDefaults) || len(j.facts.Approvals) == 0 {
		return nil
	}
	call := j.asRequest()
	i := slices.IndexFunc(j.facts.Approvals, func(approval model.Approval) bool { return approval.Refuses(call, j.Now) })
	if i < 0 {
		return nil
	}
	denied := j.facts.Approvals[i]
	vote, _ := denied.Denial()
	reason := j.denialReason(denied)
	// The record names the evidence, though the denial holds whatever that is.
	_ = j.checkEvidence()
	found := refuse(CodeApprovalDenied, denied.Gate, "A %s denied this action (%s): %s", denied.Role, denied.ID, reason)
	switch denied.Kind {
	case model.KindEscalation:
		found = refuse(CodeEscalationUpheld, denied.Rule, "A %s looked at this (%s), and it may not go ahead: %s", denied.Role, denied.ID, reason)
	case model.KindOutput:
		found = refuse(CodeOutputDenied, denied.Gate, "A %s withheld this result (%s).", denied.Role, denied.ID)
	}
	if denied.Kind == model.KindOutput {
		j.decision.Review = &Review{Request: denied.ID, State: model.ApprovalDenied}
	} else {
		j.decision.ActionDigest, j.decision.Demands = j.actionDigest(), j.needs
		j.decision.Gates = []GateOutcome{{Gate: denied.Gate, Rule: denied.Rule, Approval: denied.ID, State: model.ApprovalDenied, Votes: []model.Vote{vote}}}
	}
	return found.fix("Do not ask again; tell the user. This call is refused until %s, unless a %s lifts the denial.",
		denied.DenialEnd().Format(time.RFC3339), denied.Role)
}

// denialReason keeps an approver's words, which are about the requester's case, from anyone else.
func (j *judge) denialReason(denied model.Approval) string {
	call := j.asRequest()
	if j.since(revisionSafeDefaults) && (denied.Requester != call.Requester || (denied.Customer != "" && denied.Customer != call.Customer)) {
		return "the reason is shown only to whoever asked then."
	}
	vote, _ := denied.Denial()
	return cmp.Or(vote.Reason, "no reason was given.")
}

// approvalAction is what a denial refuses: the capability, and the arguments without their idempotency key.
func (a *Action) approvalAction() string {
	if a.tool.IsWrite() {
		return a.actionKey
	}
	return model.Digest("action", a.tool.ID, a.argsDigest)
}

// RecordedAction returns the Action of a request that was stored without one, given the arguments of its call.
func RecordedAction(pin *pack.Pin, request model.Approval, args []byte) string {
	a := &Action{Request: Request{Run: &model.Run{}}, tool: pin.Tool(request.Capability)}
	decoded, _ := canon.Decode(args)
	a.args, _ = decoded.(map[string]any)
	if a.tool == nil || a.args == nil || a.identify() != nil || (request.Kind == model.KindOutput && a.tool.IsWrite()) {
		return ""
	}
	return a.approvalAction()
}
