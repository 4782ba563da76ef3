package store

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"

	"github.com/writ-dev/writ/internal/core/graph"
)

// planSample is how many decisions of each term are counted to find the rarest. The databases' planners cannot tell,
// since one subject may be in every decision and the next in one.
const planSample = 1000

// plan puts the rarest of a search's own terms first, and reports whether its shapes are rarer still.
func (g *Graph) plan(s *search) (fromShapes bool, _ error) {
	switch {
	case s.Name != "" || s.Run != "" || len(s.own)+len(s.ofShape)+len(s.shapes) == 0:
		return false, nil
	case len(s.own) == 0:
		return true, nil
	case len(s.own) == 1 && len(s.ofShape) == 0:
		return false, nil
	}
	// The rarest term is the one whose sample reaches furthest from where the search starts.
	var furthest int64
	for i, term := range s.own {
		reach, err := g.reach(s, term)
		if few := errors.Is(err, ErrNotFound); few || i == 0 || (reach < furthest) == s.NewestFirst {
			if s.own[0], s.own[i], furthest = term, s.own[0], reach; few {
				return false, nil
			}
		}
		if err != nil {
			return false, err
		}
	}
	if len(s.ofShape) == 0 {
		return false, nil
	}
	arguments := args{termKey(s.Tenant, s.ofShape[0]), min(furthest, s.after.micros), max(furthest, s.after.micros)}
	query := `SELECT count(*) FROM (SELECT 1 FROM graph_shape_terms f CROSS JOIN graph_decisions g
		WHERE f.term = $1 AND g.shape = f.shape AND g.created_at BETWEEN $2 AND $3`
	query += hasTerms(&arguments, s.Tenant, "f.shape", s.ofShape[1:])
	within, err := one(g.tx, query+` LIMIT `+strconv.Itoa(planSample)+`) sample`, arguments, column[int])
	return within < planSample, err
}

// reach returns the time of the last decision in a term's sample, or ErrNotFound if the search has fewer with that term.
// The sample is of the route on which the term is commonest.
func (g *Graph) reach(s *search, term graph.Term) (int64, error) {
	from, until, order, nearest := s.after.micros, microsOr(s.Until, math.MaxInt64), ``, slices.Min[[]int64]
	if s.NewestFirst {
		from, until, order, nearest = s.From.UnixMicro(), min(until, s.after.micros), ` DESC`, slices.Max
	}
	var reaches []int64
	err := g.tx.Read(func(r Reader) {
		for _, by := range byTerm {
			each(r, `SELECT created_at FROM `+by.index+` AND created_at BETWEEN $1 AND $3
				ORDER BY created_at`+order+` LIMIT 1 OFFSET `+strconv.Itoa(planSample), args{from, termKey(s.Tenant, term), until},
				column[int64], func(at int64) { reaches = append(reaches, at) })
		}
	})
	if err != nil || len(reaches) == 0 {
		return 0, cmp.Or(err, ErrNotFound)
	}
	return nearest(reaches), nil
}
