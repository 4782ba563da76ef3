package store

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writ-dev/writ/internal/core/graph"
)

// ErrGraphDamaged means that the graph's tables are inconsistent.
var ErrGraphDamaged = errors.New("the context graph is damaged; have an admin run kubectl writ rebuild-graph")

// Graph reads one tenant's part of the context graph, which is a projection of the entries.
// Decisions that look alike share a shape. A Graph reads each shape once.
type Graph struct {
	tx     *Tx
	tenant string
	shapes map[int64]*graph.Shape
}

// Graph returns the tables, and makes each later join in the transaction a lookup by key, as it is in SQLite.
// PostgreSQL would otherwise at times read all of a tenant's rows to find 50.
func (tx *Tx) Graph(tenant string) (*Graph, error) {
	return &Graph{tx: tx, tenant: tenant, shapes: map[int64]*graph.Shape{}}, tx.lookupsOnly()
}

// graphKey hashes a text to a short key that no other tenant shares, and from which the text cannot be read.
func graphKey(tenant string, field graph.Field, text string) int64 {
	sum := sha256.Sum256([]byte(tenant + "\x00" + string(field) + "\x00" + text))
	return int64(binary.BigEndian.Uint64(sum[:]) >> 1)
}

func termKey(tenant string, term graph.Term) int64 { return graphKey(tenant, term.Field, term.Value) }

// graphRow is a row of graph_decisions, with its call's name and run.
type graphRow struct {
	graph.Summary
	chain, shape int64
	data         []byte
}

const graphColumns = `g.created_at, d.id, c.name, g.chain, g.seq, g.last_seq, g.shape, g.data`

func graphFields(r *graphRow) []any {
	return []any{asTime{&r.At}, &r.ID, &r.Run, &r.chain, &r.First, &r.Last, &r.shape, &r.data}
}

// These are the ways to a decision g of the tenant $1, with its call d and its chain c.
const (
	sameDecision = ` CROSS JOIN chains c WHERE d.chain = g.chain AND d.first_seq = g.seq AND c.id = g.chain AND c.tenant || '' = $1`
	// byCall lets the graph do without an index by name, run or time.
	byCall = ` FROM calls d CROSS JOIN graph_decisions g` + sameDecision
)

// route is a way to the decisions that have the key $2. Its index gives them in the order of table's created_at.
type route struct {
	// index is a table and its conditions, and from leads on from there to the call and the chain.
	index, from, table string
}

func byColumn(column string) route {
	// The second condition is that of the partial indexes.
	has := `g.` + column + ` = $2 AND g.` + column + ` <> 0`
	return route{`graph_decisions g WHERE ` + has, ` FROM graph_decisions g CROSS JOIN calls d` + sameDecision + ` AND ` + has, "g"}
}

// termsInRow is how many of a decision's terms are in its own row. The rest have a row of graph_edges each.
const termsInRow = 3

var (
	byShape = byColumn("shape")
	// byTerm has a route for each place where a decision may have a term.
	byTerm = []route{byColumn("term1"), byColumn("term2"), byColumn("term3"), {
		index: `graph_edges x WHERE x.term = $2`, table: "x",
		from: ` FROM graph_edges x CROSS JOIN graph_decisions g CROSS JOIN calls d` + sameDecision +
			` AND x.term = $2 AND g.chain = x.chain AND g.seq = x.seq`,
	}}
)

// Get returns those of some decisions that exist.
func (g *Graph) Get(ids ...string) ([]*graph.Summary, error) {
	return g.decode(allIn(g.tx, `SELECT `+graphColumns+byCall+` AND d.id IN`, g.tenant, ids, graphFields))
}

// OfRun returns a run's decisions in order.
func (g *Graph) OfRun(run string) ([]*graph.Summary, error) {
	return g.decode(all(g.tx, `SELECT `+graphColumns+byCall+` AND d.chain = `+chainID+` ORDER BY d.first_seq`,
		args{g.tenant, run}, graphFields))
}

// LatestOfShape returns the latest decisions of a shape that came before a candidate, in other runs.
func (g *Graph) LatestOfShape(shape int64, candidate graph.Candidate, limit int) ([]*graph.Summary, error) {
	return g.latest([]route{byShape}, shape, candidate, limit)
}

// LatestAbout is LatestOfShape for the decisions about a subject.
func (g *Graph) LatestAbout(subject string, candidate graph.Candidate, limit int) ([]*graph.Summary, error) {
	return g.latest(byTerm, graphKey(g.tenant, graph.BySubject, subject), candidate, limit)
}

func (g *Graph) latest(routes []route, key int64, candidate graph.Candidate, limit int) ([]*graph.Summary, error) {
	if err := g.tx.inIndexOrder(); err != nil {
		return nil, err
	}
	var rows []graphRow
	err := g.tx.Read(func(r Reader) {
		for _, by := range routes {
			each(r, `SELECT `+graphColumns+by.from+` AND `+by.table+`.created_at < $3 AND c.name <> $4
				ORDER BY `+by.table+`.created_at DESC, d.id DESC LIMIT `+strconv.Itoa(limit),
				args{g.tenant, key, microsOr(candidate.Before, math.MaxInt64), candidate.ExceptRun}, graphFields,
				func(row graphRow) { rows = append(rows, row) })
		}
	})
	slices.SortFunc(rows, func(a, b graphRow) int { return compareCursors(cursorAt(b.At, b.ID), cursorAt(a.At, a.ID)) })
	return g.decode(rows[:min(len(rows), limit)], err)
}

// decode completes the rows that a query returned. It leaves out a decision whose record has become unreadable,
// as a rebuild would. Verification reports that.
func (g *Graph) decode(rows []graphRow, err error) ([]*graph.Summary, error) {
	if err != nil {
		return nil, err
	}
	ids := make([]int64, len(rows))
	for i, row := range rows {
		ids[i] = row.shape
	}
	if err := g.loadShapes(ids...); err != nil {
		return nil, err
	}
	records, err := g.records(rows)
	if err != nil {
		return nil, err
	}
	decisions := make([]*graph.Summary, 0, len(rows))
	for i := range rows {
		row := &rows[i]
		if len(row.data) > 0 {
			if err := json.Unmarshal(row.data, &row.Summary); err != nil {
				return nil, errors.Join(ErrGraphDamaged, err)
			}
		} else if row.ReadRecord(records[position{row.chain, row.Last}]) != nil {
			continue
		}
		row.Shape, decisions = g.shapes[row.shape], append(decisions, &row.Summary)
	}
	return decisions, nil
}

// records reads the DecisionRecords of the rows that hold no summary.
func (g *Graph) records(rows []graphRow) (map[position][]byte, error) {
	var bodies []storedBody
	err := g.tx.Read(func(r Reader) {
		for _, row := range rows {
			if len(row.data) == 0 {
				eachOf(r, selectBody, args{row.chain, row.Last}, bodyFields, func(body storedBody) { bodies = append(bodies, body) })
			}
		}
	})
	if err != nil {
		return nil, err
	}
	texts, err := g.tx.unpackBodies(bodies)
	records := make(map[position][]byte, len(texts))
	for i, text := range texts {
		records[bodies[i].position] = text
	}
	return records, err
}

// shapeRow is a row of graph_shapes, which queries call s.
type shapeRow struct {
	id, since int64
	data      []byte
}

const (
	shapeColumns   = `s.id, s.created_at, s.data`
	selectShapesIn = `SELECT ` + shapeColumns + ` FROM graph_shapes s WHERE s.tenant = $1 AND s.id IN`
)

func shapeFields(s *shapeRow) []any { return []any{&s.id, &s.since, &s.data} }

// cacheShapes decodes the shapes that a query returned, and returns those that the Graph had not read before.
func (g *Graph) cacheShapes(rows []shapeRow, err error) (added []int64, _ error) {
	for _, row := range rows {
		if g.shapes[row.id] == nil {
			if added = append(added, row.id); g.cacheShape(row) != nil {
				return nil, ErrGraphDamaged
			}
		}
	}
	return added, err
}

func (g *Graph) cacheShape(row shapeRow) error {
	g.shapes[row.id] = &graph.Shape{}
	return json.Unmarshal(row.data, g.shapes[row.id])
}

func (g *Graph) loadShapes(ids ...int64) error {
	missing := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(ids))), func(id int64) bool { return g.shapes[id] != nil })
	added, err := g.cacheShapes(allIn(g.tx, selectShapesIn, g.tenant, missing, shapeFields))
	if err == nil && len(added) < len(missing) {
		return ErrGraphDamaged
	}
	return err
}

// Shape returns a shape that NewestShapes has found.
func (g *Graph) Shape(id int64) *graph.Shape { return g.shapes[id] }

// NewestShapes finds the newest shapes from before a time, which may be zero, that have all of some terms.
// It leaves out those that the Graph has read before.
func (g *Graph) NewestShapes(terms []graph.Term, before time.Time, limit int) ([]int64, error) {
	query, arguments := g.shapesWith(terms)
	query += ` AND s.created_at < ` + arguments.add(microsOr(before, math.MaxInt64))
	return g.cacheShapes(all(g.tx, query+` ORDER BY s.created_at DESC, s.id LIMIT `+strconv.Itoa(limit), arguments, shapeFields))
}

// shapesWith returns the start of a query for the shapes that have all of some terms.
func (g *Graph) shapesWith(terms []graph.Term) (string, args) {
	arguments := args{g.tenant, termKey(g.tenant, terms[0])}
	conditions := hasTerms(&arguments, g.tenant, "s.id", terms[1:])
	return `SELECT ` + shapeColumns + ` FROM graph_shape_terms f CROSS JOIN graph_shapes s
		WHERE f.term = $2 AND s.tenant = $1 AND s.id = f.shape` + conditions, arguments
}

// hasTerms returns the conditions that a shape has some terms.
func hasTerms(arguments *args, tenant, shape string, terms []graph.Term) (conditions string) {
	for _, term := range terms {
		key := arguments.add(termKey(tenant, term))
		conditions += ` AND EXISTS (SELECT 1 FROM graph_shape_terms t WHERE t.term = ` + key + ` AND t.shape = ` + shape + `)`
	}
	return conditions
}

// PrecedentUse counts, in a period, the requests for precedents that found some, and the runs that then cited one.
func (g *Graph) PrecedentUse(period Period) (hits, accepted graph.Ratio, err error) {
	err = g.tx.get(`SELECT count(*) FILTER (WHERE offered > 0), count(*) FROM graph_consultations`+inPeriod+` AND cited = 0`,
		period.args(shortKey(g.tenant)), &hits.Count, &hits.Total)
	if err == nil {
		err = g.tx.get(`SELECT count(*) FILTER (WHERE cited > 0), count(*) FROM (SELECT max(cited) AS cited FROM graph_consultations`+
			inPeriod+` GROUP BY chain HAVING max(offered) > 0) runs`, period.args(shortKey(g.tenant)), &accepted.Count, &accepted.Total)
	}
	return hits, accepted, err
}

// LatestIDs names the last decisions in a period.
func (g *Graph) LatestIDs(period Period, limit int) ([]string, error) {
	return all(g.tx, `SELECT id FROM calls`+inPeriod+` ORDER BY created_at DESC, id DESC LIMIT $4`,
		append(period.args(shortKey(g.tenant)), limit), column[string])
}
