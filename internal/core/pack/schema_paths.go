package pack

import (
	"maps"
	"slices"
	"strconv"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/writ-dev/writ/internal/core/rego"
)

// reach returns how many fields of a path a value could have and, if that is not all, which the schema lists in
// place of the next. Unlike MayHave, on which stored pins depend, it follows references, alternatives and lists.
func (s *Schema) reach(fields []string) (depth int, known []string) {
	if s == nil {
		return len(fields), nil
	}
	nodes := []*jsonschema.Schema{s.compiled}
	for i, field := range fields {
		var next []*jsonschema.Schema
		known = nil
		_, notIndex := strconv.Atoi(field)
		for _, node := range withSubschemas(nodes) {
			if hasUnlistedFields(node) {
				return len(fields), nil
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
			return i, known
		}
	}
	return len(fields), nil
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
