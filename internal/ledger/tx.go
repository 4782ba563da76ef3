package ledger

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// Tx is one transaction. It is good only within the function that was given it.
type Tx struct {
	ledger *Ledger
	ctx    context.Context
	sql    *sql.Tx
	// Now is the database's time when the transaction began.
	Now time.Time

	// queued are the statements that have not been sent. The Tx of a Step sends none itself.
	queued        []statement
	read, changed []cacheKey
	untallied     bool
	// adopts says that the transaction changes whose records a namespace uses.
	adopts bool
}

// View runs read on one consistent snapshot.
func (l *Ledger) View(ctx context.Context, read func(*Tx) error) error {
	return l.transact(ctx, l.db.readers, l.db.reading, read)
}

// Update runs write as if nothing else were writing, which may take several
// tries of it. If it returns nil, the changes of the last one are durable.
func (l *Ledger) Update(ctx context.Context, write func(*Tx) error) error {
	return retry(func() error { return l.transact(ctx, l.db.writer, l.db.writing, write) })
}

// retry runs a transaction until it does not lose a race with another.
func retry(transaction func() error) error {
	const mostTries, longestPause = 40, 100 * time.Millisecond
	var lastKey string
	for try, pause := 1, time.Millisecond; ; try, pause = try+1, min(2*pause, longestPause) {
		err := transaction()
		switch key := duplicateKey(err); {
		case try == mostTries:
			return err
		case lostRace(err):
			time.Sleep(rand.N(pause))
		case key != "" && key != lastKey:
			// Whoever inserted the key has committed, so the next try sees it. The same key twice is no race.
			lastKey = key
		default:
			return err
		}
	}
}

func (l *Ledger) transact(ctx context.Context, db *sql.DB, options sql.TxOptions, work func(*Tx) error) error {
	begun, err := db.BeginTx(ctx, &options)
	if err != nil {
		return err
	}
	defer func() { _ = begun.Rollback() }()
	tx, now := &Tx{ledger: l, ctx: ctx, sql: begun}, time.Now()
	if l.db.clockQuery != "" {
		if err := tx.get(l.db.clockQuery, nil, &now); err != nil {
			return err
		}
	}
	tx.Now = l.observe(now)
	if err := work(tx); err != nil {
		return err
	}
	if tx.adopts {
		defer l.caches.tenants.Forget()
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

// searchable replaces what PostgreSQL's text cannot hold, so that looking for it finds nothing rather than fails.
func (a args) searchable() args {
	for i, value := range a {
		if text, ok := value.(string); ok && (!utf8.ValidString(text) || strings.Contains(text, "\x00")) {
			a[i] = strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
		}
	}
	return a
}

func (tx *Tx) exec(text string, arguments ...any) error {
	if tx.sql == nil {
		tx.queued = append(tx.queued, statement{text: text, args: arguments})
		return nil
	}
	_, err := tx.sql.ExecContext(tx.ctx, text, arguments...)
	return err
}

// unqueue takes back a step's statement that sets one row, in which $1 and $2 are the key, and reports whether there was one.
func (tx *Tx) unqueue(text, tenant, id string) bool {
	before := len(tx.queued)
	tx.queued = slices.DeleteFunc(tx.queued, func(s statement) bool { return s.text == text && s.args[0] == tenant && s.args[1] == id })
	return len(tx.queued) < before
}

// get scans one row, or returns ErrNotFound.
func (tx *Tx) get(query string, arguments args, into ...any) error {
	err := tx.sql.QueryRowContext(tx.ctx, query, arguments.searchable()...).Scan(into...)
	if errors.Is(err, sql.ErrNoRows) {
		return ErrNotFound
	}
	return err
}

// all scans every row into a T, whose fields columns returns in order.
func all[T any](tx *Tx, query string, arguments args, columns func(*T) []any) ([]T, error) {
	rows, err := tx.sql.QueryContext(tx.ctx, query, arguments.searchable()...)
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
