package runs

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
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/uplink"
)

// expect has an order say how the server must define its tool, where the Capability does not.
func (a *attempt) expect(ctx context.Context, order *uplink.Dispatch) error {
	if order.MCP == nil || order.MCP.Fingerprint != nil {
		return nil
	}
	sighted, err := a.ledger.Sighted(ctx, a.Tenant, a.pin.Tool(order.Capability).Capability.Version)
	order.MCP = &spec.MCPOperation{Tool: order.MCP.Tool, Fingerprint: sighted.First}
	return err
}

// sight keeps what a gateway found of a tool, for later calls and for the Capability's status.
func (s *Service) sight(ctx context.Context, account *CallDetails, sighting *spec.ToolListing) error {
	if sighting == nil {
		return nil
	}
	pin, err := s.ledger.Pin(ctx, account.Tenant, account.Run.Pin)
	if err != nil {
		return err
	}
	capability := pin.Tool(account.Decided.Request.Call.Capability).Capability
	if capability.Spec.MCP == nil {
		return nil
	}
	update := func(known ledger.ObservedTool) ledger.ObservedTool {
		declared := capability.Spec.MCP.Fingerprint
		if declared == nil {
			known.First = cmp.Or(known.First, sighting.Fingerprint)
		}
		known.Drift = drift(capability, cmp.Or(declared, known.First), *sighting)
		return known
	}
	known, err := s.ledger.Sighted(ctx, account.Tenant, capability.Version)
	if err != nil || update(known) == known {
		return err
	}
	return s.ledger.Sight(ctx, account.Tenant, capability.Version, update)
}

// drift says how a tool differs from what is expected of it, or returns "".
func drift(capability *pack.Capability, want *spec.Fingerprint, sighting spec.ToolListing) string {
	got := sighting.Fingerprint
	if got == nil {
		return "the server does not list it"
	}
	var parts []string
	note := func(differs bool, text string) {
		if differs {
			parts = append(parts, text)
		}
	}
	note(got.Description != want.Description, "its description has changed")
	note(got.InputSchema != want.InputSchema, "its inputSchema has changed"+fieldChanges(capability.Spec.InputSchema, sighting.InputSchema))
	note(got.OutputSchema != want.OutputSchema, "its outputSchema has changed"+fieldChanges(capability.Spec.OutputSchema, sighting.OutputSchema))
	note(got.Annotations != want.Annotations, "its annotations have changed")
	return strings.Join(parts, "; ")
}

// fieldChanges names, in brackets, the first few properties in which two schemas differ.
func fieldChanges(pinned, current json.RawMessage) string {
	const most = 6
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
	if len(changes) > most {
		changes = append(changes[:most], fmt.Sprintf("and %d more", len(changes)-most))
	}
	return " (" + strings.Join(changes, ", ") + ")"
}
