package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
)

// MoveTo copies a SQLite ledger, from one snapshot, into a ledger that is empty, and which takes its id.
// It copies all or nothing, and leaves this one as it is.
func (l *Ledger) MoveTo(ctx context.Context, target *Ledger) error {
	err := l.View(ctx, func(from *Tx) error {
		tables, err := all(from, `SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name <> 'schema_versions'`,
			nil, func(name *string) []any { return []any{name} })
		if err != nil {
			return err
		}
		return target.transact(ctx, target.db.writer, sql.TxOptions{}, func(to *Tx) error {
			if err := to.get(`SELECT chain FROM entries LIMIT 1`, nil, new(string)); !errors.Is(err, ErrNotFound) {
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
		target.id = l.id
	}
	return err
}

func copyTable(from, to *Tx, table string) error {
	if err := to.exec(`DELETE FROM ` + table); err != nil {
		return err
	}
	rows, err := from.sql.QueryContext(from.ctx, `SELECT * FROM `+table)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	values, pointers := make([]any, len(columns)), make([]any, len(columns))
	for i := range values {
		pointers[i] = &values[i]
	}
	insert := `INSERT INTO ` + table + ` (` + strings.Join(columns, ", ") + `) VALUES ` + new(args).list(columns)
	for rows.Next() {
		if err := rows.Scan(pointers...); err != nil {
			return err
		}
		if err := to.exec(insert, values...); err != nil {
			return err
		}
	}
	return rows.Err()
}
