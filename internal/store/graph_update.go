package store

import (
	"cmp"
	"context"
	"database/sql"
	_ "embed" // For the schema.
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/pressly/goose/v3"

	"github.com/writ-dev/writ/internal/core/graph"
	"github.com/writ-dev/writ/internal/core/record"
)

//go:embed graph.sql
var graphSchema string

func (s *Store) compactGraph(ctx context.Context, tx *sql.Tx) error {
	return s.execSchema(ctx, tx, graphSchema)
}

// execSchema runs SQL in which the tables that SQLite should store by their primary keys are marked.
func (s *Store) execSchema(ctx context.Context, tx *sql.Tx, schema string) error {
	if s.db.Dialect != goose.DialectPostgres {
		schema = strings.ReplaceAll(schema, "/* by key */", "WITHOUT ROWID")
	}
	_, err := tx.ExecContext(ctx, schema)
	return err
}

// Projection is the tables that say how far the graph has followed the entries.
type Projection struct{ tx *Tx }

// Projection returns the tables.
func (tx *Tx) Projection() Projection { return Projection{tx} }

// GraphProgress is the last entry of the anchor chain that the graph has followed. Each reset starts a new Generation.
type GraphProgress struct{ Generation, Anchor int64 }

// Progress returns how far the graph has come.
func (t Projection) Progress() (progress GraphProgress, err error) {
	err = t.tx.get(`SELECT generation, anchor_seq FROM graph_progress WHERE id = 1`, nil, &progress.Generation, &progress.Anchor)
	if errors.Is(err, ErrNotFound) {
		err = ErrGraphDamaged
	}
	return progress, err
}

// Advance stores progress, unless the graph is further on or has been reset.
func (t Projection) Advance(to GraphProgress) error {
	return t.tx.exec(`UPDATE graph_progress SET anchor_seq = $2 WHERE generation = $1 AND anchor_seq < $2`, to.Generation, to.Anchor)
}

// Reset deletes the graph of every tenant.
func (t Projection) Reset() error {
	for _, table := range []string{"cursors", "edges", "decisions", "shape_terms", "shapes", "consultations", "counts"} {
		t.tx.queue(`DELETE FROM graph_` + table)
	}
	return t.tx.exec(`INSERT INTO graph_progress (id, generation, anchor_seq) VALUES (1, 0, 0)
		ON CONFLICT (id) DO UPDATE SET generation = graph_progress.generation + 1, anchor_seq = 0`)
}

// EntryRange is the entries of a chain whose seq is above After, and at most Last.
type EntryRange struct {
	Chain       string
	After, Last int64
	id          int64
}

var (
	selectCursor = lookup(`tenant text, name text`, `SELECT c.name, c.id, coalesce((SELECT seq FROM graph_cursors WHERE chain = c.id), 0)
		FROM chains c WHERE c.tenant = g.tenant AND c.name = g.name`)
	selectRange = lookup(`chain bigint, after_seq bigint, last_seq bigint`, `SELECT e.kind, e.created_at, e.hash, `+bodyColumns+`
		FROM entries e WHERE e.chain = g.chain AND e.seq > g.after_seq AND e.seq <= g.last_seq AND e.kind IN (`+graphKinds()+`)`)

	upsertCursor   = insertInto(`graph_cursors`, `chain bigint, seq bigint`, `ON CONFLICT (chain) DO UPDATE SET seq = excluded.seq`)
	upsertDecision = insertInto(`graph_decisions`,
		`chain bigint, seq bigint, last_seq bigint, created_at bigint, shape bigint, marks text, data bytea,
			term1 bigint, term2 bigint, term3 bigint`,
		`ON CONFLICT (chain, seq) DO UPDATE SET last_seq = excluded.last_seq, shape = excluded.shape, marks = excluded.marks,
			data = excluded.data, term1 = excluded.term1, term2 = excluded.term2, term3 = excluded.term3`)
	upsertShape = insertInto(`graph_shapes`, `tenant text, id bigint, created_at bigint, data text`,
		`ON CONFLICT (tenant, id) DO UPDATE SET created_at = excluded.created_at`)
	insertShapeTerm    = insertInto(`graph_shape_terms`, `term bigint, shape bigint`, `ON CONFLICT DO NOTHING`)
	insertConsultation = insertInto(`graph_consultations`,
		`chain bigint, seq bigint, tenant bigint, created_at bigint, cited bigint, offered bigint`, `ON CONFLICT DO NOTHING`)
	insertEdge = insertInto(`graph_edges`, `term bigint, created_at bigint, chain bigint, seq bigint`, `ON CONFLICT DO NOTHING`)
	deleteEdge = batched{
		one: `DELETE FROM graph_edges WHERE term = $1 AND created_at = $2 AND chain = $3 AND seq = $4`,
		many: `DELETE FROM graph_edges x USING unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::bigint[]) g (term, at, chain, seq)
			WHERE x.term = g.term AND x.created_at = g.at AND x.chain = g.chain AND x.seq = g.seq`,
	}
)

func graphKinds() string {
	var kinds []string
	for _, kind := range graph.Kinds() {
		kinds = append(kinds, `'`+string(kind)+`'`)
	}
	return strings.Join(kinds, ", ")
}

// Cursors returns, for those of some chains that exist, a range whose After is the last projected entry.
func (t Projection) Cursors(tenant string, chains []string) (map[string]EntryRange, error) {
	cursors := make(map[string]EntryRange, len(chains))
	return cursors, t.tx.Read(func(r Reader) {
		for _, chain := range chains {
			eachOf(r, selectCursor, args{tenant, chain}, func(c *EntryRange) []any { return []any{&c.Chain, &c.id, &c.After} },
				func(c EntryRange) { cursors[c.Chain] = c })
		}
	})
}

// Entries returns the entries in some ranges that the graph uses, by chain and in order.
// Only their places, kinds, times, hashes and bodies are set.
func (t Projection) Entries(tenant string, ranges []EntryRange) (map[string][]record.Entry, error) {
	var rows []entryRow
	fields := func(e *entryRow) []any {
		return append([]any{(*string)(&e.Kind), asTime{&e.Time}, hashColumn.into(&e.Hash)}, bodyFields(&e.body)...)
	}
	err := t.tx.Read(func(r Reader) {
		for _, wanted := range ranges {
			eachOf(r, selectRange, args{wanted.id, wanted.After, wanted.Last}, fields, func(row entryRow) {
				row.Tenant, row.Chain = tenant, wanted.Chain
				rows = append(rows, row)
			})
		}
	})
	if err == nil {
		err = fillBodies(t.tx, rows, func(row *entryRow) *entryRow { return row })
	}
	entries := make(map[string][]record.Entry, len(ranges))
	for _, row := range rows {
		entries[row.Chain] = append(entries[row.Chain], row.Entry)
	}
	for _, chain := range entries {
		slices.SortFunc(chain, func(a, b record.Entry) int { return cmp.Compare(a.Seq, b.Seq) })
	}
	return entries, err
}

// GraphUpdate is the rows that some ranges of a tenant's chains produce. They are encoded before the transaction
// that writes them, so that it is short.
type GraphUpdate struct {
	Tenant string
	Ranges []EntryRange

	shapes                                   map[int64]newShape
	decisions, added, removed, consultations []args
	counts                                   countChanges
}

type newShape struct {
	*graph.Shape
	data string
	at   int64
}

// Add adds what graph.Fold made of one chain's range.
func (u *GraphUpdate) Add(r EntryRange, changes []graph.Change, consultations []graph.Consultation) (err error) {
	for _, c := range consultations {
		row := args{r.id, c.Entry, shortKey(u.Tenant), c.At.UnixMicro(), boolToInt(c.Cited), int64(c.Offered)}
		u.consultations = append(u.consultations, row)
	}
	if u.shapes == nil {
		u.shapes, u.counts = map[int64]newShape{}, countChanges{}
	}
	for _, change := range changes {
		d, at := change.After, change.After.At.UnixMicro()
		class, shape := classOf(u.Tenant, d)
		if known, seen := u.shapes[class.shape]; !seen || at < known.at {
			u.shapes[class.shape] = newShape{d.Shape, shape, at}
		}
		u.counts.add(class, d.At, 1)
		if change.Before != nil {
			u.counts.remove(u.Tenant, change.Before)
		}
		_, before := placeTerms(u.Tenant, change.Before)
		inRow, after := placeTerms(u.Tenant, d)
		data := []byte{}
		if d.Amended {
			if data, err = json.Marshal(d); err != nil {
				return err
			}
		}
		u.decisions = append(u.decisions, args{r.id, d.First, d.Last, at, class.shape, class.marks, data, inRow[0], inRow[1], inRow[2]})
		u.added = appendEdges(u.added, r.id, d, after, before)
		u.removed = appendEdges(u.removed, r.id, d, before, after)
	}
	return nil
}

// placeTerms returns the keys of the terms that go in a decision's own row, and of those that go in graph_edges.
func placeTerms(tenant string, d *graph.Summary) (inRow [termsInRow]int64, edges []int64) {
	for i, term := range d.Terms() {
		if i < termsInRow {
			inRow[i] = termKey(tenant, term)
		} else {
			edges = append(edges, termKey(tenant, term))
		}
	}
	return inRow, edges
}

func appendEdges(rows []args, chain int64, d *graph.Summary, terms, except []int64) []args {
	for _, term := range terms {
		if !slices.Contains(except, term) {
			rows = append(rows, args{term, d.At.UnixMicro(), chain, d.First})
		}
	}
	return rows
}

// Write stores an update. It returns ErrConflict if any of its chains has been projected or removed meanwhile.
func (t Projection) Write(u *GraphUpdate) error {
	chains, moved := make([]string, len(u.Ranges)), make([]args, len(u.Ranges))
	for i, r := range u.Ranges {
		chains[i], moved[i] = r.Chain, args{r.id, r.Last}
	}
	if err := t.tx.lookupsOnly(); err != nil {
		return err
	}
	cursors, err := t.Cursors(u.Tenant, chains)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(u.Ranges, func(r EntryRange) bool { return cursors[r.Chain].id != r.id || cursors[r.Chain].After != r.After }) {
		return ErrConflict
	}
	shapes, terms, err := t.changedShapes(u)
	if err != nil {
		return err
	}
	for _, table := range []struct {
		statement batched
		rows      []args
	}{
		{upsertCursor, moved}, {upsertShape, shapes}, {insertShapeTerm, terms}, {upsertDecision, u.decisions},
		{deleteEdge, u.removed}, {insertEdge, u.added}, {insertConsultation, u.consultations},
	} {
		for _, row := range table.rows {
			t.tx.queueRow(table.statement, row...)
		}
	}
	u.counts.queue(t.tx, u.Tenant)
	return t.tx.sendBatched()
}

// remove queues the removal of a run from the graph, and from its counts. Shapes stay, since other runs share them.
func (t Projection) remove(run *Run) error {
	g, err := t.tx.Graph(run.Tenant)
	if err != nil {
		return err
	}
	decisions, err := g.OfRun(run.ID)
	counts := countChanges{}
	for _, d := range decisions {
		counts.remove(run.Tenant, d)
		_, edges := placeTerms(run.Tenant, d)
		for _, edge := range appendEdges(nil, run.ChainID, d, edges, nil) {
			t.tx.queueRow(deleteEdge, edge...)
		}
	}
	counts.queue(t.tx, run.Tenant)
	for _, table := range []string{"cursors", "decisions", "consultations"} {
		t.tx.queue(`DELETE FROM graph_`+table+` WHERE chain = $1`, run.ChainID)
	}
	return err
}

// changedShapes keeps each shape's time at or before that of its first decision, in whatever order they are projected.
func (t Projection) changedShapes(u *GraphUpdate) (shapes, terms []args, err error) {
	stored, err := allIn(t.tx, selectShapesIn, u.Tenant, slices.Collect(maps.Keys(u.shapes)), shapeFields)
	for id, shape := range u.shapes {
		if !slices.ContainsFunc(stored, func(row shapeRow) bool { return row.id == id && row.since <= shape.at }) {
			shapes = append(shapes, args{u.Tenant, id, shape.at, shape.data})
			for _, term := range shape.Terms() {
				terms = append(terms, args{termKey(u.Tenant, term), id})
			}
		}
	}
	return shapes, terms, err
}
