package replay

import (
	"context"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/rego"
)

// replayState follows a recorded run under another pin. What happened stays as it
// was; only what the pin makes of it, evidence included, is worked out anew.
type replayState struct {
	pin       *pack.Pin
	run       *model.Run
	opening   *authorize.Opening
	recording Recording
	evidence  authorize.EvidenceIndex
	// recordedRead is the class that the results so far gave the run under its own pin, and read under this one.
	recorded           *pack.Pin
	recordedRead, read string
	tied               model.Subjects
}

func (w *walk) newLane(pin *pack.Pin, opening *authorize.Opening) *replayState {
	return &replayState{
		pin: pin, run: authorize.RunUnder(w.run, w.recorded.Pack, pin.Pack, opening.User), opening: opening, recording: w.recording, evidence: authorize.EvidenceIndex{},
		tied: w.run.Inherited.Subjects, read: w.run.Inherited.Read, recorded: w.recorded,
	}
}

func (l *replayState) decide(ctx context.Context, recorded authorize.DecisionPayload) (authorize.DecisionPayload, error) {
	request := recorded.Request
	// A run also learns of data through repeats and children, which the lane does not follow.
	if request.Progress.Read != l.recordedRead {
		l.read = model.HigherClass(l.read, request.Progress.Read)
	}
	request.Run, request.Opening, request.Progress.Subjects, request.Progress.Read = l.run, l.opening, l.tied, l.read
	// A deliberate repeat is put to policy as any new write is.
	request.Call.Repeats = ""
	action := authorize.Prepare(l.pin, request)
	// With no operations and no approvals among the facts, the answer is policy's alone.
	facts := authorize.Facts{
		Subjects: recorded.Facts.Subjects, Totals: recorded.Facts.Totals,
		Compensated: recorded.Facts.Compensated, Compensation: recorded.Facts.Compensation,
		Evidence: l.evidence.Find(action.Query().Evidence),
	}
	reads := request.Reads(action.Subjects())
	err := authorize.LoadContent(facts.Evidence, func(e authorize.Evidence) bool { return e.Content == nil && reads(e) },
		func(entry int64, into any) error { return l.recording.Decode(ctx, entry, into) })
	if err != nil {
		return recorded, err
	}
	// Nobody waits for this call, and a busy manager must not make a rule look as if it failed.
	ctx, cancel := context.WithTimeout(ctx, 10*rego.Deadline)
	defer cancel()
	decision, _ := action.Decide(ctx, facts)
	return authorize.DecisionPayload{Request: request, Facts: facts, Decision: decision}, nil
}

func (l *replayState) settle(claim authorize.DecisionPayload, recorded authorize.SettlementPayload) authorize.Settlement {
	// Larger results are read again when they are needed, so that memory does not grow with them.
	const keptBytes = 2048
	if tool := l.recorded.Tool(claim.Request.Call.Capability); tool != nil && recorded.Settlement.Verdict == spec.Allow {
		l.recordedRead = model.HigherClass(l.recordedRead, authorize.ClassOf(tool))
	}
	if l.pin.Tool(claim.Request.Call.Capability) == nil {
		return recorded.Settlement
	}
	state := recorded.State
	state.Progress.Subjects, state.Progress.Read = l.tied, l.read
	// This pin may decode a result that the recorded one only passed on. The bound is that of a manager with 1 GiB.
	const maxResultCost = 512 << 20
	if authorize.ResultCost(l.pin.Tool(claim.Request.Call.Capability), recorded.Result.Value, recorded.Resolution != nil) > maxResultCost {
		recorded.Result = authorize.Oversized(recorded.Result)
	}
	settlement, changes := authorize.Examine(l.pin, claim, recorded.Result, recorded.Resolution).Settle(state)
	for _, e := range changes.Evidence {
		if len(e.Content) > keptBytes {
			e.Content = nil
		}
		l.evidence.Add(e)
	}
	l.tied, l.read = changes.Progress.Subjects, changes.Progress.Read
	return settlement
}
