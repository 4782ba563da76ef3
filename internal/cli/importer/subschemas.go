package importer

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
)

var (
	// schemaKeywords hold a schema or a list of them, and schemaMapKeywords hold schemas by name.
	schemaKeywords = []string{
		"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "items", "prefixItems", "contains",
		"additionalProperties", "propertyNames", "unevaluatedItems", "unevaluatedProperties",
	}
	schemaMapKeywords = []string{"properties", "patternProperties", "dependentSchemas"}
)

// mapSubschemas sets in out what change makes of each schema directly within source.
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
