package releases

import (
	"context"
	"errors"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/ledger"
)

// Standing is where a Release stands.
type Standing struct {
	History []promotion.Event
	// Trial is nil unless a pin is being judged, and Verdicts are those of its gates.
	Trial    *promotion.Trial
	Verdicts []promotion.GateVerdict
}

// Advance records all that follows from a spec now: it starts a trial,
// measures it, asks for its sign-off, passes it and serves its pin, as far as each is due.
func (s *Service) Advance(ctx context.Context, key Key, desired promotion.Desired) (Standing, error) {
	for {
		standing, events, err := s.step(ctx, key, desired)
		if err == nil && len(events) == 0 {
			return standing, nil
		}
		if err == nil {
			err = s.append(ctx, key, standing.History, events)
		}
		if err != nil && !errors.Is(err, ledger.ErrConflict) {
			return standing, err
		}
	}
}

// step returns the next events that are due, if any are.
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
	now, err := s.circumstances(ctx, key, standing.Trial)
	if err != nil {
		return standing, nil, err
	}
	if found, err := s.measure(ctx, key, standing, &now); err != nil || found != (promotion.Findings{}) {
		return standing, []promotion.Event{{Kind: promotion.Measured, Findings: &found}}, err
	}
	var events []promotion.Event
	standing.Verdicts, events = standing.Trial.Judge(now)
	return standing, events, nil
}

// Standing says where a Release stands, and changes nothing.
func (s *Service) Standing(ctx context.Context, key Key) (Standing, error) {
	history, err := s.History(ctx, key)
	standing := Standing{History: history, Trial: promotion.Current(history)}
	if err != nil || standing.Trial == nil {
		return standing, err
	}
	now, err := s.circumstances(ctx, key, standing.Trial)
	if err == nil {
		standing.Verdicts, _ = standing.Trial.Judge(now)
	}
	return standing, err
}

func (s *Service) circumstances(ctx context.Context, key Key, trial *promotion.Trial) (now promotion.GateInputs, err error) {
	if now.Now, err = s.ledger.Now(ctx); err != nil {
		return now, err
	}
	if now.Approvers, err = s.Approvers(ctx, key.Namespace, trial.Gates); err != nil {
		return now, err
	}
	serving, candidate, err := s.pins(ctx, key, trial)
	if err != nil {
		return now, err
	}
	if now.Candidate = candidate.Pack.Doc.EvaluationLayer; serving != nil {
		now.Serving = serving.Pack.Doc.EvaluationLayer
	}
	now.Soaks = map[spec.SoakGate][]promotion.Event{}
	for _, gate := range trial.Soaks() {
		if now.Soaks[gate], err = s.otherHistory(ctx, key, gate); err != nil {
			return now, err
		}
	}
	if sample := trial.ReplaySample(); sample != nil && trial.Findings.Replay == nil {
		now.Recorded, err = s.countCalls(ctx, key, trial.Sources(), *sample)
	}
	if sample := trial.ShadowSample(); err == nil && sample != nil && trial.Findings.Shadow == nil {
		now.Shadowed, err = s.countCalls(ctx, key, trial.Sources(), *sample)
	}
	return now, err
}
