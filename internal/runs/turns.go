package runs

import (
	"context"
	"sync"
)

// turns lets the calls of one run be decided one at a time. The ledger would
// catch a race anyway; this keeps parallel calls from retrying against each other.
type turns struct {
	mutex sync.Mutex
	byRun map[string]*turn
}

type turn struct {
	held    chan struct{}
	waiting int
}

// take waits for the run's turn, and returns the function that ends it.
func (t *turns) take(ctx context.Context, run string) (func(), error) {
	t.mutex.Lock()
	if t.byRun == nil {
		t.byRun = map[string]*turn{}
	}
	mine := t.byRun[run]
	if mine == nil {
		mine = &turn{held: make(chan struct{}, 1)}
		t.byRun[run] = mine
	}
	mine.waiting++
	t.mutex.Unlock()

	leave := func() {
		t.mutex.Lock()
		defer t.mutex.Unlock()
		if mine.waiting--; mine.waiting == 0 {
			delete(t.byRun, run)
		}
	}
	select {
	case mine.held <- struct{}{}:
		return func() { <-mine.held; leave() }, nil
	case <-ctx.Done():
		leave()
		return nil, ctx.Err()
	}
}
