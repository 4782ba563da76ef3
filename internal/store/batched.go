package store

import (
	"fmt"
	"strings"

	"github.com/writ-dev/writ/internal/store/engine"
)

// batched is a statement on the path of a call. one takes one set of arguments. many is for PostgreSQL, which is sent all
// the sets of a batch at once, as an array for each argument. A query's many gives the number of the set first, from 1.
type batched struct{ one, many string }

// parameters reads a list such as "id bigint, name text", and returns its names, placeholders and arrays.
func parameters(list string) (names, values, arrays []string) {
	for i, column := range strings.Split(list, ",") {
		name, kind, _ := strings.Cut(strings.TrimSpace(column), " ")
		names, values = append(names, name), append(values, fmt.Sprint("$", i+1))
		arrays = append(arrays, fmt.Sprintf("$%d::%s[]", i+1, kind))
	}
	return names, values, arrays
}

// insertInto returns the statement that inserts rows.
func insertInto(table, columns, onConflict string) batched {
	names, values, arrays := parameters(columns)
	into := `INSERT INTO ` + table + ` (` + strings.Join(names, ", ") + `) `
	return batched{
		one:  into + `VALUES (` + strings.Join(values, ", ") + `) ` + onConflict,
		many: into + `SELECT * FROM unnest(` + strings.Join(arrays, ", ") + `) ` + onConflict,
	}
}

// lookup returns a query that finds rows by their keys. In the query, g.NAME stands for one of the given parameters.
func lookup(given, query string) batched {
	names, values, arrays := parameters(given)
	var placeholders []string
	for i, name := range names {
		placeholders = append(placeholders, "g."+name, values[i])
	}
	return batched{
		one: strings.NewReplacer(placeholders...).Replace(query),
		// The offset keeps the planner from doing anything but run the query for each.
		many: `SELECT g.n, found.* FROM unnest(` + strings.Join(arrays, ", ") + `) WITH ORDINALITY g (` + strings.Join(names, ", ") + `, n),
			LATERAL (` + query + ` OFFSET 0) found`,
	}
}

// queueRow is queue for a batched statement, whose arguments are strings, int64s and byte slices that are not nil.
func (tx *Tx) queueRow(statement batched, arguments ...any) {
	tx.queued = append(tx.queued, engine.Statement{Text: statement.one, Many: statement.many, Args: arguments})
}

// eachOf is each for a batched query.
func eachOf[T any](r Reader, query batched, arguments args, columns func(*T) []any, take func(T)) {
	each(r, query.one, arguments, columns, take)
	r.tx.queued[len(r.tx.queued)-1].Many = query.many
}

// oneOf is one for a batched query.
func (r Reader) oneOf(query batched, arguments args, into ...any) {
	r.one(query.one, arguments, into...)
	r.tx.queued[len(r.tx.queued)-1].Many = query.many
}
