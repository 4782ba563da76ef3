package runs

import (
	"context"
	"sync"
)

// turns lets only so many go on at once under each name.
type turns struct {
	// extra is how many may besides the first.
	extra  int
	mutex  sync.Mutex
	byName map[string]*turn
}

type turn struct {
	held    chan struct{}
	waiting int
}

// take waits for a turn, and returns the function that ends it.
func (t *turns) take(ctx context.Context, name string) (func(), error) {
	t.mutex.Lock()
	if t.byName == nil {
		t.byName = map[string]*turn{}
	}
	mine := t.byName[name]
	if mine == nil {
		mine = &turn{held: make(chan struct{}, 1+t.extra)}
		t.byName[name] = mine
	}
	mine.waiting++
	t.mutex.Unlock()

	leave := func() {
		t.mutex.Lock()
		defer t.mutex.Unlock()
		if mine.waiting--; mine.waiting == 0 {
			delete(t.byName, name)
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
