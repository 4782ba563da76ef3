package importer

import (
	"encoding/json"
	"maps"
	"strings"

	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/pack"
)

// sample makes up a small value for a case, and reports whether it fits the schema.
func sample(raw json.RawMessage, schema *pack.Schema) (string, bool) {
	root, _ := canon.Decode(raw)
	value := (&sampler{root: root, budget: 200}).value(located{value: root})
	if value == nil {
		value = map[string]any{}
	}
	text, err := json.Marshal(value)
	return string(text), err == nil && len(schema.Violations(value)) == 0
}

type sampler struct {
	root any
	// budget stops the recursion of a schema that requires itself.
	budget int
}

var formatSamples = map[string]string{
	"date": "2026-01-05", "date-time": "2026-01-05T09:00:00Z", "email": "user@example.com",
	"uri": "https://example.com/", "uuid": "00000000-0000-4000-8000-000000000000",
}

func (s *sampler) value(schema located) any {
	s.budget--
	if s.budget < 0 {
		return nil
	}
	for _, keyword := range []string{"const", "default"} {
		if value := schema.member(keyword).value; value != nil {
			return value
		}
	}
	for _, keyword := range []string{"enum", "examples"} {
		if values := schema.member(keyword).items(); len(values) > 0 {
			return values[0]
		}
	}
	value := s.ofType(schema)
	for _, part := range s.parts(schema) {
		other := s.value(schema.with(part))
		object, isObject := value.(map[string]any)
		if members, ok := other.(map[string]any); ok && isObject {
			maps.Copy(object, members)
		} else if other != nil {
			value = other
		}
	}
	return value
}

// parts returns the other schemas that the value must fit, taking the first of any choice.
func (s *sampler) parts(schema located) []any {
	var parts []any
	if ref, isRef := schema.member("$ref").value.(string); isRef {
		target, _ := canon.Get(s.root, strings.Split(ref, "/")[1:])
		parts = append(parts, target)
	}
	for _, keyword := range []string{"anyOf", "oneOf"} {
		if choices := schema.member(keyword).items(); len(choices) > 0 {
			parts = append(parts, choices[0])
		}
	}
	return append(parts, schema.member("allOf").items()...)
}

func (s *sampler) ofType(schema located) any {
	kind := schema.member("type")
	if kinds := kind.items(); len(kinds) > 0 {
		kind.value = kinds[0]
	}
	switch name, _ := kind.value.(string); {
	case name == "string":
		if format, ok := schema.member("format").value.(string); ok && formatSamples[format] != "" {
			return formatSamples[format]
		}
		return "example"
	case name == "integer", name == "number":
		if minimum := schema.member("minimum").value; minimum != nil {
			return minimum
		}
		return json.Number("1")
	case name == "boolean":
		return true
	case name == "array":
		return []any{s.value(schema.member("items"))}
	case name == "object", schema.member("properties").value != nil:
		object := map[string]any{}
		for _, item := range schema.member("required").items() {
			name, _ := item.(string)
			if object[name] = s.value(schema.member("properties").member(name)); object[name] == nil {
				object[name] = "example"
			}
		}
		return object
	}
	return nil
}
