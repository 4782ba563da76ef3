package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"time"
)

// statement is SQL that is sent later, together with more.
type statement struct {
	text string
	args args
	// scan is nil unless the statement is a query, and is called for each row.
	scan func(row) error
}

type row interface{ Scan(into ...any) error }

// engine is how one kind of database takes many statements.
type engine interface {
	// frame returns what begins, commits and undoes a batch. A database with a clock of its own sets now as it begins.
	frame(durable bool, now *time.Time) (begin, commit, rollback []statement)
	// send may change the order of statements that have arguments, so none of them may depend on another.
	send(ctx context.Context, conn *sql.Conn, statements []statement) error
}

// querier is a connection or a transaction.
type querier interface {
	ExecContext(ctx context.Context, text string, arguments ...any) (sql.Result, error)
	QueryContext(ctx context.Context, text string, arguments ...any) (*sql.Rows, error)
}

func sendEach(ctx context.Context, to querier, statements []statement) error {
	for _, s := range statements {
		if err := s.send(ctx, to); err != nil {
			return err
		}
	}
	return nil
}

func (s statement) send(ctx context.Context, to querier) error {
	if s.scan == nil {
		_, err := to.ExecContext(ctx, s.text, s.args...)
		return err
	}
	rows, err := to.QueryContext(ctx, s.text, s.args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := s.scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// askOnce merges the queries that are the same, as some of every step's are.
func askOnce(statements []statement) []statement {
	type query struct {
		text string
		args [3]any
	}
	merged, places := statements[:0], map[query]int{}
	for _, s := range statements {
		key := query{text: s.text}
		if s.scan != nil && copy(key.args[:], s.args) == len(s.args) {
			if i, asked := places[key]; asked {
				first := merged[i].scan
				merged[i].scan = func(from row) error { return cmp.Or(first(from), s.scan(from)) }
				continue
			}
			places[key] = len(merged)
		}
		merged = append(merged, s)
	}
	return merged
}

// Reader asks for things. What its methods are given to fill in is not filled in until all have been asked for.
type Reader struct{ tx *Tx }

// Read gets what asking asks for.
func (tx *Tx) Read(asking func(Reader)) error {
	asking(Reader{tx})
	statements := tx.queued
	tx.queued = nil
	return sendEach(tx.ctx, tx.sql, statements)
}

// Peek gets what asking asks for in one round trip, and not from one snapshot.
func (l *Ledger) Peek(ctx context.Context, asking func(Reader)) error {
	conn, err := l.db.readers.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	tx := &Tx{ledger: l}
	asking(Reader{tx})
	return l.db.engine.send(ctx, conn, tx.queued)
}

// each asks for rows, and passes each to take as a T whose fields columns returns in order.
func each[T any](r Reader, query string, arguments args, columns func(*T) []any, take func(T)) {
	r.tx.queued = append(r.tx.queued, statement{query, arguments.searchable(), func(from row) error {
		var found T
		err := from.Scan(columns(&found)...)
		take(found)
		return err
	}})
}

// one asks for a row, and leaves into as it is if there is none.
func (r Reader) one(query string, arguments args, into ...any) {
	r.tx.queued = append(r.tx.queued, statement{query, arguments.searchable(), func(from row) error { return from.Scan(into...) }})
}
