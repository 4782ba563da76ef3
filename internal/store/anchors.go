package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/writ-dev/writ/internal/core/record"
)

// Anchors is the queue of entries that the anchor chain does not cover yet, with searches of that chain.
type Anchors struct{ tx *Tx }

// Anchors returns the table.
func (tx *Tx) Anchors() Anchors { return Anchors{tx} }

// Due returns the last entry of up to limit chains that have grown since they were anchored. Only the entries'
// places, hashes and kinds are set.
func (t Anchors) Due(limit int) ([]record.Entry, error) {
	return all(t.tx, `SELECT e.tenant, e.chain, e.seq, e.hash, e.kind FROM entries e
		JOIN (SELECT tenant, chain, max(seq) AS seq FROM unanchored GROUP BY tenant, chain ORDER BY tenant, chain LIMIT $1) u
		ON e.tenant = u.tenant AND e.chain = u.chain AND e.seq = u.seq ORDER BY e.tenant, e.chain`,
		args{limit}, func(e *record.Entry) []any { return []any{&e.Tenant, &e.Chain, &e.Seq, &e.Hash, &e.Kind} })
}

// DueIn returns the ends, without hashes, of one tenant's chains that have grown since they were anchored.
func (t Anchors) DueIn(tenant string) ([]record.Anchor, error) {
	return all(t.tx, `SELECT tenant, chain, max(seq) FROM unanchored WHERE tenant = $1 GROUP BY tenant, chain`,
		args{tenant}, func(a *record.Anchor) []any { return []any{&a.Tenant, &a.Chain, &a.Seq} })
}

// MarkAnchored takes entries off the queue. It is not serializable, since that would conflict with every append.
// If its change is lost, they are anchored twice.
func (s *Store) MarkAnchored(ctx context.Context, anchors []record.Anchor) error {
	return s.transact(ctx, s.db.Writer, sql.TxOptions{}, func(tx *Tx) error {
		for _, a := range anchors {
			tx.queue(`DELETE FROM unanchored WHERE tenant = $1 AND chain = $2 AND seq <= $3`, a.Tenant, a.Chain, a.Seq)
		}
		return tx.flush()
	})
}

// RequeueAll makes every chain due.
func (t Anchors) RequeueAll() error {
	// A row that names a lost entry would keep the rest of its chain from being anchored.
	t.tx.queue(`DELETE FROM unanchored`)
	return t.tx.exec(`INSERT INTO unanchored (tenant, chain, seq)
		SELECT tenant, chain, max(seq) FROM entries WHERE tenant <> $1 GROUP BY tenant, chain ON CONFLICT DO NOTHING`, NoTenant)
}

// LastRecovery returns the anchor chain's last entry of a recovery, up to end, or ErrNotFound.
func (t Anchors) LastRecovery(end int64) (record.Entry, error) {
	return t.last(end, `kind = $4`, string(record.KindRecovery))
}

// LastBefore returns its last entry before a time, up to end, or ErrNotFound.
func (t Anchors) LastBefore(end int64, before time.Time) (record.Entry, error) {
	return t.last(end, `created_at < $4`, before.UnixMicro())
}

func (t Anchors) last(end int64, condition string, value any) (record.Entry, error) {
	query := selectChain + ` AND seq <= $3 AND ` + condition + ` ORDER BY seq DESC LIMIT 1`
	return one(t.tx, query, args{NoTenant, AnchorChain, end, value}, entryFields)
}
