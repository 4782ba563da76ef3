package dev

import (
	"slices"
	"sync"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
)

// traffic follows the calls that are decided. It implements calls.Observer.
type traffic struct {
	printer *printer
	// requests is held for reading by each request to the manager, other than a settlement.
	requests sync.RWMutex

	mutex sync.Mutex
	// inFlight holds the decisions that were claimed and have not settled. idle is signalled when it becomes empty.
	inFlight map[string]bool
	idle     *sync.Cond
	// runs are those that have had a call, in the order of their first.
	runs []string
	seen map[string]bool
}

func newTraffic(printer *printer) *traffic {
	t := &traffic{printer: printer, inFlight: map[string]bool{}, seen: map[string]bool{}}
	t.idle = sync.NewCond(&t.mutex)
	return t
}

func isClaim(decided authorize.DecisionPayload) bool {
	return decided.Decision.Verdict == spec.Allow && decided.Request.Call.AgentDecision == nil
}

// Decided prints a call unless it is sent, since its result may yet change the verdict.
func (t *traffic) Decided(decided authorize.DecisionPayload) {
	if !isClaim(decided) {
		t.printer.call(call{DecisionPayload: decided})
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if isClaim(decided) {
		t.inFlight[decided.Decision.ID] = true
	}
	if run := decided.Request.Run.ID; !t.seen[run] {
		t.seen[run], t.runs = true, append(t.runs, run)
	}
}

// Settled prints a call that was sent.
func (t *traffic) Settled(decided authorize.DecisionPayload, settled authorize.SettlementPayload) {
	t.printer.call(call{decided, &settled})
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if delete(t.inFlight, decided.Decision.ID); len(t.inFlight) == 0 {
		t.idle.Broadcast()
	}
}

// pause holds back new requests, and returns once no call is in flight.
func (t *traffic) pause() (resume func()) {
	t.requests.Lock()
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for len(t.inFlight) > 0 {
		t.idle.Wait()
	}
	return t.requests.Unlock
}

func (t *traffic) runIDs() []string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return slices.Clone(t.runs)
}
