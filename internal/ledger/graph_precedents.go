package ledger

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"

	"github.com/writ-dev/writ/internal/core/graph"
)

// MaxPrecedents is the most that one query returns.
const MaxPrecedents = 20

// What bounds the decisions that are compared with a candidate, however many there are.
const (
	// The newest shapes of its intent, and as many again of its key, are scored.
	shapesScored = 150
	// The best of them give their latest decisions.
	shapesRead, perShape = 12, 25
	// So do its first subjects.
	subjectsRead, perSubject = 4, 50
)

// Precedents returns the earlier decisions of a tenant that are most like a candidate, best first.
func (l *Ledger) Precedents(ctx context.Context, tenant string, candidate graph.Candidate, limit int) ([]graph.Precedent, error) {
	if limit < 1 || limit > MaxPrecedents {
		limit = MaxPrecedents
	}
	before := int64(math.MaxInt64)
	if !candidate.Before.IsZero() {
		before = candidate.Before.UnixMicro()
	}
	return viewGraph(ctx, l, tenant, func(r *graphReader) ([]graph.Precedent, error) {
		shapes, err := r.likeliestShapes(candidate, before)
		if err != nil {
			return nil, err
		}
		var rows []graphRow
		latest := func(from, table string, key int64, most int) error {
			found, err := all(r.Tx, `SELECT `+graphColumns+from+` AND `+table+`.created_at < $3 AND g.run_id <> $4
				ORDER BY `+table+`.created_at DESC, `+table+`.id DESC LIMIT `+strconv.Itoa(most), args{tenant, key, before, candidate.ExceptRun}, graphFields)
			rows = append(rows, found...)
			return err
		}
		// Rare shapes leave room for more.
		for i := 0; i < len(shapes) && len(rows) < shapesRead*perShape; i++ {
			if err := latest(` FROM graph_decisions g WHERE g.tenant = $1 AND g.shape = $2`, "g", shapes[i], perShape); err != nil {
				return nil, err
			}
		}
		for _, subject := range candidate.Subjects[:min(len(candidate.Subjects), subjectsRead)] {
			if err := latest(byEdge, "x", graphKey(tenant, graph.BySubject, subject), perSubject); err != nil {
				return nil, err
			}
		}
		decisions, err := r.decode(rows, nil)
		return candidate.Rank(decisions, limit), err
	})
}

// likeliestShapes returns the shapes whose decisions could be precedents, best first.
func (r *graphReader) likeliestShapes(candidate graph.Candidate, before int64) ([]int64, error) {
	intent := graph.Term{Field: graph.ByIntent, Value: candidate.Intent}
	var shapes []int64
	for _, terms := range [][]graph.Term{{{Field: graph.ByKey, Value: candidate.Key}, intent}, {intent}} {
		query, arguments := r.shapesWith(terms)
		query += ` AND s.created_at < ` + arguments.add(before) + ` ORDER BY s.created_at DESC, s.id LIMIT ` + strconv.Itoa(shapesScored)
		found, err := r.remember(all(r.Tx, query, arguments, shapeFields))
		if err != nil {
			return nil, err
		}
		shapes = append(shapes, found...)
	}
	scores := map[int64]int{}
	shapes = slices.DeleteFunc(shapes, func(id int64) bool {
		score, fit := candidate.Likeness(r.shapes[id])
		scores[id] = score
		return !fit
	})
	slices.SortStableFunc(shapes, func(a, b int64) int { return cmp.Compare(scores[b], scores[a]) })
	return shapes, nil
}
