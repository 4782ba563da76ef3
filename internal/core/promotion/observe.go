package promotion

import (
	"bytes"
	"reflect"
	"slices"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/model"
)

// Pin is a resolved pin.
type Pin struct {
	Exact  spec.Pin
	Digest string
	// Ready says that nothing but the gates keeps it from serving.
	Ready bool
	// Predecessors are the other Releases that judge it.
	Predecessors []Predecessor
}

// Desired is a Release's spec, resolved.
type Desired struct {
	// Active and Candidate are nil where the spec has none, or names something that is not there.
	Active, Candidate *Pin
	Rules             Rules
	Environment       Environment
}

// Observe returns the events that bring history up to date with a spec.
func Observe(desired Desired, history []Event) []Event {
	known := len(history)
	history = slices.Clip(history)
	if last := latest(history, is(EnvironmentChanged)); last == nil || !sameJSON(last.Environment, desired.Environment) {
		history = append(history, Event{Kind: EnvironmentChanged, Environment: &desired.Environment})
	}
	history = append(history, link(desired.Active, history)...)
	history = append(history, link(desired.Candidate, history)...)
	history = append(history, activate(desired, history)...)
	history = append(history, propose(desired, history)...)
	return history[known:]
}

func sameJSON(a, b any) bool {
	left, _ := canon.Marshal(a)
	right, _ := canon.Marshal(b)
	return bytes.Equal(left, right)
}

// activate serves the active pin if it may.
func activate(desired Desired, history []Event) []Event {
	active := desired.Active
	if active == nil || Withdrawal(history, active.Digest) != nil {
		return nil
	}
	if last := LastPromoted(history); last != nil && last.Digest == active.Digest {
		return nil
	}
	served := Event{Kind: Served, Pin: active.Exact, Digest: active.Digest}
	isFree := ungated(desired.Rules.Gates, history, active.Digest)
	switch first, pass := firstServed(history, active.Digest), findPass(desired.Rules.Gates, history, active.Digest); {
	case first >= 0 && !isFree:
		// Going back does not wait to be Ready: it is how people get away from a bad pin.
		// Nor does it take the spec's gates, which no trial has vouched for.
		served.Rules = latest(history, func(e Event) bool { return e.Kind == Served && e.Digest == active.Digest }).Rules
		return append(withdrawAfter(history, first, "", "spec.active moved back to "+Name(active.Exact)), served)
	case !active.Ready:
		return nil
	case isFree:
		served.Rules, served.Ungated = &desired.Rules, Serving(history) != nil
	case pass != nil:
		served.Rules = pass.Rules
	default:
		return nil
	}
	return []Event{served}
}

// withdrawAfter withdraws each pin that first served after a place in history.
func withdrawAfter(history []Event, place int, by, reason string) []Event {
	var events []Event
	for i, event := range history {
		if i > place && event.Kind == Served && firstServed(history, event.Digest) == i && Withdrawal(history, event.Digest) == nil {
			events = append(events, Event{Kind: Withdrawn, Pin: event.Pin, Digest: event.Digest, By: by, Reason: reason})
		}
	}
	return events
}

// ungated reports whether gates are disabled both now and when the serving pin was promoted, and no other Release judges a pin.
func ungated(gates spec.Gates, history []Event, digest string) bool {
	before := inForce(history)
	return gates.Disabled && (before == nil || before.Gates.Disabled) && len(predecessors(history, digest)) == 0
}

func bind(gates spec.Gates, history []Event, candidate string) string {
	var serving string
	if event := Serving(history); event != nil {
		serving = event.Digest
	}
	judges := []any{gates, inForce(history)}
	for _, predecessor := range predecessors(history, candidate) {
		judges = append(judges, predecessor)
	}
	rules, _ := canon.Marshal(judges)
	return model.Digest("writ.trial.v1", candidate, serving, string(rules))
}

// findPass returns the event that lets a pin replace the serving one under these gates, or nil.
func findPass(gates spec.Gates, history []Event, digest string) *Event {
	binding := bind(gates, history, digest)
	for i, event := range slices.Backward(history) {
		if (event.Kind == Passed || event.Kind == Overridden) && event.Binding == binding && stands(history, i) {
			return &history[i]
		}
	}
	return nil
}

// propose starts a trial of the pin that needs one: active before candidate.
func propose(desired Desired, history []Event) []Event {
	trial := Current(history)
	for _, pin := range []*Pin{desired.Active, desired.Candidate} {
		if pin == nil || firstServed(history, pin.Digest) >= 0 || ungated(desired.Rules.Gates, history, pin.Digest) {
			continue
		}
		binding := bind(desired.Rules.Gates, history, pin.Digest)
		if trial != nil && trial.Binding == binding {
			return nil
		}
		if pin.Ready {
			return []Event{{Kind: Proposed, Pin: pin.Exact, Digest: pin.Digest, Binding: binding, Rules: &Rules{Gates: desired.Rules.Gates}}}
		}
	}
	if trial != nil {
		return []Event{{Kind: Dropped, Pin: trial.Pin, Digest: trial.Digest}}
	}
	return nil
}

// Obstacle is why a change of active is not admitted.
type Obstacle struct {
	// Withdrawal is set if the pin was withdrawn.
	Withdrawal *Event
	// Trial is set if the pin is on trial under these very gates, and has not passed.
	Trial *Trial
	// GatesChanged says that it is on trial, but under other gates.
	GatesChanged bool
}

// MayActivate says what keeps a Release's active pin from becoming the one
// with this digest, or returns nil. Under OnPass a pin is admitted first, and
// judged while the old one serves.
func MayActivate(release spec.Release, history []Event, digest string) *Obstacle {
	if withdrawal := Withdrawal(history, digest); withdrawal != nil {
		return &Obstacle{Withdrawal: withdrawal}
	}
	if release.Promotion == spec.OnPass || MayServe(release.Gates, history, digest) || Serving(history) == nil {
		return nil
	}
	// Turning to development from the default gates takes one change. Those gates, or a predecessor's, still judge it.
	if before := inForce(history).Gates; release.Gates.Disabled && (before.Disabled || reflect.ValueOf(before).IsZero()) {
		return nil
	}
	trial := Current(history)
	switch {
	case trial == nil || trial.Digest != digest:
		return &Obstacle{}
	case trial.Binding != bind(release.Gates, history, digest):
		return &Obstacle{GatesChanged: true}
	}
	return &Obstacle{Trial: trial}
}

// MayServe reports whether a pin would serve as soon as it was active.
func MayServe(gates spec.Gates, history []Event, digest string) bool {
	return Withdrawal(history, digest) == nil &&
		(firstServed(history, digest) >= 0 || ungated(gates, history, digest) || findPass(gates, history, digest) != nil)
}
