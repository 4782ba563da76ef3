package store

import (
	"context"
	"database/sql"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/writ-dev/writ/internal/store/engine"
)

// Tx is one transaction. It is valid only within the function that received it.
type Tx struct {
	// Now is the database's time when the transaction began.
	Now time.Time

	store *Store
	ctx   context.Context
	// sql is nil in a Step, whose statements are queued and sent with those of its batch.
	sql           *sql.Tx
	conn          *sql.Conn
	queued        []engine.Statement
	read, changed []rowKey
	// bases are the payloads that others were found to be compressed against.
	bases map[payloadPlace][]byte
	// counters are those that have been read, by tenant.
	counters map[string]counters
	// settings are those that have been made for the planner.
	settings []string
}

// View runs read on one consistent snapshot.
func (s *Store) View(ctx context.Context, read func(*Tx) error) error {
	return s.preparing(ctx, func() error { return s.transact(ctx, s.db.Readers, s.db.Reading, read) })
}

// Get is View for a function that returns a value.
func Get[T any](ctx context.Context, s *Store, read func(*Tx) (T, error)) (found T, err error) {
	err = s.View(ctx, func(tx *Tx) error {
		found, err = read(tx)
		return err
	})
	return found, err
}

// Update runs write in a serializable transaction, and runs it again if it loses a race.
// If Update returns nil, the changes are durable.
func (s *Store) Update(ctx context.Context, write func(*Tx) error) error {
	return s.preparing(ctx, func() error {
		return s.retry(func() error { return s.transact(ctx, s.db.Writer, s.db.Writing, write) })
	})
}

// preparing runs a transaction. If that needs an archived object or a counter, it gets that ready, and runs it again.
func (s *Store) preparing(ctx context.Context, transaction func() error) error {
	// A call meets at most a few keys, and a key is seldom in more than one object.
	const maxPreparations = 10
	for prepared := 0; ; prepared++ {
		err := transaction()
		if err == nil || prepared == maxPreparations {
			return err
		}
		if met, archived := errors.AsType[archivedError](err); archived && s.restorer != nil {
			err = s.restorer.RestoreObject(ctx, met.tenant, met.object)
		} else if met, unfilled := errors.AsType[*unfilledError](err); unfilled {
			err = s.KeepCounters(ctx, met.tenant, met.needed...)
		}
		if err != nil {
			return err
		}
	}
}

// retry runs a transaction until it does not lose a race with another, or find the disk full while the reserve lasts.
func (s *Store) retry(transaction func() error) error {
	const maxTries, maxPause = 40, 100 * time.Millisecond
	var lastKey string
	for try, pause := 1, time.Millisecond; ; try, pause = try+1, min(2*pause, maxPause) {
		if s.outdated.Load() {
			return ErrNewerSchema
		}
		err := transaction()
		switch lostRace, key := s.db.Conflict(err); {
		case try == maxTries:
			return err
		case err != nil && s.db.DrawOnReserve(err):
		case lostRace:
			time.Sleep(rand.N(pause))
		case key != "" && key != lastKey:
			// The transaction that inserted the key has committed, so the next try sees it. The same key twice is no race.
			lastKey = key
		default:
			return err
		}
	}
}

func (s *Store) transact(ctx context.Context, db *sql.DB, options sql.TxOptions, work func(*Tx) error) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	// Only this function ends the transaction. Otherwise statements that go straight to the connection could run outside it.
	lasting := context.WithoutCancel(ctx)
	if s.db.ClockQuery != "" {
		// But a server that hangs must not keep its caller long after ctx has ended. No statement is sent by then.
		var giveUp context.CancelFunc
		lasting, giveUp = context.WithCancel(lasting)
		defer giveUp()
		defer context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, giveUp) })()
	}
	begun, err := conn.BeginTx(lasting, &options)
	if err != nil {
		return err
	}
	defer func() { _ = begun.Rollback() }()
	tx, now := &Tx{store: s, ctx: ctx, sql: begun, conn: conn}, time.Now()
	if s.db.ClockQuery != "" {
		if err := tx.get(s.db.ClockQuery, nil, &now); err != nil {
			return err
		}
	}
	tx.Now = s.observe(now)
	if err := work(tx); err != nil {
		return err
	}
	if err := tx.flush(); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return begun.Commit()
}

// queue adds a statement to those that the next flush sends.
func (tx *Tx) queue(text string, arguments ...any) {
	tx.queued = append(tx.queued, engine.Statement{Text: text, Args: arguments})
}

// flush sends the queued statements in order, and stops at the first error. A Step leaves them for its batch.
// A transaction flushes before it commits, and a method must do so earlier if a later read could need its changes.
func (tx *Tx) flush() error {
	if tx.sql == nil {
		return nil
	}
	return engine.Send(tx.ctx, tx.sql, tx.takeQueued()...)
}

// sendBatched sends the queued statements in one round trip. None of them may depend on another.
func (tx *Tx) sendBatched() error {
	if err := tx.ctx.Err(); err != nil || len(tx.queued) == 0 {
		return err
	}
	return tx.store.db.Send(tx.ctx, tx.conn, tx.takeQueued())
}

func (tx *Tx) takeQueued() []engine.Statement {
	statements := tx.queued
	tx.queued = nil
	return statements
}

// lookupsOnly makes each later join in the transaction a lookup by key, as it is in SQLite.
func (tx *Tx) lookupsOnly() error { return tx.setOnce(tx.store.db.KeyLookupsOnly) }

// inIndexOrder makes each later query with a limit read an index in order, and stop there, as it does in SQLite.
func (tx *Tx) inIndexOrder() error { return tx.setOnce(tx.store.db.IndexOrderOnly) }

func (tx *Tx) setOnce(setting string) error {
	if setting == "" || slices.Contains(tx.settings, setting) {
		return nil
	}
	tx.settings = append(tx.settings, setting)
	return tx.exec(setting)
}

// exec is queue and then flush.
func (tx *Tx) exec(text string, arguments ...any) error {
	tx.queue(text, arguments...)
	return tx.flush()
}

// get scans one row, or returns ErrNotFound.
func (tx *Tx) get(query string, arguments args, into ...any) error {
	err := tx.sql.QueryRowContext(tx.ctx, query, arguments.searchable()...).Scan(into...)
	if errors.Is(err, sql.ErrNoRows) {
		return ErrNotFound
	}
	return err
}

// IgnoreNotFound returns nil for ErrNotFound, and any other error as it is.
func IgnoreNotFound(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// exists reports whether a query of one column has a row.
func (tx *Tx) exists(query string, arguments ...any) (bool, error) {
	err := tx.get(query, arguments, new(any))
	return err == nil, IgnoreNotFound(err)
}

// one scans one row into a T, whose fields columns returns in order. It returns ErrNotFound if there is none.
func one[T any](tx *Tx, query string, arguments args, columns func(*T) []any) (found T, err error) {
	err = tx.get(query, arguments, columns(&found)...)
	return found, err
}

// all scans every row, as one does.
func all[T any](tx *Tx, query string, arguments args, columns func(*T) []any) (found []T, err error) {
	err = engine.Send(tx.ctx, tx.sql, newQuery(query, arguments, columns, func(row T) { found = append(found, row) }))
	return found, err
}

func newQuery[T any](query string, arguments args, columns func(*T) []any, take func(T)) engine.Statement {
	return engine.Statement{Text: query, Args: arguments.searchable(), Scan: func(from engine.Row) error {
		var row T
		if err := from.Scan(columns(&row)...); err != nil {
			return err
		}
		take(row)
		return nil
	}}
}
