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

// HTTPOperation maps arguments to an HTTP request. Arguments that path, query
// and headers do not use go in the body, or for GET and DELETE in the query.
type HTTPOperation struct {
	// method is the request's method.
	// +kubebuilder:validation:Enum=GET;POST;PUT;PATCH;DELETE
	Method string `json:"method"`

	// path is appended to connection.url. {name} stands for that argument,
	// escaped so that it stays within its segment.
	// +kubebuilder:validation:MaxLength=1024
	Path string `json:"path"`

	// slashes lists the arguments of path that may hold / or \, which are sent escaped. By default no argument may,
	// because a server that decodes them before routing would run another operation.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=256
	// +optional
	Slashes []string `json:"slashes,omitempty"`

	// query lists arguments to send in the query string. An object goes as name[field]=value.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=256
	// +optional
	Query []string `json:"query,omitempty"`

	// headers map header names to the arguments to send in them.
	// +kubebuilder:validation:MaxProperties=32
	// +optional
	Headers map[string]string `json:"headers,omitempty"`

	// joined lists arguments whose lists go in the query or a form as one value,
	// with commas between the items. Other lists repeat the name.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=256
	// +optional
	Joined []string `json:"joined,omitempty"`

	// body names the argument that is the whole body. If omitted, the body is an object of the arguments that path, query
	// and headers do not use.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Body string `json:"body,omitempty"`

	// contentType is the body's media type: application/x-www-form-urlencoded, or one of JSON, such as
	// application/merge-patch+json. Defaults to application/json.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	ContentType string `json:"contentType,omitempty"`
}

// FormContentType is the contentType of a form.
const FormContentType = "application/x-www-form-urlencoded"

// HasBody reports whether the request has one. A DELETE does only if body names it.
func (o HTTPOperation) HasBody() bool {
	return o.Method != "GET" && (o.Method != "DELETE" || o.Body != "") //nolint:usestdlibvars // The core may not import net/http.
}
