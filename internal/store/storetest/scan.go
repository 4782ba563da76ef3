package storetest

import (
	"database/sql"
	"testing"

	"github.com/writ-dev/writ/internal/store"
)

// EachValue visits every value in every table of a ledger's database, as text. It asks the database what
// tables there are, so that it also covers those that are added later.
func EachValue(t testing.TB, options store.Options, visit func(table, column, value string)) {
	t.Helper()
	driver, source, tables := "sqlite", options.Path, `SELECT name FROM sqlite_schema WHERE type = 'table'`
	if options.URL != "" {
		driver, source, tables = "pgx", options.URL, `SELECT tablename FROM pg_tables WHERE schemaname = current_schema()`
	}
	db, err := sql.Open(driver, source)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	eachValue(t, db, tables, func(_, table string) {
		eachValue(t, db, `SELECT * FROM `+table, func(column, value string) { visit(table, column, value) })
	})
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
