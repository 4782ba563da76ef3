package pack

import (
	"slices"

	"github.com/writ-dev/writ/api/spec"
)

// clearedDestination returns one that all of the pack's clearances admit, if there is any.
// Where a tool sends is a fact of its Capability, which a pack's cases do not have when they run alone.
func (p *Pack) clearedDestination() spec.Destination {
	inAll := func(list func(spec.Clearance) []string) string {
		for _, clearance := range p.Spec.DataFlow {
			for _, name := range list(clearance) {
				if !slices.ContainsFunc(p.Spec.DataFlow, func(other spec.Clearance) bool { return len(list(other)) > 0 && !slices.Contains(list(other), name) }) {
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
