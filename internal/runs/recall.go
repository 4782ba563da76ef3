package runs

import (
	"maps"
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/ledger"
)

// The bounds of what a manager recalls. Sizes are rough.
const (
	recalledBytes  = 32 << 20
	recalledClaims = 2048
	// largestRecalled bounds one result, or one call's arguments. Anything larger is read when it is needed.
	largestRecalled = 8 << 10
	runBytes        = 3 << 10
	evidenceBytes   = 2 << 10
)

// recall is what this manager last saw of the runs that it serves, so that a
// call can be decided before the ledger is asked. It is never believed: the
// step that records the call checks all that it was decided from.
type recall struct {
	mutex  sync.Mutex
	runs   *simplelru.LRU[tenantName, *recalledRun]
	bytes  int
	claims *simplelru.LRU[tenantName, *CallDetails]
}

type tenantName struct{ tenant, name string }

type recalledRun struct {
	run     ledger.Run
	opening *authorize.Opening
	// evidence is all that the run has as of its Head. It is nil if any entry was appended unseen.
	evidence authorize.EvidenceIndex
	subjects map[string]model.SubjectState
	bytes    int
}

func newRecall() *recall {
	r := &recall{}
	// These fail only for a size below 1.
	r.runs, _ = simplelru.NewLRU(math.MaxInt, func(_ tenantName, run *recalledRun) { r.bytes -= run.bytes })
	r.claims, _ = simplelru.NewLRU[tenantName, *CallDetails](recalledClaims, nil)
	return r
}

// add starts recalling a run that has been read or created.
func (r *recall) add(run *ledger.Run, opening *authorize.Opening) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	key, recalled := tenantName{run.Tenant, run.ID}, &recalledRun{run: *run, opening: opening}
	if r.runs.Contains(key) || run.Progress.Closed {
		return
	}
	if run.Head.Seq == 1 {
		recalled.evidence, recalled.subjects = authorize.EvidenceIndex{}, map[string]model.SubjectState{}
	}
	size := runBytes + len(opening.Message)
	for _, value := range opening.Stated {
		size += len(value)
	}
	r.runs.Add(key, recalled)
	r.grow(recalled, size)
}

func (r *recall) grow(run *recalledRun, by int) {
	run.bytes, r.bytes = run.bytes+by, r.bytes+by
	for r.bytes > recalledBytes {
		r.runs.RemoveOldest()
	}
}

// run returns a copy of a run as it was last seen, or nil.
func (r *recall) run(tenant, id string) (*ledger.Run, *authorize.Opening) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if recalled, ok := r.runs.Get(tenantName{tenant, id}); ok {
		return new(recalled.run), recalled.opening
	}
	return nil, nil
}

// forget drops a run, and what its payloads said.
func (r *recall) forget(tenant, id string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.runs.Remove(tenantName{tenant, id})
}

// guess answers a query as if nothing but the run's own calls had happened, unless that cannot be told.
func (r *recall) guess(run *ledger.Run, query authorize.Query) (facts authorize.Facts, ok bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	recalled, ok := r.runs.Get(tenantName{run.Tenant, run.ID})
	if !ok || recalled.evidence == nil || recalled.run.Head != run.Head || len(query.Tallies) > 0 || query.Compensated != "" || query.Cited != "" {
		return facts, false
	}
	facts.Evidence = recalled.evidence.Find(query.Evidence)
	for _, id := range query.Subjects {
		if state, changed := recalled.subjects[id]; changed {
			if facts.Subjects == nil {
				facts.Subjects = map[string]model.SubjectState{}
			}
			facts.Subjects[id] = state
		}
	}
	return facts, true
}

// advance follows a run to which an entry was appended after before, with the subjects that were read for it.
func (r *recall) advance(before record.Head, run *ledger.Run, read map[string]model.SubjectState, changes authorize.Changes) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	key := tenantName{run.Tenant, run.ID}
	recalled, ok := r.runs.Peek(key)
	if !ok || recalled.run.Head != before || run.Progress.Closed {
		r.runs.Remove(key)
		return
	}
	if recalled.run = *run; recalled.evidence == nil {
		return
	}
	known := len(recalled.subjects)
	maps.Copy(recalled.subjects, read)
	maps.Copy(recalled.subjects, changes.Subjects)
	size := (len(recalled.subjects) - known) * 128
	for _, e := range changes.Evidence {
		if len(e.Content) > largestRecalled {
			e.Content = nil
		}
		recalled.evidence.Add(e)
		size += evidenceBytes + len(e.Content)
	}
	r.grow(recalled, size)
}

// addClaim keeps a claim until its gateway reports.
func (r *recall) addClaim(account *CallDetails) {
	if len(account.Decided.Request.Call.Args) > largestRecalled {
		return
	}
	// Settling needs none of the evidence, whose content may be large.
	account.Decided.Facts.Evidence = nil
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.claims.Add(tenantName{account.Tenant, account.Attempt}, account)
}

// takeClaim returns a claim as it was made, once.
func (r *recall) takeClaim(tenant, attempt string) *CallDetails {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	account, _ := r.claims.Peek(tenantName{tenant, attempt})
	r.claims.Remove(tenantName{tenant, attempt})
	return account
}
