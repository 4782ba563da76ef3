package inflight

import (
	"context"
	"io"
	"time"
)

// Meter returns a body that grows the context's lease as it is read. length is the size that it declares, or -1.
func Meter(ctx context.Context, body io.ReadCloser, length int64) io.ReadCloser {
	return &meteredBody{ReadCloser: body, ctx: ctx, declared: length}
}

type meteredBody struct {
	io.ReadCloser
	ctx                     context.Context
	declared, read, charged int64
}

func (b *meteredBody) Read(into []byte) (int, error) {
	if err := b.charge(b.declared); err != nil {
		return 0, err
	}
	n, err := b.ReadCloser.Read(into)
	b.read += int64(n)
	if err := b.charge(b.read); err != nil {
		return 0, err
	}
	return n, err
}

func (b *meteredBody) charge(total int64) error {
	more := total - b.charged
	if more <= 0 {
		return nil
	}
	b.charged = total
	return From(b.ctx).Grow(b.ctx, more*TextCost)
}

// WithTimeout is context.WithTimeout with a clock that stops while the context's lease waits for memory.
// Time in this process's queue thus does not count against a peer.
func WithTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	lease := From(ctx)
	waited := func() (total time.Duration) {
		lease.locked(func(*Pool) { total = lease.totalWait() })
		return total
	}
	deadline := time.Now().Add(timeout - waited())
	ctx, cancel := context.WithCancelCause(ctx)
	var check func()
	check = func() {
		const shortestPause = 10 * time.Millisecond
		if left := time.Until(deadline) + waited(); left <= 0 || ctx.Err() != nil {
			cancel(context.DeadlineExceeded)
		} else {
			time.AfterFunc(max(left, shortestPause), check)
		}
	}
	timer := time.AfterFunc(timeout, check)
	return causeAsErr{ctx}, func() { timer.Stop(); cancel(nil) }
}

// causeAsErr gives context.DeadlineExceeded from Err, as a context with a deadline does.
type causeAsErr struct{ context.Context }

func (c causeAsErr) Err() error { return context.Cause(c.Context) }
