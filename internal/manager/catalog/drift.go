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
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
	"github.com/writ-dev/writ/internal/store"
)

// Observe keeps how a server listed a capability's tool, for later calls and for the Capability's status.
func (s *Service) Observe(ctx context.Context, tenant string, capability *pack.Capability, listing *spec.ToolListing) error {
	if listing == nil || capability.Spec.MCP == nil || capability.Spec.MCP.Unlisted() {
		return nil
	}
	update := func(known store.ObservedTool) store.ObservedTool {
		want := cmp.Or(expected(capability, known), listing.Fingerprint)
		known.Drift = drift(capability, want, *listing)
		if known.Drift != "" || isComplete(capability.Spec.MCP.Fingerprint) || isComplete(known.First) {
			return known
		}
		first := *want
		first.UnorderedSchemas = cmp.Or(first.UnorderedSchemas, listing.Fingerprint.UnorderedSchemas)
		if known.First == nil || *known.First != first {
			known.First = &first
		}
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

// Fingerprint returns how a server must list a capability's tool. It is nil before the first call of one that declares none.
func (s *Service) Fingerprint(ctx context.Context, tenant string, capability *pack.Capability) (*spec.Fingerprint, error) {
	if declared := capability.Spec.MCP.Fingerprint; isComplete(declared) {
		return declared, nil
	}
	endpoint, err := s.Endpoint(ctx, tenant, capability.Version)
	return expected(capability, endpoint.Observed), err
}

// isComplete is false for the fingerprints that earlier releases wrote, in which the order of every list counts.
func isComplete(f *spec.Fingerprint) bool { return f != nil && f.UnorderedSchemas != "" }

// expected completes a fingerprint from schemas that match it: those of the first call, or else the Capability's own.
func expected(capability *pack.Capability, observed store.ObservedTool) *spec.Fingerprint {
	want, source := cmp.Or(capability.Spec.MCP.Fingerprint, observed.First), observed.First
	if want == nil || isComplete(want) {
		return want
	}
	if !isComplete(source) {
		pinned := mcpwire.Tool{InputSchema: capability.Spec.InputSchema}
		if want.OutputSchema != "" {
			pinned.OutputSchema = capability.Spec.OutputSchema
		}
		source = new(pinned.Fingerprint())
	}
	complete := *want
	if source.InputSchema == want.InputSchema && source.OutputSchema == want.OutputSchema {
		complete.UnorderedSchemas = source.UnorderedSchemas
	}
	return &complete
}

// drift says how a tool differs from what is expected of it, or returns "".
func drift(capability *pack.Capability, want *spec.Fingerprint, listing spec.ToolListing) string {
	got := listing.Fingerprint
	if got == nil {
		return "the server does not list it"
	}
	var parts []string
	pinned := capability.Spec
	for _, part := range want.Differences(*got) {
		switch part {
		case "inputSchema":
			parts = append(parts, "its inputSchema has changed"+fieldChanges(pinned.InputSchema, listing.InputSchema))
		case "outputSchema":
			parts = append(parts, "its outputSchema has changed"+fieldChanges(pinned.OutputSchema, listing.OutputSchema))
		case "annotations":
			parts = append(parts, "its annotations have changed")
		default:
			parts = append(parts, "its "+part+" has changed")
		}
	}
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
