package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/writ-dev/writ/internal/core/record"
)

// Verify checks every entry and payload of every chain, the indexes of runs and
// decisions, the stops and the anchors. It returns how many entries there are.
func (l *Ledger) Verify(ctx context.Context) (entries int64, err error) {
	for tenant := noTenant; ; {
		walk := &record.Walk{Tenant: tenant}
		for more := true; more; {
			var page []record.Stored
			if page, more, err = l.Scan(ctx, walk, false); err != nil {
				return entries, err
			}
			entries += int64(len(page))
		}
		err = l.View(ctx, func(tx *Tx) error {
			return tx.get(`SELECT tenant FROM entries WHERE tenant > $1 ORDER BY tenant LIMIT 1`, args{tenant}, &tenant)
		})
		if errors.Is(err, ErrNotFound) {
			if err := l.CheckAnchors(ctx); err != nil {
				return entries, err
			}
			return entries, l.CheckStops(ctx, noTenant)
		}
		if err != nil {
			return entries, err
		}
	}
}

// LastEntryTime returns when the ledger's latest entry was made, or the zero time if it has none. It reads every entry.
func (l *Ledger) LastEntryTime(ctx context.Context) (time.Time, error) {
	return view(ctx, l, func(tx *Tx) (last time.Time, err error) {
		err = tx.get(`SELECT created_at FROM entries ORDER BY created_at DESC LIMIT 1`, nil, asTime{&last})
		return last, ignoreNotFound(err)
	})
}

// Scan verifies and returns the entries that follow a walk, with their payloads,
// and moves it on. With oneChain, it keeps to the chain that the walk is in.
func (l *Ledger) Scan(ctx context.Context, walk *record.Walk, oneChain bool) (entries []record.Stored, more bool, err error) {
	var page scanned
	misindexed, err := viewPayloads(ctx, l, func(tx *Tx) (misindexed, err error) {
		page = scanned{from: *walk, oneChain: oneChain}
		if err := page.read(tx); err != nil {
			return nil, err
		}
		return page.checkIndexes(tx), nil
	})
	// What is wrong with a chain explains what is wrong with its index, so it comes first.
	if err == nil {
		err = l.verifyNext(ctx, walk, page.entries)
	}
	if err == nil && !page.more {
		err = walk.End()
	}
	if err == nil {
		err = misindexed
	}
	return page.entries, page.more, err
}

func (l *Ledger) verifyNext(ctx context.Context, walk *record.Walk, entries []record.Stored) error {
	keys, err := l.PublicKeys(ctx)
	if err != nil {
		return err
	}
	return walk.Next(keys, entries)
}

// Openings verifies and returns the first entries of the next few chains of a tenant, without payloads.
func (l *Ledger) Openings(ctx context.Context, tenant, afterChain string) ([]record.Stored, error) {
	openings, err := view(ctx, l, func(tx *Tx) ([]record.Stored, error) {
		return all(tx, `SELECT `+entryColumns+` FROM entries WHERE tenant = $1 AND (chain, seq) IN
			(SELECT chain, min(seq) FROM entries WHERE tenant = $1 AND chain > $2 GROUP BY chain ORDER BY chain LIMIT $3) ORDER BY chain`,
			args{tenant, afterChain, entriesPerPage}, func(s *record.Stored) []any { return entryFields(&s.Entry) })
	})
	if err != nil {
		return nil, err
	}
	return openings, l.verifyNext(ctx, &record.Walk{Tenant: tenant}, openings)
}

// scanned is one page of a tenant's entries, from one snapshot.
type scanned struct {
	from     record.Walk
	oneChain bool

	entries []record.Stored
	// more says that entries follow, and cut that the next is of the same chain as the last.
	more, cut bool
}

func (s *scanned) read(tx *Tx) error {
	const pageBytes = 2 << 20
	after := `(chain, seq) > ($2, $3)`
	if s.oneChain {
		after = `chain = $2 AND seq > $3`
	}
	type stored struct {
		record.Stored
		payload storedPayload
	}
	rows, err := all(tx, `SELECT `+entryColumns+`, `+payloadColumns+` FROM entries
		LEFT JOIN (SELECT tenant, chain, seq, ciphertext FROM payloads) p USING (tenant, chain, seq)
		WHERE tenant = $1 AND `+after+` ORDER BY chain, seq LIMIT $4`,
		args{s.from.Tenant, s.from.Chain, s.from.Head.Seq, entriesPerPage + 1},
		func(row *stored) []any { return append(entryFields(&row.Entry), row.payload.columns()...) })
	if err != nil {
		return err
	}
	var size int64
	for _, row := range rows {
		e := row.Stored
		if s.more = size >= pageBytes || len(s.entries) == entriesPerPage; s.more {
			s.cut = e.Chain == s.entries[len(s.entries)-1].Chain
			break
		}
		if e.Gone = row.payload.size < 0 && e.PayloadHash != ""; row.payload.size >= 0 {
			if e.Salted, err = tx.openPayload(row.payload, e.Tenant, e.Chain, e.Seq); err != nil {
				return err
			}
		}
		s.entries, size = append(s.entries, e), size+int64(len(e.Body))+row.payload.size
	}
	return nil
}
