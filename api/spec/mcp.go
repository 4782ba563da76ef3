package spec

import "encoding/json"

// MCPOperation names what a Capability uses of a Streamable HTTP MCP server. Set exactly one of tool, resource and prompt.
type MCPOperation struct {
	// tool is the tool's name on the server.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	// +optional
	Tool string `json:"tool,omitempty"`

	// resource makes the Capability a read of a resource, or of any resource that fits a template.
	// +optional
	Resource *MCPResource `json:"resource,omitempty"`

	// prompt is the name of a prompt on the server. The Capability is a read, whose arguments are the prompt's.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Prompt string `json:"prompt,omitempty"`

	// fingerprint is the expected definition of the tool on the server. Calls are refused while the server's definition
	// differs. kubectl writ import fills it in. Defaults to the server's definition when this version is first called.
	// +optional
	Fingerprint *Fingerprint `json:"fingerprint,omitempty"`
}

// Fingerprint digests each part of an MCP server's definition of a tool. A part that the tool lacks is omitted.
type Fingerprint struct {
	// description digests the tool's title and description.
	// +kubebuilder:validation:MaxLength=80
	// +optional
	Description string `json:"description,omitempty"`

	// inputSchema digests the schema of its arguments.
	// +kubebuilder:validation:MaxLength=80
	InputSchema string `json:"inputSchema"`

	// outputSchema digests the schema of its results.
	// +kubebuilder:validation:MaxLength=80
	// +optional
	OutputSchema string `json:"outputSchema,omitempty"`

	// annotations digests its hints, such as readOnlyHint.
	// +kubebuilder:validation:MaxLength=80
	// +optional
	Annotations string `json:"annotations,omitempty"`

	// unorderedSchemas digests both schemas without the order of lists such as required, in which it means nothing.
	// While it matches, inputSchema and outputSchema need not.
	// +kubebuilder:validation:MaxLength=80
	// +optional
	UnorderedSchemas string `json:"unorderedSchemas,omitempty"`
}

// ToolAnnotations are hints for MCP clients, which may show them to a user. Writ decides nothing by them.
// readOnlyHint is not among them, because it follows from the Capability's risk.
type ToolAnnotations struct {
	// title is the tool's title, where clients of early revisions look for it.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Title string `json:"title,omitempty"`

	// destructiveHint is false if a write only adds. If omitted, clients assume true.
	// +optional
	DestructiveHint *bool `json:"destructiveHint,omitempty"`

	// idempotentHint is true if repeating a call has no further effect. If omitted, clients assume false.
	// +optional
	IdempotentHint *bool `json:"idempotentHint,omitempty"`

	// openWorldHint is false if the tool deals only with a closed set of things. If omitted, clients assume true.
	// +optional
	OpenWorldHint *bool `json:"openWorldHint,omitempty"`
}

// CodeDrifted is the code of a call that was not sent because its tool no longer matches its Fingerprint.
const CodeDrifted = "tool_drifted"

// ToolListing is what a gateway found when it compared a server's tool with its Fingerprint.
type ToolListing struct {
	// Fingerprint is nil if the server no longer lists the tool.
	Fingerprint *Fingerprint `json:"fingerprint,omitempty"`
	// The schemas are the server's, and are given only for a tool that has drifted.
	InputSchema  json.RawMessage `json:"inputSchema,omitempty"`
	OutputSchema json.RawMessage `json:"outputSchema,omitempty"`
}

// Differences names the parts in which two fingerprints differ.
func (f Fingerprint) Differences(other Fingerprint) (parts []string) {
	compare := func(part, ours, theirs string) {
		if ours != theirs {
			parts = append(parts, part)
		}
	}
	compare("description", f.Description, other.Description)
	if f.UnorderedSchemas == "" || f.UnorderedSchemas != other.UnorderedSchemas {
		compare("inputSchema", f.InputSchema, other.InputSchema)
		compare("outputSchema", f.OutputSchema, other.OutputSchema)
	}
	compare("annotations", f.Annotations, other.Annotations)
	return parts
}
