package pack

import (
	"fmt"
	"maps"
	"slices"
)

// loadConsulted finds, for each tool, the evidence that rules read and that can share a subject with its calls.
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

// Consulted names the evidence that rules read, in Rego or through a context key, and that can share a subject with a
// tool's calls.
func (p *Pack) Consulted(tool string) []string { return p.consulted[tool] }

// Logins names the evidence that ties a run to its subjects, such as the result of a login tool.
func (p *Pack) Logins() (names []string) {
	for _, source := range p.Ties {
		if source.Kind == FromEvidence {
			names = append(names, source.Name)
		}
	}
	slices.Sort(names)
	return names
}

// KeysFrom maps each context key that comes from the given evidence to the name of that evidence.
func (p *Pack) KeysFrom(evidence map[string]bool) map[string]string {
	keys := map[string]string{}
	for key, source := range p.Sources {
		if _, named := evidence[source.Name]; named && source.Kind == FromEvidence {
			keys[key] = source.Name
		}
	}
	return keys
}

// Undecided returns the unknown context keys that could change whether the expression holds.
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

// loadFacts keeps, in each read's evidence, only the facts that another read also gives. Only those can conflict.
func (l *loader) loadFacts() {
	var reads []*Tool
	sources := map[string][]string{}
	for _, id := range slices.Sorted(maps.Keys(l.Tools)) {
		tool := l.Tools[id]
		for i, yield := range tool.Binding.Evidence {
			if len(yield.Facts) > 0 && (tool.IsWrite() || len(tool.Binding.Subjects) == 0) {
				l.faults.Addf(fmt.Sprintf("%s.evidence[%d].facts", tool.Binding.path, i),
					"only reads that name a subject are compared, since a write's result replaces what was read; remove facts")
			}
		}
		if tool.IsWrite() {
			continue
		}
		reads = append(reads, tool)
		for _, yield := range tool.Binding.Evidence {
			for _, fact := range yield.comparableFacts() {
				sources[fact.Name] = append(sources[fact.Name], id)
			}
		}
	}
	for _, tool := range reads {
		isUnshared := func(fact Named) bool {
			return !slices.ContainsFunc(sources[fact.Name], func(id string) bool { return id != tool.ID })
		}
		for i := range tool.Binding.Evidence {
			yield := &tool.Binding.Evidence[i]
			for _, fact := range yield.Facts {
				if isUnshared(fact) {
					l.faults.Addf(fmt.Sprintf("%s.evidence[%d].facts.%s", tool.Binding.path, i, fact.Name),
						"no other read states this fact, so nothing could contradict it; give it the same name in both bindings")
				}
			}
			yield.Facts = slices.DeleteFunc(yield.comparableFacts(), isUnshared)
		}
	}
}

// comparableFacts returns the declared facts. Without any it returns the fields, named so that they match only evidence of the
// same name.
func (y Yield) comparableFacts() []Named {
	facts := slices.Clone(y.Facts)
	if len(facts) == 0 {
		for _, field := range y.Fields {
			facts = append(facts, Named{y.Name + ":" + field.String(), field})
		}
	}
	return facts
}
