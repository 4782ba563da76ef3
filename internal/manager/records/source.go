package records

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"

	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/inflight"
	"github.com/writ-dev/writ/internal/store"
)

// Source is a run's chain up to its head. It implements replay.Source and replay.Recording.
type Source struct {
	records *Service
	run     *store.Run
	// page holds the memory of the page that Calls is yielding, and of what is loaded to go with it.
	page *inflight.Lease
}

// Source returns that of a run.
func (s *Service) Source(run *store.Run) *Source { return &Source{records: s, run: run} }

// Entries yields the run's entries in order.
func (s *Source) Entries(ctx context.Context) iter.Seq2[record.Entry, error] {
	return s.records.DB.Chain(ctx, s.run.Tenant, s.run.ID, 0, s.run.Head.Seq)
}

// Payload returns an entry's payload with its salt.
func (s *Source) Payload(ctx context.Context, seq int64) ([]byte, error) {
	return store.GetPayloads(ctx, s.records.DB, func(tx *store.Tx) ([]byte, error) {
		return tx.Payloads().Salted(s.run.Tenant, s.run.ID, seq)
	})
}

// Decode reads an entry's payload into a value.
func (s *Source) Decode(ctx context.Context, seq int64, into any) error {
	salted, err := s.Payload(s.page.In(ctx), seq)
	if err != nil {
		return err
	}
	return json.Unmarshal(salted[record.SaltSize:], into)
}

// Pin returns a pin of the run's tenant.
func (s *Source) Pin(ctx context.Context, digest string) (*pack.Pin, error) {
	pin, err := s.records.Catalog.Pin(ctx, s.run.Tenant, digest)
	if errors.Is(err, store.ErrNotFound) {
		return nil, fmt.Errorf("the pin %s: %w", digest, replay.ErrMissing)
	}
	return pin, err
}

// Calls yields the entries that had payloads, in order.
func (s *Source) Calls(ctx context.Context) iter.Seq2[replay.Recorded, error] {
	return func(yield func(replay.Recorded, error) bool) {
		for after, more := int64(0), true; more && after < s.run.Head.Seq; {
			after, more = s.yieldPage(ctx, after, yield)
		}
	}
}

// yieldPage holds memory for one page at a time, so that a long replay does not starve live calls.
func (s *Source) yieldPage(ctx context.Context, after int64, yield func(replay.Recorded, error) bool) (last int64, more bool) {
	ctx, s.page = s.records.Memory.Lease(ctx, s.run.Tenant)
	defer func() { s.page.Release(); s.page = nil }()
	page, err := store.GetPayloads(ctx, s.records.DB, func(tx *store.Tx) ([]replay.Recorded, error) {
		return tx.Payloads().Page(s.run, after)
	})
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
