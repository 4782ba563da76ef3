package spec

import "encoding/json"

// Capability is one tool in one environment.
type Capability struct {
	Definition `json:",inline"`

	// connection says where the tool is in this environment. It is the only
	// part that may change without a new version.
	Connection Connection `json:"connection"`
}

// Definition is the immutable part of a Capability, which its digest covers.
type Definition struct {
	// id is adapter_id.capability, as in a pack's tooling layer.
	// +kubebuilder:validation:MaxLength=160
	ID string `json:"id"`

	// version is major.minor.patch. Within a namespace, a version can never be reused for other content.
	// +kubebuilder:validation:MaxLength=24
	Version string `json:"version"`

	// tool is the name that MCP clients see. Defaults to mcp.tool, or else the part of id after the last dot. A name that
	// is not unique in a Release, or that model APIs would refuse, is replaced by one made from id.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	Tool string `json:"tool,omitempty"`

	// title is the name that MCP clients show to people. If omitted, they show the tool's name.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Title string `json:"title,omitempty"`

	// annotations are hints for MCP clients. If omitted, clients get only readOnlyHint.
	// +optional
	Annotations ToolAnnotations `json:"annotations,omitzero"`

	// description tells the agent what the tool does.
	// +kubebuilder:validation:MaxLength=16384
	// +optional
	Description string `json:"description,omitempty"`

	// inputSchema is the JSON Schema that arguments must fit.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	InputSchema json.RawMessage `json:"inputSchema"`

	// outputSchema is the JSON Schema that a successful result must fit after redaction, or be withheld. If omitted, any
	// result passes.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	OutputSchema json.RawMessage `json:"outputSchema,omitempty"`

	// risk is what a call can do. A pack may not understate it.
	Risk ActionRisk `json:"risk"`

	// destination says who gets the arguments, for a pack's dataFlow. If omitted, no dataFlow clearance covers the tool.
	// +optional
	Destination Destination `json:"destination,omitzero"`

	// scopes must all be in the user's token. If omitted, no scope is needed.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=256
	// +optional
	Scopes []string `json:"scopes,omitempty"`

	// http makes the tool an HTTP request. Set exactly one of http and mcp.
	// +optional
	HTTP *HTTPOperation `json:"http,omitempty"`

	// mcp makes the tool a call to an MCP server. Set exactly one of http and mcp.
	// +optional
	MCP *MCPOperation `json:"mcp,omitempty"`

	// idempotency says how to recognise a write that was made before.
	// +optional
	Idempotency Idempotency `json:"idempotency,omitzero"`

	// outcome says how to tell from an answer whether the call took effect.
	// +optional
	Outcome OutcomeRules `json:"outcome,omitzero"`

	// reconcile is a query that finds out whether a write with an unknown outcome took effect. If omitted, a person must
	// decide, unless the provider deduplicates.
	// +optional
	Reconcile *Reconcile `json:"reconcile,omitempty"`

	// compensatedBy is the id of the capability that undoes this write. It runs
	// only when an agent calls it, as a governed write of its own.
	// +kubebuilder:validation:MaxLength=160
	// +optional
	CompensatedBy string `json:"compensatedBy,omitempty"`
}
