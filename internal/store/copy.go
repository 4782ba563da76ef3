package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/writ-dev/writ/internal/store/engine"
)

// CopyTo copies a SQLite store, from one snapshot, into an empty store, which takes its id. It copies all or nothing.
func (s *Store) CopyTo(ctx context.Context, target *Store) error {
	err := s.View(ctx, func(from *Tx) error {
		tables, err := all(from, `SELECT name FROM sqlite_schema
			WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name <> 'schema_versions'`, nil, column[string])
		if err != nil {
			return err
		}
		return target.transact(ctx, target.db.Writer, sql.TxOptions{}, func(to *Tx) error {
			if used, err := to.exists(`SELECT id FROM chains LIMIT 1`); used || err != nil {
				return cmp.Or(err, errors.New("the target holds a ledger already; use an empty database"))
			}
			for _, table := range tables {
				if err := copyTable(from, to, table); err != nil {
					return fmt.Errorf("copying %s: %w", table, err)
				}
			}
			return nil
		})
	})
	if err == nil {
		target.id = s.id
	}
	return err
}

func copyTable(from, to *Tx, table string) error {
	if err := to.exec(`DELETE FROM ` + table); err != nil {
		return err
	}
	columns, err := all(from, `SELECT name FROM pragma_table_info($1)`, args{table}, column[string])
	if err != nil {
		return err
	}
	values, pointers := make([]any, len(columns)), make([]any, len(columns))
	for i := range values {
		pointers[i] = &values[i]
	}
	names := strings.Join(columns, ", ")
	insert := `INSERT INTO ` + table + ` (` + names + `) VALUES ` + addList(new(args), columns)
	return engine.Send(from.ctx, from.sql, engine.Statement{Text: `SELECT ` + names + ` FROM ` + table, Scan: func(row engine.Row) error {
		if err := row.Scan(pointers...); err != nil {
			return err
		}
		return to.exec(insert, values...)
	}})
}
