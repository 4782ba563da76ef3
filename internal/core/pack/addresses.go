package pack

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/uri"
)

// adapter stands for the server, since a connection is not part of a pin.
func (p *Pinned) adapter() string { return p.ID[:max(0, strings.LastIndex(p.ID, "."))] }

// Qualify returns the URI that names a resource of this tool's server, whatever other servers have.
func (p *Pinned) Qualify(uri string) string { return spec.QualifiedURI + p.adapter() + "/" + uri }

// addressReads gives each resource and prompt an Address that no other has.
func (p *Pin) addressReads() (faults contract.Faults) {
	byShape, byPrompt := map[string][]*Pinned{}, map[string][]*Pinned{}
	for _, tool := range p.Tools() {
		switch c := tool.Capability; {
		case c.Resource() != nil:
			shape := c.Resource().URI
			if c.Template != nil {
				shape = c.Template.Shape()
			}
			if i := slices.IndexFunc(byShape[shape], func(other *Pinned) bool { return other.adapter() == tool.adapter() }); i >= 0 {
				faults.Addf("capabilities", "%s and %s both read %s; remove one from the pin",
					byShape[shape][i].ID, tool.ID, c.Resource().URI)
			}
			p.resources, byShape[shape] = append(p.resources, tool), append(byShape[shape], tool)
		case c.Spec.MCP != nil && c.Spec.MCP.Prompt != "":
			p.prompts, byPrompt[c.Spec.MCP.Prompt] = append(p.prompts, tool), append(byPrompt[c.Spec.MCP.Prompt], tool)
		}
	}
	for _, same := range byShape {
		for _, tool := range same {
			if tool.Address = tool.Capability.Resource().URI; len(same) > 1 || strings.HasPrefix(tool.Address, spec.QualifiedURI) {
				tool.Address = tool.Qualify(tool.Address)
			}
		}
	}
	for name, same := range byPrompt {
		for _, tool := range same {
			if tool.Address = name; len(same) > 1 || slices.Contains(p.prompts, p.byName[name]) {
				tool.Address = tool.Name
			}
		}
	}
	return faults
}

// PromptNamed returns the pinned prompt that MCP clients know by this name, or nil.
func (p *Pin) PromptNamed(name string) *Pinned {
	if i := slices.IndexFunc(p.prompts, func(tool *Pinned) bool { return tool.Address == name }); i >= 0 {
		return p.prompts[i]
	}
	return nil
}

// ResourcesAt returns the pinned resource that an agent's URI names, and the URI as its server knows it.
// It returns one for each server if several fit equally well.
func (p *Pin) ResourcesAt(address string) (found []*Pinned, bare string) {
	rest, isQualified := strings.CutPrefix(address, spec.QualifiedURI)
	adapter, bare, _ := strings.Cut(rest, "/")
	if !isQualified {
		bare = address
	}
	if len(bare) > uri.MaxBytes {
		return nil, bare
	}
	best, key := 0, uri.Key(bare)
	for _, tool := range p.resources {
		if isQualified && tool.adapter() != adapter {
			continue
		}
		switch fit := tool.Capability.fit(bare, key); {
		case fit > best:
			found, best = []*Pinned{tool}, fit
		case fit == best && fit > 0 && found[len(found)-1].adapter() != tool.adapter():
			found = append(found, tool)
		}
	}
	return found, bare
}

// fit is 0 if the Capability does not cover a URI, and is higher the more of the URI it spells out.
func (c *Capability) fit(written, key string) int {
	switch pinned := c.Resource().URI; {
	case c.Template != nil:
		if _, fits := c.Template.Match(written); fits {
			return len(c.Template.Literal())
		}
	case pinned == written:
		return math.MaxInt
	case uri.Key(pinned) == key:
		return math.MaxInt - 1
	}
	return 0
}

// Owner returns the Capability whose rules govern a URI that this one covers. That may be a narrower one of the same server.
func (p *Pin) Owner(tool *Pinned, uri string) *Pinned {
	found, _ := p.ResourcesAt(tool.Qualify(uri))
	return cmp.Or(append(found, tool)...)
}
