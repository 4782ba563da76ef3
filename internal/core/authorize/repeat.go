package authorize

import (
	"slices"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/model"
)

// RepeatTool is the tool with which a model sends an earlier write again on purpose.
const RepeatTool = "writ_repeat"

const defaultRepeatWindow = 24 * time.Hour

// checkOwnRepeat answers a caller's own earlier write before policy runs, since that write
// has often changed what policy would say. Any other caller must pass policy to learn of it.
func (j *judge) checkOwnRepeat() *finding {
	if earlier := j.facts.Operation; earlier != nil && earlier.Call != j.callKey {
		return refuse(CodeIdempotencyConflict, "", "This idempotency key belongs to another call.").
			fix("Repeat a call unchanged to get its result. A different action needs a new key.")
	}
	return j.findRepeat(func(earlier model.Operation) bool { return !j.since(revisionSafeDefaults) || j.isCallers(earlier) })
}

// checkRepeat answers a write that was made before, whoever asks.
func (j *judge) checkRepeat() *finding {
	if j.Call.Repeats != "" && j.facts.Operation == nil {
		return refuse(CodeRepeatInvalid, "", "%s is not a write of yours with this tool, these arguments and this idempotency key.", j.Call.Repeats).
			fix("Make the call without naming an operation. If it was made before, the answer names the one to repeat.")
	}
	return j.findRepeat(func(model.Operation) bool { return true })
}

// isCallers reports whether the caller has shown that it is the one who made an operation.
// An owner with no user stands for everyone that an agent serves, so it shows nothing by itself.
func (j *judge) isCallers(earlier model.Operation) bool {
	identified := j.Run.Owner.User != "" || j.ties(j.pack) != untied || j.key != "" || earlier.Executed
	return earlier.Run == j.Run.ID || (identified && OwnsOperation(earlier, j.pack, j.Request))
}

func (j *judge) findRepeat(mayTell func(model.Operation) bool) *finding {
	if !j.tool.IsWrite() || (j.key == "" && j.tool.Capability.Spec.Repeats() == spec.RepeatsUnchecked) {
		return nil
	}
	if earlier := j.facts.Operation; earlier != nil && mayTell(*earlier) {
		if found := j.answerFrom(*earlier); found != nil {
			return found
		}
	}
	for _, other := range j.facts.Unsettled {
		if other.Action == j.actionKey && other.OutcomeAt(j.Now) == spec.Unknown && mayTell(other) {
			return j.hold(other, "The same action")
		}
	}
	return nil
}

// answerFrom answers the call from the latest operation that equals it, or returns nil if the call is to be sent.
func (j *judge) answerFrom(earlier model.Operation) *finding {
	switch outcome := earlier.OutcomeAt(j.Now); {
	case outcome == spec.InFlight, outcome == spec.Unknown:
		return j.hold(earlier, "This call")
	case !j.since(revisionSafeDefaults):
		return j.answerByGuess(earlier)
	case outcome == spec.NotApplied:
		return j.checkRetry(earlier)
	case j.Call.Repeats == earlier.ID:
		return j.checkDeliberate(earlier)
	case j.key == "" && j.Call.Repeats == "" && j.isAnotherWrite(earlier):
		return nil
	case j.key == "" && earlier.Ties != "" && !OwnsOperation(earlier, j.pack, j.Request):
		return j.refuseUnattributed(earlier)
	case outcome == spec.Failed:
		return j.resendOrRefuse(earlier, "An equal call was sent at %s as %s, and the tool reported an error.", "Correct the call.")
	case j.key != "" && j.Call.Repeats == "", j.facts.Compensation != nil, !j.facts.Overtaken && !j.subjectsChangedSince(earlier):
		return j.repeat(earlier)
	}
	return j.resendOrRefuse(earlier, "An equal call took effect at %s as %s, and other writes have come since.",
		"If you were only retrying that call, it is done.")
}

// answerByGuess is the rule before revisionSafeDefaults, which took an equal write for a new one once a subject had changed.
func (j *judge) answerByGuess(earlier model.Operation) *finding {
	recent := j.inWindow(earlier) && (earlier.Executed || !j.subjectsChangedSince(earlier))
	if earlier.Outcome != spec.NotApplied && (j.key != "" || j.facts.Compensation != nil || recent) {
		return j.repeat(earlier)
	}
	return nil
}

// isAnotherWrite reports whether an equal write with no key is plainly not a retry of the earlier one.
func (j *judge) isAnotherWrite(earlier model.Operation) bool {
	undoesAnother := j.Call.Compensates != "" && earlier.Compensates != "" && j.Call.Compensates != earlier.Compensates
	return j.facts.Compensation == nil && (undoesAnother || !j.inWindow(earlier))
}

func (j *judge) inWindow(earlier model.Operation) bool {
	return j.Now.Sub(earlier.SettledAt) < j.tool.Capability.Spec.Idempotency.Window.Or(defaultRepeatWindow)
}

func (j *judge) subjectsChangedSince(earlier model.Operation) bool {
	return slices.ContainsFunc(j.subjects.IDs(), func(id string) bool { return j.facts.Subjects[id].Version != earlier.Versions[id] })
}

// mayResend reports whether an equal write goes out without the agent's saying that it means it. One whose
// result the agent was told to collect by calling again does not, since that call asks for no second write.
func (j *judge) mayResend(earlier model.Operation) bool {
	collects := earlier.Executed || j.tool.Binding.ReviewGate != ""
	return j.key == "" && j.Call.Repeats == "" && !collects && j.tool.Capability.Spec.Repeats() == spec.RepeatsSafe
}

// checkRetry lets a write that was not applied be tried again. A deliberate repeat stays one:
// a plain call may be a late retry of the write that it repeats.
func (j *judge) checkRetry(earlier model.Operation) *finding {
	switch named := j.Call.Repeats; {
	case named == earlier.ID, named == earlier.Repeats, j.mayResend(earlier), named == "" && j.key == "" && j.isAnotherWrite(earlier):
		return nil
	}
	j.decision.Operation = earlier.ID
	return refuse(CodeAlreadySent, "", "Nothing was sent now. An equal call was sent earlier, and the last attempt to repeat it, %s, was not applied.", earlier.ID).
		fix("%s", j.howToRepeat(earlier.ID))
}

func (j *judge) checkDeliberate(earlier model.Operation) *finding {
	switch {
	case j.facts.Compensation != nil:
		return undoneAlready(j.Call.Compensates, j.facts.Compensation.ID)
	case j.keyArgument() != "":
		return refuse(CodeRepeatInvalid, "", "The provider sees the idempotency key of %s, and would take the same key for a retry.", earlier.ID).
			fix("%s", j.howToRepeat(earlier.ID))
	}
	return nil
}

// refuseUnattributed answers an equal write where only one of the two runs had logged in, so that it may be the same customer's or another's.
func (j *judge) refuseUnattributed(earlier model.Operation) *finding {
	if j.mayResend(earlier) {
		return nil
	}
	j.decision.Operation = earlier.ID
	return refuse(CodeAlreadySent, "", "Nothing was sent now. Another conversation made an equal call, and nothing shows whether it was for the same person.").
		fix(`If you are retrying it, log in as you did then, and call again. If this is a new request, call %s with {"operation": %q, "arguments": THE SAME ARGUMENTS}.`,
			RepeatTool, earlier.ID)
}

func (j *judge) resendOrRefuse(earlier model.Operation, happened, advice string) *finding {
	if j.mayResend(earlier) {
		return nil
	}
	review := j.giveResult(earlier)
	return refuse(CodeAlreadySent, "", "Nothing was sent now. "+happened+"%s", earlier.SettledAt.Format(time.RFC3339), earlier.ID, review).
		fix("%s %s", advice, j.howToRepeat(earlier.ID))
}

func (j *judge) repeat(earlier model.Operation) *finding {
	review := j.giveResult(earlier)
	return find(spec.Repeat, CodeRepeat, "", "This was done at %s, and was not sent again.%s", earlier.SettledAt.Format(time.RFC3339), review).
		fix("%s", j.howToRepeat(earlier.ID))
}

// giveResult has the answer carry an operation's stored result. It returns a sentence about its review, if that still holds it.
func (j *judge) giveResult(earlier model.Operation) (review string) {
	j.decision.Operation = earlier.ID
	if hold := j.held(earlier.Decision); hold != nil && j.decision.Released == nil {
		review = " The review of its result, " + hold.ID + ", is " + string(j.decision.Review.State) + "."
	}
	j.changes.Progress = afterReading(j.changes.Progress, j.pack, j.tool)
	j.changes.Progress.Redacted = j.changes.Progress.Redacted || earlier.Redacted
	return review
}

func (a *Action) howToRepeat(operation string) string {
	if name := a.keyArgument(); name != "" {
		return "To send it again on purpose, use a new " + name + "."
	}
	return "To send it again on purpose, call " + RepeatTool + ` with {"operation": "` + operation + `"}.`
}
