package ledger

import (
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/memo"
)

// caches hold what is costly to prepare or is read for every call.
type caches struct {
	packs        *memo.Cache[cacheKey, *pack.Pack]
	capabilities *memo.Cache[cacheKey, *pack.Capability]
	pins         *memo.Cache[cacheKey, *pack.Pin]
	histories    *lru.Cache[cacheKey, history]
	// released are namespaces that await no adoption. None starts to later, since its predecessors all came before it.
	released *lru.Cache[cacheKey, struct{}]
	// A change to these by this manager is seen at once, and one by another within a second.
	endpoints *memo.Cache[cacheKey, endpoint]
	tenants   *memo.Cache[cacheKey, string]
}

type cacheKey struct{ tenant, name string }

func newCaches() caches {
	histories, _ := lru.New[cacheKey, history](4096) // It fails only for a size below 1.
	released, _ := lru.New[cacheKey, struct{}](8192)
	return caches{
		packs: memo.New[cacheKey, *pack.Pack](512, memo.Forever), capabilities: memo.New[cacheKey, *pack.Capability](8192, memo.Forever),
		pins: memo.New[cacheKey, *pack.Pin](512, memo.Forever), histories: histories,
		endpoints: memo.New[cacheKey, endpoint](8192, time.Second), tenants: memo.New[cacheKey, string](8192, time.Second),
		released: released,
	}
}
