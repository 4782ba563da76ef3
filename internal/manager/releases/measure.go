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

func (s *Service) countCalls(ctx context.Context, key Key, sources []promotion.Source, sample promotion.Sample) (total int, err error) {
	for _, source := range sources {
		count, err := s.ledger.CountCalls(ctx, key.sibling(cmp.Or(source.Release, key.Name)).sample(sample))
		if err != nil {
			return 0, err
		}
		total += count
	}
	return total, nil
}

// pins returns a trial's baseline, which may be nil, and its candidate.
func (s *Service) pins(ctx context.Context, key Key, trial *promotion.Trial) (serving, candidate *pack.Pin, err error) {
	_, baseline := trial.Baseline()
	if candidate, err = s.ledger.Pin(ctx, key.Tenant, trial.Digest); err == nil && baseline != "" {
		serving, err = s.ledger.Pin(ctx, key.Tenant, baseline)
	}
	return serving, candidate, err
}

// measure returns the findings that a trial lacks and that can be had now.
func (s *Service) measure(ctx context.Context, key Key, standing Standing, now *promotion.GateInputs) (found promotion.Findings, err error) {
	trial := standing.Trial
	if trial.Pass != nil {
		return found, nil
	}
	serving, candidate, err := s.pins(ctx, key, trial)
	if err != nil {
		return found, err
	}
	if trial.Findings.Cases == nil {
		if trial.Serving == nil || trial.Sources()[0].Release != "" {
			serving = nil
		}
		if found.Cases, err = s.runCases(ctx, key, serving, candidate, trial.Predecessors); err != nil {
			return found, err
		}
	}
	// A sample counts repeats, which a comparison does not, so it can still fall short.
	final := func(sample *promotion.Sample, calls *int) (*replay.Comparison, error) {
		if sample == nil || *calls < sample.MinCalls || now.Now.Before(sample.NotBefore) {
			return nil, nil
		}
		comparison, err := s.compare(ctx, key, trial.Sources(), candidate, *sample)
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

// compare decides a sample of each source's calls again.
func (s *Service) compare(ctx context.Context, key Key, sources []promotion.Source, candidate *pack.Pin, sample promotion.Sample) (replay.Comparison, error) {
	comparer := &replay.Comparer{Candidate: candidate}
	for _, source := range sources {
		from := key.sibling(cmp.Or(source.Release, key.Name))
		history, err := s.History(ctx, from)
		if err != nil {
			return replay.Comparison{}, err
		}
		comparer.Excused, comparer.Foreign = promotion.Excused(history), source.Release != ""
		if comparer.Serving, err = s.ledger.Pin(ctx, key.Tenant, source.Baseline); err != nil {
			return replay.Comparison{}, err
		}
		if err := s.compareRuns(ctx, comparer, from.sample(sample)); err != nil {
			return replay.Comparison{}, err
		}
	}
	return comparer.Comparison, nil
}

func (s *Service) compareRuns(ctx context.Context, comparer *replay.Comparer, sample ledger.Sample) error {
	for sampled, err := range s.ledger.SampleRuns(ctx, sample) {
		if err != nil {
			return err
		}
		recorded, err := s.ledger.Pin(ctx, sample.Tenant, sampled.Run.Pin)
		if err == nil {
			err = comparer.Run(ctx, sampled.Run, recorded, sampled.Span, sampled.Recording)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
