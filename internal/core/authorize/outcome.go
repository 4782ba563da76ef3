package authorize

import (
	"fmt"
	"slices"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack"
)

const statusAccepted, statusUnauthorized, statusTimeout, statusTooEarly, statusTooManyRequests = 202, 401, 408, 425, 429

var (
	appliedStatuses = []int{200, 201, 204}
	// Before revisionSafeDefaults, only these statuses proved that nothing was done.
	earlierNotAppliedStatuses = []int{400, 401, 403, 404, 405, 413, 415, 422, 429}
)

// classify says what a result proves, by the Capability's rules and then by the defaults. data holds the call's args and result.
func (o *Observation) classify(data map[string]any) spec.Outcome {
	capability, result := o.tool.Capability, o.result
	switch result.Delivery {
	case spec.NotSent:
		return spec.NotApplied
	case spec.Answered:
	default:
		return spec.Unknown
	}
	outcome, matched := firstMatch(result, data, matchRules{spec.Partial, capability.Partial},
		matchRules{spec.NotApplied, capability.NotApplied},
		matchRules{spec.Failed, capability.Failed}, matchRules{spec.Confirmed, capability.Applied})
	switch isHTTP := capability.Spec.HTTP != nil; {
	case matched:
		return outcome
	case isHTTP && len(capability.NotApplied) == 0 && o.wasRejected():
		return spec.NotApplied
	case !isHTTP && result.IsError:
		return o.errorOutcome()
	case len(capability.Applied) == 0 && (!isHTTP || slices.Contains(appliedStatuses, result.Status)):
		return spec.Confirmed
	}
	return spec.Unknown
}

func (o *Observation) wasRejected() bool {
	if !o.claim.Request.since(revisionSafeDefaults) {
		return slices.Contains(earlierNotAppliedStatuses, o.result.Status)
	}
	return o.tool.Capability.Spec.ProvesNotApplied(o.result.Status)
}

// errorOutcome is the outcome of an MCP tool's own error. A tool can fail after its effect, so the
// outcome stays unknown where money is at stake or a status query can find out.
func (o *Observation) errorOutcome() spec.Outcome {
	unreadable := o.result.Problem != nil
	if unreadable || o.claim.Decision.Amount != nil || o.tool.Capability.Query != nil || !o.claim.Request.since(revisionSafeDefaults) {
		return spec.Unknown
	}
	return spec.Failed
}

// matchRules are the answers that prove one outcome.
type matchRules struct {
	outcome spec.Outcome
	matches []pack.AnswerMatch
}

// firstMatch returns the outcome of the first rule that matches. A rule that cannot be evaluated makes the outcome unknown.
func firstMatch(result spec.Result, data map[string]any, all ...matchRules) (spec.Outcome, bool) {
	for _, rules := range all {
		for _, match := range rules.matches {
			matched, certain := matches(match, result, data)
			if !certain {
				return spec.Unknown, true
			}
			if matched {
				return rules.outcome, true
			}
		}
	}
	return spec.Unknown, false
}

// matches is not certain where it would need a body that was dropped, or cannot be evaluated.
func matches(match pack.AnswerMatch, result spec.Result, data map[string]any) (matched, certain bool) {
	if len(match.Status) > 0 && !slices.ContainsFunc(match.Status, func(status int32) bool { return int(status) == result.Status }) {
		return false, true
	}
	if match.IsError != nil && *match.IsError != result.IsError {
		return false, true
	}
	if result.Problem != nil && (match.Text != nil || match.When != nil) {
		return false, false
	}
	if text, isText := data[pack.RootResult].(string); match.Text != nil && (!isText || !match.Text.MatchString(text)) {
		return false, true
	}
	if match.When == nil {
		return true, true
	}
	holds, err := match.When.Holds(data)
	return holds, err == nil
}

// Advice returns the settlement's reason, with advice from the gateway's report added. The advice is not stored, so its
// words can change while old records replay equal.
func (s SettlementPayload) Advice(write bool) *spec.Reason {
	if s.Settlement.Reason == nil || s.Resolution != nil {
		return s.Settlement.Reason
	}
	reason, outcome := *s.Settlement.Reason, s.Settlement.Outcome
	if s.Result.Status == statusAccepted && outcome == spec.Unknown {
		reason.Message += " It accepted the request, but has not said that it is done."
	}
	// Nothing may suggest trying again for a write that could have happened.
	if s.Settlement.Verdict == spec.Withhold || write && outcome != spec.NotApplied {
		return &reason
	}
	switch seconds, status := s.Result.RetryAfterSeconds, s.Result.Status; {
	case s.Result.Problem != nil && s.Result.Problem.Fix != "":
		reason.Fix = s.Result.Problem.Fix
	case seconds > 0:
		reason.Fix = fmt.Sprintf("Nothing was changed. Wait %d s, as the upstream asks, and then try the call again.", seconds)
	case status == statusTooManyRequests:
		reason.Fix = "Nothing was changed. The upstream limits the rate of calls, so wait before you try again."
	case status == statusUnauthorized:
		reason.Fix = "Nothing was changed. The gateway's credential is missing or was refused, which no argument can mend. Tell the user."
	case status/100 == 3:
		reason.Fix = "Nothing was changed. Writ follows no redirect, so call a tool for the new location, or tell the user."
	case status/100 == 4 && status != statusTimeout && status != statusTooEarly:
		reason.Fix = "Nothing was changed. Read the upstream's answer, and correct the call or tell the user."
	}
	return &reason
}
