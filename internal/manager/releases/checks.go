package releases

import (
	"context"
	"errors"
	"slices"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/core/replay"
)

// checkPins tests the serving pin and the candidate against the proposals that they have not been tested on.
// The serving pin needs it too, because it may have come from a rollback, or while gates were disabled.
func (s *Service) checkPins(ctx context.Context, key Key, state State) (events []promotion.Event, err error) {
	serving := promotion.Serving(state.History)
	if serving == nil {
		return nil, nil
	}
	due := []promotion.Event{{Kind: promotion.Checked, Pin: serving.Pin, Digest: serving.Digest}}
	if evaluation := state.Evaluation; evaluation != nil {
		due = append(due, promotion.Event{Kind: promotion.Checked, Pin: evaluation.Pin, Digest: evaluation.Digest})
	}
	for _, event := range due {
		corrections := promotion.Unchecked(state.History, event.Digest)
		if len(corrections) == 0 {
			continue
		}
		servingPin, pin, err := s.pins(ctx, key, &promotion.Evaluation{Digest: event.Digest, Serving: serving})
		if err == nil {
			event.Checks, err = s.check(ctx, key, servingPin, pin, corrections)
		}
		if err != nil {
			return nil, err
		}
		events = append(events, event)
	}
	return events, nil
}

// check runs the case of each correction under a pin.
func (s *Service) check(ctx context.Context, key Key, serving, pin *pack.Pin, corrections []promotion.Correction,
) ([]promotion.Check, error) {
	checks := make([]promotion.Check, len(corrections))
	for i, correction := range corrections {
		regression, err := s.records.Regression(ctx, key.Tenant, correction.Decision)
		if errors.Is(err, replay.ErrMissing) {
			checks[i] = checkErased(ctx, serving, pin, correction)
			continue
		}
		if err != nil {
			return nil, err
		}
		got, err := regression.Decide(ctx, pin)
		if checks[i] = checkAnswer(correction, got); err != nil {
			checks[i].Message = "its case cannot be run: " + err.Error()
		}
	}
	return checks, ctx.Err()
}

// checkErased runs the serving pack's copy of a case whose payloads are gone.
// It does not use the candidate's copy, because then a candidate could write its own test.
func checkErased(ctx context.Context, serving, pin *pack.Pin, correction promotion.Correction) promotion.Check {
	check := promotion.Check{Proposal: correction.Proposal}
	cases := serving.Pack.Spec.Cases
	i := slices.IndexFunc(cases, func(c spec.Case) bool {
		if c.Name != correction.Proposal || len(c.Steps) == 0 {
			return false
		}
		last := c.Steps[len(c.Steps)-1]
		return replay.Answer{Verdict: last.Expect, Code: last.Code, Rule: last.Rule}.Meets(correction.Want)
	})
	const gone = "its run's payloads are gone, "
	if i < 0 {
		check.Message = gone + "so its case cannot be run; write one into the pack, then: kubectl writ dismiss " + correction.Proposal
		return check
	}
	result := " fails"
	if check.Passed = len(replay.Case(ctx, pin, cases[i]).Failures) == 0; check.Passed {
		result = " passes"
	}
	check.Message = gone + "and the copy of its case in " + serving.Pack.Version.String() + result
	return check
}
