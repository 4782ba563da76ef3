package authorize

import (
	"slices"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/model"
)

// settleGrace is how long a gateway has to report, after its call's timeout.
const settleGrace = 30 * time.Second

// Due is when a claim that has not settled is overdue.
func (j DecisionPayload) Due() time.Time {
	return j.Decision.SendBy.Add(j.Request.Timeout + settleGrace)
}

func (j *judge) checkHolds() *finding {
	for _, operation := range j.facts.Unsettled {
		for _, id := range j.subjects.IDs() {
			if slices.Contains(operation.Holds(), id) {
				return j.holdBehind(operation, id)
			}
		}
	}
	return nil
}

// holdBehind holds a write for an unsettled one on the same subject. An equal action may be a retry, and is answered as one.
func (j *judge) holdBehind(operation model.Operation, subject string) *finding {
	found := j.hold(operation, "Another write on "+subject)
	if found.reason.Code != CodeOutcomeUnknown || operation.Action == j.actionKey || !j.since(revisionSafeDefaults) {
		return found
	}
	j.decision.HeldByOther = true
	found.reason.Message = "This call was not sent. " + found.reason.Message
	return found.fix("This is not a denial. Tell the user that it is on hold until the earlier write has been checked with the provider. " +
		"Repeat the identical call later, unless it was meant to replace that write.")
}

func (j *judge) hold(operation model.Operation, what string) *finding {
	if operation.Owner == j.Run.Owner.Key() {
		j.decision.Operation = operation.ID
	}
	if operation.OutcomeAt(j.Now) == spec.InFlight {
		return find(spec.Hold, CodeOperationInFlight, "", "%s is being carried out now.", what).
			fix("Repeat the identical call in a moment.")
	}
	return find(spec.Hold, CodeOutcomeUnknown, "", "%s was sent earlier, and it is not known whether it took effect.", what).
		fix(unknownFix)
}

const unknownFix = "Do not retry it, under any key, and do not tell the user that it succeeded or failed. It must be checked with the provider."

// retried returns the operation that this call tries again, if it does.
func (j *judge) retried() *model.Operation {
	if operation := j.facts.Operation; operation != nil && operation.Outcome == spec.NotApplied {
		return operation
	}
	return nil
}

func (j *judge) newOperation() *model.Operation {
	operation := &model.Operation{
		ID: model.Name("op", j.decision.ID), Key: j.operationKey, Call: j.callKey, Action: j.actionKey,
		Release: j.Run.Owner.Release, Owner: j.Run.Owner.Key(), Capability: j.tool.ID, Subjects: j.subjects, Amount: j.amount,
		CreatedAt: j.Now, Attempts: 1, Run: j.Run.ID, Decision: j.decision.ID, Executed: j.Run.Executes != "",
		Scopes: j.scopes(), CompensatedBy: j.tool.Capability.Spec.CompensatedBy, Compensates: j.Call.Compensates,
		Repeats: j.Call.Repeats, Ties: j.ties(j.pack),
		Outcome: spec.InFlight, Due: DecisionPayload{Request: j.Request, Decision: j.decision}.Due(),
	}
	if earlier := j.retried(); earlier != nil {
		operation.ID, operation.CreatedAt, operation.Attempts = earlier.ID, earlier.CreatedAt, earlier.Attempts+1
		operation.RetriedAt, operation.Refusals, operation.Repeats = j.Now, earlier.Refusals, earlier.Repeats
	}
	return operation
}
