package importer

import (
	"fmt"
	"slices"

	"github.com/writ-dev/writ/api/spec"
)

// This file answers questions about a document's schemas, before they are converted.

// parts returns a schema and those that a value must fit with it, through $ref and allOf.
func (s *schemas) parts(l located) []located { return s.reach(l, "allOf") }

// alternatives is parts, with those that a value may fit.
func (s *schemas) alternatives(l located) []located { return s.reach(l, "allOf", "anyOf", "oneOf") }

func (s *schemas) reach(l located, keywords ...string) []located {
	parts, seen := []located{l}, map[string]bool{}
	for i := 0; i < len(parts); i++ {
		part := parts[i]
		for _, keyword := range keywords {
			for _, item := range part.member(keyword).items() {
				parts = append(parts, part.with(item))
			}
		}
		if ref, isRef := part.member("$ref").value.(string); isRef {
			if target, address, err := s.documents.resolve(part, ref); err == nil && !seen[address] {
				parts, seen[address] = append(parts, target), true
			}
		}
	}
	return parts
}

// keyword returns its value in the first of a schema's parts that has it.
func (s *schemas) keyword(l located, name string) located { return firstMember(s.parts(l), name) }

func firstMember(schemas []located, name string) located {
	for _, schema := range schemas {
		if member := schema.member(name); member.value != nil {
			return member
		}
	}
	return schemas[0].with(nil)
}

func (s *schemas) description(l located) string { return s.keyword(l, "description").text() }

func (s *schemas) items(l located) located { return firstMember(s.alternatives(l), "items") }

// mayBe reports whether a schema names a type, or has the keyword that only makes sense for it.
func (s *schemas) mayBe(l located, name string) bool {
	implying := map[string]string{"object": "properties", "array": "items"}[name]
	return slices.ContainsFunc(s.alternatives(l), func(part located) bool {
		kind := part.member("type")
		return kind.value == name || slices.Contains(kind.items(), any(name)) || (kind.value == nil && part.member(implying).value != nil)
	})
}

func (s *schemas) isComposite(l located) bool { return s.mayBe(l, "object") || s.mayBe(l, "array") }

func (s *schemas) isUntyped(l located) bool {
	all := s.alternatives(l)
	return !slices.ContainsFunc([]string{"type", "properties", "items", "enum", "const"}, func(keyword string) bool {
		return firstMember(all, keyword).value != nil
	})
}

// isBinary reports whether a schema stands for raw bytes, in the words of any version.
func (s *schemas) isBinary(l located) bool {
	return slices.ContainsFunc(s.alternatives(l), func(part located) bool {
		mediaType := part.member("contentMediaType").text()
		return part.member("format").value == "binary" || part.member("type").value == "file" ||
			(mediaType != "" && !isTextType(mediaType) && !spec.IsJSON(mediaType) && part.member("contentEncoding").value == nil)
	})
}

// isEncoded reports whether a schema stands for bytes that are sent as text, such as base64.
func (s *schemas) isEncoded(l located) bool {
	format := s.keyword(l, "format").value
	return format == "byte" || format == "base64" || s.keyword(l, "contentEncoding").value != nil
}

// fields returns the properties that an object may have.
func (s *schemas) fields(l located) map[string]located {
	fields := map[string]located{}
	for _, part := range s.alternatives(l) {
		properties := part.member("properties")
		for name := range properties.members() {
			if known, has := fields[name]; !has || s.isUntyped(known) {
				fields[name] = properties.member(name)
			}
		}
	}
	return fields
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
		for name, property := range part.member("properties").members() {
			if slices.ContainsFunc(s.parts(part.with(property)), func(p located) bool { return p.member("readOnly").value == true }) {
				names = append(names, name)
			}
		}
	}
	return names
}
