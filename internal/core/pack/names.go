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

// nameTools gives each tool the first of its candidate names that fits and that
// no other tool wants as much, so a name never depends on the order of a list.
func (p *Pin) nameTools() {
	p.byName = map[string]*Pinned{}
	for _, candidate := range []func(*Pinned) string{ownName, nameFromID, hashedName} {
		wanted := map[string][]*Pinned{}
		for _, tool := range p.tools {
			if name := candidate(tool); tool.Name == "" && p.byName[name] == nil &&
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
func ToolNames(definition spec.Definition) []string {
	tool := &Pinned{Tool: &Tool{}, Capability: &Capability{Spec: definition}}
	tool.ID = definition.ID
	return []string{ownName(tool), nameFromID(tool), hashedName(tool)}
}

func ownName(tool *Pinned) string {
	switch definition := tool.Capability.Spec; {
	case definition.Tool != "":
		return definition.Tool
	case definition.MCP != nil:
		return definition.MCP.Tool
	}
	return tool.ID[strings.LastIndex(tool.ID, ".")+1:]
}

func nameFromID(tool *Pinned) string { return notInToolName.ReplaceAllString(tool.ID, "_") }

func hashedName(tool *Pinned) string {
	const hashLength = 12
	name, digest := nameFromID(tool), canon.DigestText(tool.ID)
	return name[:min(len(name), maxToolName-hashLength-1)] + "_" + digest[len(digest)-hashLength:]
}
