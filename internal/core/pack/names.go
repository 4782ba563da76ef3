package pack

import (
	"regexp"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
)

// Model APIs are stricter about tool names than MCP is.
const maxToolName = 64

var notInToolName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// nameTools gives each tool the first of its candidate names that is valid and that no other tool wants in the same
// round. So a name never depends on the order of a list.
func (p *Pin) nameTools() {
	p.byName = map[string]*Pinned{}
	for _, candidate := range []func(spec.Definition) string{ownName, nameFromID, hashedName} {
		wanted := map[string][]*Pinned{}
		for _, tool := range p.tools {
			if name := candidate(tool.Capability.Spec); tool.Name == "" && p.byName[name] == nil &&
				name != "" && len(name) <= maxToolName && !notInToolName.MatchString(name) {
				wanted[name] = append(wanted[name], tool)
			}
		}
		for name, tools := range wanted {
			if len(tools) == 1 {
				tools[0].Name, p.byName[name] = name, tools[0]
			}
		}
	}
}

// ToolNames returns every name that MCP clients could know a capability by, whatever it is pinned with.
func ToolNames(d spec.Definition) []string {
	return []string{ownName(d), nameFromID(d), hashedName(d)}
}

func ownName(d spec.Definition) string {
	switch {
	case d.Tool != "":
		return d.Tool
	case d.MCP != nil:
		return d.MCP.Tool
	}
	return d.ID[strings.LastIndex(d.ID, ".")+1:]
}

func nameFromID(d spec.Definition) string { return notInToolName.ReplaceAllString(d.ID, "_") }

func hashedName(d spec.Definition) string {
	const hashLength = 12
	name, digest := nameFromID(d), canon.DigestText(d.ID)
	return name[:min(len(name), maxToolName-hashLength-1)] + "_" + digest[len(digest)-hashLength:]
}
