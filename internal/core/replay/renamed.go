package replay

import (
	"context"
	"fmt"
	"slices"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/pack"
)

// decideUnder decides a recorded call in a lane. If the lane's pin offers the call's
// operation under other names, the agent would use them, so the loosest answer counts.
func (w *walk) decideUnder(ctx context.Context, l *replayState, recorded authorize.DecisionPayload) (loosest authorize.DecisionPayload, err error) {
	ids := l.pin.Counterparts(w.recorded, recorded.Request.Call.Capability)
	if len(ids) == 0 {
		return l.decide(ctx, recorded)
	}
	for i, id := range ids {
		recorded.Request.Call.Capability = id
		judgement, err := l.decide(ctx, recorded)
		if err != nil {
			return judgement, err
		}
		if i == 0 || isLooser(l.pin, judgement.Decision, loosest.Decision) {
			loosest = judgement
		}
	}
	return loosest, nil
}

func isLooser(pin *pack.Pin, decision, than authorize.Decision) bool {
	before, _ := stanceOf(pin, than)
	after, reached := stanceOf(pin, decision)
	pattern, _ := moved(before, after)
	return reached && pattern.Kind == Loosened
}

// Verdicts returns those that a pack decides between, loosest first.
func Verdicts() []spec.Verdict {
	return []spec.Verdict{spec.Allow, spec.Withhold, spec.Pending, spec.Escalate, spec.Refuse}
}

// LooserSteps runs a case that was written for another workflow's pin. A step fails only
// if it gets through more easily than it expects, since this pin need not do all that the other does.
func LooserSteps(ctx context.Context, pin, other *pack.Pin, c spec.Case) CaseResult {
	result := CaseResult{Name: c.Name}
	if c.Intent != "" && !slices.Contains(pin.Pack.Spec.Runs.Intents, c.Intent) {
		c.Intent = ""
	}
	written := c.Steps
	// The case is played once for each name that one of its tools has.
	for variant, variants := 0, 1; variant < variants && len(result.Failures) == 0; variant++ {
		c.Steps = slices.Clone(written)
		for i, step := range written {
			if ids := pin.Counterparts(other, step.Call); len(ids) > 0 {
				c.Steps[i].Call, variants = ids[min(variant, len(ids)-1)], max(variants, len(ids))
			}
		}
		playCase(ctx, pin, c, func(i int, outcome stepOutcome) {
			step := c.Steps[i]
			if got := slices.Index(Verdicts(), outcome.verdict); got >= 0 && got < slices.Index(Verdicts(), step.Expect) {
				result.Failures = append(result.Failures, fmt.Sprintf("steps[%d] (%s): want %s, got %s", i, step.Call, step.Expect, outcome.verdict))
			}
		})
	}
	return result
}
