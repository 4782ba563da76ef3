package importer

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// isIdempotencyKey reports whether a header or an argument is named as an idempotency key is, such as X-Idempotency-Key.
func isIdempotencyKey(name string) bool {
	name = strings.ReplaceAll(fold(name), "-", "")
	return strings.HasSuffix(name, "idempotencykey") || strings.HasSuffix(name, "idempotencytoken")
}

type objectSchema struct {
	Ref         string                     `json:"$ref"`
	Properties  map[string]json.RawMessage `json:"properties"`
	Definitions map[string]json.RawMessage `json:"$defs"`
}

// keyArgument finds an idempotency key among a tool's arguments, or at the top of its body.
func keyArgument(inputSchema json.RawMessage) string {
	// A schema of another shape has no such key.
	var input, body objectSchema
	_ = json.Unmarshal(inputSchema, &input)
	_ = json.Unmarshal(input.Properties["body"], &body)
	_ = json.Unmarshal(input.Definitions[strings.TrimPrefix(body.Ref, "#/$defs/")], &body)
	if name := keyAmong(input); name != "" {
		return name
	}
	if name := keyAmong(body); name != "" && !strings.Contains(name, ".") {
		return "body." + name
	}
	return ""
}

func keyAmong(schema objectSchema) string {
	names := slices.Sorted(maps.Keys(schema.Properties))
	if i := slices.IndexFunc(names, isIdempotencyKey); i >= 0 {
		return names[i]
	}
	return ""
}
