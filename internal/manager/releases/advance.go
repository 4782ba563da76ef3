package releases

import (
	"context"
	"errors"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/store"
)

// Standing is a Release's history, and the state of its current trial.
type Standing struct {
	History []promotion.Event
	// Trial is nil unless a pin is being evaluated. Verdicts are what its gates say.
	Trial    *promotion.Evaluation
	Verdicts []promotion.GateVerdict
}

// Advance records every event that is now due for a spec.
// It starts a trial, measures it, requests its sign-off, passes it and serves its pin, as far as the gates allow.
func (s *Service) Advance(ctx context.Context, key Key, desired promotion.Desired) (Standing, error) {
	for {
		standing, events, err := s.step(ctx, key, desired)
		if err == nil && len(events) == 0 {
			return standing, nil
		}
		if err == nil {
			err = s.append(ctx, key, standing.History, events)
		}
		if err != nil && !errors.Is(err, store.ErrConflict) {
			return standing, err
		}
	}
}

// step returns the next events that are due, if there are any.
func (s *Service) step(ctx context.Context, key Key, desired promotion.Desired) (Standing, []promotion.Event, error) {
	history, err := s.History(ctx, key)
	if err != nil {
		return Standing{}, nil, err
	}
	standing := Standing{History: history, Trial: promotion.Current(history)}
	if desired.Active, err = s.withPredecessors(ctx, key, history, desired.Active); err != nil {
		return standing, nil, err
	}
	if desired.Candidate, err = s.withPredecessors(ctx, key, history, desired.Candidate); err != nil {
		return standing, nil, err
	}
	if events := promotion.Observe(desired, history); len(events) > 0 {
		return standing, events, nil
	}
	if events, err := s.checkPins(ctx, key, standing); err != nil || len(events) > 0 || standing.Trial == nil {
		return standing, events, err
	}
	inputs, err := s.gateInputs(ctx, key, standing.Trial)
	if err != nil {
		return standing, nil, err
	}
	if found, err := s.measure(ctx, key, standing, &inputs); err != nil || found != (promotion.Measurements{}) {
		return standing, []promotion.Event{{Kind: promotion.Measured, Measurements: &found}}, err
	}
	var events []promotion.Event
	standing.Verdicts, events = standing.Trial.Evaluate(inputs)
	return standing, events, nil
}

// Standing returns a Release's current state. Unlike Advance, it changes nothing.
func (s *Service) Standing(ctx context.Context, key Key) (Standing, error) {
	history, err := s.History(ctx, key)
	standing := Standing{History: history, Trial: promotion.Current(history)}
	if err != nil || standing.Trial == nil {
		return standing, err
	}
	inputs, err := s.gateInputs(ctx, key, standing.Trial)
	if err == nil {
		standing.Verdicts, _ = standing.Trial.Evaluate(inputs)
	}
	return standing, err
}

func (s *Service) gateInputs(ctx context.Context, key Key, trial *promotion.Evaluation) (inputs promotion.GateInputs, err error) {
	if inputs.Now, err = s.db.Now(ctx); err != nil {
		return inputs, err
	}
	if inputs.Approvers, err = s.Approvers(ctx, key.Namespace, trial.Gates); err != nil {
		return inputs, err
	}
	serving, candidate, err := s.pins(ctx, key, trial)
	if err != nil {
		return inputs, err
	}
	if inputs.Candidate = candidate.Pack.Doc.EvaluationLayer; serving != nil {
		inputs.Serving = serving.Pack.Doc.EvaluationLayer
	}
	inputs.Soaks = map[spec.SoakGate][]promotion.Event{}
	for _, gate := range trial.Soaks() {
		if inputs.Soaks[gate], err = s.soakHistory(ctx, key, gate); err != nil {
			return inputs, err
		}
	}
	if sample := trial.ReplaySample(); sample != nil && trial.Measurements.Replay == nil {
		inputs.Recorded, err = s.countCalls(ctx, key, trial.Sources(), *sample)
	}
	if sample := trial.ShadowSample(); err == nil && sample != nil && trial.Measurements.Shadow == nil {
		inputs.Shadowed, err = s.countCalls(ctx, key, trial.Sources(), *sample)
	}
	return inputs, err
}
