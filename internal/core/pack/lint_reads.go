package pack

import (
	"maps"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/rego"
)

// checkNames finds the capabilities and subject types that Rego names and the pack does not have.
func (l *linter) checkNames() {
	if l.Rego == nil {
		return
	}
	ids, kinds := slices.Sorted(maps.Keys(l.Tools)), slices.Sorted(maps.Keys(l.Ties))
	for _, id := range ids {
		for _, subject := range slices.Concat(l.Tools[id].Binding.Subjects, l.Tools[id].Policy.Mentions) {
			kinds = append(kinds, subject.Name)
		}
	}
	for _, named := range l.Rego.Compared("capability") {
		if l.Tools[named.Name] != nil {
			continue
		}
		meant := named.Name
		if i := slices.IndexFunc(ids, func(id string) bool { return strings.HasSuffix(id, "."+named.Name) }); i >= 0 {
			meant = ids[i]
		}
		l.faults.Addf(regoPath(named.File, named.Line), "input.capability is never %.80q, since the pack has no such capability; %s",
			named.Name, contract.Suggest(meant, ids, "write its id, as ADAPTER.CAPABILITY"))
	}
	for _, read := range l.Rego.Reads() {
		if path := read.Path; len(path) > 1 && path[0] == "subjects" && path[1] != rego.AnyKey && !slices.Contains(kinds, path[1]) {
			l.faults.Addf(regoPath(read.File, read.Line), "no call has a subject of the type %.80q, so it is never defined; %s",
				path[1], contract.Suggest(path[1], kinds, "name it in the subjects of a binding"))
		}
	}
}

// fieldRead is a place where the pack reads a field of the arguments, or of some evidence.
type fieldRead struct {
	at string
	// evidence is empty for the arguments.
	evidence string
	fields   []string
	// tools are those that could give the field.
	tools []*Pinned
}

func (p *Pin) fieldReads() (reads []fieldRead) {
	pinned := func(tools []*Tool) (found []*Pinned) {
		for _, tool := range tools {
			if p.tools[tool.ID] != nil {
				found = append(found, p.tools[tool.ID])
			}
		}
		return found
	}
	for _, key := range slices.Sorted(maps.Keys(p.Pack.Sources)) {
		if source := p.Pack.Sources[key]; source.Kind == FromEvidence {
			reads = append(reads, fieldRead{"context." + key, source.Name, source.Fields, pinned(p.Pack.Yielders(source.Name))})
		}
	}
	if p.Pack.Rego == nil {
		return reads
	}
	all := p.Tools()
	for _, read := range p.Pack.Rego.Reads() {
		switch at, path := regoPath(read.File, read.Line), read.Path; {
		case path[0] == "evidence" && len(path) > 1:
			reads = append(reads, fieldRead{at, path[1], path[2:], pinned(p.Pack.Yielders(path[1]))})
		case path[0] == RootArgs && read.Capability == "":
			reads = append(reads, fieldRead{at, "", path[1:], all})
		case path[0] == RootArgs && p.tools[read.Capability] != nil:
			reads = append(reads, fieldRead{at, "", path[1:], []*Pinned{p.tools[read.Capability]}})
		}
	}
	return reads
}

// miss is the furthest point at which a path was not found, over all the schemas or values tried.
type miss struct {
	// depth is the index of the field that is not there, and known are those that are.
	depth int
	known []string
}

// note keeps the misses that got furthest.
func (m *miss) note(depth int, known []string) {
	if depth > m.depth {
		m.depth, m.known = depth, nil
	}
	if depth == m.depth {
		m.known = append(m.known, known...)
	}
}

// try notes how far a path gets in a decoded value.
func (m *miss) try(value any, fields []string, depth int) {
	if depth == len(fields) {
		m.note(depth, nil)
		return
	}
	object, _ := value.(map[string]any)
	m.note(depth, slices.Sorted(maps.Keys(object)))
	if fields[depth] != rego.AnyKey {
		if member, ok := canon.Get(value, fields[depth:depth+1]); ok {
			m.try(member, fields, depth+1)
		}
		return
	}
	list, _ := value.([]any)
	for _, member := range slices.Concat(list, slices.Collect(maps.Values(object))) {
		m.try(member, fields, depth+1)
	}
}

// report adds a fault unless the whole path was found. An empty list says nothing about its members.
func (m *miss) report(faults *contract.Faults, read fieldRead, why, otherwise string) {
	if m.depth == len(read.fields) || read.fields[m.depth] == rego.AnyKey {
		return
	}
	name := RootArgs
	if read.evidence != "" {
		name = "evidence." + read.evidence
	}
	for _, field := range read.fields[:m.depth+1] {
		if field == rego.AnyKey {
			name += "[_]"
		} else {
			name += "." + field
		}
	}
	slices.Sort(m.known)
	faults.Addf("pack", "%s reads %.200s, %s; %s", read.at, name, why, contract.Suggest(read.fields[m.depth], m.known, otherwise))
}

// checkFields finds the reads of fields that the pinned schemas rule out.
func (p *Pin) checkFields() (faults contract.Faults) {
	for _, read := range p.fieldReads() {
		var m miss
		keyword := "inputSchema"
		for _, tool := range read.tools {
			schema := tool.Capability.Input
			if read.evidence != "" {
				keyword, schema = "outputSchema", tool.Capability.Output
			}
			m.note(schema.reach(read.fields))
		}
		if len(read.tools) == 1 {
			m.report(&faults, read, "which the "+keyword+" of "+read.tools[0].ID+" does not have", "correct it, or add it to the schema")
		} else if len(read.tools) > 1 {
			m.report(&faults, read, "which no "+keyword+" has", "correct it, or add it to a schema")
		}
	}
	return slices.Compact(faults)
}

// Warnings finds the fields of evidence that rules read and that no case's result has, where a tool has no
// outputSchema to tell. The paths are relative to the Release's pin.
func (p *Pin) Warnings() (faults contract.Faults) {
	results := map[string][]any{}
	for _, c := range p.Pack.Spec.Cases {
		for _, step := range c.Steps {
			if id := p.ToolID(step.Call); step.Expect == spec.Allow {
				result, _ := canon.Decode(step.Result) // An omitted result has no fields.
				results[id] = append(results[id], result)
			}
		}
	}
	for _, read := range p.fieldReads() {
		if read.evidence == "" {
			continue
		}
		var m miss
		given := false
		for _, tool := range read.tools {
			if schema := tool.Capability.Output; schema != nil {
				m.note(schema.reach(read.fields))
				continue
			}
			for _, result := range results[tool.ID] {
				given = true
				m.try(result, read.fields, 0)
			}
		}
		if given {
			m.report(&faults, read, "which no result in the pack's cases has", "correct it, give it in a case, or add an outputSchema")
		}
	}
	return slices.Compact(faults)
}
