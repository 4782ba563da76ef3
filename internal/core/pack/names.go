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

// nameTools gives each tool the first of its possible names that is valid and that no other tool wants in the same
// round. So a name never depends on the order of a list.
func nameTools(capabilities []*Capability) []candidate {
	named, taken := make([]candidate, len(capabilities)), map[string]bool{}
	for _, propose := range []func(spec.Definition) string{ownName, nameFromID, hashedName} {
		wanted := map[string][]int{}
		for i, capability := range capabilities {
			named[i].Capability = capability
			if name := propose(capability.Spec); named[i].name == "" && !taken[name] &&
				name != "" && len(name) <= maxToolName && !notInToolName.MatchString(name) {
				wanted[name] = append(wanted[name], i)
			}
		}
		for name, by := range wanted {
			if len(by) == 1 {
				named[by[0]].name, taken[name] = name, true
			}
		}
	}
	return named
}

// ToolNames returns every name that MCP clients could know a capability by, whatever it is pinned with.
func ToolNames(d spec.Definition) []string {
	return []string{ownName(d), nameFromID(d), hashedName(d)}
}

func ownName(d spec.Definition) string {
	switch {
	case d.Tool != "":
		return d.Tool
	case d.MCP != nil && d.MCP.Tool != "":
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
