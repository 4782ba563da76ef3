// Package memo keeps what is costly to load. Callers who miss at the same time share
// one load, so that a value's expiry under a flood does not flood its source too.
package memo

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

// Forever is the lifetime of values that never change.
const Forever = time.Duration(1<<63 - 1)

// stuckAfter is when a load is waited for no longer, since its connection may be dead and another sound.
const stuckAfter = 5 * time.Second

// Cache is safe for concurrent use. It keeps no failure.
type Cache[K comparable, V any] struct {
	lifetime time.Duration
	values   *lru.Cache[K, dated[V]]
	// era counts the calls of Forget, so that a value which was being loaded during one is not believed.
	era atomic.Int64

	mutex   sync.Mutex
	loading map[K]*loading
}

// moment is when a value was asked for.
type moment struct {
	time time.Time
	era  int64
}

type dated[V any] struct {
	value V
	moment
}

type loading struct {
	done    chan struct{}
	stuckAt time.Time
	// err is set if the source failed, rather than the caller who was loading.
	err error
}

// New returns a Cache of so many values, each believed for a lifetime from when its load began.
func New[K comparable, V any](size int, lifetime time.Duration) *Cache[K, V] {
	values, _ := lru.New[K, dated[V]](size) // It fails only for a size below 1.
	return &Cache[K, V]{lifetime: lifetime, values: values, loading: map[K]*loading{}}
}

// Forget drops every value. Call it once a change has been committed.
func (c *Cache[K, V]) Forget() { c.era.Add(1) }

// Get returns the value of a key, and calls load if it has none and nobody else is doing so.
func (c *Cache[K, V]) Get(ctx context.Context, key K, load func() (V, error)) (none V, _ error) {
	for asked := c.now(); ; {
		c.mutex.Lock()
		known, held := c.values.Get(key)
		if held && known.era >= asked.era && asked.time.Sub(known.time) < c.lifetime {
			c.mutex.Unlock()
			return known.value, nil
		}
		current := c.loading[key]
		busy := current != nil && time.Now().Before(current.stuckAt)
		if !busy {
			current = &loading{done: make(chan struct{}), stuckAt: time.Now().Add(stuckAfter)}
			c.loading[key] = current
		}
		if c.mutex.Unlock(); !busy {
			return c.load(ctx, key, current, load)
		}
		select {
		case <-ctx.Done():
			return none, ctx.Err()
		case <-time.After(time.Until(current.stuckAt)):
		case <-current.done:
			if current.err != nil {
				return none, current.err
			}
		}
	}
}

func (c *Cache[K, V]) now() moment { return moment{time.Now(), c.era.Load()} }

func (c *Cache[K, V]) load(ctx context.Context, key K, mine *loading, load func() (V, error)) (V, error) {
	defer func() {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		if c.loading[key] == mine {
			delete(c.loading, key)
		}
		close(mine.done)
	}()
	began := c.now()
	value, err := load()
	if err == nil {
		c.values.Add(key, dated[V]{value, began})
	} else if ctx.Err() == nil && began.era == c.era.Load() {
		mine.err = err
	}
	return value, err
}
