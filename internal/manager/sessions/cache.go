package sessions

import (
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/store"
)

// The limits of a RunCache, and rough sizes of what it holds.
const (
	maxCacheBytes = 32 << 20
	// MaxCachedValue limits one result, or one call's arguments. Anything larger is read when it is needed.
	MaxCachedValue = 8 << 10

	runBytes, evidenceBytes, subjectBytes = 3 << 10, 2 << 10, 128
)

// RunCache is what this manager last saw of its runs, so that a call can be decided before the database is asked.
// It is never trusted: the transaction that records a call checks all that the call was decided from.
type RunCache struct {
	mutex sync.Mutex
	runs  *simplelru.LRU[runKey, *cachedRun]
	bytes int
}

type runKey struct{ tenant, id string }

type cachedRun struct {
	run     store.Run
	opening *authorize.Opening
	// evidence is all that the run has as of its Head. It is nil if the cache has missed any entry.
	evidence authorize.EvidenceIndex
	subjects map[string]model.SubjectState
	// asked are the scopes in which its calls have met requests for approval, which the cache does not hold.
	asked map[string]bool
	// bases are entries that later ones are compressed against, the oldest first.
	bases []labelledBase
	bytes int
}

type labelledBase struct {
	label string
	store.Base
}

// NewRunCache returns an empty cache, which is safe for concurrent use.
func NewRunCache() *RunCache {
	c := &RunCache{}
	c.runs, _ = simplelru.NewLRU(math.MaxInt, func(_ runKey, run *cachedRun) { c.bytes -= run.bytes }) // It fails only for a size below 1.
	return c
}

// Add caches a run that has been read or created.
func (c *RunCache) Add(run *store.Run, opening *authorize.Opening) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	key, cached := runKey{run.Tenant, run.ID}, &cachedRun{run: *run, opening: opening}
	if c.runs.Contains(key) || run.Progress.Closed {
		return
	}
	if run.Head.Seq == 1 {
		cached.evidence, cached.subjects = authorize.EvidenceIndex{}, map[string]model.SubjectState{}
	}
	size := runBytes + len(opening.Message)
	for _, value := range opening.Stated {
		size += len(value)
	}
	c.runs.Add(key, cached)
	c.grow(cached, size)
}

func (c *RunCache) grow(run *cachedRun, by int) {
	run.bytes, c.bytes = run.bytes+by, c.bytes+by
	for c.bytes > maxCacheBytes {
		c.runs.RemoveOldest()
	}
}

// Get returns a copy of a run as it was last seen, or nil.
func (c *RunCache) Get(tenant, id string) (*store.Run, *authorize.Opening) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if cached, ok := c.runs.Get(runKey{tenant, id}); ok {
		return new(cached.run), cached.opening
	}
	return nil, nil
}

// Forget drops a run, and all that was cached from its payloads.
func (c *RunCache) Forget(tenant, id string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.runs.Remove(runKey{tenant, id})
}

// Facts answers a query, but for its Tallies, as if nothing but the run's own calls had happened.
// ok is false if the cache cannot tell.
func (c *RunCache) Facts(run *store.Run, query authorize.Query) (facts authorize.Facts, ok bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	cached, ok := c.runs.Get(runKey{run.Tenant, run.ID})
	needsOtherRuns := query.Compensated != "" || query.Cited != "" || (ok && cached.asked[query.ApprovalScope])
	if !ok || cached.evidence == nil || cached.run.Head != run.Head || needsOtherRuns {
		return facts, false
	}
	facts.Evidence = cached.evidence.Find(query.Evidence)
	for _, id := range query.Subjects {
		if state, changed := cached.subjects[id]; changed {
			if facts.Subjects == nil {
				facts.Subjects = map[string]model.SubjectState{}
			}
			facts.Subjects[id] = state
		}
	}
	return facts, true
}

// Advance updates a run that has gained an entry after the head before. read are the subjects that were read for that entry.
func (c *RunCache) Advance(before record.Head, run *store.Run, read map[string]model.SubjectState, changes authorize.Changes) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	key := runKey{run.Tenant, run.ID}
	cached, ok := c.runs.Peek(key)
	if !ok || cached.run.Head != before || run.Progress.Closed {
		c.runs.Remove(key)
		return
	}
	cached.run = *run
	if cached.evidence == nil {
		return
	}
	known := len(cached.subjects)
	maps.Copy(cached.subjects, read)
	maps.Copy(cached.subjects, changes.Subjects)
	size := (len(cached.subjects) - known) * subjectBytes
	for _, e := range changes.Evidence {
		if len(e.Content) > MaxCachedValue {
			e.Content = nil
		}
		cached.evidence.Add(e)
		size += evidenceBytes + len(e.Content)
	}
	c.grow(cached, size)
}

// NoteRequests says whether a call has met requests for approval in its scope. The next such call then likely will too.
func (c *RunCache) NoteRequests(run *store.Run, scope string, met bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	cached, ok := c.runs.Peek(runKey{run.Tenant, run.ID})
	switch {
	case !ok || cached.asked[scope] == met:
	case met:
		if cached.asked == nil {
			cached.asked = map[string]bool{}
		}
		cached.asked[scope] = true
		c.grow(cached, subjectBytes)
	default:
		delete(cached.asked, scope)
		c.grow(cached, -subjectBytes)
	}
}

// Base returns the entry of a run that has a label, or else its oldest base, if it has any.
func (c *RunCache) Base(run *store.Run, label string) (base store.Base, exact bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	cached, ok := c.runs.Peek(runKey{run.Tenant, run.ID})
	if !ok || cached.run.Head != run.Head || len(cached.bases) == 0 {
		return base, false
	}
	i := slices.IndexFunc(cached.bases, func(b labelledBase) bool { return b.label == label })
	return cached.bases[max(i, 0)].Base, i >= 0
}

// AddBase keeps the first entry of each label, and not the latest, so that reading one entry never takes a long line of others.
func (c *RunCache) AddBase(run *store.Run, label string, base store.Base) {
	const maxBases = 16
	c.mutex.Lock()
	defer c.mutex.Unlock()
	cached, ok := c.runs.Peek(runKey{run.Tenant, run.ID})
	if !ok || cached.run.Head != run.Head || slices.ContainsFunc(cached.bases, func(b labelledBase) bool { return b.label == label }) {
		return
	}
	size := base.Size()
	if len(cached.bases) == maxBases {
		size -= cached.bases[1].Size()
		cached.bases = slices.Delete(cached.bases, 1, 2)
	}
	cached.bases = append(cached.bases, labelledBase{label, base})
	c.grow(cached, size)
}
