// Package promotion decides which pin of a Release serves, from its spec and
// its history in the ledger. The webhook and the controller both ask it.
package promotion

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack"
)

// EventKind says what happened to a Release.
type EventKind string

const (
	// Served means that Pin serves from now on.
	Served EventKind = "served"
	// EnvironmentChanged means that Environment is in force from now on.
	EnvironmentChanged EventKind = "environment"
)

// Event is one entry of a Release's history, which outlives the Release.
type Event struct {
	Kind EventKind `json:"kind"`
	// Time is when the ledger took the event.
	Time time.Time `json:"-"`

	// Pin has a digest in every reference, and Digest covers them all.
	Pin    spec.Pin `json:"pin,omitzero"`
	Digest string   `json:"digest,omitempty"`
	// Ungated says that the pin replaced another because gates were disabled.
	Ungated bool `json:"ungated,omitempty"`

	Environment *Environment `json:"environment,omitempty"`
}

// Environment is all that shapes a Release's runs and that no gate judges.
type Environment struct {
	Release spec.Environment `json:"release"`
	// Connections are keyed by capability.
	Connections map[string]spec.Connection `json:"connections,omitempty"`
}

// Serving returns the event by which the serving pin began to, or nil if none has.
func Serving(history []Event) *Event { return latest(history, Served) }

// MayActivate reports why a Release's active pin may not become the one with this digest.
func MayActivate(release spec.Release, history []Event, digest string) error {
	serving := Serving(history)
	if serving == nil || serving.Digest == digest || release.Gates.Disabled {
		return nil
	}
	served, _ := serving.Pin.Pack.Parse()
	return fmt.Errorf("the pin of %s serves, and a Release keeps its first pin; "+
		"put it back, or for development set spec.gates.disabled: true", served)
}

// Observe returns the events that bring history up to date with a Release
// whose active pin is ready to serve.
func Observe(release spec.Release, pin *pack.Pin, connections map[string]spec.Connection, history []Event) []Event {
	var events []Event
	if len(connections) == 0 {
		connections = nil
	}
	environment := &Environment{Release: release.Environment, Connections: connections}
	if last := latest(history, EnvironmentChanged); last == nil || !reflect.DeepEqual(last.Environment, environment) {
		events = append(events, Event{Kind: EnvironmentChanged, Environment: environment})
	}
	serving := Serving(history)
	if (serving == nil || serving.Digest != pin.Digest) && MayActivate(release, history, pin.Digest) == nil {
		events = append(events, Event{Kind: Served, Pin: pin.Exact(), Digest: pin.Digest, Ungated: serving != nil})
	}
	return events
}

func latest(history []Event, kind EventKind) *Event {
	for i, event := range slices.Backward(history) {
		if event.Kind == kind {
			return &history[i]
		}
	}
	return nil
}
