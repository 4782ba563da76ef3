package ledger

import (
	"context"
	"math"
	"time"

	"github.com/writ-dev/writ/internal/core/graph"
)

// Report is a tally of a tenant's decisions in a span of time.
type Report struct {
	graph.Tally
	// Latest names the last few of them.
	Latest []string
}

// Report tallies the decisions from one time until another, either of which may be zero. bundle is the Tally's.
func (l *Ledger) Report(ctx context.Context, tenant string, from, until time.Time, bundle string) (*Report, error) {
	const latest, within = 20, ` WHERE tenant = $1 AND created_at >= $2 AND created_at < $3`
	span := args{tenant, from.UnixMicro(), int64(math.MaxInt64)}
	if !until.IsZero() {
		span[2] = until.UnixMicro()
	}
	notable, err := newSearch(Query{Tenant: tenant, Terms: []graph.Term{graph.Notable}, From: from, Until: until})
	if err != nil {
		return nil, err
	}
	return viewGraph(ctx, l, tenant, func(r *graphReader) (report *Report, err error) {
		report = &Report{Tally: graph.Tally{Bundle: bundle}}
		if err := r.countShapes(&report.Tally, within, span); err != nil {
			return nil, err
		}
		if err := r.each(notable, report.Add); err != nil {
			return nil, err
		}
		err = r.get(`SELECT count(*) FILTER (WHERE offered > 0), count(*) FROM graph_consultations`+within+` AND cited = 0`,
			span, &report.Hits.Count, &report.Hits.Total)
		if err != nil {
			return nil, err
		}
		err = r.get(`SELECT count(*) FILTER (WHERE cited > 0), count(*) FROM (SELECT max(cited) AS cited FROM graph_consultations`+within+
			` GROUP BY run_id HAVING max(offered) > 0) runs`, span, &report.Accepted.Count, &report.Accepted.Total)
		if err != nil {
			return nil, err
		}
		report.Latest, err = all(r.Tx, `SELECT id FROM graph_decisions`+within+` ORDER BY created_at DESC, id DESC LIMIT $4`,
			append(span, latest), func(id *string) []any { return []any{id} })
		return report, err
	})
}

func (r *graphReader) countShapes(tally *graph.Tally, within string, span args) error {
	type counted struct{ shape, decisions int64 }
	counts, err := all(r.Tx, `SELECT s.id, (SELECT count(*) FROM graph_decisions`+within+` AND shape = s.id) FROM graph_shapes s WHERE s.tenant = $1 ORDER BY s.id`,
		span, func(c *counted) []any { return []any{&c.shape, &c.decisions} })
	if err != nil {
		return err
	}
	for _, c := range counts {
		if c.decisions == 0 {
			continue
		}
		if err := r.loadShapes([]int64{c.shape}); err != nil {
			return err
		}
		tally.Count(r.shapes[c.shape], c.decisions)
	}
	return nil
}

// each visits all that a search by a decision's own term finds, a page at a time.
func (r *graphReader) each(s search, visit func(*graph.Summary)) error {
	for {
		query, arguments := s.statement(graphColumns)
		page, err := r.decode(all(r.Tx, query, arguments, graphFields))
		for _, d := range page {
			visit(d)
			s.after = spot{d.At.UnixMicro(), d.ID}
		}
		if err != nil || len(page) <= s.Limit {
			return err
		}
	}
}
