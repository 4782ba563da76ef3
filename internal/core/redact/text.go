package redact

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// maxLayers is how many layers of JSON in a string, and then of escapes, are looked through.
const maxLayers = 4

// span is the bytes of a text that a redaction removes.
type span struct {
	start, end int
	name       string
}

// finder returns the places in a text that hold what it looks for.
type finder func(text string) []span

type detector struct {
	name string
	find finder
}

// scope is what applies at one place in a result, besides the detectors.
type scope struct {
	paths []path
	// literals asks for the values that paths removed to be removed here too.
	literals bool
	layer    int
}

// text redacts a string. One that holds JSON still does afterwards.
func (p *pass) text(text string, in scope) string {
	if in.layer < maxLayers && p.holdsJSON(text) {
		in.layer++
		return string(p.json([]byte(text), in))
	}
	return p.cut(text, p.find(text, in.literals, maxLayers))
}

// cut puts markers in place of spans, which are in order and without overlap.
func (p *pass) cut(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}
	var out strings.Builder
	copied := 0
	for _, s := range spans {
		out.WriteString(text[copied:s.start])
		out.WriteString(p.mark(s.name))
		copied = s.end
	}
	out.WriteString(text[copied:])
	return out.String()
}

func (p *pass) holdsJSON(text string) bool {
	trimmed := strings.TrimSpace(text)
	return len(trimmed) > 1 && strings.IndexByte(`{["`, trimmed[0]) >= 0 &&
		jsontext.Value(text).IsValid(lenient) &&
		!slices.ContainsFunc(p.quotedSecrets, func(secret string) bool { return strings.Contains(text, secret) })
}

// find returns what to remove from a text, in order and without overlap.
func (p *pass) find(text string, literals bool, layers int) []span {
	var spans []span
	for _, d := range p.detectors {
		for _, s := range d.find(text) {
			spans = append(spans, span{s.start, s.end, d.name})
		}
	}
	if literals {
		spans = append(spans, p.removed.find(text)...)
	}
	if layers > 0 {
		if plain := unescape(text); len(plain) < len(text) {
			spans = append(spans, reescape(text, p.find(plain, literals, layers-1))...)
		}
	}
	if p.checking && len(spans) > 0 {
		spans = p.outsideMarkers(text, spans)
	}
	return merge(spans)
}

// outsideMarkers drops matches that touch the replacement text, as a pattern for capitals would.
func (p *pass) outsideMarkers(text string, spans []span) []span {
	var markers []span
	for _, m := range p.markers {
		markers = append(markers, occurrences(text, m)...)
	}
	markers = merge(markers)
	return slices.DeleteFunc(spans, func(s span) bool {
		i, _ := slices.BinarySearchFunc(markers, s.start+1, func(m span, at int) int { return cmp.Compare(m.end, at) })
		return i < len(markers) && markers[i].start < s.end
	})
}

// merge joins spans that overlap, under the name of the first.
func merge(spans []span) []span {
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	merged := spans[:0]
	for _, s := range spans {
		if last := len(merged) - 1; last >= 0 && s.start < merged[last].end {
			merged[last].end = max(merged[last].end, s.end)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

func occurrences(text, literal string) []span {
	var spans []span
	for at := 0; ; {
		i := strings.Index(text[at:], literal)
		if i < 0 {
			return spans
		}
		at += i + len(literal)
		spans = append(spans, span{start: at - len(literal), end: at})
	}
}
