package authorize

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/model"
)

// settleGrace is how long a gateway has to report, after its call's timeout.
const settleGrace = 30 * time.Second

func (ev *evaluator) checkHolds() *rejection {
	for _, operation := range ev.facts.Unsettled {
		for _, id := range ev.subjects.IDs() {
			if slices.Contains(operation.Holds(), id) {
				return ev.holdBehind(operation, id)
			}
		}
		for _, id := range ev.heldLookups() {
			// The id may have come from a result that the agent has not seen.
			if kind, _, _ := strings.Cut(id, ":"); slices.Contains(operation.Holds(), id) {
				return ev.holdBehind(operation, "the same "+kind)
			}
		}
	}
	return nil
}

// holdBehind holds a write behind an unsettled one on the same subject. An equal action may be a retry, and is answered
// as one.
func (ev *evaluator) holdBehind(operation model.Operation, subject string) *rejection {
	rej := ev.hold(operation, "Another write on "+subject)
	if rej.reason.Code != CodeOutcomeUnknown || operation.Action == ev.actionKey || !ev.since(revisionSafeDefaults) {
		return rej
	}
	ev.decision.HeldByOther = true
	rej.reason.Message = "This call was not sent. " + rej.reason.Message
	return rej.fix("This is not a denial. Tell the user that it is on hold until the earlier write has been checked with the provider. " +
		"Repeat the identical call later, unless it was meant to replace that write.")
}

func (ev *evaluator) hold(operation model.Operation, what string) *rejection {
	if operation.Owner == ev.Run.Owner.Key() {
		ev.decision.Operation = operation.ID
	}
	if operation.OutcomeAt(ev.Now) == spec.InFlight {
		return reject(spec.Hold, CodeOperationInFlight, "", "%s is being carried out now.", what).
			fix("Repeat the identical call in a moment.")
	}
	return reject(spec.Hold, CodeOutcomeUnknown, "", "%s was sent earlier, and it is not known whether it took effect.", what).
		fix(unknownFix)
}

const unknownFix = "Do not retry it, under any key, and do not tell the user that it succeeded or failed. " +
	"It must be checked with the provider."

// retried returns the operation that this call tries again, if it does.
func (ev *evaluator) retried() *model.Operation {
	if operation := ev.facts.Operation; operation != nil && operation.Outcome == spec.NotApplied {
		return operation
	}
	return nil
}

func (ev *evaluator) newOperation() *model.Operation {
	operation := &model.Operation{
		ID: model.Name("op", ev.decision.ID), Key: ev.operationKey, Call: ev.callKey, Action: ev.actionKey,
		Release: ev.Run.Owner.Release, Owner: ev.Run.Owner.Key(), Capability: ev.tool.ID, Subjects: ev.subjects, Amount: ev.amount,
		CreatedAt: ev.Now, Attempts: 1, Run: ev.Run.ID, Decision: ev.decision.ID, Executed: ev.Run.Executes != "",
		Scopes: ev.scopes(), CompensatedBy: ev.tool.Capability.Spec.CompensatedBy, Compensates: ev.Call.Compensates,
		LookedUp: ev.decision.Holds, Repeats: ev.Call.Repeats, Ties: cmp.Or(ev.customer(ev.pack), model.NoCustomer),
		Outcome: spec.InFlight, Due: DecisionPayload{Request: ev.Request, Decision: ev.decision}.Due(),
	}
	if earlier := ev.retried(); earlier != nil {
		operation.ID, operation.CreatedAt, operation.Attempts = earlier.ID, earlier.CreatedAt, earlier.Attempts+1
		operation.RetriedAt, operation.Refusals, operation.Repeats = ev.Now, earlier.Refusals, earlier.Repeats
	}
	return operation
}

// checkCompensation lets a call undo a write only if the write took effect, names this capability in compensatedBy, and
// has the same subjects.
func (ev *evaluator) checkCompensation() *rejection {
	if ev.Call.Compensates == "" {
		return nil
	}
	switch undone := ev.facts.Compensated; {
	case undone == nil || undone.Owner != ev.Run.Owner.Key():
		return refuse(CodeCompensationInvalid, "", "This run's owner made no operation %q.", ev.Call.Compensates).
			fix("Name the operation that the write's answer gave.")
	case undone.CompensatedBy != ev.tool.ID || !ev.tool.IsWrite():
		return refuse(CodeCompensationInvalid, "", "%s does not undo %s.", ev.tool.ID, undone.Capability).
			fix("%s", howToUndo(undone))
	case undone.Outcome != spec.Confirmed && undone.Outcome != spec.Partial:
		return refuse(CodeCompensationInvalid, "", "%s is %s, so there is nothing certain to undo.", undone.ID, undone.OutcomeAt(ev.Now)).
			fix("Undo it only once it is known to have taken effect.")
	case model.Disagree(undone.Subjects, ev.subjects):
		return refuse(CodeCompensationInvalid, "", "%s is about %s, and this call is about %s.",
			undone.ID, ev.describeOther(undone.Subjects, "something else"), ev.subjects).
			fix("Call again for %s.", ev.describeOther(undone.Subjects, "what that write was about"))
	case ev.facts.Compensation != nil && ev.facts.Compensation.Key != ev.operationKey:
		return undoneAlready(undone.ID, ev.facts.Compensation.ID)
	}
	return nil
}

func undoneAlready(operation, by string) *rejection {
	return refuse(CodeCompensationInvalid, "", "%s is undone by %s already.", operation, by).fix("Do not undo it again; tell the user.")
}

func howToUndo(operation *model.Operation) string {
	if operation.CompensatedBy == "" {
		return "No tool undoes it. Tell the user."
	}
	return "Call " + operation.CompensatedBy + " instead."
}
