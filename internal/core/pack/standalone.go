package pack

import (
	"slices"

	"github.com/writ-dev/writ/api/spec"
)

// Standalone pins a pack to capabilities that accept any arguments, so that
// its cases can run without an environment. That cannot be done for a pack that HasPolicy.
func Standalone(p *Pack) *Pin {
	var capabilities []*Capability
	for _, tool := range p.PermittedTools() {
		definition := spec.Definition{
			ID: tool.ID, Version: "0.0.0", MCP: &spec.MCPOperation{Tool: tool.ID},
			Risk: spec.ActionRisk{Effect: spec.EffectNone}, Destination: p.clearedDestination(),
		}
		if tool.Risk != nil {
			definition.Risk = *tool.Risk
		}
		capabilities = append(capabilities, &Capability{Spec: definition, Version: spec.Version{ID: tool.ID, Version: "0.0.0"}})
	}
	pin, _ := NewPin(p, capabilities)
	return pin
}

// clearedDestination returns a destination that all of the pack's clearances allow, if there is one. Real destinations
// come from Capabilities, which are not available when a pack's cases run alone.
func (p *Pack) clearedDestination() spec.Destination {
	inAll := func(list func(spec.Clearance) []string) string {
		for _, clearance := range p.Spec.DataFlow {
			for _, name := range list(clearance) {
				excludes := func(other spec.Clearance) bool { return len(list(other)) > 0 && !slices.Contains(list(other), name) }
				if !slices.ContainsFunc(p.Spec.DataFlow, excludes) {
					return name
				}
			}
		}
		return ""
	}
	return spec.Destination{
		Recipient: inAll(func(c spec.Clearance) []string { return c.Recipients }),
		Processor: inAll(func(c spec.Clearance) []string { return c.Processors }),
		Region:    inAll(func(c spec.Clearance) []string { return c.Regions }),
	}
}
