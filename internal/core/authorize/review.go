package authorize

import (
	"cmp"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/model"
)

// Review is where the hold on a result stands, as a later call found it.
type Review struct {
	Request string              `json:"request"`
	State   model.ApprovalState `json:"state"`
	// Reviewers are those who released it.
	Reviewers []string `json:"reviewers,omitempty"`
}

// audience digests who would be given a result now, and under what.
func (a *Action) audience() string {
	user, _ := canon.Digest(a.User)
	return model.Digest(a.Run.Owner.Key(), user, a.pin.Digest, a.Authority)
}

// confinement digests the subjects that the run is confined to.
func (a *Action) confinement() string {
	return model.Digest(cmp.Or(a.Run.Grant, &model.Grant{}).Subjects.String(), a.Run.Tied(a.Progress).String())
}

// checkReviewGate sends nothing whose result nobody could release.
func (j *judge) checkReviewGate() *finding {
	id := j.tool.Binding.ReviewGate
	if id == "" {
		return nil
	}
	_, found := findGate(j.facts.Gates, id, j.role(id))
	return found
}

// hold keeps a result from the agent, and asks for its review.
func (o *Observation) hold(state SettleState, settlement *Settlement, changes *Changes) {
	id, request := o.tool.Binding.ReviewGate, o.claim.Request
	reason := spec.Reason{Code: CodeOutputHeld, Rule: id, Message: "The call did not succeed, and results of this tool are shown only after review."}
	if found := o.shortfall(); found != nil {
		reason.Fix = found.reason.Fix
	}
	// The claim's facts had the gate, unless this is a replay under another pack.
	gate, unusable := findGate(o.claim.Facts.Gates, id, o.pack.Gates[id].RequiredApproverRole)
	if action := Prepare(o.pin, request); unusable == nil && action.tool != nil && (o.outcome == spec.Confirmed || o.outcome == spec.Partial) {
		j := action.newJudge(Facts{})
		j.Now, j.Seq = state.Now, state.Seq
		content := model.Digest(string(o.result.Value), string(o.result.Content))
		held := j.request(model.KindOutput, model.Digest("writ.output.v1", j.decision.ID, j.audience(), j.confinement(), content), Demand{id, o.tool.ID}, gate)
		held.State, held.Quorum, held.Audience, held.Confinement = model.ApprovalPending, gate.Needs(), j.audience(), j.confinement()
		changes.Approvals, settlement.Held = append(changes.Approvals, held), held.ID
		reason.Message = "A " + held.Role + " must review it first, as request " + held.ID + "."
		reason.Fix = "Tell the user, and repeat the identical call later. It is not sent again, and gets the result once that is released."
	}
	settlement.Verdict, settlement.Reason = spec.Withhold, o.withholding(reason)
}

// held finds the hold on this call's result, of the given decision or else of any, and notes where it stands.
func (j *judge) held(decision string) *model.Approval {
	for _, hold := range slices.Backward(j.facts.Approvals) {
		if hold.Kind != model.KindOutput || hold.Call != j.callKey || hold.State == model.ApprovalVoid ||
			(decision == "" && hold.State == model.ApprovalRedeemed) || (decision != "" && hold.Decision != decision) {
			continue
		}
		if hold.Confinement != j.confinement() && hold.State != model.ApprovalDenied {
			// It stays for a run about the same subjects, which this one may yet become.
			continue
		}
		if hold.Audience != j.audience() && hold.State != model.ApprovalDenied {
			hold.State = model.ApprovalVoid
			j.changes.Approvals = append(j.changes.Approvals, hold)
			continue
		}
		gate, unusable := findGate(j.facts.Gates, hold.Gate, hold.Role)
		if !hold.Lasts(gate, j.Now) {
			continue
		}
		state, votes := j.countVotes(hold, gate)
		j.decision.Review = &Review{Request: hold.ID, State: state}
		if state == model.ApprovalApproved && unusable == nil {
			j.release(hold, votes)
		}
		return &hold
	}
	return nil
}

func (j *judge) release(hold model.Approval, votes []model.Vote) {
	for _, vote := range votes {
		j.decision.Review.Reviewers = append(j.decision.Review.Reviewers, vote.User)
	}
	hold.State, hold.RedeemedBy = model.ApprovalRedeemed, j.decision.ID
	j.changes.Approvals, j.decision.Released = append(j.changes.Approvals, hold), &Place{Run: hold.Run, Entry: hold.Entry, Decision: hold.Decision}
}

// Place is where a call's result is.
type Place struct {
	Run      string `json:"run"`
	Entry    int64  `json:"entry"`
	Decision string `json:"decision"`
}

// checkHeldRead answers a read whose result is held from that result, once policy has allowed it again.
func (j *judge) checkHeldRead() *finding {
	if j.tool.IsWrite() {
		return nil
	}
	hold := j.held("")
	switch {
	case hold == nil:
		return nil
	case j.decision.Released != nil:
		j.changes.Progress = afterReading(j.changes.Progress, j.pack, j.tool)
		// The hold does not say whether its result has a redaction's marker.
		j.changes.Progress.Redacted = true
		return find(spec.Repeat, CodeOutputReleased, hold.Gate, "This is the result that %s released.", strings.Join(j.decision.Review.Reviewers, " and ")).
			fix("To read afresh, call again.")
	case j.decision.Review.State == model.ApprovalDenied:
		return refuse(CodeOutputDenied, hold.Gate, "A %s withheld this result (%s).", hold.Role, hold.ID).fix("That is final. Do not ask again; tell the user.")
	}
	j.stopClock(*hold)
	return find(spec.Pending, CodeOutputHeld, hold.Gate, "Nothing was sent again: the result waits for a %s to review it, as request %s.", hold.Role, hold.ID).
		fix("Tell the user, and repeat the identical call later.")
}
