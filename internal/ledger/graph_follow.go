package ledger

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math"

	"github.com/writ-dev/writ/internal/core/record"
)

// ErrGraphBehind means that a query would have missed decisions.
var ErrGraphBehind = errors.New("the context graph is still being built from the records; try again shortly")

// queryBacklog is the most entries that a query projects before it gives up, which is a few seconds' work.
const queryBacklog = 50_000

// graphProgress is how far the graph has followed the anchor chain.
type graphProgress struct{ generation, anchor int64 }

// backlog is the next chains to project, with where each ends.
type backlog struct {
	from graphProgress
	// through is the last anchor entry that lists them, or 0 if the anchor chain has nothing new.
	through int64
	ends    []Anchor
}

// Project brings the graph up to the end of the anchor chain. Any number of replicas may call it at once.
func (l *Ledger) Project(ctx context.Context) error { return l.CatchUp(ctx, noTenant) }

// CatchUp puts all that a tenant has recorded so far in the graph, however long that takes.
func (l *Ledger) CatchUp(ctx context.Context, tenant string) error {
	_, err := l.follow(ctx, tenant, math.MaxInt64)
	return err
}

// viewGraph has read see all that a tenant had recorded when it was called, or returns ErrGraphBehind.
func viewGraph[T any](ctx context.Context, l *Ledger, tenant string, read func(*graphReader) (T, error)) (found T, err error) {
	generation, err := l.follow(ctx, tenant, queryBacklog)
	if err != nil {
		return found, err
	}
	err = l.readGraph(ctx, func(tx *Tx) error {
		now, err := tx.graphProgress()
		if err != nil || now.generation != generation {
			return cmp.Or(err, ErrGraphBehind)
		}
		found, err = read(tx.graph(tenant))
		return err
	})
	return found, err
}

// follow projects the anchored entries of every tenant, and then the unanchored
// ones of one. It returns the generation of the graph that has them all.
func (l *Ledger) follow(ctx context.Context, tenant string, budget int64) (int64, error) {
	for {
		next, err := view(ctx, l, func(tx *Tx) (backlog, error) { return tx.backlog(tenant) })
		if err != nil {
			return 0, err
		}
		for owner, ends := range next.byTenant() {
			if err := l.projectChains(ctx, owner, ends, &budget); err != nil {
				return 0, err
			}
		}
		if next.through == 0 {
			return next.from.generation, nil
		}
		// What was projected before a reset does not count after it.
		err = l.Update(ctx, func(tx *Tx) error {
			return tx.exec(`UPDATE graph_progress SET anchor_seq = $2 WHERE generation = $1 AND anchor_seq < $2`, next.from.generation, next.through)
		})
		if err != nil {
			return 0, err
		}
	}
}

// byTenant returns where each chain of each tenant ends.
func (b backlog) byTenant() map[string]map[string]int64 {
	ends := map[string]map[string]int64{}
	for _, end := range b.ends {
		if ends[end.Tenant] == nil {
			ends[end.Tenant] = map[string]int64{}
		}
		ends[end.Tenant][end.Chain] = max(end.Seq, ends[end.Tenant][end.Chain])
	}
	return ends
}

func (tx *Tx) graphProgress() (progress graphProgress, err error) {
	err = tx.get(`SELECT generation, anchor_seq FROM graph_progress WHERE id = 1`, nil, &progress.generation, &progress.anchor)
	if errors.Is(err, ErrNotFound) {
		err = errGraphDamaged
	}
	return progress, err
}

// backlog relies on a chain being anchored before it leaves unanchored, so that one snapshot finds it in one or the other.
func (tx *Tx) backlog(tenant string) (next backlog, err error) {
	const anchorEntries = 4
	if next.from, err = tx.graphProgress(); err != nil {
		return next, err
	}
	entries, err := all(tx, `SELECT seq, kind, body FROM entries WHERE tenant = $1 AND chain = $2 AND seq > $3 ORDER BY seq LIMIT $4`,
		args{noTenant, anchorChain, next.from.anchor, anchorEntries},
		func(e *record.Entry) []any { return []any{&e.Seq, &e.Kind, (*[]byte)(&e.Body)} })
	for _, entry := range entries {
		// One that cannot be read has been tampered with. That is for the audit to report, and must not stop every query.
		if body := (anchorEntry{}); entry.Kind == record.KindAnchor && json.Unmarshal(entry.Body, &body) == nil {
			next.ends = append(next.ends, body.Anchors...)
		}
		next.through = entry.Seq
	}
	if err != nil || len(entries) > 0 || tenant == noTenant {
		return next, err
	}
	next.ends, err = all(tx, `SELECT tenant, chain, max(seq) FROM unanchored WHERE tenant = $1 GROUP BY tenant, chain`,
		args{tenant}, func(a *Anchor) []any { return []any{&a.Tenant, &a.Chain, &a.Seq} })
	return next, err
}

// RebuildGraph starts the graph afresh: it deletes it, and Project and queries make it again.
func (l *Ledger) RebuildGraph(ctx context.Context) error {
	return l.Update(ctx, func(tx *Tx) error {
		for _, table := range []string{"cursors", "edges", "decisions", "shape_terms", "shapes", "consultations"} {
			if err := tx.exec(`DELETE FROM graph_` + table); err != nil {
				return err
			}
		}
		return tx.exec(`INSERT INTO graph_progress (id, generation, anchor_seq) VALUES (1, 0, 0)
			ON CONFLICT (id) DO UPDATE SET generation = graph_progress.generation + 1, anchor_seq = 0`)
	})
}
