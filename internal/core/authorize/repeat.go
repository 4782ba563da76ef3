package authorize

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/model"
)

// RepeatTool is the tool with which a model sends an earlier write again on purpose.
const RepeatTool = "writ_repeat"

const defaultRepeatWindow = 24 * time.Hour

// checkOwnRepeat answers a repeat of the caller's own write before policy runs, because that write has often changed
// what policy would say. Any other caller must pass policy first.
func (ev *evaluator) checkOwnRepeat() *rejection {
	if earlier := ev.facts.Operation; earlier != nil && earlier.Call != ev.callKey {
		return refuse(CodeIdempotencyConflict, "", "This idempotency key belongs to another call.").
			fix("Repeat a call unchanged to get its result. A different action needs a new key.")
	}
	return ev.findRepeat(func(earlier model.Operation) bool { return !ev.since(revisionSafeDefaults) || ev.isCallers(earlier) })
}

// checkRepeat answers a write that was made before, whoever asks.
func (ev *evaluator) checkRepeat() *rejection {
	if ev.Call.Repeats != "" && ev.facts.Operation == nil {
		return refuse(CodeRepeatInvalid, "",
			"%s is not a write of yours with this tool, these arguments and this idempotency key.", ev.Call.Repeats).
			fix("Make the call without naming an operation. If it was made before, the answer names the one to repeat.")
	}
	return ev.findRepeat(func(model.Operation) bool { return true })
}

// isCallers reports whether the caller has shown that it made an operation. An owner with no user stands for everyone
// that an agent serves, so the owner alone does not show that.
func (ev *evaluator) isCallers(earlier model.Operation) bool {
	identified := ev.Run.Owner.User != "" || ev.customer(ev.pack) != "" || ev.key != "" || earlier.Executed
	return earlier.Run == ev.Run.ID || (identified && OwnsOperation(earlier, ev.pack, ev.Request))
}

func (ev *evaluator) findRepeat(visible func(model.Operation) bool) *rejection {
	if !ev.tool.IsWrite() || (ev.key == "" && ev.tool.Capability.Spec.Repeats() == spec.RepeatsUnchecked) {
		return nil
	}
	if earlier := ev.facts.Operation; earlier != nil && visible(*earlier) {
		if rej := ev.answerFrom(*earlier); rej != nil {
			return rej
		}
	}
	for _, other := range ev.facts.Unsettled {
		if other.Action == ev.actionKey && other.OutcomeAt(ev.Now) == spec.Unknown && visible(other) {
			return ev.hold(other, "The same action")
		}
	}
	return nil
}

// answerFrom answers the call from the latest operation that equals it, or returns nil if the call is to be sent.
func (ev *evaluator) answerFrom(earlier model.Operation) *rejection {
	switch outcome := earlier.OutcomeAt(ev.Now); {
	case outcome == spec.InFlight, outcome == spec.Unknown:
		return ev.hold(earlier, "This call")
	case !ev.since(revisionSafeDefaults):
		return ev.answerLegacy(earlier)
	case outcome == spec.NotApplied:
		return ev.checkRetry(earlier)
	case ev.Call.Repeats == earlier.ID:
		return ev.checkDeliberate(earlier)
	case ev.key == "" && ev.Call.Repeats == "" && ev.isAnotherWrite(earlier):
		return nil
	case ev.key == "" && earlier.Ties != "" && !OwnsOperation(earlier, ev.pack, ev.Request):
		return ev.refuseUnattributed(earlier)
	case outcome == spec.Failed:
		return ev.resendOrRefuse(earlier, "An equal call was sent at %s as %s, and the tool reported an error.", "Correct the call.")
	case ev.key != "" && ev.Call.Repeats == "", ev.facts.Compensation != nil, !ev.facts.Overtaken && !ev.subjectsChangedSince(earlier):
		return ev.repeat(earlier)
	}
	return ev.resendOrRefuse(earlier, "An equal call took effect at %s as %s, and other writes have come since.",
		"If you were only retrying that call, it is done.")
}

// answerLegacy is the rule before revisionSafeDefaults, which took an equal write for a new one once a subject had changed.
func (ev *evaluator) answerLegacy(earlier model.Operation) *rejection {
	recent := ev.inWindow(earlier) && (earlier.Executed || !ev.subjectsChangedSince(earlier))
	if earlier.Outcome != spec.NotApplied && (ev.key != "" || ev.facts.Compensation != nil || recent) {
		return ev.repeat(earlier)
	}
	return nil
}

// isAnotherWrite reports whether an equal write with no key is plainly not a retry of the earlier one.
func (ev *evaluator) isAnotherWrite(earlier model.Operation) bool {
	undoesAnother := ev.Call.Compensates != "" && earlier.Compensates != "" && ev.Call.Compensates != earlier.Compensates
	return ev.facts.Compensation == nil && (undoesAnother || !ev.inWindow(earlier))
}

func (ev *evaluator) inWindow(earlier model.Operation) bool {
	return ev.Now.Sub(earlier.SettledAt) < ev.tool.Capability.Spec.Idempotency.Window.Or(defaultRepeatWindow)
}

func (ev *evaluator) subjectsChangedSince(earlier model.Operation) bool {
	return slices.ContainsFunc(ev.subjects.IDs(), func(id string) bool { return ev.facts.Subjects[id].Version != earlier.Versions[id] })
}

// mayResend reports whether an equal write is sent even though the agent did not ask for a repeat. It is not if the
// agent was told to call again to collect a result.
func (ev *evaluator) mayResend(earlier model.Operation) bool {
	collects := earlier.Executed || ev.tool.Binding.ReviewGate != ""
	return ev.key == "" && ev.Call.Repeats == "" && !collects && ev.tool.Capability.Spec.Repeats() == spec.RepeatsSafe
}

// checkRetry lets a write that was not applied be tried again. A deliberate repeat stays one:
// a plain call may be a late retry of the write that it repeats.
func (ev *evaluator) checkRetry(earlier model.Operation) *rejection {
	switch named := ev.Call.Repeats; {
	case named == earlier.ID, named == earlier.Repeats, ev.mayResend(earlier), named == "" && ev.key == "" && ev.isAnotherWrite(earlier):
		return nil
	}
	ev.decision.Operation = earlier.ID
	return refuse(CodeAlreadySent, "", "Nothing was sent now. "+
		"An equal call was sent earlier, and the last attempt to repeat it, %s, was not applied.", earlier.ID).
		fix("%s", ev.howToRepeat(earlier.ID))
}

func (ev *evaluator) checkDeliberate(earlier model.Operation) *rejection {
	switch {
	case ev.facts.Compensation != nil:
		return undoneAlready(ev.Call.Compensates, ev.facts.Compensation.ID)
	case ev.keyArgument() != "":
		return refuse(CodeRepeatInvalid, "",
			"The provider sees the idempotency key of %s, and would take the same key for a retry.", earlier.ID).
			fix("%s", ev.howToRepeat(earlier.ID))
	}
	return nil
}

// refuseUnattributed answers an equal write when only one of the two runs had logged in, so the customer may or may not
// be the same.
func (ev *evaluator) refuseUnattributed(earlier model.Operation) *rejection {
	if ev.mayResend(earlier) {
		return nil
	}
	ev.decision.Operation = earlier.ID
	return refuse(CodeAlreadySent, "", "Nothing was sent now. "+
		"Another conversation made an equal call, and nothing shows whether it was for the same person.").
		fix(`If you are retrying it, log in as you did then, and call again. `+
			`If this is a new request, call %s with {"operation": %q, "arguments": THE SAME ARGUMENTS}.`,
			RepeatTool, earlier.ID)
}

func (ev *evaluator) resendOrRefuse(earlier model.Operation, happened, advice string) *rejection {
	if ev.mayResend(earlier) {
		return nil
	}
	review := ev.giveResult(earlier)
	return refuse(CodeAlreadySent, "", "Nothing was sent now. "+happened+"%s", earlier.SettledAt.Format(time.RFC3339), earlier.ID, review).
		fix("%s %s", advice, ev.howToRepeat(earlier.ID))
}

func (ev *evaluator) repeat(earlier model.Operation) *rejection {
	review := ev.giveResult(earlier)
	return reject(spec.Repeat, CodeRepeat, "", "This was done at %s, and was not sent again.%s",
		earlier.SettledAt.Format(time.RFC3339), review).
		fix("%s", ev.howToRepeat(earlier.ID))
}

// giveResult makes the answer carry an operation's stored result. If the result is still held, it returns a sentence
// about the review.
func (ev *evaluator) giveResult(earlier model.Operation) (review string) {
	ev.decision.Operation = earlier.ID
	if hold := ev.findHold(earlier.Decision); hold != nil && ev.decision.Released == nil {
		review = " The review of its result, " + hold.ID + ", is " + string(ev.decision.Review.State) + "."
	}
	ev.changes.Progress = afterReading(ev.changes.Progress, ev.pack, ev.tool, earlier.Redacted)
	return review
}

func (a *Action) howToRepeat(operation string) string {
	if name := a.keyArgument(); name != "" {
		return "To send it again on purpose, use a new " + name + "."
	}
	return "To send it again on purpose, call " + RepeatTool + ` with {"operation": "` + operation + `"}.`
}

// keyPath returns where a call's arguments hold its idempotency key, or nil. An argument may itself have a dot in its name.
func (r Request) keyPath(name string, args map[string]any) []string {
	if args[name] != nil {
		return []string{name}
	}
	path := strings.Split(name, ".")
	if key, _ := canon.Get(args, path); key == nil || !r.since(revisionSafeDefaults) {
		return nil
	}
	return path
}

// keyArgument names the argument that holds this call's idempotency key, if one does.
func (a *Action) keyArgument() string {
	return strings.Join(a.keyPath(a.tool.Capability.Spec.Idempotency.KeyArgument, a.args), ".")
}

// without returns a copy of an object that lacks the field at a path.
func without(object map[string]any, path []string) map[string]any {
	rest := maps.Clone(object)
	if inner, isObject := rest[path[0]].(map[string]any); isObject && len(path) > 1 {
		rest[path[0]] = without(inner, path[1:])
	} else if len(path) == 1 {
		delete(rest, path[0])
	}
	return rest
}
