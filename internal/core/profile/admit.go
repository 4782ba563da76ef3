package profile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack"
)

// Environment is where a pin would serve.
type Environment struct {
	Release spec.Release
	// Gates are the namespace's, with their ids filled in.
	Gates []spec.Gate
	// Connections are keyed by capability id.
	Connections map[string]spec.Connection
}

// Source is the kind of object that must change to meet a control.
type Source int

// The sources. A pin is changed by an edit of its Release.
const (
	FromRelease Source = iota
	FromGate
	FromConnection
)

// Lack is one missing requirement of a control.
type Lack struct {
	Source Source
	// Field is the Release's field that it concerns, such as spec.containment. It is empty if that is the pin.
	Field string
	// Remedy says what is wrong, and what would supply it.
	Remedy string
}

// Unmet is a required control, or a named profile, that is not supported.
type Unmet struct {
	// Name is the control's or the profile's.
	Name string
	// Demand is the profile or feature that requires it.
	Demand string
	Lack
}

func (u Unmet) String() string { return fmt.Sprintf("%s needs %s: %s", u.Demand, u.Name, u.Remedy) }

// HasProfiles reports whether a pin's pack names any profile. If it does not, Admit finds nothing, in any environment.
func HasProfiles(pin *pack.Pin) bool { return len(pin.Pack.Spec.Profiles) > 0 }

// Admit returns the unmet controls and unknown profiles that keep a pin from serving in an environment. No other profile
// or control is accepted as a substitute.
func Admit(pin *pack.Pin, environment Environment) []Unmet {
	if !HasProfiles(pin) {
		return nil
	}
	var unmet []Unmet
	profiles := pin.Pack.Spec.Profiles
	for _, named := range profiles {
		if includes[Profile(named)] == nil {
			unmet = append(unmet, Unmet{Name: named, Demand: pin.Pack.Version.String(), Lack: Lack{Remedy: unknown()}})
		}
	}
	d, features := deployment{environment, pin, permittedTools(pin)}, Features(pin)
	for _, control := range controls {
		demand := control.demand(profiles, features)
		var lacks []Lack
		switch {
		case demand == "":
		case control.Unsupported != "":
			lacks = []Lack{{Remedy: "it is not supported, since " + control.Unsupported + "; publish a pack that does without it"}}
		case control.lacks != nil:
			lacks = control.lacks(d)
		}
		for _, lack := range lacks {
			unmet = append(unmet, Unmet{Name: control.Name, Demand: demand, Lack: lack})
		}
	}
	return unmet
}

func unknown() string {
	var known []string
	for _, profile := range slices.Sorted(maps.Keys(includes)) {
		known = append(known, string(profile))
	}
	return "this release of Writ has no such profile at that version, and takes no other in its place; it knows " +
		strings.Join(known, ", ")
}
