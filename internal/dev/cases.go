package dev

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/store"
)

// Cases returns a case for each call that the policy stopped, and one for the last call of each run that it allowed.
// Those that do not pass under the serving pin are only counted: the rules may have changed since.
func (s *Server) Cases(ctx context.Context) (cases []spec.Case, leftOut int, err error) {
	pin := s.cluster.Load().Pin
	err = s.eachRun(ctx, func(run *store.Run, calls []call) error {
		for _, c := range worthACase(calls) {
			regression, err := replay.NewRegression(ctx, run.Run, pin, c.Request.Seq, s.services.Records.Source(run))
			if errors.Is(err, replay.ErrNoCase) {
				leftOut++
				continue
			} else if err != nil {
				return err
			}
			verdict, reason := c.answer()
			reason = cmp.Or(reason, &spec.Reason{})
			want := replay.Answer{Verdict: verdict, Code: reason.Code, Rule: reason.Rule}
			name := fmt.Sprintf("%.64s gets %.128s (%d)", toolName(pin, c.Request.Call.Capability), want, len(cases)+1)
			if made := tidy(pin, regression.Expecting(name, want)); len(replay.Case(ctx, pin, made).Failures) == 0 {
				cases = append(cases, made)
			} else {
				leftOut++
			}
		}
		return nil
	})
	return cases, leftOut, err
}

func worthACase(calls []call) (chosen []call) {
	hasAllowed := false
	for _, c := range slices.Backward(calls) {
		switch verdict, reason := c.answer(); {
		case c.isLookup(), c.Request.Run.Executes != "", !slices.Contains(replay.Verdicts(), verdict):
		case verdict != spec.Allow:
			chosen = append(chosen, c)
		case !hasAllowed && reason == nil:
			chosen, hasAllowed = append(chosen, c), true
		}
	}
	slices.Reverse(chosen)
	return chosen
}

// tidy makes a case read like one that a person wrote: it names tools as rules do, and has no short pauses.
func tidy(pin *pack.Pin, c spec.Case) spec.Case {
	for i := range c.Steps {
		step := &c.Steps[i]
		if step.Call = toolName(pin, step.Call); step.After.Or(0) < time.Second {
			step.After = ""
		}
		for k := range step.Lookups {
			step.Lookups[k].Call = toolName(pin, step.Lookups[k].Call)
		}
	}
	return c
}
