package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/writ-dev/writ/internal/core/graph"
	"github.com/writ-dev/writ/internal/core/model"
)

// MaxPage is the most items that one page holds.
const MaxPage = 500

// ErrBadCursor means that Query.After is not the Next of a page.
var ErrBadCursor = errors.New("the continue token is not valid; list again from the start")

// Query selects what to list, oldest first. An empty field selects everything.
type Query struct {
	Tenant, Name, Release, Run string
	// State selects approvals by their stored state, and operations by their stored outcome.
	State string
	// Limit is at most MaxPage, which is also its default.
	Limit int
	After string
	// NewestFirst turns the order round.
	NewestFirst bool

	// Terms select the decisions that have them all. From and Until select those made in that time, Until left out.
	Terms       []graph.Term
	From, Until time.Time
}

func (q Query) limited() Query {
	if q.Limit < 1 || q.Limit > MaxPage {
		q.Limit = MaxPage
	}
	return q
}

// order returns how a later row of a list compares with an earlier one, and the clause that sorts a table so.
func (q Query) order(table string) (later, clause string) {
	if q.NewestFirst {
		return `<`, ` ORDER BY ` + table + `.created_at DESC, ` + table + `.id DESC`
	}
	return `>`, ` ORDER BY ` + table + `.created_at, ` + table + `.id`
}

// Page is part of a list.
type Page[T any] struct {
	Items []T
	// Next is the After that continues the list, or empty at its end.
	Next string
	// Now is the ledger's time, by which things have expired or are overdue.
	Now time.Time
}

// Approval is a request for approval as it is stored.
type Approval struct {
	Tenant string
	model.Approval
}

// Operation is a write as it is stored.
type Operation struct {
	Tenant string
	model.Operation
}

// listing describes one table for list. The query calls it d.
type listing[T any] struct {
	query                  string
	runColumn, stateColumn string
	fields                 func(*T) []any
	position               func(T) (time.Time, string)
	// complete, if it is set, adds to an item from the same snapshot.
	complete func(*Tx, *T) error
}

// Runs lists runs.
func (l *Ledger) Runs(ctx context.Context, q Query) (Page[Run], error) {
	return list(ctx, l, q, listing[Run]{
		query: selectRuns + " d", runColumn: "id", fields: runFields,
		position: func(r Run) (time.Time, string) { return r.OpenedAt, r.ID },
	})
}

// Approvals lists requests for approval.
func (l *Ledger) Approvals(ctx context.Context, q Query) (Page[Approval], error) {
	return list(ctx, l, q, listing[Approval]{
		query: `SELECT tenant, data FROM approvals d`, runColumn: "run_id", stateColumn: "state",
		fields:   func(a *Approval) []any { return []any{&a.Tenant, asJSON{&a.Approval}} },
		position: func(a Approval) (time.Time, string) { return a.RequestedAt, a.ID },
	})
}

// Operations lists writes.
func (l *Ledger) Operations(ctx context.Context, q Query) (Page[Operation], error) {
	return list(ctx, l, q, listing[Operation]{
		query: `SELECT tenant, data FROM operations d`, runColumn: "run_id", stateColumn: "outcome",
		fields:   func(o *Operation) []any { return []any{&o.Tenant, asJSON{&o.Operation}} },
		position: func(o Operation) (time.Time, string) { return o.CreatedAt, o.ID },
	})
}

// Decisions lists calls with their records.
func (l *Ledger) Decisions(ctx context.Context, q Query) (Page[RecordedCall], error) {
	if len(q.Terms) > 0 || !q.From.IsZero() || !q.Until.IsZero() {
		return l.searchDecisions(ctx, q)
	}
	return list(ctx, l, q, listing[RecordedCall]{
		query: selectDecisions, runColumn: "run_id", fields: decisionFields,
		position: func(d RecordedCall) (time.Time, string) { return d.CreatedAt, d.ID },
	})
}

func list[T any](ctx context.Context, l *Ledger, q Query, table listing[T]) (Page[T], error) {
	var arguments args
	query := table.query + ` WHERE 1 = 1`
	for _, filter := range []struct{ column, value string }{
		{"tenant", q.Tenant}, {"id", q.Name}, {"release_name", q.Release}, {table.runColumn, q.Run}, {table.stateColumn, q.State},
	} {
		if filter.column != "" && filter.value != "" {
			query += ` AND d.` + filter.column + ` = ` + arguments.add(filter.value)
		}
	}
	later, order := q.order("d")
	if q.After != "" {
		after, err := parseCursor(q.After)
		if err != nil {
			return Page[T]{}, err
		}
		query += ` AND (d.created_at, d.id) ` + later + ` (` + arguments.add(after.micros) + `, ` + arguments.add(after.id) + `)`
	}
	q = q.limited()
	query += order + ` LIMIT ` + arguments.add(q.Limit+1)
	return view(ctx, l, func(tx *Tx) (Page[T], error) {
		items, err := all(tx, query, arguments, table.fields)
		page := Page[T]{Items: items, Now: tx.Now}
		if len(items) > q.Limit {
			page.Items = items[:q.Limit]
			at, id := table.position(items[q.Limit-1])
			page.Next = spot{at.UnixMicro(), id}.cursor()
		}
		for i := 0; i < len(page.Items) && table.complete != nil && err == nil; i++ {
			err = table.complete(tx, &page.Items[i])
		}
		return page, err
	})
}
