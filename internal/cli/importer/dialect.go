package importer

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf16"
)

// This file writes the keywords of OpenAPI and of earlier drafts as JSON Schema 2020-12 has them.
// Documents that say 3.1 often keep them too.

// renameKeywords returns a schema with the new names of the keywords that hold other schemas.
func renameKeywords(source map[string]any) map[string]any {
	tuple, isTuple := source["items"].([]any)
	dependencies, _ := source["dependencies"].(map[string]any)
	if !isTuple && dependencies == nil && source["additionalItems"] == nil {
		return source
	}
	source = maps.Clone(source)
	if isTuple {
		source["prefixItems"], source["items"] = tuple, source["additionalItems"]
	}
	delete(source, "additionalItems")
	for name, dependency := range dependencies {
		keyword := "dependentSchemas"
		if _, isList := dependency.([]any); isList {
			keyword = "dependentRequired"
		}
		known, _ := source[keyword].(map[string]any)
		source[keyword] = withEntry(maps.Clone(known), name, dependency)
	}
	return source
}

// modernize rewrites the other keywords, in a schema whose subschemas are converted.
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
	if out["type"] == "file" {
		out["type"] = "string"
	}
	if value, has := source["const"]; has && value == nil {
		out["const"] = nil
		replaceNullConst(out)
	}
	if source["nullable"] == true || source["x-nullable"] == true {
		return allowNull(out)
	}
	return out
}

// replaceNullConst writes "const: null" without the null member that a client-side apply drops from the object.
// It reports whether the schema had one.
func replaceNullConst(schema map[string]any) bool {
	if value, has := schema["const"]; !has || value != nil || schema["type"] == "null" {
		return false
	}
	delete(schema, "const")
	if values, has := schema["enum"].([]any); has && !slices.Contains(values, nil) {
		schema["not"] = tree{}
	} else {
		schema["enum"] = []any{nil}
	}
	return true
}

func allowNull(schema map[string]any) any {
	kind, typed := schema["type"].(string)
	if !typed || slices.ContainsFunc([]string{"allOf", "oneOf", "anyOf", "$ref", "not", "const"}, func(keyword string) bool {
		return schema[keyword] != nil
	}) {
		return tree{"anyOf": []any{schema, tree{"type": "null"}}}
	}
	if kind != "null" {
		schema["type"] = []any{kind, "null"}
	}
	if values, ok := schema["enum"].([]any); ok && !slices.Contains(values, nil) {
		schema["enum"] = append(slices.Clone(values), nil)
	}
	return schema
}

// discriminate has each alternative require the value by which the discriminator chooses it. Without that, a value
// could fit several, and the model would not know what to write.
func (c *conversion) discriminate(l located, out map[string]any) {
	discriminator := l.member("discriminator")
	property := discriminator.member("propertyName").text()
	for _, keyword := range []string{"oneOf", "anyOf"} {
		converted, _ := out[keyword].([]any)
		for i, item := range l.member(keyword).items() {
			ref := l.with(item).member("$ref").text()
			own := c.fields(l.with(item))[property]
			if property == "" || ref == "" || i >= len(converted) ||
				c.keyword(own, "const").value != nil || len(c.keyword(own, "enum").items()) == 1 {
				continue
			}
			values := c.chosenBy(discriminator, ref)
			// A list that lacks the schema's name shows that the server uses other values.
			if listed := c.keyword(own, "enum").items(); listed == nil || slices.Contains(listed, values[0]) {
				converted[i] = tree{
					"allOf": []any{converted[i]}, "required": []any{property}, "properties": tree{property: tree{"enum": values}},
				}
			}
		}
	}
}

// chosenBy returns the values that a discriminator maps to a schema, or else the schema's name.
func (c *conversion) chosenBy(discriminator located, ref string) (values []any) {
	_, address, _ := c.documents.resolve(discriminator, ref)
	mapping := discriminator.member("mapping")
	for _, value := range slices.Sorted(maps.Keys(mapping.members())) {
		target := mapping.member(value).text()
		if _, mapped, _ := c.documents.resolve(discriminator, target); mapped == address || target == path.Base(ref) {
			values = append(values, value)
		}
	}
	if values == nil {
		return []any{path.Base(ref)}
	}
	return values
}

// unicodeEscape also matches the other escapes, so that the u in \\u is left alone.
var unicodeEscape = regexp.MustCompile(`\\u[0-9A-Fa-f]{4}|\\.`)

// portablePattern returns a pattern in a form that RE2 reads as ECMA-262 does, if it has one.
func portablePattern(pattern string) (string, bool) {
	if _, err := regexp.Compile(pattern); err == nil {
		return pattern, true
	}
	valid := true
	pattern = unicodeEscape.ReplaceAllStringFunc(pattern, func(escape string) string {
		code, err := strconv.ParseUint(escape[2:], 16, 16)
		switch {
		case err != nil:
			return escape
		case code <= 0xff:
			return fmt.Sprintf(`\x%02x`, code)
		}
		valid = valid && !utf16.IsSurrogate(rune(code))
		return string(rune(code))
	})
	_, err := regexp.Compile(pattern)
	return pattern, valid && err == nil
}

// dropPattern removes the patterns that are not RE2, such as one that looks ahead, and names one of them.
// It also reports whether it changed the schema at all.
func dropPattern(schema map[string]any) (note string, changed bool) {
	const format = "the pattern %.60q is not RE2, so it is left to the service to check"
	if pattern, has := schema["pattern"].(string); has {
		portable, valid := portablePattern(pattern)
		if schema["pattern"], changed = portable, portable != pattern; !valid {
			delete(schema, "pattern")
			note = fmt.Sprintf(format, pattern)
		}
	}
	byPattern, _ := schema["patternProperties"].(map[string]any)
	for _, pattern := range slices.Sorted(maps.Keys(byPattern)) {
		if _, err := regexp.Compile(pattern); err != nil {
			// What it matched must not count as additional.
			delete(byPattern, pattern)
			delete(schema, "additionalProperties")
			delete(schema, "unevaluatedProperties")
			note = fmt.Sprintf(format, pattern)
		}
	}
	return note, changed || note != ""
}

// loosen changes a keyword whose subschemas have lost a pattern, where accepting more there would refuse more overall.
func loosen(schema map[string]any, keyword string) {
	switch keyword {
	case "not":
		delete(schema, "not")
	case "if":
		delete(schema, "if")
		delete(schema, "then")
		delete(schema, "else")
	case "oneOf":
		if schema["anyOf"] == nil {
			schema["anyOf"] = schema["oneOf"]
		}
		delete(schema, "oneOf")
	}
}
