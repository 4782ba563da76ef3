package releases

import (
	"cmp"
	"context"

	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/store"
)

func (k Key) sample(sample promotion.Sample) store.Sample {
	return store.Sample{Tenant: k.Tenant, Release: k.Name, From: sample.From, Newest: sample.MaxCalls}
}

func (s *Service) countCalls(ctx context.Context, key Key, sources []promotion.Source, sample promotion.Sample) (total int, err error) {
	for _, source := range sources {
		from := key.sibling(cmp.Or(source.Release, key.Name))
		count, err := store.Get(ctx, s.db, func(tx *store.Tx) (int, error) { return tx.Calls().Count(from.sample(sample)) })
		if err != nil {
			return 0, err
		}
		total += count
	}
	return total, nil
}

// pins returns a trial's baseline, which may be nil, and its candidate.
func (s *Service) pins(ctx context.Context, key Key, trial *promotion.Evaluation) (serving, candidate *pack.Pin, err error) {
	_, baseline := trial.Baseline()
	if candidate, err = s.catalog.Pin(ctx, key.Tenant, trial.Digest); err == nil && baseline != "" {
		serving, err = s.catalog.Pin(ctx, key.Tenant, baseline)
	}
	return serving, candidate, err
}

// measure returns the findings that a trial still lacks, as far as they can be computed now.
func (s *Service) measure(ctx context.Context, key Key, standing Standing, inputs *promotion.GateInputs,
) (found promotion.Measurements, err error) {
	trial := standing.Trial
	if trial.Pass != nil {
		return found, nil
	}
	serving, candidate, err := s.pins(ctx, key, trial)
	if err != nil {
		return found, err
	}
	if trial.Measurements.Cases == nil {
		if trial.Serving == nil || trial.Sources()[0].Release != "" {
			serving = nil
		}
		if found.Cases, err = s.runCases(ctx, key, serving, candidate, trial.Predecessors); err != nil {
			return found, err
		}
	}
	// A sample's count includes repeated calls and a comparison's does not, so the comparison may still have too few.
	compareIfDue := func(sample *promotion.Sample, calls *int) (*replay.Comparison, error) {
		if sample == nil || *calls < sample.MinCalls || inputs.Now.Before(sample.NotBefore) {
			return nil, nil
		}
		comparison, err := s.compare(ctx, key, trial.Sources(), candidate, *sample)
		if *calls = comparison.Calls; err != nil || comparison.Calls < sample.MinCalls {
			return nil, err
		}
		return &comparison, nil
	}
	if trial.Measurements.Replay == nil {
		found.Replay, err = compareIfDue(trial.ReplaySample(), &inputs.Recorded)
	}
	if err == nil && trial.Measurements.Shadow == nil {
		found.Shadow, err = compareIfDue(trial.ShadowSample(), &inputs.Shadowed)
	}
	return found, cmp.Or(err, ctx.Err())
}

// compare replays a sample of each source's calls under the candidate.
func (s *Service) compare(ctx context.Context, key Key, sources []promotion.Source, candidate *pack.Pin, sample promotion.Sample,
) (replay.Comparison, error) {
	comparer := &replay.Comparer{Candidate: candidate}
	for _, source := range sources {
		from := key.sibling(cmp.Or(source.Release, key.Name))
		history, err := s.History(ctx, from)
		if err != nil {
			return replay.Comparison{}, err
		}
		comparer.Excused, comparer.Foreign = promotion.MayLoosen(history), source.Release != ""
		if comparer.Serving, err = s.catalog.Pin(ctx, key.Tenant, source.Baseline); err != nil {
			return replay.Comparison{}, err
		}
		if err := s.records.Compare(ctx, comparer, from.sample(sample)); err != nil {
			return replay.Comparison{}, err
		}
	}
	return comparer.Comparison, nil
}
