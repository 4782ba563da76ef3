package simulate

import (
	"context"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/transcript"
)

// read is a recorded read that answers a lookup.
type read struct {
	// at is the position of the call, or of the call that a gateway made it for.
	at        int
	byGateway bool
	result    *transcript.Result
}

func (p *player) indexReads() {
	p.reads, p.writesBefore, p.unsent = map[string][]read{}, make([]int, len(p.calls)), make([]bool, len(p.calls))
	add := func(recorded transcript.Call, r read) {
		for _, id := range p.run.LookupIDs(p.callOf(recorded)) {
			p.reads[id] = append(p.reads[id], r)
		}
	}
	writes := 0
	for at, call := range p.calls {
		p.writesBefore[at] = writes
		for _, lookup := range call.Lookups {
			add(lookup, read{at, true, lookup.Result})
		}
		if p.mayHaveWritten(call) {
			writes++
		} else {
			add(call, read{at, false, call.Result})
		}
	}
}

// mayHaveWritten reports whether a call may have changed something when it was recorded, whatever the policy says of it.
func (p *player) mayHaveWritten(recorded transcript.Call) bool {
	if recorded.Gateway.NotSent {
		return false
	}
	call := p.callOf(recorded)
	tool := p.pin.Tool(call.Capability)
	if tool == nil || !tool.IsWrite() {
		return tool == nil && !p.needsLedger(call)
	}
	return !p.failed(recorded.Result) || p.run.Outcome(call, p.result(call, recorded.Result)) != spec.NotApplied
}

// playLookups makes the reads that a gateway made for the current call. They replace older results, which it had found stale.
func (p *player) playLookups(ctx context.Context) {
	for _, recorded := range p.calls[p.at].Lookups {
		if p.run.Progress().Calls >= pack.MaxCalls {
			return
		}
		call := p.callOf(recorded)
		if len(p.run.LookupIDs(call)) == 0 {
			continue // The transcript was recorded under another pack.
		}
		call.Lookup = p.pin.Tool(call.Capability).Policy.Reads[0].Name
		if claim := p.run.Call(ctx, call, p.tick()); claim.Decision.Verdict == spec.Allow {
			p.settle(claim, recorded.Result)
		}
	}
}

// answer returns what a lookup for the current call would have given, if the transcript shows that.
func (p *player) answer(needs authorize.NeededLookup) (spec.Result, bool) {
	unchanged := p.pin.Pack.Policy.Lookups[needs.Call.Lookup].Unchanged
	var best *read
	for _, r := range p.reads[needs.ID] {
		// The gateway's failure is what the rule got. A failure at another time says nothing about this one.
		forThisCall := r.byGateway && r.at == p.at
		usable := !p.failed(r.result) && (r.byGateway || r.at >= p.at || !p.unsent[r.at])
		sameState := unchanged || p.writesBefore[r.at] == p.writesBefore[p.at]
		// Take the last up to this call, or else the first after it.
		if forThisCall || (usable && sameState && (best == nil || r.at <= p.at)) {
			best = &r
		}
	}
	if best != nil {
		delete(p.old, needs.ID)
		return p.result(needs.Call, best.result), true
	}
	// What is left is a result from before a write that did not hold its subject. It stands, as it does in a case.
	result, known := p.run.Known(needs)
	if !known || p.run.Outcome(needs.Call, result) != spec.Confirmed {
		return spec.Result{}, false
	}
	p.old[needs.ID] = true
	return result, true
}

// settle takes the recorded result of a call that was sent.
func (p *player) settle(claim authorize.DecisionPayload, recorded *transcript.Result) authorize.Settlement {
	call := claim.Request.Call
	if len(p.old) > 0 {
		for _, id := range p.run.LookupIDs(call) {
			delete(p.old, id)
		}
	}
	return p.run.Settle(claim, p.result(call, recorded), p.tick()).Settlement
}
