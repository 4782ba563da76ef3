package pack

import (
	"fmt"
	"maps"
	"slices"
)

// loadFacts leaves each read's evidence with the facts on which another read can contradict it.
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
			for _, fact := range yield.stated() {
				sources[fact.Name] = append(sources[fact.Name], id)
			}
		}
	}
	for _, tool := range reads {
		alone := func(fact Named) bool {
			return !slices.ContainsFunc(sources[fact.Name], func(id string) bool { return id != tool.ID })
		}
		for i := range tool.Binding.Evidence {
			yield := &tool.Binding.Evidence[i]
			for _, fact := range yield.Facts {
				if alone(fact) {
					l.faults.Addf(fmt.Sprintf("%s.evidence[%d].facts.%s", tool.Binding.path, i, fact.Name),
						"no other read states this fact, so nothing could contradict it; give it the same name in both bindings")
				}
			}
			yield.Facts = slices.DeleteFunc(yield.stated(), alone)
		}
	}
}

// stated returns the declared facts, or else the fields, which only evidence of the same name shares.
func (y Yield) stated() []Named {
	facts := slices.Clone(y.Facts)
	if len(facts) == 0 {
		for _, field := range y.Fields {
			facts = append(facts, Named{y.Name + ":" + field.String(), field})
		}
	}
	return facts
}
