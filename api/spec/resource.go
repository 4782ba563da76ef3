package spec

import "strings"

// MCPResource is a resource of an MCP server, or a template of resources. The arguments of a read are uri, and each
// variable of the template.
type MCPResource struct {
	// uri is the resource's URI, or an RFC 6570 template such as file:///docs/{+path}.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=2048
	URI string `json:"uri"`

	// name is what MCP clients list it as. Defaults to the Capability's tool.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Name string `json:"name,omitempty"`

	// mimeType is listed with it. If omitted, clients learn the type when they read it.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	MIMEType string `json:"mimeType,omitempty"`
}

// URIArgument is the argument that holds the URI of a resource.
const URIArgument = "uri"

// VariableArgument returns the argument that holds a variable of a template.
func VariableArgument(variable string) string {
	if variable == URIArgument {
		return variable + "_"
	}
	return variable
}

// QualifiedURI begins a URI that names the server of a resource, as writ://ADAPTER/URI does.
const QualifiedURI = "writ://"

// IsTemplate reports whether the URI has variables.
func (r MCPResource) IsTemplate() bool { return strings.Contains(r.URI, "{") }

// MCPKind is what an MCPOperation names.
type MCPKind string

// The kinds of MCPOperation, in the words of messages.
const (
	KindTool     MCPKind = "tool"
	KindResource MCPKind = "resource"
	KindTemplate MCPKind = "resource template"
	KindPrompt   MCPKind = "prompt"
)

// Kind returns what the operation names. A Capability with no MCPOperation is a tool.
func (o *MCPOperation) Kind() MCPKind {
	switch {
	case o == nil:
	case o.Resource != nil && o.Resource.IsTemplate():
		return KindTemplate
	case o.Resource != nil:
		return KindResource
	case o.Prompt != "":
		return KindPrompt
	}
	return KindTool
}

// Unlisted reports whether the server need not list it. That is so for a resource with no fingerprint, such as a template
// that its server does not have.
func (o *MCPOperation) Unlisted() bool { return o.Resource != nil && o.Fingerprint == nil }

// Target returns the name, URI or template by which the server lists it.
func (o *MCPOperation) Target() string {
	switch {
	case o.Resource != nil:
		return o.Resource.URI
	case o.Prompt != "":
		return o.Prompt
	}
	return o.Tool
}
