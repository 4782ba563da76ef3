package pack

import "strings"

// SameOperation reports whether two capabilities ask the same of a server, whatever they are called. The server
// is left out, since a connection can be edited. So is the start of a path, which can move into its URL.
func (c *Capability) SameOperation(other *Capability) bool {
	if a, b := c.Spec.MCP, other.Spec.MCP; a != nil && b != nil {
		return a.Tool == b.Tool
	}
	a, b := c.Spec.HTTP, other.Spec.HTTP
	if a == nil || b == nil || a.Method != b.Method {
		return false
	}
	shape := func(path string) string {
		return "/" + strings.Trim(placeholderPattern.ReplaceAllString(path, "{}"), "/")
	}
	return strings.HasSuffix(shape(a.Path), shape(b.Path)) || strings.HasSuffix(shape(b.Path), shape(a.Path))
}

// Counterparts returns the ids under which this pin offers a tool of another: its own
// id first, then each permitted tool for the same operation that the other pin does not have.
func (p *Pin) Counterparts(other *Pin, id string) (ids []string) {
	theirs := other.Tool(id)
	if ours := p.Tool(id); ours != nil && ours.Permitted {
		ids = append(ids, id)
	}
	for _, capability := range p.Capabilities {
		name := capability.Version.ID
		if theirs != nil && other.Tool(name) == nil && p.Tool(name) != nil && p.Tool(name).Permitted && capability.SameOperation(theirs.Capability) {
			ids = append(ids, name)
		}
	}
	return ids
}
