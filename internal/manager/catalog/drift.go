package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/store"
)

// Observe keeps how a server listed a capability's tool, for later calls and for the Capability's status.
func (s *Service) Observe(ctx context.Context, tenant string, capability *pack.Capability, listing *spec.ToolListing) error {
	if listing == nil || capability.Spec.MCP == nil {
		return nil
	}
	update := func(known store.ObservedTool) store.ObservedTool {
		declared := capability.Spec.MCP.Fingerprint
		if declared == nil {
			known.First = cmp.Or(known.First, listing.Fingerprint)
		}
		known.Drift = drift(capability, cmp.Or(declared, known.First), *listing)
		return known
	}
	if cached, err := s.Endpoint(ctx, tenant, capability.Version); err != nil || update(cached.Observed) == cached.Observed {
		return err
	}
	defer s.endpoints.Forget()
	return s.db.Update(ctx, func(tx *store.Tx) error {
		current, err := tx.Versions(tenant).Endpoint(capability.Version)
		if err != nil {
			return err
		}
		return tx.Versions(tenant).SetObserved(capability.Version, update(current.Observed))
	})
}

// drift says how a tool differs from what is expected of it, or returns "".
func drift(capability *pack.Capability, want *spec.Fingerprint, listing spec.ToolListing) string {
	got := listing.Fingerprint
	if got == nil {
		return "the server does not list it"
	}
	var parts []string
	pinned := capability.Spec
	note := func(differs bool, text string) {
		if differs {
			parts = append(parts, text)
		}
	}
	note(got.Description != want.Description, "its description has changed")
	note(got.InputSchema != want.InputSchema, "its inputSchema has changed"+fieldChanges(pinned.InputSchema, listing.InputSchema))
	note(got.OutputSchema != want.OutputSchema, "its outputSchema has changed"+fieldChanges(pinned.OutputSchema, listing.OutputSchema))
	note(got.Annotations != want.Annotations, "its annotations have changed")
	return strings.Join(parts, "; ")
}

// fieldChanges names, in brackets, the first few properties in which two schemas differ.
func fieldChanges(pinned, current json.RawMessage) string {
	const maxShown = 6
	var was, is struct {
		Properties map[string]json.RawMessage `json:"properties"`
		Required   []string                   `json:"required"`
	}
	if json.Unmarshal(pinned, &was) != nil || json.Unmarshal(current, &is) != nil {
		return ""
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(was.Properties)), maps.Keys(is.Properties))
	slices.Sort(names)
	var changes []string
	for _, name := range slices.Compact(names) {
		before, _ := canon.Decode(was.Properties[name])
		after, _ := canon.Decode(is.Properties[name])
		var change string
		switch {
		case before == nil:
			change = "is new"
		case after == nil:
			change = "is gone"
		case !reflect.DeepEqual(before, after), slices.Contains(was.Required, name) != slices.Contains(is.Required, name):
			change = "differs"
		default:
			continue
		}
		changes = append(changes, fmt.Sprintf("%.40q %s", name, change))
	}
	if len(changes) == 0 {
		return ""
	}
	if len(changes) > maxShown {
		changes = append(changes[:maxShown], fmt.Sprintf("and %d more", len(changes)-maxShown))
	}
	return " (" + strings.Join(changes, ", ") + ")"
}
