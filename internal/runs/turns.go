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
	held chan struct{}
	// wanted counts those who hold or wait for it.
	wanted int
}

// take waits for a turn, and returns the function that ends it.
func (t *turns) take(ctx context.Context, name string) (func(), error) {
	mine := t.want(name)
	select {
	case mine.held <- struct{}{}:
		return func() { <-mine.held; t.leave(name, mine) }, nil
	case <-ctx.Done():
		t.leave(name, mine)
		return nil, ctx.Err()
	}
}

// try is take for a turn that is free, and otherwise returns nil.
func (t *turns) try(name string) func() {
	mine := t.want(name)
	select {
	case mine.held <- struct{}{}:
		return func() { <-mine.held; t.leave(name, mine) }
	default:
		t.leave(name, mine)
		return nil
	}
}

func (t *turns) want(name string) *turn {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.byName == nil {
		t.byName = map[string]*turn{}
	}
	if t.byName[name] == nil {
		t.byName[name] = &turn{held: make(chan struct{}, 1+t.extra)}
	}
	t.byName[name].wanted++
	return t.byName[name]
}

func (t *turns) leave(name string, mine *turn) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if mine.wanted--; mine.wanted == 0 {
		delete(t.byName, name)
	}
}
