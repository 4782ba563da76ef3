package spec

// Limit bounds the writes of all runs together. Set calls, amount or both.
type Limit struct {
	// name is how refusals and records cite the limit.
	// +kubebuilder:validation:MaxLength=256
	Name string `json:"name"`

	// capabilities are the writes that count, together.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=256
	Capabilities []string `json:"capabilities"`

	// per says whose writes are added up: "release", "user", or "subject.TYPE",
	// such as subject.order. Users and subjects are counted across the namespace.
	// +kubebuilder:validation:MaxLength=80
	Per string `json:"per"`

	// window is how far back writes count. Omitted, they count for ever.
	// +optional
	Window Duration `json:"window,omitempty"`

	// calls is how many writes there may be.
	// +kubebuilder:validation:Minimum=0
	// +optional
	Calls *int64 `json:"calls,omitempty"`

	// amount maps currencies to the most that the writes may move, in whole
	// rupees or dollars. An amount in any other currency is over the limit.
	// +kubebuilder:validation:MaxProperties=32
	// +optional
	Amount map[string]int64 `json:"amount,omitempty"`

	// gate is the gate whose approval lets a write past the limit. Omitted, it is refused.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Gate string `json:"gate,omitempty"`
}

// The values of Limit.Per.
const (
	PerRelease = "release"
	PerUser    = "user"
	// PerSubject is followed by the type of the subject.
	PerSubject = "subject."
)

// Reconcile is a read that finds out what became of a write whose outcome is
// unknown. It goes to the Capability's connection.
type Reconcile struct {
	// http makes the query an HTTP GET or POST. Set exactly one of http and mcp.
	// +optional
	HTTP *HTTPOperation `json:"http,omitempty"`

	// mcp makes the query a call to another tool of the MCP server.
	// +optional
	MCP *MCPOperation `json:"mcp,omitempty"`

	// args map the query's arguments to those of the write, as "args.FIELD", or
	// to "operation", the id that was sent in idempotency.header.
	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=16
	Args map[string]string `json:"args"`

	// applied matches answers that prove that the write took effect. In when,
	// args are those of the write.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	Applied []AnswerMatch `json:"applied"`

	// notFound matches answers that say that the provider has no such write.
	// Omitted, only a person can decide that a write was not applied.
	// +kubebuilder:validation:MaxItems=16
	// +optional
	NotFound []AnswerMatch `json:"notFound,omitempty"`

	// notFoundAfter is the longest that the provider can take to apply a write
	// and to show it. An earlier "not found" proves nothing. notFound needs it.
	// +optional
	NotFoundAfter Duration `json:"notFoundAfter,omitempty"`
}
