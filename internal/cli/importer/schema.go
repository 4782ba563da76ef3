package importer

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/writ-dev/writ/internal/core/canon"
)

// schemas turns a document's schemas into JSON Schema 2020-12 for requests.
type schemas struct {
	documents *documents
	// legacy is set for OpenAPI 3.0, where what stands beside a $ref does not constrain.
	legacy bool
	main   *url.URL
	// converted holds the targets of $refs by address.
	converted map[string]*definition
}

// definition is the target of a $ref. It is converted when a tool first needs it.
type definition struct {
	conversion
	name   string
	source located
	value  any
	size   int
	err    error
}

// conversion notes what some schemas refer to, and what was lost from them.
type conversion struct {
	*schemas
	refs  []*definition
	notes []string
}

// keptKeywords hold no schema. Any other, such as xml or $id, says nothing to a model or would misdirect a $ref.
var keptKeywords = []string{
	"type", "enum", "const", "title", "description", "default", "examples", "format", "deprecated", "pattern",
	"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength",
	"minItems", "maxItems", "uniqueItems", "minContains", "maxContains", "minProperties", "maxProperties",
	"required", "dependentRequired", "contentEncoding", "contentMediaType",
}

// convertInline is convert for an argument, which a model reads best without the detour of a $ref.
func (c *conversion) convertInline(l located) (any, error) {
	if object, _ := l.value.(map[string]any); len(object) == 1 {
		if ref, isRef := object["$ref"].(string); isRef {
			var err error
			if l, _, err = c.documents.resolve(l.in, ref); err != nil {
				return nil, err
			}
		}
	}
	return c.convert(l, nil)
}

// convert leaves out the properties that are readOnly, here or in the schema whose allOf this is.
func (c *conversion) convert(l located, readOnly []string) (any, error) {
	source, isObject := l.value.(map[string]any)
	if !isObject {
		return l.value, nil
	}
	if source["$dynamicRef"] != nil {
		return nil, errors.New("its schema uses $dynamicRef, which import cannot follow")
	}
	out := map[string]any{}
	ref, isRef := source["$ref"].(string)
	if isRef && c.legacy {
		source = map[string]any{"description": source["description"], "nullable": source["nullable"]}
	}
	for _, keyword := range keptKeywords {
		if source[keyword] != nil {
			out[keyword] = source[keyword]
		}
	}
	readOnly = append(c.readOnly(l), readOnly...)
	if err := c.convertChildren(l.with(source), out, readOnly); err != nil {
		return nil, err
	}
	if isRef {
		if err := c.convertRef(l, ref, out, readOnly); err != nil {
			return nil, err
		}
	}
	hideProperties(out, readOnly)
	if note := dropPattern(out); note != "" {
		c.notes = append(c.notes, note)
	}
	return modernize(source, out), nil
}

func (c *conversion) convertChildren(l located, out map[string]any, readOnly []string) error {
	source, _ := l.value.(map[string]any)
	return mapSubschemas(source, out, func(keyword string, child any) (any, error) {
		if keyword == "allOf" {
			return c.convert(l.with(child), readOnly)
		}
		return c.convert(l.with(child), nil)
	})
}

func (c *conversion) convertRef(l located, ref string, out map[string]any, readOnly []string) error {
	target, address, err := c.documents.resolve(l.in, ref)
	if err != nil {
		return err
	}
	// The shared definition cannot know that a property which it requires is readOnly here.
	own := c.readOnly(target)
	readOnlyHere := func(name string) bool { return slices.Contains(readOnly, name) && !slices.Contains(own, name) }
	if slices.ContainsFunc(c.required(target), readOnlyHere) {
		address += "#" + strings.Join(slices.Compact(slices.Sorted(slices.Values(readOnly))), ",")
		target = located{withReadOnly(target.value, readOnly), target.in}
	}
	d := c.converted[address]
	if d == nil {
		d = &definition{conversion: conversion{schemas: c.schemas}, name: c.nameDefinition(address), source: target}
		c.converted[address] = d
	}
	c.refs, out["$ref"] = append(c.refs, d), "#/$defs/"+d.name
	return nil
}

func withReadOnly(schema any, names []string) any {
	properties := map[string]any{}
	for _, name := range names {
		properties[name] = map[string]any{"readOnly": true}
	}
	return map[string]any{"properties": properties, "allOf": []any{schema}}
}

// nameDefinition uses only the address, so that adding one tool never changes the schema of another.
func (s *schemas) nameDefinition(address string) string {
	if name := strings.TrimPrefix(address, s.main.String()+"#/components/schemas/"); !notInToolName.MatchString(name) {
		return name
	}
	file, pointer, _ := strings.Cut(address, "#")
	if file == s.main.String() {
		file = ""
	} else if relative, err := filepath.Rel(s.main.JoinPath("..").String(), file); err == nil {
		file = filepath.ToSlash(relative)
	}
	target, _, _ := strings.Cut(pointer, "#")
	digest := canon.DigestText(file + "#" + pointer)
	return notInToolName.ReplaceAllString(path.Base(file+target), "_") + "." + digest[len(digest)-12:]
}

// definitions returns all that the schemas converted so far can reach.
func (c *conversion) definitions() (map[string]any, error) {
	found, size := map[string]any{}, 0
	for pending := slices.Clone(c.refs); len(pending) > 0; pending = pending[1:] {
		d := pending[0]
		if found[d.name] != nil {
			continue
		}
		if d.value == nil && d.err == nil {
			d.value, d.err = d.convert(d.source, nil)
			text, _ := json.Marshal(d.value)
			d.size = len(text)
		}
		if d.err != nil {
			return nil, d.err
		}
		if size += d.size; size > maxSchemaBytes {
			return nil, errSchemaSize
		}
		found[d.name] = d.value
		pending = append(pending, d.refs...)
		c.notes = append(c.notes, d.notes...)
	}
	return found, nil
}

// parts returns a schema and those that a value must fit with it, through $ref and allOf.
func (s *schemas) parts(l located) []located {
	parts, seen := []located{l}, map[string]bool{}
	for i := 0; i < len(parts); i++ {
		part := parts[i]
		for _, item := range part.member("allOf").items() {
			parts = append(parts, part.with(item))
		}
		if ref, isRef := part.member("$ref").value.(string); isRef {
			if target, address, err := s.documents.resolve(part.in, ref); err == nil && !seen[address] {
				parts, seen[address] = append(parts, target), true
			}
		}
	}
	return parts
}

func (s *schemas) hasType(l located, name string) bool {
	return slices.ContainsFunc(s.parts(l), func(part located) bool {
		kind := part.member("type")
		return kind.value == name || slices.Contains(kind.items(), any(name))
	})
}

func (s *schemas) required(l located) []string {
	var names []string
	for _, part := range s.parts(l) {
		for _, name := range part.member("required").items() {
			names = append(names, fmt.Sprint(name))
		}
	}
	return names
}

func (s *schemas) readOnly(l located) []string {
	var names []string
	for _, part := range s.parts(l) {
		properties, _ := part.member("properties").value.(map[string]any)
		for name, property := range properties {
			if slices.ContainsFunc(s.parts(part.with(property)), func(p located) bool { return p.member("readOnly").value == true }) {
				names = append(names, name)
			}
		}
	}
	return names
}

func hideProperties(schema map[string]any, names []string) {
	if properties, ok := schema["properties"].(map[string]any); ok {
		maps.DeleteFunc(properties, func(name string, _ any) bool { return slices.Contains(names, name) })
	}
	// Some generators write "required: true" on a property, where it means nothing.
	required, _ := schema["required"].([]any)
	required = slices.DeleteFunc(slices.Clone(required), func(name any) bool { return slices.Contains(names, fmt.Sprint(name)) })
	if schema["required"] = required; len(required) == 0 {
		delete(schema, "required")
	}
}

// modernize writes OpenAPI 3.0's own keywords as 2020-12 has them. Documents that say 3.1 often keep them too.
func modernize(source, out map[string]any) any {
	for exclusive, bound := range map[string]string{"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"} {
		if flag, isFlag := out[exclusive].(bool); isFlag {
			delete(out, exclusive)
			if flag && out[bound] != nil {
				out[exclusive] = out[bound]
				delete(out, bound)
			}
		}
	}
	if _, isList := out["examples"].([]any); !isList {
		delete(out, "examples")
		if source["example"] != nil {
			out["examples"] = []any{source["example"]}
		}
	}
	// kubectl apply drops a member that is null.
	if value, has := source["const"]; has && value == nil {
		out["enum"] = []any{nil}
	}
	if source["nullable"] != true {
		return out
	}
	kind, typed := out["type"].(string)
	if !typed || out["allOf"] != nil || out["oneOf"] != nil || out["anyOf"] != nil || out["$ref"] != nil {
		return map[string]any{"anyOf": []any{out, map[string]any{"type": "null"}}}
	}
	out["type"] = []any{kind, "null"}
	if values, ok := out["enum"].([]any); ok && !slices.Contains(values, nil) {
		out["enum"] = append(slices.Clone(values), nil)
	}
	return out
}

// noteRounding names the numbers that Kubernetes, which holds each in 64 bits, will change.
func (t *tool) noteRounding() {
	var visit func(value any)
	visit = func(value any) {
		switch value := value.(type) {
		case []any:
			for _, item := range value {
				visit(item)
			}
		case map[string]any:
			for _, key := range slices.Sorted(maps.Keys(value)) {
				visit(value[key])
			}
		case json.Number:
			_, notWhole := value.Int64()
			if rounded, _ := value.Float64(); notWhole != nil && !jsonEqual(value, rounded) {
				t.notef("Kubernetes will round %.40s in its schema to 64 bits; arguments are not rounded", value)
			}
		}
	}
	for _, schema := range []json.RawMessage{t.InputSchema, t.OutputSchema} {
		tree, _ := canon.Decode(schema)
		visit(tree)
	}
}

var (
	// schemaKeywords hold a schema or a list of them, and schemaMapKeywords hold schemas by name.
	schemaKeywords = []string{
		"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "items", "prefixItems", "contains",
		"additionalProperties", "propertyNames", "unevaluatedItems", "unevaluatedProperties",
	}
	schemaMapKeywords = []string{"properties", "patternProperties", "dependentSchemas"}
)

// mapSubschemas applies change to each direct subschema of source, and stores the results in out.
func mapSubschemas(source, out map[string]any, change func(keyword string, child any) (any, error)) (err error) {
	apply := func(keyword string, child any) (changed any) {
		if err == nil {
			changed, err = change(keyword, child)
		}
		return changed
	}
	for _, keyword := range schemaKeywords {
		if list, isList := source[keyword].([]any); isList {
			changed := make([]any, len(list))
			for i, child := range list {
				changed[i] = apply(keyword, child)
			}
			out[keyword] = changed
		} else if source[keyword] != nil {
			out[keyword] = apply(keyword, source[keyword])
		}
	}
	for _, keyword := range schemaMapKeywords {
		if children, ok := source[keyword].(map[string]any); ok {
			changed := map[string]any{}
			for _, name := range slices.Sorted(maps.Keys(children)) {
				changed[name] = apply(keyword, children[name])
			}
			out[keyword] = changed
		}
	}
	return err
}

// dropPattern removes a pattern that is not RE2, such as one that looks ahead, and says so.
func dropPattern(schema map[string]any) string {
	pattern, _ := schema["pattern"].(string)
	if _, err := regexp.Compile(pattern); err == nil {
		return ""
	}
	delete(schema, "pattern")
	return fmt.Sprintf("the pattern %.60q is not RE2, so it is left to the service to check", pattern)
}
