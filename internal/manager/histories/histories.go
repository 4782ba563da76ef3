// Package histories reads and appends to the signed history of each Release, which decides what it serves.
package histories

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/manager/chain/keyring"
	"github.com/writ-dev/writ/internal/store"
)

// Service is safe for concurrent use.
type Service struct {
	db       *store.Store
	keys     *keyring.Ring
	verified *lru.Cache[record.Anchor, history]
}

// history is the part of a Release's chain that has been verified.
type history struct {
	events []promotion.Event
	head   record.Head
}

// New returns a Service.
func New(db *store.Store, keys *keyring.Ring) *Service {
	verified, _ := lru.New[record.Anchor, history](4096) // It fails only for a size below 1.
	return &Service{db: db, keys: keys, verified: verified}
}

// Get returns a Release's events, oldest first, with their signatures checked. The caller must not change them.
func (s *Service) Get(ctx context.Context, tenant, release string) ([]promotion.Event, error) {
	chain := store.HistoryPrefix + release
	key := record.Anchor{Tenant: tenant, Chain: chain}
	known, _ := s.verified.Get(key)
	var head record.Head
	if err := s.db.Peek(ctx, func(r store.Reader) { r.Head(tenant, chain, &head) }); err != nil || head == known.head {
		return known.events, err
	}
	// A restored database may have another history than the cached one.
	var continues bool
	err := s.db.Peek(ctx, func(r store.Reader) {
		r.Contains(record.Anchor{Tenant: tenant, Chain: chain, Head: known.head}, &continues)
	})
	if err != nil {
		return nil, err
	}
	if !continues {
		known = history{}
	}
	keys, err := s.keys.PublicKeys(ctx)
	if err != nil {
		return nil, err
	}
	verifier, events := record.Verifier{Keys: keys, Tenant: tenant, Chain: chain, Head: known.head}, known.events
	for entry, err := range s.db.Chain(ctx, tenant, chain, known.head.Seq, head.Seq) {
		event := promotion.Event{Time: entry.Time}
		if err == nil {
			err = errors.Join(verifier.Next(entry), json.Unmarshal(entry.Body, &event))
		}
		if err != nil {
			return nil, fmt.Errorf("the history of Release %s: %w", release, err)
		}
		events = append(events, event)
	}
	// Clipped, so that a caller who appends to the events gets a copy.
	events = slices.Clip(events)
	s.verified.Add(key, history{events: events, head: verifier.Head})
	return events, nil
}

// Releases returns, in order, each of a tenant's Releases that has a history, even if it was deleted.
func (s *Service) Releases(ctx context.Context, tenant string) ([]string, error) {
	return store.Get(ctx, s.db, func(tx *store.Tx) ([]string, error) { return tx.Releases().Names(tenant) })
}

// Proposals lists the corrections in histories, in any state.
func (s *Service) Proposals(ctx context.Context, q store.Query) (store.Page[store.Proposal], error) {
	page, err := store.Get(ctx, s.db, func(tx *store.Tx) (store.Page[store.Proposal], error) { return tx.Releases().Proposals(q) })
	for i, row := range page.Items {
		events, err := s.Get(ctx, row.Tenant, row.Release)
		if err != nil {
			return page, err
		}
		if page.Items[i].Proposal = promotion.FindProposal(events, row.ID); page.Items[i].Proposal == nil {
			return page, fmt.Errorf("the history of Release %s lacks the proposal %s; run: kubectl writ verify", row.Release, row.ID)
		}
	}
	return page, err
}
