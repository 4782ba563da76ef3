package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"slices"

	"github.com/pressly/goose/v3"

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
		ends, err := view(ctx, l, func(tx *Tx) ([]record.Entry, error) {
			return all(tx, `SELECT e.tenant, e.chain, e.seq, e.hash, e.kind FROM entries e
				JOIN (SELECT tenant, chain, max(seq) AS seq FROM unanchored GROUP BY tenant, chain ORDER BY tenant, chain LIMIT $1) u
				ON e.tenant = u.tenant AND e.chain = u.chain AND e.seq = u.seq ORDER BY e.tenant, e.chain`,
				args{perEntry}, func(e *record.Entry) []any { return []any{&e.Tenant, &e.Chain, &e.Seq, &e.Hash, &e.Kind} })
		})
		if err != nil || len(ends) == 0 {
			return err
		}
		anchors := make([]Anchor, len(ends))
		for i, end := range ends {
			anchors[i] = Anchor{end.Tenant, end.Chain, end.Head()}
		}
		err = l.Update(ctx, func(tx *Tx) error {
			return cmp.Or(tx.checkSurvived(ends), tx.appendTo(noTenant, anchorChain, record.KindAnchor, anchorEntry{anchors}))
		})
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

// checkSurvived returns ErrConflict if the database has crashed since these entries were read, and lost
// a claim that was not yet on the disk. From here on, a crash ends tx as well, and its commit makes them durable.
func (tx *Tx) checkSurvived(entries []record.Entry) error {
	claims := slices.DeleteFunc(slices.Clone(entries), func(e record.Entry) bool { return e.Kind != record.KindClaim })
	// SQLite crashes only with this process.
	if len(claims) == 0 || tx.ledger.db.dialect != goose.DialectPostgres {
		return nil
	}
	survived := make([]bool, len(claims))
	// Outside tx, which would otherwise conflict with every append.
	err := tx.ledger.Peek(tx.ctx, func(r Reader) {
		for i, claim := range claims {
			r.has(Anchor{claim.Tenant, claim.Chain, claim.Head()}, &survived[i])
		}
	})
	if err == nil && slices.Contains(survived, false) {
		return ErrConflict
	}
	return err
}

// AnchorHead returns the end of the anchor chain.
func (tx *Tx) AnchorHead() (record.Head, error) { return tx.head(noTenant, anchorChain) }

// Reaches reports whether the anchor chain has this entry.
func (tx *Tx) Reaches(head record.Head) (bool, error) {
	return tx.has(Anchor{noTenant, anchorChain, head})
}

// Reaches asks the same.
func (r Reader) Reaches(head record.Head, reaches *bool) {
	r.has(Anchor{noTenant, anchorChain, head}, reaches)
}

func (tx *Tx) has(anchor Anchor) (has bool, err error) {
	err = tx.Read(func(r Reader) { r.has(anchor, &has) })
	return has, err
}

func (r Reader) has(anchor Anchor, has *bool) {
	*has = anchor.Hash == ""
	each(r, `SELECT hash FROM entries WHERE tenant = $1 AND chain = $2 AND seq = $3`, args{anchor.Tenant, anchor.Chain, anchor.Seq},
		func(hash *string) []any { return []any{hash} }, func(hash string) { *has = hash == anchor.Hash })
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
