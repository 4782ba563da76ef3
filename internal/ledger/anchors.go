package ledger

import (
	"context"
	"database/sql"
	"errors"

	"github.com/writ-dev/writ/internal/core/record"
)

// The anchor chain belongs to no tenant. Each of its entries lists the ends of
// the chains that have grown since the one before, so its head digests them all.
// It is written apart from calls, so it is no point at which they queue.
const (
	noTenant    = ""
	anchorChain = "anchors"
)

// Anchor is where one chain ended.
type Anchor struct {
	Tenant string `json:"tenant"`
	Chain  string `json:"chain"`
	record.Head
}

type anchorEntry struct {
	Anchors []Anchor `json:"anchors"`
}

// Anchor extends the anchor chain over all that has been appended to other chains.
func (l *Ledger) Anchor(ctx context.Context) error {
	const perEntry = 500
	for {
		anchors, err := view(ctx, l, func(tx *Tx) ([]Anchor, error) {
			return all(tx, `SELECT e.tenant, e.chain, e.seq, e.hash FROM entries e
				JOIN (SELECT tenant, chain, max(seq) AS seq FROM unanchored GROUP BY tenant, chain ORDER BY tenant, chain LIMIT $1) u
				ON e.tenant = u.tenant AND e.chain = u.chain AND e.seq = u.seq ORDER BY e.tenant, e.chain`,
				args{perEntry}, func(a *Anchor) []any { return []any{&a.Tenant, &a.Chain, &a.Seq, &a.Hash} })
		})
		if err != nil || len(anchors) == 0 {
			return err
		}
		err = l.Update(ctx, func(tx *Tx) error { return tx.appendTo(noTenant, anchorChain, record.KindAnchor, anchorEntry{anchors}) })
		if err != nil {
			return err
		}
		// Apart, and not serializable, since it would conflict with every append. If it is lost, they are anchored twice.
		err = l.transact(ctx, l.db.writer, sql.TxOptions{}, func(tx *Tx) (err error) {
			for _, a := range anchors {
				if err == nil {
					err = tx.exec(`DELETE FROM unanchored WHERE tenant = $1 AND chain = $2 AND seq <= $3`, a.Tenant, a.Chain, a.Seq)
				}
			}
			return err
		})
		if err != nil || len(anchors) < perEntry {
			return err
		}
	}
}

// AnchorHead returns the end of the anchor chain.
func (tx *Tx) AnchorHead() (record.Head, error) { return tx.head(noTenant, anchorChain) }

// Reaches reports whether the anchor chain has this entry.
func (tx *Tx) Reaches(head record.Head) (bool, error) {
	return tx.has(Anchor{noTenant, anchorChain, head})
}

func (tx *Tx) has(anchor Anchor) (bool, error) {
	var hash string
	err := tx.get(`SELECT hash FROM entries WHERE tenant = $1 AND chain = $2 AND seq = $3`, args{anchor.Tenant, anchor.Chain, anchor.Seq}, &hash)
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return hash == anchor.Hash, err
}

// RecordRecovery adds what an admin did about a gap to the anchor chain. Surveys
// start there, so every chain that is left waits to be anchored again.
func (tx *Tx) RecordRecovery(body any) error {
	if err := tx.appendTo(noTenant, anchorChain, record.KindRecovery, body); err != nil {
		return err
	}
	// A row that names a lost entry would keep the rest of its chain from being anchored.
	if err := tx.exec(`DELETE FROM unanchored`); err != nil {
		return err
	}
	return tx.exec(`INSERT INTO unanchored (tenant, chain, seq)
		SELECT tenant, chain, max(seq) FROM entries WHERE tenant <> $1 GROUP BY tenant, chain ON CONFLICT DO NOTHING`, noTenant)
}
