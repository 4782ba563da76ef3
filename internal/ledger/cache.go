package ledger

import (
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/writ-dev/writ/internal/core/pack"
)

// caches hold what is costly to prepare and, once stored, never changes.
type caches struct {
	packs        *lru.Cache[cacheKey, *pack.Pack]
	capabilities *lru.Cache[cacheKey, *pack.Capability]
	pins         *lru.Cache[cacheKey, *pack.Pin]
	histories    *lru.Cache[cacheKey, history]
}

type cacheKey struct{ tenant, name string }

func newCaches() caches {
	return caches{
		packs: newCache[*pack.Pack](512), capabilities: newCache[*pack.Capability](8192),
		pins: newCache[*pack.Pin](512), histories: newCache[history](4096),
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
