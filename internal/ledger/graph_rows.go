package ledger

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"iter"
	"math/bits"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/pressly/goose/v3"

	"github.com/writ-dev/writ/internal/core/graph"
)

// graphKey is a narrow key for a text, which no other tenant shares and which does not hold the text.
func graphKey(tenant string, field graph.Field, text string) int64 {
	sum := sha256.Sum256([]byte(tenant + "\x00" + string(field) + "\x00" + text))
	return int64(binary.BigEndian.Uint64(sum[:]) >> 1)
}

func termKey(tenant string, term graph.Term) int64 { return graphKey(tenant, term.Field, term.Value) }

// inChunks cuts rows into powers of two, so that there are few statements to prepare.
func inChunks[T any](rows []T) iter.Seq[[]T] {
	// SQLite takes time to bind by the square of a statement's arguments.
	const most = 32
	return func(yield func([]T) bool) {
		for len(rows) > 0 {
			size := min(most, 1<<(bits.Len(uint(len(rows)))-1))
			if !yield(rows[:size]) {
				return
			}
			rows = rows[size:]
		}
	}
}

// row appends values, and returns their placeholders in brackets.
func (a *args) row(values args) string {
	placeholders := make([]string, len(values))
	for i, value := range values {
		placeholders[i] = a.add(value)
	}
	return "(" + strings.Join(placeholders, ", ") + ")"
}

// insertAll inserts many rows with few statements.
func (tx *Tx) insertAll(into, onConflict string, rows []args) error {
	for chunk := range inChunks(rows) {
		var arguments args
		values := make([]string, len(chunk))
		for i, row := range chunk {
			values[i] = arguments.row(row)
		}
		if err := tx.exec(`INSERT INTO `+into+` VALUES `+strings.Join(values, ", ")+` ON CONFLICT `+onConflict, arguments...); err != nil {
			return err
		}
	}
	return nil
}

// allIn runs a query of a tenant, $1, that ends in IN for some keys.
func allIn[K, T any](tx *Tx, query, tenant string, keys []K, columns func(*T) []any) (found []T, err error) {
	for chunk := range inChunks(keys) {
		arguments, values := args{tenant}, make(args, len(chunk))
		for i, key := range chunk {
			values[i] = key
		}
		list := arguments.row(values)
		rows, err := all(tx, query+` `+list, arguments, columns)
		if err != nil {
			return nil, err
		}
		found = append(found, rows...)
	}
	return found, nil
}

// readGraph is View with every join a look-up by key, as it is in SQLite. PostgreSQL cannot
// tell that a row's time and id go together, and would at times read all of a tenant's rows to find 50.
func (l *Ledger) readGraph(ctx context.Context, read func(*Tx) error) error {
	return l.View(ctx, func(tx *Tx) error {
		if l.db.dialect == goose.DialectPostgres {
			err := tx.exec(`SELECT set_config(name, 'off', true) FROM unnest(ARRAY['enable_hashjoin', 'enable_mergejoin', 'enable_bitmapscan', 'enable_material']) name`)
			if err != nil {
				return err
			}
		}
		return read(tx)
	})
}

// graphReader reads one tenant's graph, and each of its shapes once.
type graphReader struct {
	*Tx
	tenant string
	shapes map[int64]*graph.Shape
}

func (tx *Tx) graph(tenant string) *graphReader {
	return &graphReader{Tx: tx, tenant: tenant, shapes: map[int64]*graph.Shape{}}
}

// graphRow is a row of graph_decisions, which queries call g.
type graphRow struct {
	graph.Summary
	shape int64
	data  []byte
}

const graphColumns = `g.created_at, g.id, g.shape, g.run_id, g.data`

func graphFields(r *graphRow) []any { return []any{asTime{&r.At}, &r.ID, &r.shape, &r.Run, &r.data} }

// byCall finds rows through their calls, d, which spares the graph indexes by name and by run.
const byCall = ` FROM decisions d CROSS JOIN entries e CROSS JOIN graph_decisions g
	WHERE e.tenant = d.tenant AND e.chain = d.run_id AND e.seq = d.first_seq
	AND g.tenant = d.tenant AND g.created_at = e.created_at AND g.id = d.id AND d.tenant = $1`

func (r *graphReader) named(ids ...string) ([]*graph.Summary, error) {
	return r.decode(allIn(r.Tx, `SELECT `+graphColumns+byCall+` AND d.id IN`, r.tenant, ids, graphFields))
}

func (r *graphReader) ofRun(run string) ([]*graph.Summary, error) {
	return r.decode(all(r.Tx, `SELECT `+graphColumns+byCall+` AND d.run_id = $2 ORDER BY d.first_seq`, args{r.tenant, run}, graphFields))
}

// decode completes the rows that a query returned.
func (r *graphReader) decode(rows []graphRow, err error) ([]*graph.Summary, error) {
	if err != nil {
		return nil, err
	}
	ids := make([]int64, len(rows))
	for i, row := range rows {
		ids[i] = row.shape
	}
	if err := r.loadShapes(ids); err != nil {
		return nil, err
	}
	decisions := make([]*graph.Summary, len(rows))
	for i := range rows {
		d := &rows[i].Summary
		if err := json.Unmarshal(rows[i].data, d); err != nil {
			return nil, errors.Join(errGraphDamaged, err)
		}
		d.Shape, decisions[i] = r.shapes[rows[i].shape], d
	}
	return decisions, nil
}

var errGraphDamaged = errors.New("the context graph is damaged; have an admin run kubectl writ rebuild-graph")

// shapeRow is a row of graph_shapes, which queries call s.
type shapeRow struct {
	id, since int64
	data      []byte
}

const shapeColumns = `s.id, s.created_at, s.data`

func shapeFields(s *shapeRow) []any { return []any{&s.id, &s.since, &s.data} }

// remember decodes the shapes that a query returned, and returns those that are new to the reader.
func (r *graphReader) remember(rows []shapeRow, err error) ([]int64, error) {
	var added []int64
	for _, row := range rows {
		if r.shapes[row.id] == nil {
			r.shapes[row.id], added = &graph.Shape{}, append(added, row.id)
			if err := json.Unmarshal(row.data, r.shapes[row.id]); err != nil {
				return nil, errors.Join(errGraphDamaged, err)
			}
		}
	}
	return added, err
}

func (r *graphReader) loadShapes(ids []int64) error {
	missing := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(ids))), func(id int64) bool { return r.shapes[id] != nil })
	added, err := r.remember(allIn(r.Tx, `SELECT `+shapeColumns+` FROM graph_shapes s WHERE s.tenant = $1 AND s.id IN`, r.tenant, missing, shapeFields))
	if err == nil && len(added) < len(missing) {
		return errGraphDamaged
	}
	return err
}
