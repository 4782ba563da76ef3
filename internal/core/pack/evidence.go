package pack

import (
	"maps"
	"slices"
)

// loadConsulted finds, for each write, the evidence that rules read and that could be about its calls.
func (l *loader) loadConsulted() {
	l.consulted = map[string][]string{}
	sourced := map[string]bool{}
	for _, source := range l.Sources {
		sourced[source.Name] = sourced[source.Name] || source.Kind == FromEvidence
	}
	for _, name := range slices.Sorted(maps.Keys(l.yields)) {
		if !sourced[name] && (l.Rego == nil || !l.Rego.ReadsEvidence(name)) {
			continue
		}
		for id, tool := range l.Tools {
			if slices.ContainsFunc(l.yields[name], func(yielder *Tool) bool { return yielder.Permitted && l.shareSubject(tool, yielder) }) {
				l.consulted[id] = append(l.consulted[id], name)
			}
		}
	}
}

// Consulted names the evidence that rules read, in Rego or through a context key, and that could be about a tool's calls.
func (p *Pack) Consulted(tool string) []string { return p.consulted[tool] }

// Logins names the evidence by which tools tie a run to its subjects.
func (p *Pack) Logins() (names []string) {
	for _, source := range p.Ties {
		if source.Kind == FromEvidence {
			names = append(names, source.Name)
		}
	}
	slices.Sort(names)
	return names
}

// KeysFrom maps the context keys that come from some of this evidence to its name.
func (p *Pack) KeysFrom(evidence map[string]bool) map[string]string {
	keys := map[string]string{}
	for key, source := range p.Sources {
		if _, named := evidence[source.Name]; named && source.Kind == FromEvidence {
			keys[key] = source.Name
		}
	}
	return keys
}

// Undecided returns those of some context keys on which it depends whether the expression holds.
func (l Logic) Undecided(data any, unknown []string) []string {
	paths := make([]string, len(unknown))
	for i, key := range unknown {
		paths[i] = contextPrefix + key
	}
	keys := l.Expr.Undecided(data, paths)
	for i, path := range keys {
		keys[i] = path[len(contextPrefix):]
	}
	return keys
}
