package authorize

import (
	"maps"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack"
)

// completeResource gives the read of a resource both its URI and its variables, in the call that is decided, recorded and sent.
func (a *Action) completeResource() *rejection {
	if a.tool.Capability.Resource() == nil {
		return nil
	}
	complete, err := a.tool.Capability.ResourceArguments(a.args)
	if err != nil {
		return refuse(CodeArgumentsInvalid, "uri", "%s cannot read that resource: %v.", a.tool.ID, err).
			fix("Correct the URI, and read again.")
	}
	a.args, a.Call.Args = complete, mustJSON(complete)
	// A wide template must not lead around the rules of a narrower Capability. A lookup is the choice of the pack's author.
	uri, _ := complete[spec.URIArgument].(string)
	if owner := a.pin.Owner(a.tool, uri); owner != a.tool && a.Call.Lookup == "" {
		return refuse(CodeArgumentsInvalid, "uri", "That resource belongs to %s, and not to %s.", owner.ID, a.tool.ID).
			fix("Read it as %s.", owner.Address)
	}
	return nil
}

// lookupArguments returns a call's arguments as a lookup would give them, if it makes the same read.
func lookupArguments(tool *pack.Pinned, lookup *pack.Lookup, arguments map[string]any) (map[string]any, bool) {
	if tool.Capability.Resource() == nil {
		return arguments, len(arguments) == len(lookup.Keys)
	}
	complete, err := tool.Capability.ResourceArguments(arguments)
	keys := map[string]any{}
	for _, key := range lookup.Keys {
		keys[key] = complete[key]
	}
	fromKeys, keysErr := tool.Capability.ResourceArguments(keys)
	return keys, err == nil && keysErr == nil && maps.Equal(complete, fromKeys)
}
