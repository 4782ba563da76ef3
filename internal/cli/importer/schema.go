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
	// home is the start of the pointers to the main document's named schemas.
	home string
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
func (c *conversion) convertInline(l located, hidden []string) (any, error) {
	if object, _ := l.value.(map[string]any); len(object) == 1 {
		if ref, isRef := object["$ref"].(string); isRef {
			var err error
			if l, _, err = c.documents.resolve(l, ref); err != nil {
				return nil, err
			}
		}
	}
	return c.convert(l, hidden)
}

// convert leaves out the properties that are readOnly, here or in a schema of which this is a part or an alternative.
func (c *conversion) convert(l located, readOnly []string) (any, error) {
	source, isObject := l.value.(map[string]any)
	if !isObject {
		return l.value, nil
	}
	out := map[string]any{}
	ref, isRef := source["$ref"].(string)
	if dynamic, isDynamic := source["$dynamicRef"].(string); isDynamic {
		// With one such anchor, it can only mean that one.
		if _, anchor, _ := strings.Cut(dynamic, "#"); isRef || len(c.documents.named["$dynamicAnchor "+anchor]) > 1 {
			return nil, errors.New("its schema has a $dynamicRef with several targets, which import cannot follow")
		}
		ref, isRef = dynamic, true
	}
	if isRef && c.legacy {
		source = map[string]any{"description": source["description"], "nullable": source["nullable"], "x-nullable": source["x-nullable"]}
	}
	source = renameKeywords(source)
	for _, keyword := range keptKeywords {
		if source[keyword] != nil {
			out[keyword] = source[keyword]
		}
	}
	readOnly = append(c.readOnly(l), readOnly...)
	if err := c.convertChildren(located{source, l.in, l.base}, out, readOnly); err != nil {
		return nil, err
	}
	if isRef {
		if err := c.convertRef(l, ref, out, readOnly); err != nil {
			return nil, err
		}
	}
	hideProperties(out, readOnly)
	if note, _ := dropPattern(out); note != "" {
		c.notes = append(c.notes, note)
	}
	return modernize(source, out), nil
}

func (c *conversion) convertChildren(l located, out map[string]any, readOnly []string) error {
	var lostPattern []string
	err := mapSubschemas(l.members(), out, func(keyword string, child any) (any, error) {
		var inherited []string
		if slices.Contains([]string{"allOf", "anyOf", "oneOf", "then", "else"}, keyword) {
			inherited = readOnly
		}
		notes := len(c.notes)
		converted, err := c.convert(l.with(child), inherited)
		if len(c.notes) > notes && !slices.Contains(lostPattern, keyword) {
			lostPattern = append(lostPattern, keyword)
		}
		return converted, err
	})
	if err != nil {
		return err
	}
	// A child that is located elsewhere may be absent there.
	maps.DeleteFunc(out, func(_ string, value any) bool { return value == nil })
	if l.member("discriminator").value != nil {
		c.discriminate(l, out)
	}
	for _, keyword := range lostPattern {
		loosen(out, keyword)
	}
	return nil
}

func (c *conversion) convertRef(l located, ref string, out map[string]any, readOnly []string) error {
	target, address, err := c.documents.resolve(l, ref)
	if err != nil {
		return err
	}
	// The shared definition cannot know that a property which it requires is readOnly here.
	own := c.readOnly(target)
	readOnlyHere := func(name string) bool { return slices.Contains(readOnly, name) && !slices.Contains(own, name) }
	if slices.ContainsFunc(c.required(target), readOnlyHere) {
		address += "#" + strings.Join(slices.Compact(slices.Sorted(slices.Values(readOnly))), ",")
		target = target.with(withReadOnly(target, readOnly))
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
	if name := strings.TrimPrefix(address, s.main.String()+s.home); !notInToolName.MatchString(name) {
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
		if size += d.size; size > maxLongSchemaBytes {
			return nil, errSchemaSize
		}
		found[d.name] = d.value
		pending = append(pending, d.refs...)
		c.notes = append(c.notes, d.notes...)
	}
	return found, nil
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

// maxLongSchemaBytes bounds the schemas of a tool before their descriptions are shortened.
const maxLongSchemaBytes = 8 * maxSchemaBytes

var firstSentence = regexp.MustCompile(`(?s)^.*?[.!?](\s|$)|^[^\n]*`)

// shortenSchema cuts the descriptions in a schema that is past the limit to one sentence, or else drops them.
func (t *tool) shortenSchema() error {
	schema, err := canon.Decode(t.InputSchema)
	if err != nil {
		return err
	}
	for _, keep := range []bool{true, false} {
		walkSchema(schema, func(node map[string]any) {
			text, _ := node["description"].(string)
			delete(node, "examples")
			if node["description"] = strings.TrimSpace(firstSentence.FindString(text)); text == "" || !keep {
				delete(node, "description")
			}
		})
		if t.InputSchema, err = json.Marshal(schema); err != nil || len(t.InputSchema) <= maxSchemaBytes {
			break
		}
	}
	t.notef("the descriptions in its schema are shortened, to fit the limit of %d KiB", maxSchemaBytes>>10)
	return err
}

// walkSchema visits a JSON Schema and all that it holds.
func walkSchema(value any, visit func(map[string]any)) {
	schema, isObject := value.(map[string]any)
	if !isObject {
		return
	}
	visit(schema)
	descend := func(_ string, child any) (any, error) {
		walkSchema(child, visit)
		return child, nil
	}
	// descend returns no error.
	_ = mapSubschemas(schema, tree{}, descend)
	for _, keyword := range []string{"$defs", "definitions", "dependencies"} {
		_ = mapSubschemas(tree{"properties": schema[keyword]}, tree{}, descend)
	}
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
		"additionalProperties", "propertyNames", "unevaluatedItems", "unevaluatedProperties", "additionalItems", "contentSchema",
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
