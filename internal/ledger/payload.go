package ledger

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/inflight"
)

// memoryTimeout is how long a request waits for memory. It is half of the time that a gateway gives one try.
const memoryTimeout = 30 * time.Second

// Memory is the pool for all that holds payloads. A large payload is charged to its context's lease before it is read.
// That never waits, since a transaction is open, so the reader must be inside the lease's Retry.
func (l *Ledger) Memory() *inflight.Pool { return l.memory }

// viewPayloads is view for a caller that holds no lock, and so can wait for memory and read again.
func viewPayloads[T any](ctx context.Context, l *Ledger, read func(*Tx) (T, error)) (found T, err error) {
	err = inflight.From(ctx).Retry(ctx, func() error {
		found, err = view(ctx, l, read)
		return err
	})
	return found, err
}

// payloadColumns selects a storedPayload from the payloads p. Neither database reads a value to find its length.
var payloadColumns = fmt.Sprintf(`coalesce(length(p.ciphertext), -1), CASE WHEN length(p.ciphertext) <= %d THEN p.ciphertext END`, inflight.SmallText)

// storedPayload is a payload's size, which is -1 if it is gone, and its ciphertext if that is small.
type storedPayload struct {
	size       int64
	ciphertext []byte
}

func (p *storedPayload) columns() []any { return []any{&p.size, &p.ciphertext} }

const fromPayload = ` FROM payloads p WHERE tenant = $1 AND chain = $2 AND seq = $3`

func (tx *Tx) saltedPayload(tenant, chain string, seq int64) ([]byte, error) {
	var stored storedPayload
	err := tx.get(`SELECT `+payloadColumns+fromPayload, args{tenant, chain, seq}, stored.columns()...)
	if errors.Is(err, ErrNotFound) {
		return nil, fmt.Errorf("the payload of entry %d of %s: %w", seq, chain, replay.ErrMissing)
	}
	if err != nil {
		return nil, err
	}
	return tx.openPayload(stored, tenant, chain, seq)
}

// openPayload returns a payload with its salt. It may query, so no rows may be open.
func (tx *Tx) openPayload(stored storedPayload, tenant, chain string, seq int64) ([]byte, error) {
	if stored.size <= inflight.SmallText {
		return tx.decrypt(stored.ciphertext, tenant, chain, seq)
	}
	lease := inflight.From(tx.ctx)
	if err := lease.TryGrow(stored.size * inflight.TextCost); err != nil {
		return nil, err
	}
	if err := tx.get(`SELECT ciphertext`+fromPayload, args{tenant, chain, seq}, &stored.ciphertext); err != nil {
		return nil, err
	}
	salted, err := tx.decrypt(stored.ciphertext, tenant, chain, seq)
	if err != nil {
		return nil, err
	}
	// Its reader may decode the values in it, as a replay does.
	return salted, lease.TryGrow(canon.Measure(salted[record.SaltSize:]).Bytes)
}
