package inflight

import (
	"context"
	"errors"
	"slices"
	"time"
)

// ErrOverloaded means that a lease could not grow.
var ErrOverloaded = errors.New("too many large requests or results are in flight")

// Lease is the memory of one request. A nil Lease has no bound, and never waits.
type Lease struct {
	pool  *Pool
	group *group

	// The pool's mutex guards the rest.
	refs     int
	critical bool
	// used is the bytes that the request has asked for, and held is those taken from the pool. After a Retry, held can be more.
	used, held int64
	// missed is the size that TryGrow last failed to reach.
	missed int64
	// waited is the length of all finished waits, and waitingSince is zero unless one is in progress.
	waited       time.Duration
	waitingSince time.Time
}

type leaseKey struct{}

// Lease starts an empty lease in a group, and returns a context that carries it. The caller must release it.
func (p *Pool) Lease(ctx context.Context, groupName string) (context.Context, *Lease) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	// A nested request shares the outer lease. With its own, it could wait for the outer one, and deadlock.
	if outer := From(ctx); outer != nil && outer.pool == p && outer.refs > 0 && outer.used > 0 {
		outer.refs++
		return ctx, outer
	}
	g := p.groups[groupName]
	if g == nil {
		g = &group{name: groupName}
		p.groups[groupName] = g
	}
	g.leases++
	lease := &Lease{pool: p, group: g, refs: 1}
	return lease.In(ctx), lease
}

// In returns a context that carries the lease.
func (l *Lease) In(ctx context.Context) context.Context {
	if l == nil {
		return ctx
	}
	return context.WithValue(ctx, leaseKey{}, l)
}

// From returns the lease that a context carries, or nil.
func From(ctx context.Context) *Lease {
	lease, _ := ctx.Value(leaseKey{}).(*Lease)
	return lease
}

// locked runs a function under the pool's mutex, unless the lease is nil or has ended.
func (l *Lease) locked(do func(*Pool)) {
	if l == nil {
		return
	}
	l.pool.mutex.Lock()
	defer l.pool.mutex.Unlock()
	if l.refs > 0 {
		do(l.pool)
	}
}

// Retain keeps the lease until one more Release, for work that outlives its request.
func (l *Lease) Retain() { l.locked(func(*Pool) { l.refs++ }) }

// Release gives the memory back.
func (l *Lease) Release() {
	l.locked(func(p *Pool) {
		l.refs--
		if l.refs > 0 {
			return
		}
		p.adjust(l, -l.held)
		if p.exclusive == l {
			p.exclusive = nil
		}
		l.group.leases--
		if l.group.leases == 0 {
			delete(p.groups, l.group.name)
		}
		p.grant()
	})
}

// MaxRequest returns Pool.MaxRequest of the lease's pool.
func (l *Lease) MaxRequest() int64 { return l.pool.maxRequest }

// MarkCritical puts the lease first in its group, and lets it wait without a timeout.
func (l *Lease) MarkCritical() { l.locked(func(*Pool) { l.critical = true }) }

// Exclusive reports whether other large requests have to wait for this one.
func (l *Lease) Exclusive() (exclusive bool) {
	l.locked(func(p *Pool) { exclusive = p.exclusive == l })
	return exclusive
}

// Grow waits until the request may use this many more bytes. The caller must hold nothing that another request needs.
func (l *Lease) Grow(ctx context.Context, bytes int64) error {
	var size int64
	l.locked(func(*Pool) { l.used += bytes; size = l.used })
	return l.acquire(ctx, size)
}

// TryGrow is Grow for a caller that holds a lock or a connection. It fails rather than waits, so it belongs in a Retry.
func (l *Lease) TryGrow(bytes int64) (err error) {
	l.locked(func(p *Pool) {
		if p.take(l, l.used+bytes) {
			l.used += bytes
		} else {
			l.missed, err = l.used+bytes, ErrOverloaded
		}
	})
	return err
}

// Retry runs work. If work fails because TryGrow did, Retry waits for the memory and runs it again.
func (l *Lease) Retry(ctx context.Context, work func() error) error {
	var before int64
	l.locked(func(*Pool) { before = l.used })
	for {
		err := work()
		if err == nil {
			return nil
		}
		var missed int64
		l.locked(func(*Pool) {
			missed, l.missed = l.missed, 0
			if missed > 0 {
				l.used = before
			}
		})
		if missed == 0 {
			return err
		}
		if err := l.acquire(ctx, missed); err != nil {
			return err
		}
	}
}

// acquire waits until the lease holds size bytes.
func (l *Lease) acquire(ctx context.Context, size int64) (err error) {
	var w *waiter
	var timeout <-chan time.Time
	l.locked(func(p *Pool) {
		switch {
		case p.take(l, size):
			return
		case l.critical:
		case l.group.waiting >= maxWaiting:
			err = ErrOverloaded
			return
		default:
			timeout = time.After(p.timeout - l.waited)
		}
		w = &waiter{lease: l, size: size, granted: make(chan struct{})}
		p.waiting = append(p.waiting, w)
		l.waitingSince = time.Now()
		l.group.waiting++
	})
	if w == nil {
		return err
	}
	select {
	case <-w.granted:
	case <-timeout:
		err = ErrOverloaded
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	l.locked(func(p *Pool) {
		l.waited, l.waitingSince = l.totalWait(), time.Time{}
		if i := slices.Index(p.waiting, w); i >= 0 {
			p.waiting = slices.Delete(p.waiting, i, i+1)
			l.group.waiting--
		}
	})
	return err
}

func (l *Lease) totalWait() time.Duration {
	if l.waitingSince.IsZero() {
		return l.waited
	}
	return l.waited + time.Since(l.waitingSince)
}
