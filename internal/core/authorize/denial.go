package authorize

import (
	"cmp"
	"slices"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/pack"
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

// sameAction reports whether two requests are for the same capability and arguments, about the same things.
func (a Approval) sameAction(other Approval) bool {
	equal := (a.Action != "" && a.Action == other.Action) || (a.Call != "" && a.Call == other.Call)
	return equal && !disagree(a.Subjects, other.Subjects)
}

// refuses reports whether a is a denial that stands against the call of another request. If they share a subject, it
// does whoever asks. If not, equal arguments may mean something else for each user, as "close my account" does.
func (a Approval) refuses(other Approval, now time.Time) bool {
	if !now.Before(a.DenialEnd()) || !a.sameAction(other) {
		return false
	}
	if a.Kind != KindOutput && len(a.Subjects.shared(other.Subjects)) > 0 {
		return true
	}
	sameRequester := a.Call == other.Call || person.Overlap([]string{a.Requester}, other.Barred) || (a.Kind != KindOutput && a.Scope == other.Scope)
	return sameRequester && MayBeOneCustomer(a.Customer, other.Customer)
}

// Overruled returns those of the other requests that a denial ends, as they then stand.
func (a Approval) Overruled(others []Approval, now time.Time) (ended []Approval) {
	for _, other := range others {
		// A held result is of a call that has been made, so its review neither overrules nor is overruled by an approval.
		if other.ID != a.ID && (other.Kind == KindOutput) == (a.Kind == KindOutput) && other.usable(now) && a.refuses(other, now) {
			ended = append(ended, other.ended(now))
		}
	}
	return ended
}

// Lift ends a denial early, or says why this person cannot. It approves nothing: the next call asks again.
func Lift(approval Approval, gates []spec.Gate, vote Vote) (Approval, *spec.Reason) {
	gate, found := findGate(gates, approval.Gate, approval.Role)
	if found == nil {
		found = approval.refuseVoter(gate, vote)
	}
	if found == nil && !vote.At.Before(approval.DenialEnd()) {
		found = refuse(CodeApprovalClosed, approval.Gate, "%s is %s and refuses no call, so there is nothing to lift.",
			approval.ID, approval.StateAt(vote.At)).fix("The refusal that the agent got names the request to lift.")
	}
	if found != nil {
		return approval, found.because()
	}
	vote.Approve, vote.Lifts = false, true
	approval.State, approval.Votes = ApprovalLifted, append(slices.Clone(approval.Votes), vote)
	return approval.expiringBy(vote.At), nil
}

// checkDenials refuses arguments that a person has denied, even if they would now need no approval.
func (j *judge) checkDenials() *finding {
	if !j.since(revisionSafeDefaults) || len(j.facts.Approvals) == 0 {
		return nil
	}
	call := j.asRequest()
	i := slices.IndexFunc(j.facts.Approvals, func(approval Approval) bool { return approval.refuses(call, j.Now) })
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
	case KindEscalation:
		found = refuse(CodeEscalationUpheld, denied.Rule, "A %s looked at this (%s), and it may not go ahead: %s", denied.Role, denied.ID, reason)
	case KindOutput:
		found = refuse(CodeOutputDenied, denied.Gate, "A %s withheld this result (%s).", denied.Role, denied.ID)
	}
	if denied.Kind == KindOutput {
		j.decision.Review = &Review{Request: denied.ID, State: ApprovalDenied}
	} else {
		j.decision.ActionDigest, j.decision.Demands = j.actionDigest(), j.needs
		j.decision.Gates = []GateOutcome{{Gate: denied.Gate, Rule: denied.Rule, Approval: denied.ID, State: ApprovalDenied, Votes: []Vote{vote}}}
	}
	return found.fix("Do not ask again; tell the user. This call is refused until %s, unless a %s lifts the denial.",
		denied.DenialEnd().Format(time.RFC3339), denied.Role)
}

// denialReason keeps an approver's words, which are about the requester's case, from anyone else.
func (j *judge) denialReason(denied Approval) string {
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
	return Digest("action", a.tool.ID, a.argsDigest)
}

// RecordedAction returns the Action of a request that was stored without one, given the arguments of its call.
func RecordedAction(pin *pack.Pin, request Approval, args []byte) string {
	a := &Action{Request: Request{Run: &Run{}}, tool: pin.Tool(request.Capability)}
	decoded, _ := canon.Decode(args)
	a.args, _ = decoded.(map[string]any)
	if a.tool == nil || a.args == nil || a.identify() != nil || (request.Kind == KindOutput && a.tool.IsWrite()) {
		return ""
	}
	return a.approvalAction()
}
