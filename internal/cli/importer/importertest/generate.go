package importertest

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"pgregory.net/rapid"

	"github.com/writ-dev/writ/internal/core/canon"
)

type schema = map[string]any

// generator makes up values for a JSON Schema. It is not exact, so its caller checks each value.
type generator struct {
	*rand.Rand
	root any
	// optional is the chance that a property which is not required is given.
	optional float64
}

// words need escapes in a URL. They have no slash or comma, which some places refuse.
var words = []string{"octocat", "a b", "x&y=z", "50%", "café", "q?#1", "a+b", "v1.2", "1;2"}

var formats = map[string]string{
	"date": "2026-01-05", "date-time": "2026-01-05T09:00:00Z", "email": "user@example.com", "uri": "https://example.com/a",
	"uuid": "00000000-0000-4000-8000-000000000000", "byte": "aGk=",
}

func pick[T any](g *generator, items []T) T { return items[g.IntN(len(items))] }

func members(value any) schema { object, _ := value.(schema); return object }

func items(value any) []any { list, _ := value.([]any); return list }

// flatten merges into one schema all that a value must fit, after choosing among any alternatives.
func (g *generator) flatten(value any, into schema) {
	s := members(value)
	for keyword, member := range s {
		switch keyword {
		case "properties":
			merged := maps.Clone(members(member))
			for name, known := range members(into[keyword]) {
				if merged[name] != nil {
					known = schema{"allOf": []any{known, merged[name]}}
				}
				merged[name] = known
			}
			into[keyword] = merged
		case "required":
			into[keyword] = slices.Concat(items(into[keyword]), items(member))
		default:
			into[keyword] = member
		}
	}
	parts := slices.Clone(items(s["allOf"]))
	if ref, isRef := s["$ref"].(string); isRef {
		target, _ := canon.Get(g.root, strings.Split(ref, "/")[1:])
		parts = append(parts, target)
	}
	for _, keyword := range []string{"anyOf", "oneOf"} {
		if choices := items(s[keyword]); len(choices) > 0 {
			parts = append(parts, pick(g, choices))
		}
	}
	for _, part := range parts {
		g.flatten(part, into)
	}
}

func (g *generator) value(of any, depth int) any {
	s := schema{}
	g.flatten(of, s)
	if value, has := s["const"]; has {
		return value
	}
	if values := items(s["enum"]); len(values) > 0 {
		return pick(g, values)
	}
	kind := s["type"]
	if kinds := items(kind); len(kinds) > 0 {
		kind = pick(g, kinds)
	}
	switch {
	case kind == "null":
		return nil
	case kind == "boolean":
		return g.IntN(2) == 0
	case kind == "integer", kind == "number":
		low := number(s, "minimum", number(s, "exclusiveMinimum", 0)+1)
		return json.Number(fmt.Sprint(min(low+g.IntN(50), number(s, "maximum", low+50))))
	case kind == "array", kind == nil && s["items"] != nil:
		return g.list(s, depth)
	case kind == "object", kind == nil && s["properties"] != nil:
		return g.object(s, depth)
	}
	return g.text(s)
}

func number(s schema, keyword string, otherwise int) int {
	value, _ := s[keyword].(json.Number)
	if whole, err := value.Int64(); err == nil {
		return int(whole)
	}
	return otherwise
}

func (g *generator) text(s schema) string {
	format, _ := s["format"].(string)
	if s["contentEncoding"] == "base64" {
		format = "byte"
	}
	if pattern, has := s["pattern"].(string); has {
		return rapid.StringMatching(pattern).Example(g.Int())
	}
	if formats[format] != "" {
		return formats[format]
	}
	text := []rune(pick(g, words))
	for len(text) < number(s, "minLength", 0) {
		text = append(text, 'x')
	}
	return string(text[:min(len(text), number(s, "maxLength", len(text)))])
}

// maxDepth ends a schema that holds itself.
const maxDepth = 12

func (g *generator) list(s schema, depth int) []any {
	length := min(max(1+g.IntN(2), number(s, "minItems", 0)), number(s, "maxItems", 1<<10))
	list := []any{}
	for len(list) < length && depth < maxDepth {
		list = append(list, g.value(s["items"], depth+1))
	}
	return list
}

func (g *generator) object(s schema, depth int) schema {
	object, properties := schema{}, members(s["properties"])
	if depth >= maxDepth {
		return object
	}
	for _, name := range items(s["required"]) {
		object[fmt.Sprint(name)] = g.value(properties[fmt.Sprint(name)], depth+1)
	}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if _, has := object[name]; !has && g.Float64() < g.optional {
			object[name] = g.value(properties[name], depth+1)
		}
	}
	if extra := members(s["additionalProperties"]); len(properties) == 0 && (extra != nil || number(s, "minProperties", 0) > 0) {
		object["key"] = g.value(extra, depth+1)
	}
	return object
}
