package ledger

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/inflight"
)

// Source returns a run's chain up to its head, as replay reads it.
func (l *Ledger) Source(run *Run) replay.Source { return &source{ledger: l, run: run} }

type source struct {
	ledger *Ledger
	run    *Run
	// page is the memory of the page that Calls is yielding, and of what is loaded to go with it.
	page *inflight.Lease
}

func (s *source) Entries(ctx context.Context) iter.Seq2[record.Entry, error] {
	return s.ledger.chain(ctx, s.run.Tenant, s.run.ID, 0, s.run.Head.Seq)
}

// chain yields the entries that come after one place, up to and including another.
func (l *Ledger) chain(ctx context.Context, tenant, chain string, after, last int64) iter.Seq2[record.Entry, error] {
	return func(yield func(record.Entry, error) bool) {
		for {
			page, err := view(ctx, l, func(tx *Tx) ([]record.Entry, error) { return tx.entries(tenant, chain, after) })
			if err != nil {
				yield(record.Entry{}, err)
				return
			}
			for _, entry := range page {
				if after = entry.Seq; after > last || !yield(entry, nil) {
					return
				}
			}
			if len(page) < entriesPerPage {
				return
			}
		}
	}
}

func (s *source) Payload(ctx context.Context, seq int64) ([]byte, error) {
	return viewPayloads(ctx, s.ledger, func(tx *Tx) ([]byte, error) { return tx.saltedPayload(s.run.Tenant, s.run.ID, seq) })
}

func (s *source) Pin(ctx context.Context, digest string) (*pack.Pin, error) {
	pin, err := s.ledger.Pin(ctx, s.run.Tenant, digest)
	if errors.Is(err, ErrNotFound) {
		return nil, fmt.Errorf("the pin %s: %w", digest, replay.ErrMissing)
	}
	return pin, err
}
