package pack

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/contract"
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
