package pack

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/rego"
)

// Schema is a compiled JSON Schema. A nil one accepts anything.
type Schema struct{ compiled *jsonschema.Schema }

// noLoader keeps a $ref from reading a file or the network.
type noLoader struct{}

func (noLoader) Load(string) (any, error) {
	return nil, errors.New("a $ref may only point within the schema; put what it names under $defs")
}

func compileSchema(faults *contract.Faults, path string, raw json.RawMessage) *Schema {
	const location = "writ:///schema"
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.UseLoader(noLoader{})
	schema := &Schema{}
	document, err := canon.Decode(raw)
	if err == nil {
		err = compiler.AddResource(location, document)
	}
	if err == nil {
		schema.compiled, err = compiler.Compile(location)
	}
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		err = errors.New(strings.Join(violations(invalid.Err, true), "; "))
	}
	if err != nil {
		faults.Addf(path, "is not a usable JSON Schema: %v", err)
		return nil
	}
	return schema
}

// Violations says how a decoded value breaks the schema, quoting the value where that helps.
func (s *Schema) Violations(value any) []string { return s.violations(value, true) }

// BrokenKeywords names the parts of the schema that a value breaks, and gives away none of the value.
func (s *Schema) BrokenKeywords(value any) []string { return s.violations(value, false) }

func (s *Schema) violations(value any, quote bool) []string {
	if s == nil {
		return nil
	}
	return violations(s.compiled.Validate(value), quote)
}

func violations(err error, quote bool) []string {
	const most, longest = 5, 200
	if err == nil {
		return nil
	}
	root, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return []string{err.Error()}
	}
	printer := message.NewPrinter(language.English)
	var found []string
	for pending := []*jsonschema.ValidationError{root}; len(pending) > 0; pending = pending[1:] {
		failure := pending[0]
		switch {
		case len(failure.Causes) > 0:
			pending = append(pending, failure.Causes...)
		case quote:
			found = append(found, fmt.Sprintf("at /%.*s: %.*s", longest, strings.Join(failure.InstanceLocation, "/"),
				longest, failure.ErrorKind.LocalizedString(printer)))
		default:
			_, pointer, _ := strings.Cut(failure.SchemaURL, "#")
			found = append(found, pointer+"/"+strings.Join(failure.ErrorKind.KeywordPath(), "/"))
		}
	}
	slices.Sort(found)
	found = slices.Compact(found)
	return found[:min(len(found), most)]
}

// MayHave reports whether a value could have this path. It is false only where
// the schema lists properties and the path is plainly not among them.
func (s *Schema) MayHave(fields []string) bool {
	if s == nil {
		return true
	}
	node := s.compiled
	for _, field := range fields {
		open := len(node.Properties) == 0 || node.Ref != nil || len(node.PatternProperties) > 0 ||
			len(node.AllOf)+len(node.AnyOf)+len(node.OneOf) > 0 ||
			(node.AdditionalProperties != nil && node.AdditionalProperties != false)
		if node = node.Properties[field]; node == nil {
			return open
		}
	}
	return true
}

// Declares reports whether the schema lists this top-level property.
func (s *Schema) Declares(property string) bool {
	return s != nil && s.compiled.Properties[property] != nil
}

// reach returns how many leading fields of a path the schema allows. If that is not all of them, it also returns the
// properties that the schema lists at that point. Unlike MayHave, which must not change because stored pins depend on it,
// reach follows references, alternatives and lists.
func (s *Schema) reach(fields []string) (depth int, known []string) {
	_, depth, known = s.walk(fields)
	return depth, known
}

// walk is reach that also returns the schemas of the value at the path, if it can tell.
func (s *Schema) walk(fields []string) (nodes []*jsonschema.Schema, depth int, known []string) {
	if s == nil {
		return nil, len(fields), nil
	}
	nodes = withSubschemas([]*jsonschema.Schema{s.compiled})
	for i, field := range fields {
		var next []*jsonschema.Schema
		known = nil
		_, notIndex := strconv.Atoi(field)
		for _, node := range withSubschemas(nodes) {
			if hasUnlistedFields(node) {
				return nil, len(fields), nil
			}
			known = slices.Concat(known, slices.Collect(maps.Keys(node.Properties)))
			if property := node.Properties[field]; property != nil {
				next = append(next, property)
			} else if field == rego.AnyKey || notIndex == nil {
				items, _ := node.Items.(*jsonschema.Schema)
				next = slices.Concat(next, node.PrefixItems, []*jsonschema.Schema{items, node.Items2020})
			}
			if field == rego.AnyKey {
				next = slices.AppendSeq(next, maps.Values(node.Properties))
			}
		}
		if nodes = withSubschemas(next); len(nodes) == 0 && len(known) > 0 {
			return nil, i, known
		}
	}
	return nodes, len(fields), nil
}

// describe returns the JSON types that the value at a path may have, and the strings that an enum lists for it.
func (s *Schema) describe(fields []string) (types, values []string) {
	nodes, _, _ := s.walk(fields)
	for _, node := range nodes {
		if node.Types != nil {
			types = append(types, node.Types.ToStrings()...)
		} else if len(subschemas(node)) == 0 {
			types = append(types, "string", "number", "boolean")
		}
		for _, value := range cmp.Or(node.Enum, &jsonschema.Enum{}).Values {
			if text, isText := value.(string); isText {
				values = append(values, text)
			}
		}
	}
	if slices.Contains(types, "integer") {
		types = append(types, "number")
	}
	return types, values
}

// withSubschemas returns some schemas with all those that describe the same value, once each and without nils.
func withSubschemas(pending []*jsonschema.Schema) (all []*jsonschema.Schema) {
	seen := map[*jsonschema.Schema]bool{nil: true}
	for pending = slices.Clone(pending); len(pending) > 0; pending = pending[1:] {
		if node := pending[0]; !seen[node] {
			seen[node], all = true, append(all, node)
			pending = append(pending, subschemas(node)...)
		}
	}
	return all
}

func subschemas(node *jsonschema.Schema) []*jsonschema.Schema {
	found := slices.Concat(node.AllOf, node.AnyOf, node.OneOf, []*jsonschema.Schema{node.Ref, node.Then, node.Else})
	found = slices.AppendSeq(found, maps.Values(node.DependentSchemas))
	return slices.DeleteFunc(found, func(schema *jsonschema.Schema) bool { return schema == nil })
}

// hasUnlistedFields reports whether a schema provides for properties that it does not name.
func hasUnlistedFields(node *jsonschema.Schema) bool {
	anyObject := node.Types != nil && slices.Contains(node.Types.ToStrings(), "object") && len(node.Properties)+len(subschemas(node)) == 0
	unevaluated := node.UnevaluatedProperties
	return (anyObject && node.AdditionalProperties != false) || len(node.PatternProperties) > 0 || len(node.Dependencies) > 0 ||
		node.DynamicRef != nil || node.RecursiveRef != nil || (node.AdditionalProperties != nil && node.AdditionalProperties != false) ||
		(unevaluated != nil && (unevaluated.Bool == nil || *unevaluated.Bool))
}

// required returns the top-level properties that every value must have.
func (s *Schema) required() []string {
	if s == nil {
		return nil
	}
	return s.compiled.Required
}
