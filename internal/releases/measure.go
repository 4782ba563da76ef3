package releases

import (
	"cmp"
	"context"

	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/ledger"
)

func (k Key) sample(sample promotion.Sample) ledger.Sample {
	return ledger.Sample{Tenant: k.Tenant, Release: k.Name, From: sample.From, Newest: sample.MaxCalls}
}

// pins returns the two pins of a trial. The serving one is nil for a first pin.
func (s *Service) pins(ctx context.Context, key Key, trial *promotion.Trial) (serving, candidate *pack.Pin, err error) {
	if candidate, err = s.ledger.Pin(ctx, key.Tenant, trial.Digest); err == nil && trial.Serving != nil {
		serving, err = s.ledger.Pin(ctx, key.Tenant, trial.Serving.Digest)
	}
	return serving, candidate, err
}

// measure returns the findings that a trial lacks and that can be had now.
func (s *Service) measure(ctx context.Context, key Key, standing Standing, now *promotion.Circumstances) (found promotion.Findings, err error) {
	trial := standing.Trial
	if trial.Pass != nil {
		return found, nil
	}
	serving, candidate, err := s.pins(ctx, key, trial)
	if err != nil {
		return found, err
	}
	if trial.Findings.Cases == nil {
		found.Cases = promotion.RunCases(ctx, serving, candidate)
	}
	// A sample counts repeats, which a comparison does not, so it can still fall short.
	final := func(sample *promotion.Sample, calls *int) (*replay.Comparison, error) {
		if sample == nil || *calls < sample.MinCalls || now.Now.Before(sample.NotBefore) {
			return nil, nil
		}
		comparison, err := s.compare(ctx, key, standing.History, serving, candidate, *sample)
		if *calls = comparison.Calls; err != nil || comparison.Calls < sample.MinCalls {
			return nil, err
		}
		return &comparison, nil
	}
	if trial.Findings.Replay == nil {
		found.Replay, err = final(trial.ReplaySample(), &now.Recorded)
	}
	if err == nil && trial.Findings.Shadow == nil {
		found.Shadow, err = final(trial.ShadowSample(), &now.Shadowed)
	}
	return found, cmp.Or(err, ctx.Err())
}

// compare decides a sample of the Release's calls again, one run at a time.
func (s *Service) compare(ctx context.Context, key Key, history []promotion.Event, serving, candidate *pack.Pin, sample promotion.Sample) (replay.Comparison, error) {
	comparer := &replay.Comparer{Serving: serving, Candidate: candidate, Excused: promotion.Excused(history)}
	for sampled, err := range s.ledger.SampleRuns(ctx, key.sample(sample)) {
		if err != nil {
			return replay.Comparison{}, err
		}
		recorded, err := s.ledger.Pin(ctx, key.Tenant, sampled.Run.Pin)
		if err == nil {
			err = comparer.Run(ctx, sampled.Run, recorded, sampled.Span, sampled.Recording)
		}
		if err != nil {
			return replay.Comparison{}, err
		}
	}
	return comparer.Comparison, nil
}
