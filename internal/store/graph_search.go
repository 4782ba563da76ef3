package store

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/writ-dev/writ/internal/core/graph"
)

// search is a Query as the graph runs it: from the one index that narrows it most, in that index's order.
type search struct {
	Query
	// own are the terms of a decision itself, and ofShape those of its shape.
	own, ofShape []graph.Term
	after        cursor
	// shapes are those that the query's Shapes accept. They are nil if it has none.
	shapes []shapeRow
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
	if from := cursorAt(q.From, ""); !q.NewestFirst && !q.From.IsZero() && compareCursors(from, s.after) > 0 {
		s.after = from
	}
	return s, err
}

// tail ends a query that is ordered by one of its tables. It reads one row more than a page.
func (s search) tail(arguments *args, table string) string {
	later, order := `>`, ` ORDER BY `+table+`.created_at, d.id`
	if s.NewestFirst {
		later, order = `<`, ` ORDER BY `+table+`.created_at DESC, d.id DESC`
	}
	// The first condition is for planners that make no use of the second.
	after := arguments.add(s.after.micros)
	tail := ` AND ` + table + `.created_at ` + later + `= ` + after +
		` AND (` + table + `.created_at, d.id) ` + later + ` (` + after + `, ` + arguments.add(s.after.id) + `)`
	if s.NewestFirst && !s.From.IsZero() {
		tail += ` AND ` + table + `.created_at >= ` + arguments.add(s.From.UnixMicro())
	}
	if !s.Until.IsZero() {
		tail += ` AND ` + table + `.created_at < ` + arguments.add(s.Until.UnixMicro())
	}
	return tail + order + ` LIMIT ` + strconv.Itoa(s.Limit+1)
}

// routes start from the name, the run, the first of the decision's own terms, or else the time.
func (s search) routes() []route {
	if s.Name == "" && s.Run == "" && len(s.own) > 0 {
		return byTerm
	}
	return []route{{from: byCall, table: "d"}}
}

// statement is the search along one of its routes.
func (s search) statement(by route) (string, args) {
	arguments, own, from := args{s.Tenant}, s.own, by.from
	switch {
	case s.Name != "" || s.Run != "":
		if s.Run != "" {
			arguments.add(s.Run)
			from += ` AND d.chain = ` + chainID
		}
		if s.Name != "" {
			from += ` AND d.id = ` + arguments.add(s.Name)
		}
	case len(own) > 0:
		arguments.add(termKey(s.Tenant, own[0]))
		own = own[1:]
	default:
		from += ` AND d.tenant = ` + arguments.add(shortKey(s.Tenant))
	}
	from += hasOwnTerms(&arguments, s.Tenant, own)
	from += hasTerms(&arguments, s.Tenant, "g.shape", s.ofShape)
	if s.shapes != nil {
		ids := make([]string, len(s.shapes))
		for i, shape := range s.shapes {
			ids[i] = strconv.FormatInt(shape.id, 10)
		}
		from += ` AND g.shape + 0 IN (` + strings.Join(ids, `, `) + `)`
	}
	from += s.tail(&arguments, by.table)
	return `SELECT g.created_at, d.id` + from, arguments
}

// hasOwnTerms returns the conditions that a decision g has some terms of its own.
func hasOwnTerms(arguments *args, tenant string, terms []graph.Term) (conditions string) {
	for _, term := range terms {
		key := arguments.add(termKey(tenant, term))
		conditions += ` AND (` + key + ` IN (g.term1, g.term2, g.term3) OR EXISTS (SELECT 1 FROM graph_edges o WHERE o.term = ` + key + `
			AND o.created_at = g.created_at AND o.chain = g.chain AND o.seq = g.seq))`
	}
	return conditions
}

// find returns the first decisions of a search, among others, in no order.
func (g *Graph) find(s search) (found []cursor, err error) {
	if err := g.tx.inIndexOrder(); err != nil {
		return nil, err
	}
	if len(s.Shapes) > 0 {
		if s.shapes, err = g.shapesOf(s); err != nil || len(s.shapes) == 0 {
			return nil, err
		}
	}
	switch fromShapes, err := g.plan(&s); {
	case err != nil:
		return nil, err
	case fromShapes:
		return g.findByShape(s)
	}
	err = g.tx.Read(func(r Reader) {
		for _, by := range s.routes() {
			query, arguments := s.statement(by)
			each(r, query, arguments, cursorFields, func(c cursor) { found = append(found, c) })
		}
	})
	return found, err
}

// shapesOf returns the shapes that a search's decisions can have, the oldest first.
func (g *Graph) shapesOf(s search) ([]shapeRow, error) {
	query, arguments := `SELECT `+shapeColumns+` FROM graph_shapes s WHERE s.tenant = $1`, args{g.tenant}
	if len(s.ofShape) > 0 {
		query, arguments = g.shapesWith(s.ofShape)
	}
	shapes, err := all(g.tx, query+` ORDER BY s.created_at`, arguments, shapeFields)
	if len(s.Shapes) == 0 {
		return shapes, err
	}
	if _, err := g.cacheShapes(shapes, err); err != nil {
		return nil, err
	}
	for _, accepts := range s.Shapes {
		shapes = slices.DeleteFunc(shapes, func(shape shapeRow) bool { return !accepts(g.shapes[shape.id]) })
	}
	return shapes, nil
}

func (g *Graph) findByShape(s search) (_ []cursor, err error) {
	shapes := s.shapes
	if shapes == nil {
		if shapes, err = g.shapesOf(s); err != nil {
			return nil, err
		}
	}
	// Each shape's decisions are in order. Once the page is full, the next shape is read only as far as the page's end.
	var found []cursor
	for _, shape := range shapes {
		if !s.Until.IsZero() && shape.since >= s.Until.UnixMicro() {
			break
		}
		arguments := args{g.tenant, shape.id}
		query := `SELECT g.created_at, d.id` + byShape.from + hasOwnTerms(&arguments, g.tenant, s.own)
		query += s.tail(&arguments, "g")
		more, err := all(g.tx, query, arguments, cursorFields)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
		slices.SortFunc(found, compareCursors)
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

// findAny returns the first decisions after a cursor that any of some queries selects, and one more if there is one.
// The queries have the same order. If run is set, only its decisions are found.
func (g *Graph) findAny(queries []Query, run, after string, limit int) (found []cursor, _ error) {
	for _, q := range queries {
		if q.Run != "" && run != "" && q.Run != run {
			continue
		}
		q.Run, q.After, q.Limit = cmp.Or(q.Run, run), after, limit
		s, err := newSearch(q)
		if err != nil {
			return nil, err
		}
		more, err := g.find(s)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	slices.SortFunc(found, compareCursors)
	if found = slices.Compact(found); queries[0].NewestFirst {
		slices.Reverse(found)
	}
	return found[:min(len(found), limit+1)], nil
}

// Search returns a page of the calls that any of some queries selects. They have the same order, After and Limit.
func (g *Graph) Search(queries ...Query) (Page[RecordedCall], error) {
	page, limit := Page[RecordedCall]{Now: g.tx.Now}, queries[0].limited().Limit
	found, err := g.findAny(queries, "", queries[0].After, limit)
	if err != nil {
		return page, err
	}
	if len(found) > limit {
		found, page.Next = found[:limit], found[limit-1].String()
	}
	ids, places := make([]string, len(found)), make(map[string]int, len(found))
	for i, position := range found {
		ids[i], places[position.id] = position.id, i
	}
	page.Items, err = allIn(g.tx, selectRecordedCalls+` WHERE c.tenant || '' = $1 AND d.id IN`, g.tenant, ids, recordedCallFields)
	if err == nil {
		err = g.tx.decodeRecords(page.Items)
	}
	slices.SortFunc(page.Items, func(a, b RecordedCall) int { return cmp.Compare(places[a.ID], places[b.ID]) })
	return page, err
}
