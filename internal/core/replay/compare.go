package replay

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/record"
)

// Recorded is an entry of a run, with its payload.
type Recorded struct {
	Seq  int64
	Kind record.Kind
	Time time.Time
	// Payload is nil if it was erased.
	Payload []byte
}

// Recording is one run, as a comparison reads it.
type Recording interface {
	// Calls yields the run's opening, decisions, claims and settlements in order.
	Calls(ctx context.Context) iter.Seq2[Recorded, error]
	// Decode decodes one payload, or wraps ErrMissing.
	Decode(ctx context.Context, seq int64, into any) error
}

// Comparer decides recorded calls under a candidate, with their real arguments
// and results, and sums up how that differs from the serving pin.
type Comparer struct {
	Serving, Candidate *pack.Pin
	// Excused holds the decisions that a correction says should be loosened.
	Excused map[string]bool
	// Foreign says that the calls are another Release's. The candidate need not serve
	// them, so one counts only if it may get through more easily.
	Foreign    bool
	Comparison Comparison
}

// Span is the part of a run's chain whose calls count. Earlier ones still bring their evidence.
type Span struct{ First, Last int64 }

// Run compares the calls of one run, which was made under the pin recorded.
func (c *Comparer) Run(ctx context.Context, run model.Run, recorded *pack.Pin, span Span, recording Recording) error {
	w := &walk{Comparer: c, run: run, recorded: recorded, span: span, recording: recording, claims: map[int64]*claim{}}
	for entry, err := range recording.Calls(ctx) {
		if err == nil {
			err = errors.Join(w.take(ctx, entry), ctx.Err())
		}
		if err != nil {
			return err
		}
		if entry.Seq >= span.Last && len(w.claims) == 0 {
			break
		}
	}
	return nil
}

// walk goes through one run.
type walk struct {
	*Comparer
	run       model.Run
	recorded  *pack.Pin
	span      Span
	recording Recording

	serving, candidate *replayState
	// lacks says what keeps the run's calls from being decided, from here on.
	lacks string
	// baselineLacks says that the serving pin cannot decide them either.
	baselineLacks bool
	claims        map[int64]*claim
	unsent        []unsent
}

// claim is a call that was sent, and that has not settled yet in the walk.
type claim struct {
	serving, candidate authorize.DecisionPayload
	// counts is false if the call is outside the span, or its decision changed already.
	counts bool
}

func (w *walk) take(ctx context.Context, entry Recorded) error {
	// Deleting a memory erases these from runs whose calls never rested on them.
	if entry.Payload == nil && entry.Kind != record.KindMemory && entry.Kind != record.KindRecall && entry.Kind != record.KindVote {
		w.lacks = "a payload of its run, which was erased"
	}
	switch {
	case entry.Kind == record.KindOpen && w.lacks == "":
		return w.open(entry)
	case entry.Kind == record.KindSettle && w.lacks == "":
		return w.settle(entry)
	case entry.Kind == record.KindDecision, entry.Kind == record.KindClaim:
		return w.call(ctx, entry)
	}
	return nil
}

func (w *walk) open(entry Recorded) error {
	var opening authorize.Opening
	if err := json.Unmarshal(entry.Payload, &opening); err != nil {
		return err
	}
	w.serving, w.candidate = w.newLane(w.Serving, &opening), w.newLane(w.Candidate, &opening)
	for _, name := range w.Candidate.Pack.Claims {
		if opening.User != nil && !slices.Contains(w.recorded.Pack.Claims, name) {
			w.lacks = "the token claim " + name
			w.baselineLacks = w.baselineLacks || slices.Contains(w.Serving.Pack.Claims, name)
		}
	}
	return nil
}

func (w *walk) call(ctx context.Context, entry Recorded) error {
	counts := entry.Seq >= w.span.First && entry.Seq <= w.span.Last
	if entry.Seq > w.span.Last {
		return nil
	}
	var judgement authorize.DecisionPayload
	if entry.Payload != nil {
		if err := json.Unmarshal(entry.Payload, &judgement); err != nil {
			return err
		}
	}
	change := Change{Decision: authorize.DecisionID(w.run.ID, entry.Seq), Time: entry.Time, Subjects: judgement.Decision.Subjects.IDs(), Amount: judgement.Decision.Amount}
	if w.lacks != "" {
		if counts {
			w.Comparison.Calls++
			w.note(change, judgement, Pattern{Kind: Missing, Lacks: w.lacks})
		}
		return nil
	}
	wasSent := entry.Kind == record.KindClaim
	sent, err := w.decide(ctx, judgement)
	if err != nil {
		return err
	}
	var pattern Pattern
	if _, reached := stanceOf(w.recorded, judgement.Decision); reached {
		var changed bool
		if pattern, changed = w.compare(sent, wasSent); counts {
			w.Comparison.Calls++
			if sent.counts = !changed; changed {
				w.note(change, judgement, pattern)
			}
		}
	}
	if w.noteUnsent(sent.candidate, pattern, wasSent); wasSent {
		w.claims[entry.Seq] = sent
	}
	return nil
}

// decide decides a recorded call under both pins.
func (w *walk) decide(ctx context.Context, recorded authorize.DecisionPayload) (call *claim, err error) {
	call = &claim{serving: recorded}
	if w.recorded.Digest != w.Serving.Digest {
		if call.serving, err = w.decideUnder(ctx, w.serving, recorded); err != nil {
			return nil, err
		}
	}
	call.candidate, err = w.decideUnder(ctx, w.candidate, recorded)
	return call, err
}

func (w *walk) note(change Change, judgement authorize.DecisionPayload, pattern Pattern) {
	id := judgement.Request.Call.Capability
	if w.Foreign && (pattern.Kind == Tightened || w.baselineLacks || len(w.Candidate.Counterparts(w.recorded, id)) == 0) {
		return
	}
	if pattern.Kind == Loosened && w.Excused[change.Decision] {
		w.Comparison.Corrected++
		return
	}
	// A name that no pin has is the agent's invention, and would let it make any number of groups.
	if w.recorded.Tool(id) != nil || w.Candidate.Tool(id) != nil {
		pattern.Capability = id
	}
	change.Pattern = pattern
	w.Comparison.add(change)
}

func (w *walk) compare(call *claim, wasSent bool) (Pattern, bool) {
	before, _ := stanceOf(w.Serving, call.serving.Decision)
	after, _ := stanceOf(w.Candidate, call.candidate.Decision)
	if reason := call.candidate.Decision.Reason; reason != nil && reason.Code == authorize.CodePolicyError && before.text != after.text {
		return Pattern{Kind: Missing, Before: before.text, After: "its policy fails", Rule: reason.Rule}, true
	}
	pattern, changed := moved(before, after)
	if tool := w.awaited(call.candidate.Decision); tool != nil && !wasSent && pattern.Kind != Loosened {
		return Pattern{Kind: Missing, Before: before.text, After: "not known", Lacks: "the result of " + tool.ID + ", which was never sent"}, true
	}
	if id := call.candidate.Request.Call.Capability; changed && id != call.serving.Request.Call.Capability {
		pattern.After += " as " + id
	}
	if pattern.Kind == Loosened && !wasSent {
		pattern.Lacks = "its result, since it was never sent"
	}
	if reason := call.candidate.Decision.Reason; changed && reason != nil && reason.Code == authorize.CodeEvidenceMissing {
		var names []string
		for _, requirement := range call.candidate.Decision.Requirements {
			if !requirement.Met {
				names = append(names, requirement.Name)
			}
		}
		pattern.Lacks = "a result that gives " + strings.Join(names, " and ")
	}
	return pattern, changed
}

func (w *walk) settle(entry Recorded) error {
	var transcript authorize.SettlementPayload
	if err := json.Unmarshal(entry.Payload, &transcript); err != nil {
		return err
	}
	sent := w.claims[transcript.Claim]
	if sent == nil {
		return nil
	}
	delete(w.claims, transcript.Claim)
	before, after := transcript.Settlement, w.candidate.settle(sent.candidate, transcript)
	if w.recorded.Digest != w.Serving.Digest {
		before = w.serving.settle(sent.serving, transcript)
	}
	if pattern, changed := moved(shown(before), shown(after)); changed && sent.counts {
		decision := sent.candidate.Decision
		w.note(Change{Decision: decision.ID, Time: sent.candidate.Request.Now, Subjects: decision.Subjects.IDs(), Amount: decision.Amount}, sent.serving, pattern)
	}
	return nil
}

// shown is the stance of a settlement: whether the agent sees the result.
func shown(settlement authorize.Settlement) stance {
	if settlement.Verdict == spec.Withhold {
		return stance{strictness: refused, text: "result withheld (" + settlement.Reason.Code + ")", rule: settlement.Reason.Rule}
	}
	return stance{strictness: allowed, text: "result shown"}
}
