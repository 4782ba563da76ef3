package ledger

import (
	"context"
	"time"

	"github.com/writ-dev/writ/internal/core/model"
)

// Route is the way to one destination of one gate.
type Route struct {
	Tenant, Namespace, Gate string
	// Destination is empty for the requests that have yet to be addressed.
	Destination string
}

// Message says that a request waits for people.
type Message struct {
	Route
	Request model.Approval
	// Attempt counts from 1, and began at ClaimedAt.
	Attempt   int64
	ClaimedAt time.Time
}

// DeliveryFailure is why a destination did not take its last message, and since when it has taken none.
type DeliveryFailure struct {
	Since   time.Time
	Message string
}

const (
	insertMessage = `INSERT INTO outbox (tenant, approval, destination, gate, due_at, attempts) VALUES ($1, $2, $3, $4, $5, 0) ON CONFLICT DO NOTHING`
	whereMessage  = ` WHERE tenant = $1 AND approval = $2 AND destination = $3`
	// stillPending joins a, a request, to o, its message. $1 is the time.
	stillPending = `a.tenant = o.tenant AND a.id = o.approval AND a.state = '` + string(model.ApprovalPending) + `' AND a.expires_at > $1`
	dueMessages  = ` FROM outbox o JOIN approvals a ON ` + stillPending + ` WHERE o.due_at <> 0 AND o.due_at <= $1`
)

func (m Message) key() args { return args{m.Tenant, m.Request.ID, m.Destination} }

// announce puts a request in the outbox, unless it is there. One that has a vote is not new, even if it is pending again.
func (tx *Tx) announce(tenant string, a model.Approval) error {
	if a.State != model.ApprovalPending || len(a.Votes) > 0 {
		return nil
	}
	return tx.exec(insertMessage, tenant, a.ID, "", a.Gate, tx.Now.UnixMicro())
}

// DueRoutes returns the routes on which a message is due.
func (l *Ledger) DueRoutes(ctx context.Context) ([]Route, error) {
	return view(ctx, l, func(tx *Tx) ([]Route, error) {
		return all(tx, `SELECT DISTINCT due.tenant, n.name, due.gate, due.destination
			FROM (SELECT DISTINCT o.tenant, o.gate, o.destination`+dueMessages+`) due JOIN namespaces n ON n.tenant = due.tenant`,
			args{tx.Now.UnixMicro()}, func(r *Route) []any { return []any{&r.Tenant, &r.Namespace, &r.Gate, &r.Destination} })
	})
}

// ClaimMessage returns the message that has been due longest on a route, or ErrNotFound. Nobody else gets it until the lease ends.
func (l *Ledger) ClaimMessage(ctx context.Context, route Route, lease time.Duration) (m Message, err error) {
	err = l.Update(ctx, func(tx *Tx) error {
		m = Message{Route: route, ClaimedAt: tx.Now}
		if err := tx.get(`SELECT a.data, o.attempts + 1`+dueMessages+` AND o.tenant = $2 AND o.gate = $3 AND o.destination = $4 ORDER BY o.due_at LIMIT 1`,
			args{tx.Now.UnixMicro(), route.Tenant, route.Gate, route.Destination}, asJSON{&m.Request}, &m.Attempt); err != nil {
			return err
		}
		return tx.exec(`UPDATE outbox SET due_at = $4, attempts = $5`+whereMessage, append(m.key(), tx.Now.Add(lease).UnixMicro(), m.Attempt)...)
	})
	return m, err
}

// FinishMessage ends the attempts at a message.
func (tx *Tx) FinishMessage(m Message) error {
	return tx.exec(`UPDATE outbox SET due_at = 0`+whereMessage, m.key()...)
}

// AddressMessage replaces a message that has no destination by one for each of some.
func (tx *Tx) AddressMessage(m Message, destinations []string) error {
	for _, destination := range destinations {
		if err := tx.exec(insertMessage, m.Tenant, m.Request.ID, destination, m.Gate, tx.Now.UnixMicro()); err != nil {
			return err
		}
	}
	return tx.FinishMessage(m)
}

// PostponeMessage has a message tried again later, unless its lease ran out and another attempt has begun.
func (tx *Tx) PostponeMessage(m Message, by time.Duration) error {
	return tx.exec(`UPDATE outbox SET due_at = $4`+whereMessage+` AND attempts = $5 AND due_at <> 0`, append(m.key(), tx.Now.Add(by).UnixMicro(), m.Attempt)...)
}

// SetDeliveryFailure notes why a destination did not take a message or, with no text, that it did.
func (tx *Tx) SetDeliveryFailure(route Route, failure string) error {
	if failure == "" {
		return tx.exec(`DELETE FROM outbox_failures WHERE tenant = $1 AND gate = $2 AND destination = $3`, route.Tenant, route.Gate, route.Destination)
	}
	return tx.exec(`INSERT INTO outbox_failures (tenant, gate, destination, since, message) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (tenant, gate, destination) DO UPDATE SET message = excluded.message`,
		route.Tenant, route.Gate, route.Destination, tx.Now.UnixMicro(), failure)
}

// DeliveryFailures returns those of a gate, by destination.
func (l *Ledger) DeliveryFailures(ctx context.Context, tenant, gate string) (map[string]DeliveryFailure, error) {
	type named struct {
		destination string
		DeliveryFailure
	}
	failures := map[string]DeliveryFailure{}
	return failures, l.Peek(ctx, func(r Reader) {
		each(r, `SELECT destination, since, message FROM outbox_failures WHERE tenant = $1 AND gate = $2`, args{tenant, gate},
			func(f *named) []any { return []any{&f.destination, asTime{&f.Since}, &f.Message} },
			func(f named) { failures[f.destination] = f.DeliveryFailure })
	})
}

// PruneOutbox removes the messages about requests that are no longer pending.
func (l *Ledger) PruneOutbox(ctx context.Context) error {
	return l.Update(ctx, func(tx *Tx) error {
		return tx.exec(`DELETE FROM outbox AS o WHERE NOT EXISTS (SELECT 1 FROM approvals a WHERE `+stillPending+`)`, tx.Now.UnixMicro())
	})
}
