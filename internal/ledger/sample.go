package ledger

import (
	"context"
	"encoding/json"
	"iter"
	"time"

	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/core/replay"
)

// Sample selects the newest calls of a Release since a given time.
type Sample struct {
	Tenant, Release string
	From            time.Time
	Newest          int
}

const selectSample = `(SELECT run_id, first_seq, created_at FROM decisions
	WHERE tenant = $1 AND release_name = $2 AND created_at >= $3 ORDER BY created_at DESC LIMIT $4) sample`

func (s Sample) args() args { return args{s.Tenant, s.Release, s.From.UnixMicro(), s.Newest} }

// CountCalls returns the size of a sample.
func (l *Ledger) CountCalls(ctx context.Context, sample Sample) (int, error) {
	return view(ctx, l, func(tx *Tx) (count int, err error) {
		err = tx.get(`SELECT count(*) FROM `+selectSample, sample.args(), &count)
		return count, err
	})
}

// SampledRun is a run with the span of it that is in a sample.
type SampledRun struct {
	Run       model.Run
	Span      replay.Span
	Recording replay.Recording
}

// SampleRuns yields the runs that have calls in a sample, latest first.
func (l *Ledger) SampleRuns(ctx context.Context, sample Sample) iter.Seq2[SampledRun, error] {
	type span struct {
		run string
		replay.Span
	}
	return func(yield func(SampledRun, error) bool) {
		spans, err := view(ctx, l, func(tx *Tx) ([]span, error) {
			return all(tx, `SELECT run_id, min(first_seq), max(first_seq) FROM `+selectSample+` GROUP BY run_id ORDER BY max(created_at) DESC, run_id`,
				sample.args(), func(s *span) []any { return []any{&s.run, &s.First, &s.Last} })
		})
		if err != nil {
			yield(SampledRun{}, err)
		}
		for _, s := range spans {
			run, err := view(ctx, l, func(tx *Tx) (*Run, error) { return tx.Run(sample.Tenant, s.run) })
			if err != nil {
				yield(SampledRun{}, err)
				return
			}
			if !yield(SampledRun{Run: run.Run, Span: s.Span, Recording: &source{ledger: l, run: run}}, nil) {
				return
			}
		}
	}
}

func (s *source) Calls(ctx context.Context) iter.Seq2[replay.Recorded, error] {
	return func(yield func(replay.Recorded, error) bool) {
		for after, more := int64(0), true; more && after < s.run.Head.Seq; {
			after, more = s.yieldPage(ctx, after, yield)
		}
	}
}

// yieldPage holds memory for one page at a time, so that live calls get their turns during a long replay.
func (s *source) yieldPage(ctx context.Context, after int64, yield func(replay.Recorded, error) bool) (last int64, more bool) {
	ctx, s.page = s.ledger.memory.Lease(ctx, s.run.Tenant)
	defer func() { s.page.Release(); s.page = nil }()
	page, err := viewPayloads(ctx, s.ledger, func(tx *Tx) ([]replay.Recorded, error) { return tx.recorded(s.run, after) })
	if err != nil {
		yield(replay.Recorded{}, err)
		return after, false
	}
	for _, entry := range page {
		if last = entry.Seq; !yield(entry, nil) {
			return last, false
		}
	}
	return last, len(page) > 0
}

// recorded returns the entries that follow a place in a run, as many as fit in a page of payloads.
func (tx *Tx) recorded(run *Run, after int64) (page []replay.Recorded, err error) {
	const pageBytes = 1 << 20
	type stored struct {
		replay.Recorded
		payload storedPayload
	}
	rows, err := all(tx, `SELECT e.seq, e.kind, e.created_at, `+payloadColumns+` FROM entries e
		LEFT JOIN payloads p ON p.tenant = e.tenant AND p.chain = e.chain AND p.seq = e.seq
		WHERE e.tenant = $1 AND e.chain = $2 AND e.seq > $3 AND e.payload_hash <> '' ORDER BY e.seq LIMIT $4`,
		args{run.Tenant, run.ID, after, entriesPerPage},
		func(s *stored) []any { return append([]any{&s.Seq, &s.Kind, asTime{&s.Time}}, s.payload.columns()...) })
	if err != nil {
		return nil, err
	}
	var size int64
	for _, row := range rows {
		if row.payload.size >= 0 {
			salted, err := tx.openPayload(row.payload, run.Tenant, run.ID, row.Seq)
			if err != nil {
				return nil, err
			}
			row.Payload = salted[record.SaltSize:]
		}
		if page, size = append(page, row.Recorded), size+row.payload.size; size >= pageBytes {
			break
		}
	}
	return page, nil
}

func (s *source) Decode(ctx context.Context, seq int64, into any) error {
	salted, err := s.Payload(s.page.In(ctx), seq)
	if err != nil {
		return err
	}
	return json.Unmarshal(salted[record.SaltSize:], into)
}
