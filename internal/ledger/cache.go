package ledger

import (
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/writ-dev/writ/internal/core/pack"
)

// caches hold what is costly to prepare or is read for every call.
type caches struct {
	packs        *lru.Cache[cacheKey, *pack.Pack]
	capabilities *lru.Cache[cacheKey, *pack.Capability]
	pins         *lru.Cache[cacheKey, *pack.Pin]
	histories    *lru.Cache[cacheKey, history]
	endpoints    *recent[endpoint]
	tenants      *recent[string]
}

type cacheKey struct{ tenant, name string }

func newCaches() caches {
	return caches{
		packs: newCache[*pack.Pack](512), capabilities: newCache[*pack.Capability](8192),
		pins: newCache[*pack.Pin](512), histories: newCache[history](4096),
		endpoints: newRecent[endpoint](), tenants: newRecent[string](),
	}
}

func newCache[V any](size int) *lru.Cache[cacheKey, V] {
	cache, _ := lru.New[cacheKey, V](size) // It fails only for a size below 1.
	return cache
}

func cached[V any](cache *lru.Cache[cacheKey, V], key cacheKey, load func() (V, error)) (V, error) {
	if value, ok := cache.Get(key); ok {
		return value, nil
	}
	value, err := load()
	if err == nil {
		cache.Add(key, value)
	}
	return value, err
}

// recent holds values that seldom change. A change by this manager is seen at once, and one by another within a second.
type recent[V any] struct {
	values *lru.Cache[cacheKey, dated[V]]
	// changes counts this manager's, so that a value which was being read during one is not believed.
	changes atomic.Int64
}

type dated[V any] struct {
	value   V
	readAt  time.Time
	changes int64
}

func newRecent[V any]() *recent[V] { return &recent[V]{values: newCache[dated[V]](8192)} }

func (r *recent[V]) get(key cacheKey, load func() (V, error)) (_ V, err error) {
	fresh := dated[V]{readAt: time.Now(), changes: r.changes.Load()}
	if known, ok := r.values.Get(key); ok && known.changes == fresh.changes && fresh.readAt.Sub(known.readAt) < time.Second {
		return known.value, nil
	}
	if fresh.value, err = load(); err == nil {
		r.values.Add(key, fresh)
	}
	return fresh.value, err
}

// forget is called once a change has been committed.
func (r *recent[V]) forget() { r.changes.Add(1) }
