package ledger

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/writ-dev/writ/internal/core/graph"
)

// spot is a row's place in the order of time.
type spot struct {
	micros int64
	id     string
}

func spotFields(s *spot) []any { return []any{&s.micros, &s.id} }

func (s spot) cursor() string { return strconv.FormatInt(s.micros, 10) + "/" + s.id }

func parseCursor(cursor string) (spot, error) {
	text, id, _ := strings.Cut(cursor, "/")
	micros, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return spot{}, ErrBadCursor
	}
	return spot{micros, id}, nil
}

func compareSpots(a, b spot) int {
	return cmp.Or(cmp.Compare(a.micros, b.micros), strings.Compare(a.id, b.id))
}

// search is a Query as the graph runs it: from the one index that narrows it most, in that index's order.
type search struct {
	Query
	own, ofShape []graph.Term
	after        spot
}

func newSearch(q Query) (s search, err error) {
	s.Query = q.limited()
	if q.Release != "" {
		q.Terms = append(slices.Clip(q.Terms), graph.Term{Field: graph.ByRelease, Value: q.Release})
	}
	s.own, s.ofShape = graph.Split(q.Terms)
	if q.NewestFirst {
		s.after.micros = math.MaxInt64
	}
	if q.After != "" {
		s.after, err = parseCursor(q.After)
	}
	if from := (spot{micros: q.From.UnixMicro()}); !q.NewestFirst && !q.From.IsZero() && compareSpots(from, s.after) > 0 {
		s.after = from
	}
	return s, err
}

// hasTerms returns the conditions that a shape has some terms.
func hasTerms(arguments *args, tenant, shape string, terms []graph.Term) (conditions string) {
	for _, term := range terms {
		conditions += ` AND EXISTS (SELECT 1 FROM graph_shape_terms t WHERE t.term = ` + arguments.add(termKey(tenant, term)) + ` AND t.shape = ` + shape + `)`
	}
	return conditions
}

// byEdge finds rows through the edges, x, that have the term $2.
const byEdge = ` FROM graph_edges x CROSS JOIN graph_decisions g WHERE x.term = $2 AND g.tenant = $1 AND g.created_at = x.created_at AND g.id = x.id`

// tail ends a query whose order is that of one of its tables. It reads one row more than a page.
func (s search) tail(arguments *args, table string) string {
	later, order := s.order(table)
	// The first condition is for planners that make no use of the second.
	after := arguments.add(s.after.micros)
	tail := ` AND ` + table + `.created_at ` + later + `= ` + after +
		` AND (` + table + `.created_at, ` + table + `.id) ` + later + ` (` + after + `, ` + arguments.add(s.after.id) + `)`
	if s.NewestFirst && !s.From.IsZero() {
		tail += ` AND ` + table + `.created_at >= ` + arguments.add(s.From.UnixMicro())
	}
	if !s.Until.IsZero() {
		tail += ` AND ` + table + `.created_at < ` + arguments.add(s.Until.UnixMicro())
	}
	return tail + order + ` LIMIT ` + strconv.Itoa(s.Limit+1)
}

// statement selects columns of g, unless only terms of shapes narrow the search.
func (s search) statement(columns string) (string, args) {
	arguments, own, from, table := args{s.Tenant}, s.own, ` FROM graph_decisions g WHERE g.tenant = $1`, "g"
	switch {
	case s.Name != "" || s.Run != "":
		from = byCall
		for _, filter := range [][2]string{{"id", s.Name}, {"run_id", s.Run}} {
			if filter[1] != "" {
				from += ` AND d.` + filter[0] + ` = ` + arguments.add(filter[1])
			}
		}
	case len(own) > 0:
		arguments.add(termKey(s.Tenant, own[0]))
		own, from, table = own[1:], byEdge, "x"
	}
	for _, term := range own {
		from += ` AND EXISTS (SELECT 1 FROM graph_edges o WHERE o.term = ` + arguments.add(termKey(s.Tenant, term)) + ` AND o.created_at = g.created_at AND o.id = g.id)`
	}
	from += hasTerms(&arguments, s.Tenant, "g.shape", s.ofShape)
	from += s.tail(&arguments, table)
	return `SELECT ` + columns + from, arguments
}

// shapesWith returns the start of a query for the shapes that have all of some terms.
func (r *graphReader) shapesWith(terms []graph.Term) (string, args) {
	arguments := args{r.tenant, termKey(r.tenant, terms[0])}
	conditions := hasTerms(&arguments, r.tenant, "s.id", terms[1:])
	return `SELECT ` + shapeColumns + ` FROM graph_shape_terms f CROSS JOIN graph_shapes s WHERE f.term = $2 AND s.tenant = $1 AND s.id = f.shape` + conditions, arguments
}

func (r *graphReader) find(s search) ([]spot, error) {
	if s.Name != "" || s.Run != "" || len(s.own) > 0 || len(s.ofShape) == 0 {
		query, arguments := s.statement(`g.created_at, g.id`)
		return all(r.Tx, query, arguments, spotFields)
	}
	query, arguments := r.shapesWith(s.ofShape)
	shapes, err := all(r.Tx, query+` ORDER BY s.created_at`, arguments, shapeFields)
	if err != nil {
		return nil, err
	}
	// Each shape's decisions are in order. Once the page is full, the next shape is read only as far as the page's end.
	var found []spot
	for _, shape := range shapes {
		if !s.Until.IsZero() && shape.since >= s.Until.UnixMicro() {
			break
		}
		arguments := args{r.tenant, shape.id}
		tail := s.tail(&arguments, "g")
		more, err := all(r.Tx, `SELECT g.created_at, g.id FROM graph_decisions g WHERE g.tenant = $1 AND g.shape = $2`+tail, arguments, spotFields)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
		slices.SortFunc(found, compareSpots)
		if s.NewestFirst {
			slices.Reverse(found)
		}
		if len(found) <= s.Limit {
			continue
		}
		found = found[:s.Limit+1]
		if end := found[s.Limit].micros; s.NewestFirst {
			s.From = time.UnixMicro(end)
		} else {
			s.Until = time.UnixMicro(end + 1)
		}
	}
	return found, nil
}

// calls returns a page of the decisions that a search finds.
func (r *graphReader) calls(s search) (Page[RecordedCall], error) {
	page := Page[RecordedCall]{Now: r.Now}
	spots, err := r.find(s)
	if err != nil {
		return page, err
	}
	if len(spots) > s.Limit {
		spots = spots[:s.Limit]
		page.Next = spots[s.Limit-1].cursor()
	}
	ids, places := make([]string, len(spots)), make(map[string]int, len(spots))
	for i, found := range spots {
		ids[i], places[found.id] = found.id, i
	}
	page.Items, err = allIn(r.Tx, selectDecisions+` WHERE d.tenant = $1 AND d.id IN`, r.tenant, ids, decisionFields)
	slices.SortFunc(page.Items, func(a, b RecordedCall) int { return cmp.Compare(places[a.ID], places[b.ID]) })
	return page, err
}

func (l *Ledger) searchDecisions(ctx context.Context, q Query) (Page[RecordedCall], error) {
	if q.Tenant == noTenant {
		return Page[RecordedCall]{}, errors.New("a search of the graph needs a tenant")
	}
	s, err := newSearch(q)
	if err != nil {
		return Page[RecordedCall]{}, err
	}
	return viewGraph(ctx, l, q.Tenant, func(r *graphReader) (Page[RecordedCall], error) { return r.calls(s) })
}

// About returns a page of the decisions about a subject, given as type:id, oldest first. after is the
// Next of the page before, which holds even if that page's decisions have been erased from the graph since.
func (l *Ledger) About(ctx context.Context, tenant, subject, after string) (Page[RecordedCall], error) {
	return l.searchDecisions(ctx, Query{Tenant: tenant, Terms: []graph.Term{{Field: graph.BySubject, Value: subject}}, After: after})
}
