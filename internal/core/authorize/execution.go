package authorize

import (
	"maps"
	"slices"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
)

// Rereads returns the places of the calls whose results were a decision's current evidence, in order.
// It is false if one was a write, which cannot be made again.
func Rereads(pin *pack.Pin, judgement DecisionPayload) (claims []int64, ok bool) {
	j := Prepare(pin, judgement.Request).newJudge(judgement.Facts)
	if j.selectEvidence() != nil {
		return nil, false
	}
	places := map[int64]bool{}
	for _, held := range j.evidence {
		switch {
		case held.outdated != "":
		case !pin.Tool(held.Capability).IsWrite():
			places[held.Claim] = true
		case held.Met:
			return nil, false
		}
	}
	return slices.Sorted(maps.Keys(places)), true
}

// Executing returns the run in which a gateway makes some calls, of which the last is the one that was approved.
// It acts for the asking run's owner, on the claims that came with the request, and for no longer than the approval lasts.
func Executing(pin *pack.Pin, id string, asked DecisionPayload, approval model.Approval, calls []Call, now time.Time) (*model.Run, *Opening, *spec.Reason) {
	run := *asked.Request.Run
	run.Executes, run.Continues, run.ID, run.OpenedAt = approval.ID, run.ID, id, now
	run.Budget.ToolCalls, run.Budget.WallClock = int64(len(calls)), min(run.Budget.WallClock, approval.ExpiresAt.Sub(now))
	// It starts having read nothing: each of its calls was cleared for all that the asking run had read by then.
	run.About, run.Inherited = approval.Subjects, model.Progress{Subjects: asked.Request.Progress.Subjects}
	opening := &Opening{User: asked.Request.User, Stated: asked.Request.Opening.Stated, Calls: calls}
	compiled, reason := Compile(pin, &run, opening, nil)
	if reason != nil {
		return nil, nil, reason
	}
	run.ContextHash, run.Memories = compiled.ContextLedger.CompiledContextHash, 0
	return &run, opening, nil
}

// checkExecution lets a gateway send what was approved and nothing else, even if that would now need no approval.
func (j *judge) checkExecution() *finding {
	if j.Run.Executes == "" || !j.tool.IsWrite() {
		return nil
	}
	i := slices.IndexFunc(j.facts.Approvals, func(approval model.Approval) bool { return approval.ID == j.Run.Executes })
	if i < 0 {
		return refuse(CodeApprovalExpired, "", "%s has expired.", j.Run.Executes)
	}
	approval := j.facts.Approvals[i]
	gate, unusable := findGate(j.facts.Gates, approval.Gate, approval.Role)
	switch {
	case unusable != nil:
		return unusable
	case approval.Digest != j.decision.ActionDigest:
		return refuse(CodeApprovalMismatch, approval.Rule, "The evidence or the destination has changed since %s was asked for.", approval.ID)
	case !j.mayUse(approval, gate):
		return refuse(CodeApprovalClosed, approval.Rule, "%s is no longer good.", approval.ID)
	}
	return nil
}
