package storetest

import (
	"database/sql"
	"strconv"
	"strings"
	"testing"

	"github.com/writ-dev/writ/internal/store"
)

// EachValue visits every value in every table of a ledger's database, as text, and again decompressed.
// It asks the database what tables there are, so that it also covers those that are added later.
func EachValue(t testing.TB, options store.Options, visit func(table, column, value string)) {
	t.Helper()
	tables := `SELECT name FROM sqlite_schema WHERE type = 'table'`
	if options.URL != "" {
		tables = `SELECT tablename FROM pg_tables WHERE schemaname = current_schema()`
	}
	db := open(t, options)
	defer db.Close()
	eachValue(t, db, tables, func(_, table string) {
		eachValue(t, db, `SELECT * FROM `+table, func(column, value string) { visit(table, column, value) })
	})
	s := session{t, db}
	s.eachBody(func(_ packedRow, text []byte) { visit("entries", "body", string(text)) })
	for _, table := range []string{"operations", "evidence"} {
		for _, row := range s.rows(`SELECT 0, 0, 0, '', '', data FROM ` + table) {
			visit(table, "data", string(s.unpack(row.data, nil)))
		}
	}
}

func eachValue(t testing.TB, db *sql.DB, query string, visit func(column, value string)) {
	t.Helper()
	rows, err := db.QueryContext(t.Context(), query)
	if err != nil {
		t.Fatal(err)
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		t.Fatal(err)
	}
	values := make([]any, len(columns))
	for i := range values {
		values[i] = new(sql.NullString)
	}
	for rows.Next() {
		if err := rows.Scan(values...); err != nil {
			t.Fatal(err)
		}
		for i, column := range columns {
			visit(column, values[i].(*sql.NullString).String)
		}
	}
	if err := rows.Err(); err != nil {
		t.Fatal(err)
	}
}

// Sizes returns the bytes that each table of a ledger's database takes, with its indexes.
func Sizes(t testing.TB, options store.Options) map[string]int64 {
	t.Helper()
	db := session{t, open(t, options)}
	defer db.Close()
	query := `SELECT tbl_name || ' ' || sum(pgsize) FROM dbstat JOIN sqlite_schema USING (name) GROUP BY tbl_name`
	if options.URL != "" {
		db.exec(`VACUUM`)
		query = `SELECT relname || ' ' ||
				pg_relation_size(oid) + pg_indexes_size(oid) + coalesce(pg_total_relation_size(nullif(reltoastrelid, 0)), 0)
			FROM pg_class WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace`
	}
	sizes := map[string]int64{}
	eachValue(t, db.DB, query, func(_, row string) {
		table, size, _ := strings.Cut(row, " ")
		bytes, err := strconv.ParseInt(size, 10, 64)
		db.check(err)
		sizes[table] = bytes
	})
	return sizes
}
