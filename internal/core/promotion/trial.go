package promotion

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/replay"
)

const (
	defaultWindow   = 30 * 24 * time.Hour
	defaultMaxCalls = 10000
)

// Trial is the judging of one candidate against the serving pin, under one set of gates.
type Trial struct {
	// ID differs each time that a pin is proposed.
	ID      string
	Pin     spec.Pin
	Digest  string
	Binding string
	Since   time.Time
	// Serving is nil for a Release's first pin, and so is InForce.
	Serving *Event
	Gates   spec.Gates
	InForce *Rules
	// Predecessors are the other Releases that judge it.
	Predecessors []Predecessor

	Findings Findings
	// Request is the latest request for a sign-off, with its Votes.
	Request *Request
	Votes   []model.Vote
	// Pass is the event that passed or overrode it.
	Pass *Event

	history []Event
}

// Current returns the trial that is under way, or nil.
func Current(history []Event) *Trial {
	var trial *Trial
	for i, event := range history {
		switch {
		case event.Kind == Proposed:
			trial = &Trial{
				ID: model.Digest(event.Binding, strconv.Itoa(i)), Pin: event.Pin, Digest: event.Digest, Binding: event.Binding,
				Since: event.Time, Gates: event.Rules.Gates, history: history,
			}
		case trial == nil:
		case event.Kind == Dropped, event.Kind == Served && event.Digest == trial.Digest:
			trial = nil
		default:
			trial.take(event)
		}
	}
	// A rollback changes what the candidate would replace, and so ends the trial.
	if trial == nil || trial.Binding != bind(trial.Gates, history, trial.Digest) {
		return nil
	}
	trial.Serving, trial.InForce, trial.Pass = Serving(history), inForce(history), findPass(trial.Gates, history, trial.Digest)
	trial.Predecessors = predecessors(history, trial.Digest)
	return trial
}

func (t *Trial) take(event Event) {
	switch event.Kind {
	case Measured:
		found := event.Findings
		t.Findings = Findings{
			Cases: cmp.Or(found.Cases, t.Findings.Cases), Replay: cmp.Or(found.Replay, t.Findings.Replay), Shadow: cmp.Or(found.Shadow, t.Findings.Shadow),
		}
	case Corrected, Dismissed:
		// The comparisons excuse other calls now, so they and any sign-off of them are out of date.
		if event.Correction.Loosens() {
			t.Findings.Replay, t.Findings.Shadow, t.Request, t.Votes = nil, nil, nil, nil
		}
	case Asked:
		t.Request, t.Votes = event.Request, nil
	case Signed:
		t.Votes = append(t.Votes, *event.Vote)
	}
}

// sets returns the gates that judge the trial.
func (t *Trial) sets() []spec.Gates { return append(t.ownSets(), t.predecessorSets()...) }

// comparingSets returns those that judge how recorded calls change. A first pin's own have no calls to judge.
func (t *Trial) comparingSets() []spec.Gates {
	if t.Serving == nil {
		return t.predecessorSets()
	}
	return t.sets()
}

func (t *Trial) predecessorSets() (sets []spec.Gates) {
	for _, predecessor := range t.Predecessors {
		sets = append(sets, predecessor.Rules.Gates)
	}
	return sets
}

// ownSets returns the gates in force, and those of the spec.
func (t *Trial) ownSets() []spec.Gates {
	var sets []spec.Gates
	if t.InForce != nil && !t.InForce.Gates.Disabled {
		sets = append(sets, t.InForce.Gates)
	}
	if !t.Gates.Disabled {
		sets = append(sets, t.Gates)
	}
	return sets
}

// Sample says which of a Release's calls a gate compares.
type Sample struct {
	From time.Time
	// NotBefore is when the comparison may be made, and MinCalls what it needs to be final.
	NotBefore          time.Time
	MinCalls, MaxCalls int
}

// ReplaySample returns the calls that the replay gate takes, or nil if there is nothing to compare with.
func (t *Trial) ReplaySample() *Sample {
	sets := t.comparingSets()
	if len(sets) == 0 {
		return nil
	}
	sample := &Sample{From: t.Since}
	for _, gates := range sets {
		wanted := ReplaySample(gates.Replay, t.Since)
		if wanted.From.Before(sample.From) {
			sample.From = wanted.From
		}
		sample.MinCalls, sample.MaxCalls = max(sample.MinCalls, wanted.MinCalls), max(sample.MaxCalls, wanted.MaxCalls)
	}
	return sample
}

// ReplaySample returns the calls that one replay gate takes at a given time.
func ReplaySample(gate spec.ReplayGate, now time.Time) Sample {
	return Sample{
		From: now.Add(-gate.Window.Or(defaultWindow)), MinCalls: int(gate.MinCalls),
		MaxCalls: int(max(2*gate.MinCalls, cmp.Or(gate.MaxCalls, defaultMaxCalls))),
	}
}

// ShadowSample returns the calls that the shadow gate takes, or nil if there is none.
func (t *Trial) ShadowSample() *Sample {
	const most = 1_000_000
	var duration time.Duration
	sample := &Sample{From: t.Since, MaxCalls: most}
	for _, gates := range t.comparingSets() {
		if gate := gates.Shadow; gate != nil {
			duration, sample.MinCalls = max(duration, gate.Duration.Or(0)), max(sample.MinCalls, int(gate.MinCalls))
		}
	}
	if sample.NotBefore = t.Since.Add(duration); duration == 0 {
		return nil
	}
	return sample
}

// Soaks returns the soak gates that apply.
func (t *Trial) Soaks() []spec.SoakGate {
	var soaks []spec.SoakGate
	for _, gates := range t.sets() {
		if gates.Soak != nil && !slices.Contains(soaks, *gates.Soak) {
			soaks = append(soaks, *gates.Soak)
		}
	}
	return soaks
}

// Override lets the pin on trial serve whatever its gates say. pin is its
// digest, so that nobody overrides a candidate that has just been replaced.
func Override(history []Event, pin string, approvers *spec.Gate, by, reason string) ([]Event, error) {
	trial := Current(history)
	switch {
	case strings.TrimSpace(reason) == "":
		return nil, errors.New("an override needs a reason")
	case trial == nil:
		return nil, errors.New("no pin is on trial; propose one, and wait for it to be ready")
	case trial.Digest != pin:
		return nil, fmt.Errorf("the pin on trial is now %s (%s); look at its gates first", Name(trial.Pin), trial.Digest)
	case trial.Pass != nil:
		return nil, nil
	}
	event := trial.pass(approvers)
	event.Kind, event.By, event.Reason = Overridden, by, reason
	return []Event{event}, nil
}

func (t *Trial) pass(approvers *spec.Gate) Event {
	return Event{Kind: Passed, Pin: t.Pin, Digest: t.Digest, Binding: t.Binding, Rules: &Rules{Gates: t.Gates, Approvers: approvers}}
}

// RunCases runs under a candidate its own cases, and those of the serving pin, which may be nil.
func RunCases(ctx context.Context, serving, candidate *pack.Pin) *CaseFindings {
	found := &CaseFindings{}
	run := func(cases []spec.Case) (failed []replay.CaseResult) {
		for _, c := range cases {
			found.Run++
			if result := replay.Case(ctx, candidate, c); len(result.Failures) > 0 {
				failed = append(failed, result)
			}
		}
		return failed
	}
	own := candidate.Pack.Spec.Cases
	if found.Own = run(own); serving != nil {
		found.Serving = run(slices.DeleteFunc(slices.Clone(serving.Pack.Spec.Cases), func(c spec.Case) bool {
			return slices.ContainsFunc(own, func(kept spec.Case) bool { return reflect.DeepEqual(kept, c) })
		}))
	}
	return found
}
