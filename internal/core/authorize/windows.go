package authorize

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
)

// Counter is one way in which limits add up the writes of a capability.
type Counter struct {
	Capability string `json:"capability"`
	// Per is as in spec.Limit.
	Per string `json:"per"`
}

// CountersOf returns the Counter of each of a write's Scopes. It relies on the order that Action.scopes gives them.
func CountersOf(o model.Operation) []Counter {
	counters := make([]Counter, len(o.Scopes))
	for i, scope := range o.Scopes {
		kind, _, _ := strings.Cut(scope, ":")
		switch counters[i] = (Counter{o.Capability, spec.PerSubject + kind}); len(o.Scopes) - i {
		case 2:
			counters[i].Per = spec.PerUser
		case 1:
			counters[i].Per = spec.PerRelease
		}
	}
	return counters
}

// Windows say for how long a settled write can change a decision, under some packs and capabilities.
type Windows struct {
	// Repeats is the longest time for which a call without a key is taken for a repeat.
	Repeats time.Duration
	// Limits has the longest window of each Counter that a limit uses. ForEver are those that a limit uses without one.
	Limits  map[Counter]time.Duration
	ForEver []Counter
}

// NewWindows returns those of some capabilities, and of the limits that may be pinned with them.
func NewWindows(capabilities []spec.Definition, limits []spec.Limit) Windows {
	w := Windows{Repeats: defaultRepeatWindow, Limits: map[Counter]time.Duration{}}
	// A limit may know a capability by its id or by a tool's name. Which name that is depends on the pin.
	named := map[string][]string{}
	for _, capability := range capabilities {
		w.Repeats = max(w.Repeats, capability.Idempotency.Window.Or(0))
		for _, name := range append(pack.ToolNames(capability), capability.ID) {
			if !slices.Contains(named[name], capability.ID) {
				named[name] = append(named[name], capability.ID)
			}
		}
	}
	for _, limit := range limits {
		for _, name := range limit.Capabilities {
			for _, id := range named[name] {
				w.widen(Counter{id, limit.Per}, limit.Window.Or(0))
			}
		}
	}
	return w
}

func (w *Windows) widen(counter Counter, window time.Duration) {
	if w.Limits[counter] = max(w.Limits[counter], window); window == 0 && !slices.Contains(w.ForEver, counter) {
		w.ForEver = append(w.ForEver, counter)
	}
}

// Counters returns those that the limits use.
func (w *Windows) Counters() []Counter { return slices.Collect(maps.Keys(w.Limits)) }
