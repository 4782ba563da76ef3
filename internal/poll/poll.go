// Package poll lets many goroutines wait for changes that another process may make, at the cost of one poll for all.
package poll

import (
	"container/list"
	"context"
	"sync"
	"time"
)

// timeout bounds one check, whose connection may be dead.
const timeout = 10 * time.Second

// Group polls for its waiters, while it has any. It is safe for concurrent use.
type Group[T any] struct {
	// Period is the pause before each check. Slow checks lengthen it up to fivefold, to take a tenth of the time.
	Period time.Duration
	// Check gets all waiters, oldest first, and wakes those whose wait is over. It is never run concurrently.
	Check func(context.Context, []*Waiter[T])

	mutex   sync.Mutex
	waiters list.List
	polling bool
}

// Waiter is one call of Wait.
type Waiter[T any] struct {
	// For says what it waits for.
	For   T
	woken chan T
}

// Wake has Wait return a result.
func (w *Waiter[T]) Wake(result T) {
	select {
	case w.woken <- result:
	default:
	}
}

// Wait returns what Check wakes it with, or false if ctx ends first.
func (g *Group[T]) Wait(ctx context.Context, value T) (none T, woken bool) {
	waiter := &Waiter[T]{For: value, woken: make(chan T, 1)}
	g.mutex.Lock()
	place := g.waiters.PushBack(waiter)
	if !g.polling {
		g.polling = true
		go g.poll() //nolint:contextcheck // The poll serves every waiter, so it has the context of none.
	}
	g.mutex.Unlock()
	defer func() {
		g.mutex.Lock()
		defer g.mutex.Unlock()
		g.waiters.Remove(place)
	}()
	select {
	case result := <-waiter.woken:
		return result, true
	case <-ctx.Done():
		return none, false
	}
}

func (g *Group[T]) poll() {
	for pause := g.Period; ; {
		time.Sleep(pause)
		waiters := g.snapshot()
		if waiters == nil {
			return
		}
		began := time.Now()
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		g.Check(ctx, waiters)
		cancel()
		pause = max(g.Period, min(9*time.Since(began), 5*g.Period))
	}
}

// snapshot returns the waiters. If there are none, the caller must stop polling.
func (g *Group[T]) snapshot() (waiters []*Waiter[T]) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	for place := g.waiters.Front(); place != nil; place = place.Next() {
		waiters = append(waiters, place.Value.(*Waiter[T]))
	}
	g.polling = waiters != nil
	return waiters
}
