package mcpwire

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/writ-dev/writ/internal/core/canon"
)

// The keywords of JSON Schema, from draft 4 to 2020-12, by what they hold. Any other holds data, whose order counts.
var (
	setKeywords     = []string{"required", "type", "enum", "allOf", "anyOf", "oneOf"}
	schemasKeywords = []string{
		"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "items", "prefixItems", "additionalItems", "unevaluatedItems",
		"contains", "additionalProperties", "unevaluatedProperties", "propertyNames", "contentSchema",
	}
	namedKeywords = []string{
		"properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependentRequired", "dependencies",
	}
)

// unorderedDigest digests schemas with each list sorted that JSON Schema reads as a set. It returns "" if it cannot.
func unorderedDigest(schemas ...json.RawMessage) string {
	sorted := make([]any, len(schemas))
	for i, raw := range schemas {
		if len(raw) == 0 {
			continue
		}
		schema, err := canon.Decode(raw)
		if err != nil {
			return ""
		}
		// A reference such as #/anyOf/0 gives the order a meaning.
		sorter := schemaSorter{keepSchemaLists: refersByIndex(schema)}
		sorter.schema(schema)
		sorted[i] = schema
	}
	text, err := canon.Marshal(sorted)
	if err != nil {
		return ""
	}
	return hash(text)
}

func refersByIndex(value any) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, refersByIndex)
	case map[string]any:
		for key, member := range value {
			if target, _ := member.(string); (key == "$ref" && strings.Contains(target, "Of/")) || refersByIndex(member) {
				return true
			}
		}
	}
	return false
}

type schemaSorter struct{ keepSchemaLists bool }

// schema sorts a schema, or each of a list of schemas, in place.
func (s schemaSorter) schema(value any) {
	list, _ := value.([]any)
	for _, item := range list {
		s.schema(item)
	}
	keywords, _ := value.(map[string]any)
	for keyword, member := range keywords {
		holdsSchemas := slices.Contains(schemasKeywords, keyword)
		if holdsSchemas {
			s.schema(member)
		}
		if slices.Contains(setKeywords, keyword) && (!holdsSchemas || !s.keepSchemaLists) {
			sortSet(member)
		}
		if named, _ := member.(map[string]any); slices.Contains(namedKeywords, keyword) {
			for _, dependent := range named {
				s.schema(dependent)
				sortSet(dependent) // It is a list only if it names required properties.
			}
		}
	}
}

func sortSet(value any) {
	type item struct {
		text  []byte
		value any
	}
	list, _ := value.([]any)
	items := make([]item, len(list))
	for i, value := range list {
		text, _ := canon.Marshal(value) // It was decoded just now.
		items[i] = item{text, value}
	}
	slices.SortFunc(items, func(a, b item) int { return bytes.Compare(a.text, b.text) })
	for i := range items {
		list[i] = items[i].value
	}
}
