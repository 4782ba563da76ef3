package checkpoint

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/store"
)

// The bounds of a checkpoint, which together keep it within the 1 MiB of a ConfigMap.
const (
	maxTenantBytes = 192 << 10
	maxListedBytes = 512 << 10
	maxIncomplete  = 9_000
	// Erasures have room of their own, so that they never displace a stop. It holds fewer than maxListedErasures.
	maxErasureBytes   = 96 << 10
	maxListedErasures = 1000
	maxErasingTenants = 1000
	// maxTextBytes bounds the copy of a stop's reason and author. The ledger has them whole.
	maxTextBytes = 200
)

// everyTenant stands in Checkpoint.Incomplete for more than maxIncomplete tenants.
const everyTenant = "*"

// Checkpoint is the state of the ledger at one time.
type Checkpoint struct {
	Ledger string `json:"ledger"`
	// Head is the end of the ledger's anchor chain, which digests every other.
	Head record.Head `json:"head"`
	Time time.Time   `json:"time"`
	// Stops are those in force, withdrawals included.
	Stops []Stop `json:"stops,omitempty"`
	// Candidates are withdrawn by a recovery, since the records that counted against them may be lost.
	Candidates []store.Candidate `json:"trials,omitempty"`
	// Incomplete lists the tenants whose stops and candidates did not all fit. A recovery stops their namespaces.
	Incomplete []string `json:"incomplete,omitempty"`
	// Erasures are repeated by a recovery, since a backup holds what was erased after it.
	Erasures []Erasures `json:"erasures,omitempty"`
	// Gap is damage that a manager has found, and that the others might not. It makes them hold their calls too.
	Gap string `json:"gap,omitempty"`
	// Confined says that the gap lies within tenants' records: the checkpoint is genuine, and the ledger reaches it.
	Confined bool `json:"confined,omitempty"`

	// behind says how this manager's ledger falls short of a genuine checkpoint.
	// It is not stored, so it ends when the right ledger is back.
	behind string
}

func (c Checkpoint) gap() string { return cmp.Or(c.behind, c.Gap) }

// isConfined reports whether there is a gap, and the ledger still reaches a genuine checkpoint.
func (c Checkpoint) isConfined() bool { return c.Confined && c.behind == "" }

// Stop is a stop with, for a withdrawal, the pin that it is of.
type Stop struct {
	store.Stop
	Pin spec.Pin `json:"pin,omitzero"`
	// Pending marks a stop that was made during a gap, so perhaps in another ledger than the one that will serve.
	Pending bool `json:"pending,omitempty"`
}

func shorten(stop store.Stop) store.Stop {
	clip := func(text string) string {
		if len(text) <= maxTextBytes {
			return text
		}
		return strings.ToValidUTF8(text[:maxTextBytes-len("...")], "") + "..."
	}
	stop.By, stop.Reason = clip(stop.By), clip(stop.Reason)
	return stop
}

// listing is one tenant's part of a checkpoint.
type listing struct {
	tenant     string
	stops      []Stop
	candidates []store.Candidate
	bytes      int
}

// bounded returns the checkpoint with as many stops and candidates as fit. The smallest
// tenants are served first, so none loses room to one that asks for more.
func (c Checkpoint) bounded() Checkpoint {
	listings, incomplete, room := c.listings(), slices.Clone(c.Incomplete), maxListedBytes
	c.Stops, c.Candidates = nil, nil
	for i, l := range listings {
		allowed := min(maxTenantBytes, room/(len(listings)-i))
		stops, left := fit(l.stops, allowed)
		candidates, left := fit(l.candidates, left)
		c.Stops, c.Candidates, room = append(c.Stops, stops...), append(c.Candidates, candidates...), room-allowed+left
		if l.bytes > allowed {
			incomplete = append(incomplete, l.tenant)
		}
	}
	slices.Sort(incomplete)
	if c.Incomplete = slices.Compact(incomplete); len(c.Incomplete) > maxIncomplete || slices.Contains(c.Incomplete, everyTenant) {
		c.Incomplete = []string{everyTenant}
	}
	return c
}

// listings returns each tenant's part, the smallest first.
func (c Checkpoint) listings() []*listing {
	byTenant := map[string]*listing{}
	of := func(tenant string, item any) *listing {
		if byTenant[tenant] == nil {
			byTenant[tenant] = &listing{tenant: tenant}
		}
		byTenant[tenant].bytes += sizeOf(item)
		return byTenant[tenant]
	}
	// Pending stops go first, since no other copy of them may be left.
	for _, pending := range []bool{true, false} {
		for _, stop := range c.Stops {
			if stop.Pending == pending {
				stop.Stop = shorten(stop.Stop)
				l := of(stop.Tenant, stop)
				l.stops = append(l.stops, stop)
			}
		}
	}
	for _, candidate := range c.Candidates {
		l := of(candidate.Tenant, candidate)
		l.candidates = append(l.candidates, candidate)
	}
	return slices.SortedFunc(maps.Values(byTenant), func(a, b *listing) int {
		return cmp.Or(cmp.Compare(a.bytes, b.bytes), cmp.Compare(a.tenant, b.tenant))
	})
}

// fit returns the first items that fit in room, and the room that is left.
func fit[T any](items []T, room int) ([]T, int) {
	for i, item := range items {
		size := sizeOf(item)
		if size > room {
			return items[:i], room
		}
		room -= size
	}
	return items, room
}

func sizeOf(item any) int {
	encoded, _ := json.Marshal(item) // What is listed was decoded from the ledger, so it encodes.
	return len(encoded) + len(",")
}
