package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/core/record"
)

// history is the part of a Release's chain that has been verified.
type history struct {
	events []promotion.Event
	head   record.Head
}

func historyChain(release string) string { return "release/" + release }

func (tx *Tx) historyHead(tenant, release string) (head record.Head, err error) {
	err = tx.get(`SELECT seq, hash FROM entries WHERE tenant = $1 AND chain = $2 ORDER BY seq DESC LIMIT 1`,
		args{tenant, historyChain(release)}, &head.Seq, &head.Hash)
	if errors.Is(err, ErrNotFound) {
		return head, nil
	}
	return head, err
}

// History returns a Release's events, oldest first. They decide what serves,
// so their signatures are checked. The caller must not change them.
func (l *Ledger) History(ctx context.Context, tenant, release string) ([]promotion.Event, error) {
	key := cacheKey{tenant, release}
	known, _ := l.caches.histories.Get(key)
	head, err := view(ctx, l, func(tx *Tx) (record.Head, error) { return tx.historyHead(tenant, release) })
	if err != nil || head == known.head {
		return known.events, err
	}
	if head.Seq <= known.head.Seq {
		known = history{}
	}
	verifier := record.Verifier{Keys: l.keys.Public(), Tenant: tenant, Chain: historyChain(release), Head: known.head}
	events := known.events
	for entry, err := range l.chain(ctx, tenant, verifier.Chain, known.head.Seq, head.Seq) {
		event := promotion.Event{Time: entry.Time}
		if err == nil {
			err = errors.Join(verifier.Next(entry), json.Unmarshal(entry.Body, &event))
		}
		if err != nil {
			return nil, fmt.Errorf("the history of Release %s: %w", release, err)
		}
		events = append(events, event)
	}
	// Clipped, so that whoever appends to the events gets a copy.
	events = slices.Clip(events)
	l.caches.histories.Add(key, history{events: events, head: verifier.Head})
	return events, nil
}

// AppendHistory adds events to a history that has exactly after events, or returns ErrConflict.
func (l *Ledger) AppendHistory(ctx context.Context, tenant, release string, after int, events []promotion.Event) error {
	if len(events) == 0 {
		return nil
	}
	return l.Update(ctx, func(tx *Tx) error {
		head, err := tx.historyHead(tenant, release)
		if err != nil {
			return err
		}
		if head.Seq != int64(after) {
			return ErrConflict
		}
		for _, event := range events {
			if head, err = tx.appendEvent(tenant, release, head, event); err != nil {
				return err
			}
		}
		return nil
	})
}

func (tx *Tx) appendEvent(tenant, release string, head record.Head, event promotion.Event) (record.Head, error) {
	content, err := NewContent(record.KindRelease, event, nil)
	if err == nil && event.Pin.Pack != "" {
		err = tx.exec(`INSERT INTO pins (tenant, digest, data) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
			tenant, event.Digest, asJSON{event.Pin})
	}
	if err != nil {
		return head, err
	}
	return tx.appendEntry(tenant, historyChain(release), "", head, content)
}
