package store

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/writ-dev/writ/internal/core/graph"
	"github.com/writ-dev/writ/internal/core/record"
)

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
	for _, table := range []string{"cursors", "edges", "decisions", "shape_terms", "shapes", "consultations"} {
		t.tx.queue(`DELETE FROM graph_` + table)
	}
	return t.tx.exec(`INSERT INTO graph_progress (id, generation, anchor_seq) VALUES (1, 0, 0)
		ON CONFLICT (id) DO UPDATE SET generation = graph_progress.generation + 1, anchor_seq = 0`)
}

// Cursors returns the last projected entry of each of some chains.
func (t Projection) Cursors(tenant string, chains []string) (map[string]int64, error) {
	rows, err := allIn(t.tx, `SELECT chain, seq FROM graph_cursors WHERE tenant = $1 AND chain IN`, tenant, chains,
		func(r *EntryRange) []any { return []any{&r.Chain, &r.After} })
	cursors := make(map[string]int64, len(rows))
	for _, row := range rows {
		cursors[row.Chain] = row.After
	}
	return cursors, err
}

// EntryRange is the entries of a chain whose seq is above After, and at most Last.
type EntryRange struct {
	Chain       string
	After, Last int64
}

// Entries returns the entries in some ranges that the graph uses, each chain's in order.
func (t Projection) Entries(tenant string, ranges []EntryRange) (entries []record.Entry, err error) {
	var kinds []string
	for _, kind := range graph.Kinds() {
		kinds = append(kinds, `'`+string(kind)+`'`)
	}
	for chunk := range inChunks(ranges) {
		arguments, values := args{tenant}, make([]string, len(chunk))
		for i, r := range chunk {
			values[i] = fmt.Sprintf(`(%s, CAST(%s AS BIGINT), CAST(%s AS BIGINT))`,
				arguments.add(r.Chain), arguments.add(r.After), arguments.add(r.Last))
		}
		found, err := allEntries(t.tx, `WITH wanted (chain, after_seq, last_seq) AS (VALUES `+strings.Join(values, ", ")+`)
			SELECT `+entryColumns+` FROM wanted w CROSS JOIN chains c CROSS JOIN entries e
			WHERE c.tenant = $1 AND c.name = w.chain AND e.chain = c.id AND e.seq > w.after_seq AND e.seq <= w.last_seq
			AND e.kind IN (`+strings.Join(kinds, ", ")+`)`, arguments)
		if err != nil {
			return nil, err
		}
		entries = append(entries, found...)
	}
	slices.SortFunc(entries, func(a, b record.Entry) int { return cmp.Compare(a.Seq, b.Seq) })
	return entries, nil
}

// GraphUpdate is the rows that some ranges of a tenant's chains produce. They are encoded before the transaction
// that writes them, so that it is short.
type GraphUpdate struct {
	Tenant string
	Ranges []EntryRange

	shapes                                   map[int64]newShape
	decisions, added, removed, consultations []args
}

type newShape struct {
	*graph.Shape
	data string
	at   int64
}

// Add adds what graph.Fold made of one chain's range.
func (u *GraphUpdate) Add(chain string, changes []graph.Change, consultations []graph.Consultation) error {
	for _, c := range consultations {
		u.consultations = append(u.consultations, args{u.Tenant, c.At.UnixMicro(), chain, c.Entry, boolToInt(c.Cited), int64(c.Offered)})
	}
	if u.shapes == nil {
		u.shapes = map[int64]newShape{}
	}
	for _, change := range changes {
		d, at := change.After, change.After.At.UnixMicro()
		shape, err := json.Marshal(d.Shape)
		if err != nil {
			return err
		}
		data, err := json.Marshal(d)
		if err != nil {
			return err
		}
		id := graphKey(u.Tenant, "shape", string(shape))
		if known, seen := u.shapes[id]; !seen || at < known.at {
			u.shapes[id] = newShape{d.Shape, string(shape), at}
		}
		u.decisions = append(u.decisions, args{u.Tenant, at, d.ID, id, d.Run, string(data)})
		before, after := change.Before.Terms(), d.Terms()
		u.added, u.removed = u.appendEdges(u.added, d, after, before), u.appendEdges(u.removed, d, before, after)
	}
	return nil
}

func (u *GraphUpdate) appendEdges(rows []args, d *graph.Summary, terms, except []graph.Term) []args {
	for _, term := range terms {
		if !slices.Contains(except, term) {
			rows = append(rows, args{termKey(u.Tenant, term), d.At.UnixMicro(), d.ID})
		}
	}
	return rows
}

// Write stores an update. It returns ErrConflict if another manager has projected any of its chains meanwhile.
func (t Projection) Write(u *GraphUpdate) error {
	chains, moved := make([]string, len(u.Ranges)), make([]args, len(u.Ranges))
	for i, r := range u.Ranges {
		chains[i], moved[i] = r.Chain, args{u.Tenant, r.Chain, r.Last}
	}
	cursors, err := t.Cursors(u.Tenant, chains)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(u.Ranges, func(r EntryRange) bool { return cursors[r.Chain] != r.After }) {
		return ErrConflict
	}
	shapes, terms, err := t.changedShapes(u)
	if err != nil {
		return err
	}
	for _, edge := range u.removed {
		t.tx.queue(`DELETE FROM graph_edges WHERE term = $1 AND created_at = $2 AND id = $3`, edge...)
	}
	t.tx.insertAll(`graph_shapes (tenant, id, created_at, data)`, `(tenant, id) DO UPDATE SET created_at = excluded.created_at`, shapes)
	t.tx.insertAll(`graph_shape_terms (term, shape)`, `DO NOTHING`, terms)
	t.tx.insertAll(`graph_cursors (tenant, chain, seq)`, `(tenant, chain) DO UPDATE SET seq = excluded.seq`, moved)
	t.tx.insertAll(`graph_decisions (tenant, created_at, id, shape, run_id, data)`,
		`(tenant, created_at, id) DO UPDATE SET shape = excluded.shape, data = excluded.data`, u.decisions)
	t.tx.insertAll(`graph_edges (term, created_at, id)`, `DO NOTHING`, u.added)
	t.tx.insertAll(`graph_consultations (tenant, created_at, run_id, seq, cited, offered)`, `DO NOTHING`, u.consultations)
	return t.tx.flush()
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
