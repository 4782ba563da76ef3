package authorize

import (
	"maps"
	"strings"

	"github.com/writ-dev/writ/internal/core/canon"
)

// keyPath returns where a call's arguments hold its idempotency key, or nil. An argument may itself have a dot in its name.
func (r Request) keyPath(name string, args map[string]any) []string {
	if args[name] != nil {
		return []string{name}
	}
	path := strings.Split(name, ".")
	if key, _ := canon.Get(args, path); key == nil || !r.since(revisionSafeDefaults) {
		return nil
	}
	return path
}

// keyArgument names the argument that holds this call's idempotency key, if one does.
func (a *Action) keyArgument() string {
	return strings.Join(a.keyPath(a.tool.Capability.Spec.Idempotency.KeyArgument, a.args), ".")
}

// without returns a copy of an object that lacks the field at a path.
func without(object map[string]any, path []string) map[string]any {
	rest := maps.Clone(object)
	if inner, isObject := rest[path[0]].(map[string]any); isObject && len(path) > 1 {
		rest[path[0]] = without(inner, path[1:])
	} else if len(path) == 1 {
		delete(rest, path[0])
	}
	return rest
}
