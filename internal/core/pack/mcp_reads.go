package pack

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/uri"
)

func (c *Capability) checkMCP(faults *contract.Faults, op *spec.MCPOperation) {
	switch set := slices.DeleteFunc([]bool{op.Tool != "", op.Resource != nil, op.Prompt != ""}, func(is bool) bool { return !is }); {
	case len(set) == 0:
		faults.Addf("mcp.tool", "is empty; give the tool's name on the server, or set mcp.resource or mcp.prompt")
	case len(set) > 1:
		faults.Addf("mcp", "set exactly one of tool, resource and prompt")
	case op.Tool != "":
	case c.Spec.Risk.IsWrite():
		faults.Addf("risk.effect", "must be none, since a %s is only read", op.Kind())
	case op.Resource != nil:
		c.loadResource(faults, *op.Resource)
	}
}

func (c *Capability) loadResource(faults *contract.Faults, resource spec.MCPResource) {
	c.checkArgument(faults, "mcp.resource", spec.URIArgument)
	if !resource.IsTemplate() {
		if !uri.HasScheme(resource.URI) {
			faults.Addf("mcp.resource.uri", "%q must begin with a scheme, as file:///notes does", resource.URI)
		}
		return
	}
	var err error
	if c.Template, err = uri.Parse(resource.URI); err != nil {
		faults.Addf("mcp.resource.uri", "%q %v", resource.URI, err)
		return
	}
	for _, variable := range c.Template.Variables() {
		c.checkArgument(faults, "mcp.resource.uri", spec.VariableArgument(variable.Name))
	}
}

// Resource returns nil unless the Capability reads an MCP resource.
func (c *Capability) Resource() *spec.MCPResource {
	if c.Spec.MCP == nil {
		return nil
	}
	return c.Spec.MCP.Resource
}

// ResourceArguments completes the arguments of a read, which may give the URI, the template's variables, or both.
// The result has both, in the one spelling that rules see.
func (c *Capability) ResourceArguments(given map[string]any) (map[string]any, error) {
	written, isText := given[spec.URIArgument].(string)
	if _, has := given[spec.URIArgument]; has && !isText {
		return nil, errors.New("uri must be a string")
	}
	complete := map[string]any{spec.URIArgument: c.Resource().URI}
	if c.Template != nil {
		values, err := c.templateValues(written, given)
		if err != nil {
			return nil, err
		}
		complete[spec.URIArgument] = c.Template.Expand(values)
		for name, value := range values {
			complete[spec.VariableArgument(name)] = value
		}
	} else if isText && uri.Key(written) != uri.Key(c.Resource().URI) {
		return nil, fmt.Errorf("uri must be %s", c.Resource().URI)
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if text, ok := variableText(given[name]); name != spec.URIArgument && (!ok || complete[name] != text) {
			return nil, fmt.Errorf("the argument %.64q is not what the URI gives by %s", name, c.Resource().URI)
		}
	}
	return complete, nil
}

// templateValues reads the variables from a URI, or if there is none, from the arguments.
func (c *Capability) templateValues(written string, given map[string]any) (uri.Values, error) {
	values, fits := uri.Values{}, true
	if written != "" {
		values, fits = c.Template.Match(written)
	}
	for _, variable := range c.Template.Variables() {
		if text, ok := variableText(given[spec.VariableArgument(variable.Name)]); ok && written == "" {
			values[variable.Name] = text
		} else if variable.Required && written == "" {
			return nil, fmt.Errorf("give uri, or %s as a string", spec.VariableArgument(variable.Name))
		}
	}
	err := c.Template.Check(values, func(name string) bool { return c.Input.restricts(spec.VariableArgument(name)) })
	if err != nil {
		return nil, err
	}
	// The server must find the same values in the URI.
	if again, _ := c.Template.Match(c.Template.Expand(values)); !fits || again == nil || !maps.Equal(again, values) {
		return nil, fmt.Errorf("the URI does not fit %s in just one way, within %d bytes", c.Resource().URI, uri.MaxBytes)
	}
	return values, nil
}

// variableText accepts numbers, since a lookup's key may be one.
func variableText(value any) (string, bool) {
	if number, isNumber := value.(json.Number); isNumber {
		text, err := canon.Marshal(number)
		return string(text), err == nil
	}
	text, isText := value.(string)
	return text, isText
}

// restricts reports whether the schema says which strings a top-level property may be.
func (s *Schema) restricts(property string) bool {
	return s.Declares(property) && (s.compiled.Properties[property].Pattern != nil || s.compiled.Properties[property].Enum != nil)
}
