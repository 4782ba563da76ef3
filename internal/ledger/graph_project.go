package ledger

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/writ-dev/writ/internal/core/graph"
	"github.com/writ-dev/writ/internal/core/record"
)

// A projection reads at most this much, so that its write keeps calls waiting for only a few milliseconds.
const projectedEntries, projectedChains = 512, 128

// entryRange is the entries of a chain that come after one place, up to and including another.
type entryRange struct {
	chain       string
	after, last int64
}

// projection is the rows that some stretches of a tenant's chains make, worked out before the transaction that writes them.
type projection struct {
	tenant    string
	stretches []entryRange
	entries   int64
	// ends has the last entry that was read of each chain.
	ends   map[string]record.Entry
	shapes map[int64]newShape

	decisions, added, removed, consultations []args
}

type newShape struct {
	*graph.Shape
	data string
	at   int64
}

// projectChains projects chains up to their ends, and takes the entries that it reads from budget.
func (l *Ledger) projectChains(ctx context.Context, tenant string, ends map[string]int64, budget *int64) error {
	for chains := slices.Sorted(maps.Keys(ends)); len(chains) > 0; {
		s := &projection{tenant: tenant, ends: map[string]record.Entry{}, shapes: map[int64]newShape{}}
		var finished int
		err := l.readGraph(ctx, func(tx *Tx) (err error) {
			if finished, err = s.plan(tx, chains[:min(len(chains), projectedChains)], ends); err != nil {
				return err
			}
			if *budget -= s.entries; *budget < 0 {
				return ErrGraphBehind
			}
			return s.read(tx)
		})
		if err == nil && len(s.stretches) > 0 {
			err = l.Update(ctx, s.write)
		}
		if err == nil {
			chains = chains[finished:]
		} else if !errors.Is(err, ErrConflict) {
			return err
		}
	}
	return nil
}

func (tx *Tx) graphCursors(tenant string, chains []string) (map[string]int64, error) {
	rows, err := allIn(tx, `SELECT chain, seq FROM graph_cursors WHERE tenant = $1 AND chain IN`, tenant, chains,
		func(s *entryRange) []any { return []any{&s.chain, &s.after} })
	cursors := make(map[string]int64, len(rows))
	for _, row := range rows {
		cursors[row.chain] = row.after
	}
	return cursors, err
}

// plan chooses the stretches, and returns how many of the chains they bring to their ends.
func (s *projection) plan(tx *Tx, chains []string, ends map[string]int64) (finished int, err error) {
	cursors, err := tx.graphCursors(s.tenant, chains)
	for _, chain := range chains {
		after := cursors[chain]
		last := min(ends[chain], after+projectedEntries-s.entries)
		if last > after {
			s.stretches, s.entries = append(s.stretches, entryRange{chain, after, last}), s.entries+last-after
		}
		if last < ends[chain] {
			break
		}
		finished++
	}
	return finished, err
}

// events reads the stretches, by chain.
func (s *projection) events(tx *Tx) (map[string][]graph.Event, error) {
	var kinds []string
	for _, kind := range graph.Kinds() {
		kinds = append(kinds, `'`+string(kind)+`'`)
	}
	events := map[string][]graph.Event{}
	for chunk := range inChunks(s.stretches) {
		arguments, values := args{s.tenant}, make([]string, len(chunk))
		for i, wanted := range chunk {
			values[i] = `(` + arguments.add(wanted.chain) + `, CAST(` + arguments.add(wanted.after) + ` AS BIGINT), CAST(` + arguments.add(wanted.last) + ` AS BIGINT))`
		}
		entries, err := all(tx, `WITH wanted (chain, after_seq, last_seq) AS (VALUES `+strings.Join(values, ", ")+`)
			SELECT e.chain, e.seq, e.kind, e.created_at, e.body, e.hash FROM wanted w CROSS JOIN entries e
			WHERE e.tenant = $1 AND e.chain = w.chain AND e.seq > w.after_seq AND e.seq <= w.last_seq AND e.kind IN (`+strings.Join(kinds, ", ")+`)`,
			arguments, func(e *record.Entry) []any {
				return []any{&e.Chain, &e.Seq, &e.Kind, asTime{&e.Time}, (*[]byte)(&e.Body), &e.Hash}
			})
		if err != nil {
			return nil, err
		}
		slices.SortFunc(entries, func(a, b record.Entry) int { return cmp.Compare(a.Seq, b.Seq) })
		for _, entry := range entries {
			entry.Tenant = s.tenant
			s.ends[entry.Chain] = entry
			// One that cannot be read has been tampered with. That is for verification to report, and must not stop every tenant's graph.
			if event, err := graph.Read(entry); err == nil {
				events[entry.Chain] = append(events[entry.Chain], event)
			}
		}
	}
	return events, nil
}

// earlier reads the decisions that events may change, by chain.
func (s *projection) earlier(tx *Tx, events map[string][]graph.Event) (map[string][]*graph.Summary, error) {
	reader, byChain := tx.graph(s.tenant), map[string][]*graph.Summary{}
	var named []string
	for _, wanted := range s.stretches {
		if wanted.after == 0 {
			continue
		}
		ids, whole := graph.Needs(events[wanted.chain])
		if named = append(named, ids...); whole {
			var err error
			if byChain[wanted.chain], err = reader.ofRun(wanted.chain); err != nil {
				return nil, err
			}
		}
	}
	decisions, err := reader.named(named...)
	for _, d := range decisions {
		if !slices.ContainsFunc(byChain[d.Run], func(other *graph.Summary) bool { return other.ID == d.ID }) {
			byChain[d.Run] = append(byChain[d.Run], d)
		}
	}
	return byChain, err
}

func (s *projection) read(tx *Tx) error {
	events, err := s.events(tx)
	if err != nil {
		return err
	}
	earlier, err := s.earlier(tx, events)
	if err != nil {
		return err
	}
	for _, wanted := range s.stretches {
		changes, consultations := graph.Fold(earlier[wanted.chain], events[wanted.chain])
		for _, change := range changes {
			if err := s.change(change); err != nil {
				return err
			}
		}
		for _, c := range consultations {
			var cited int64
			if c.Cited {
				cited = 1
			}
			s.consultations = append(s.consultations, args{s.tenant, c.At.UnixMicro(), wanted.chain, c.Entry, cited, int64(c.Offered)})
		}
	}
	return nil
}

func (s *projection) change(change graph.Change) error {
	d, at := change.After, change.After.At.UnixMicro()
	shape, err := json.Marshal(d.Shape)
	if err != nil {
		return err
	}
	data, err := json.Marshal(d)
	if err != nil {
		return err
	}
	id := graphKey(s.tenant, "shape", string(shape))
	if known, seen := s.shapes[id]; !seen || at < known.at {
		s.shapes[id] = newShape{d.Shape, string(shape), at}
	}
	s.decisions = append(s.decisions, args{s.tenant, at, d.ID, id, d.Run, string(data)})
	only := func(rows []args, in, notIn []graph.Term) []args {
		for _, term := range in {
			if !slices.Contains(notIn, term) {
				rows = append(rows, args{termKey(s.tenant, term), at, d.ID})
			}
		}
		return rows
	}
	before, after := change.Before.Terms(), d.Terms()
	s.added, s.removed = only(s.added, after, before), only(s.removed, before, after)
	return nil
}

// write returns ErrConflict if another has projected any of the chains meanwhile.
func (s *projection) write(tx *Tx) error {
	chains, moved := make([]string, len(s.stretches)), make([]args, len(s.stretches))
	for i, done := range s.stretches {
		chains[i], moved[i] = done.chain, args{s.tenant, done.chain, done.last}
	}
	cursors, err := tx.graphCursors(s.tenant, chains)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(s.stretches, func(done entryRange) bool { return cursors[done.chain] != done.after }) {
		return ErrConflict
	}
	if err := cmp.Or(tx.checkSurvived(slices.Collect(maps.Values(s.ends))), s.writeShapes(tx)); err != nil {
		return err
	}
	for _, edge := range s.removed {
		if err := tx.exec(`DELETE FROM graph_edges WHERE term = $1 AND created_at = $2 AND id = $3`, edge...); err != nil {
			return err
		}
	}
	for _, table := range []struct {
		into, onConflict string
		rows             []args
	}{
		{`graph_cursors (tenant, chain, seq)`, `(tenant, chain) DO UPDATE SET seq = excluded.seq`, moved},
		{`graph_decisions (tenant, created_at, id, shape, run_id, data)`, `(tenant, created_at, id) DO UPDATE SET shape = excluded.shape, data = excluded.data`, s.decisions},
		{`graph_edges (term, created_at, id)`, `DO NOTHING`, s.added},
		{`graph_consultations (tenant, created_at, run_id, seq, cited, offered)`, `DO NOTHING`, s.consultations},
	} {
		if err := tx.insertAll(table.into, table.onConflict, table.rows); err != nil {
			return err
		}
	}
	return nil
}

// writeShapes keeps each shape's time at or before that of its first decision, in whatever order they are projected.
func (s *projection) writeShapes(tx *Tx) error {
	stored, err := allIn(tx, `SELECT `+shapeColumns+` FROM graph_shapes s WHERE s.tenant = $1 AND s.id IN`,
		s.tenant, slices.Collect(maps.Keys(s.shapes)), shapeFields)
	if err != nil {
		return err
	}
	var shapes, terms []args
	for id, shape := range s.shapes {
		if !slices.ContainsFunc(stored, func(row shapeRow) bool { return row.id == id && row.since <= shape.at }) {
			shapes = append(shapes, args{s.tenant, id, shape.at, shape.data})
			for _, term := range shape.Terms() {
				terms = append(terms, args{termKey(s.tenant, term), id})
			}
		}
	}
	if err := tx.insertAll(`graph_shapes (tenant, id, created_at, data)`, `(tenant, id) DO UPDATE SET created_at = excluded.created_at`, shapes); err != nil {
		return err
	}
	return tx.insertAll(`graph_shape_terms (term, shape)`, `DO NOTHING`, terms)
}
