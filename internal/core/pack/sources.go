package pack

import (
	"maps"
	"slices"
	"strings"
)

// SourceKind says where a value comes from, and so how far it can be trusted.
type SourceKind string

// The sources of a context key.
const (
	FromArguments SourceKind = "arguments"
	FromToken     SourceKind = "token"
	FromEvidence  SourceKind = "evidence"
	FromCaller    SourceKind = "caller"
)

// Source is where a context key or a run's subject comes from.
type Source struct {
	Kind SourceKind
	// Name is the claim or the evidence.
	Name string
	// Fields locate the value in the evidence.
	Fields []string
}

// Bound reports whether some binding takes this context key from arguments.
func (p *Pack) Bound(key string) bool { return p.Sources[key].Kind == FromArguments }

func (l *loader) loadSources() {
	l.Ties = map[string]Source{}
	for _, key := range slices.Sorted(maps.Keys(l.Spec.Context)) {
		path, text := "context."+key, l.Spec.Context[key]
		if text == string(FromToken) {
			text += "." + key
		}
		source, ok := l.source(text)
		switch {
		case l.Bound(key):
			l.faults.Addf(path, "a binding takes this key from arguments, and a key has one source; remove one")
		case !ok:
			l.faults.Addf(path, "%q is not a source; write token, caller, or evidence.NAME.FIELD with a NAME that a binding yields", text)
		default:
			l.Sources[key] = source
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(l.Spec.Runs.Subjects)) {
		l.loadTie("runs.subjects."+kind, kind, l.Spec.Runs.Subjects[kind])
	}
	for kind, identifier := range l.Spec.Identify {
		if l.Ties[kind] = (Source{Kind: FromEvidence, Name: identifyEvidence(kind)}); identifier.Claim != "" {
			l.Ties[kind], l.Claims = Source{Kind: FromToken, Name: identifier.Claim}, append(l.Claims, identifier.Claim)
		}
	}
	slices.Sort(l.Claims)
	l.Claims = slices.Compact(l.Claims)
}

func (l *loader) loadTie(path, kind, text string) {
	l.checkSubjectType(path, kind)
	source, ok := l.source(text)
	if !ok || source.Kind == FromCaller || len(source.Fields) > 0 {
		l.faults.Addf(path, "%q cannot tie a run; write token.CLAIM, or evidence.NAME with a NAME that a binding yields", text)
		return
	}
	l.Ties[kind] = source
	if source.Kind != FromEvidence {
		return
	}
	for _, tool := range l.yields[source.Name] {
		if !tool.Binding.HasSubject(kind) {
			l.faults.Addf(path, "%s yields %s but names no %s; add it to %s.subjects", tool.ID, source.Name, kind, tool.Binding.path)
		}
	}
}

// HasSubject reports whether the binding names a subject of this type.
func (b Binding) HasSubject(kind string) bool {
	return slices.ContainsFunc(b.Subjects, func(subject Named) bool { return subject.Name == kind })
}

func (l *loader) source(text string) (Source, bool) {
	kind, rest, _ := strings.Cut(text, ".")
	switch SourceKind(kind) {
	case FromCaller:
		return Source{Kind: FromCaller}, rest == ""
	case FromToken:
		l.Claims = append(l.Claims, rest)
		return Source{Kind: FromToken, Name: rest}, rest != ""
	case FromEvidence:
		// Evidence names may hold dots, so the longest one that is yielded wins.
		parts := strings.Split(rest, ".")
		for n := len(parts); n > 0; n-- {
			if name := strings.Join(parts[:n], "."); l.yields[name] != nil {
				return Source{Kind: FromEvidence, Name: name, Fields: parts[n:]}, !slices.Contains(parts, "")
			}
		}
	}
	return Source{}, false
}
