package spec

import "encoding/json"

// MCPOperation names a tool of a Streamable HTTP MCP server.
type MCPOperation struct {
	// tool is the tool's name on the server.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	Tool string `json:"tool"`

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
	compare("inputSchema", f.InputSchema, other.InputSchema)
	compare("outputSchema", f.OutputSchema, other.OutputSchema)
	compare("annotations", f.Annotations, other.Annotations)
	return parts
}
