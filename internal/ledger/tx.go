package ledger

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Tx is one transaction. It is good only within the function that was given it.
type Tx struct {
	ledger *Ledger
	ctx    context.Context
	sql    *sql.Tx
	// Now is the database's time when the transaction began.
	Now time.Time
}

// View runs read on one consistent snapshot.
func (l *Ledger) View(ctx context.Context, read func(*Tx) error) error {
	return l.transact(ctx, l.readers, read)
}

// Update runs write as if nothing else were writing. If it returns nil, its changes are durable.
func (l *Ledger) Update(ctx context.Context, write func(*Tx) error) error {
	return l.transact(ctx, l.writer, write)
}

func (l *Ledger) transact(ctx context.Context, db *sql.DB, work func(*Tx) error) error {
	begun, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = begun.Rollback() }()
	now := time.Now()
	if l.clock != nil {
		now = l.clock.Now()
	}
	if err := work(&Tx{ledger: l, ctx: ctx, sql: begun, Now: now.UTC().Truncate(time.Microsecond)}); err != nil {
		return err
	}
	return begun.Commit()
}

// view returns what read finds in one snapshot.
func view[T any](ctx context.Context, l *Ledger, read func(*Tx) (T, error)) (found T, err error) {
	err = l.View(ctx, func(tx *Tx) error {
		found, err = read(tx)
		return err
	})
	return found, err
}

// args are the arguments of a statement.
type args []any

// add appends a value, and returns its placeholder.
func (a *args) add(value any) string {
	*a = append(*a, value)
	return "$" + strconv.Itoa(len(*a))
}

// list appends values, and returns their placeholders in brackets.
func (a *args) list(values []string) string {
	placeholders := make([]string, len(values))
	for i, value := range values {
		placeholders[i] = a.add(value)
	}
	return "(" + strings.Join(placeholders, ", ") + ")"
}

func (tx *Tx) exec(statement string, arguments ...any) error {
	_, err := tx.sql.ExecContext(tx.ctx, statement, arguments...)
	return err
}

// get scans one row, or returns ErrNotFound.
func (tx *Tx) get(query string, arguments args, into ...any) error {
	err := tx.sql.QueryRowContext(tx.ctx, query, arguments...).Scan(into...)
	if errors.Is(err, sql.ErrNoRows) {
		return ErrNotFound
	}
	return err
}

// all scans every row into a T, whose fields columns returns in order.
func all[T any](tx *Tx, query string, arguments args, columns func(*T) []any) ([]T, error) {
	rows, err := tx.sql.QueryContext(tx.ctx, query, arguments...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var found []T
	for rows.Next() {
		var row T
		if err := rows.Scan(columns(&row)...); err != nil {
			return nil, err
		}
		found = append(found, row)
	}
	return found, rows.Err()
}

// dataColumn is the columns of a query that selects one column of JSON.
func dataColumn[T any](row *T) []any { return []any{asJSON{row}} }

// asJSON stores a value in, or reads a pointer's value from, a column of JSON.
type asJSON struct{ value any }

func (j asJSON) Value() (driver.Value, error) {
	encoded, err := json.Marshal(j.value)
	return string(encoded), err
}

func (j asJSON) Scan(column any) error {
	text, ok := column.(string)
	if !ok {
		return fmt.Errorf("a column of JSON holds a %T", column)
	}
	return json.Unmarshal([]byte(text), j.value)
}

// asTime reads a column of microseconds.
type asTime struct{ time *time.Time }

func (t asTime) Scan(column any) error {
	micros, ok := column.(int64)
	if !ok {
		return fmt.Errorf("a column of time holds a %T", column)
	}
	*t.time = time.UnixMicro(micros).UTC()
	return nil
}
