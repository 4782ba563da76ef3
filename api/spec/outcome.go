package spec

import (
	"encoding/json"
	"strings"
)

// Idempotency identifies a write across runs, pods and versions.
type Idempotency struct {
	// keyArgument names the argument that holds the idempotency key. If omitted, the key is the one that the agent sends
	// beside the arguments, if any.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	KeyArgument string `json:"keyArgument,omitempty"`

	// header names an HTTP header, such as Idempotency-Key, in which the upstream gets a key made from the operation's
	// id. If omitted, none is sent.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Header string `json:"header,omitempty"`

	// window is how long a write with no key counts as a repeat of an equal one. Defaults to 24h.
	// +optional
	Window Duration `json:"window,omitempty"`

	// repeats says how to handle a write that has no key and equals an earlier one, when another write came between them.
	// Unsafe sends it only through writ_repeat, and Safe sends it. Unchecked sends every equal write, even one that
	// follows at once. Defaults to Safe for PUT and DELETE, and to Unsafe otherwise.
	// +optional
	Repeats Repeats `json:"repeats,omitempty"`

	// deduplicates declares that the provider applies a write once however often it gets the same key, and for how long
	// it remembers one. Within that time, a write whose outcome is unknown is sent again. If omitted, it is never sent
	// again.
	// +optional
	Deduplicates Duration `json:"deduplicates,omitempty"`
}

// Repeats says whether a tool may get the same write twice.
//
// +kubebuilder:validation:Enum=Unsafe;Safe;Unchecked
type Repeats string

// The values of Idempotency.Repeats.
const (
	RepeatsUnsafe    Repeats = "Unsafe"
	RepeatsSafe      Repeats = "Safe"
	RepeatsUnchecked Repeats = "Unchecked"
)

// Repeats returns idempotency.repeats, or its default.
func (d Definition) Repeats() Repeats {
	switch {
	case d.Idempotency.Repeats != "":
		return d.Idempotency.Repeats
	case d.HTTP != nil && (d.HTTP.Method == "PUT" || d.HTTP.Method == "DELETE"): //nolint:usestdlibvars // The core may not import net/http.
		return RepeatsSafe
	}
	return RepeatsUnsafe
}

// ProvesNotApplied reports whether an HTTP status proves, by default, that the request was not applied.
func (d Definition) ProvesNotApplied(status int) bool {
	const timeout, conflict, cancelled = 408, 409, 499
	// A provider that deduplicates answers 409 while it is still working on the same key.
	return status/100 == 4 && status != timeout && status != cancelled && (status != conflict || !d.sendsKey())
}

// sendsKey reports whether the provider can get an idempotency key.
func (d Definition) sendsKey() bool {
	if d.HTTP != nil {
		for header := range d.HTTP.Headers {
			if strings.Contains(strings.ToLower(header), "idempoten") {
				return true
			}
		}
	}
	return d.Idempotency.Header != "" || d.Idempotency.KeyArgument != ""
}

// OutcomeRules classify an upstream's answer. An answer that matches none of
// them has an unknown outcome. The rules that are set come first, in the order
// partial, notApplied, failed, applied; then the defaults of those that are not.
type OutcomeRules struct {
	// applied matches answers that prove the effect. Defaults to HTTP 200, 201 and 204, and MCP results that are not
	// errors.
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Applied []AnswerMatch `json:"applied,omitempty"`

	// notApplied matches answers that prove that nothing was done, so that the call may be tried again. Defaults to HTTP
	// 4xx, except 408, 499, and 409 where the provider gets an idempotency key.
	// +kubebuilder:validation:MaxItems=16
	// +optional
	NotApplied []AnswerMatch `json:"notApplied,omitempty"`

	// failed matches answers in which the tool reports an error of its own, such as
	// HTTP 200 with {"ok": false}. An MCP error that no rule matches is one too,
	// unless the write binds an amount or has a status query: then it is unknown.
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Failed []AnswerMatch `json:"failed,omitempty"`

	// partial matches answers that say that some of the work was done.
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Partial []AnswerMatch `json:"partial,omitempty"`
}

// AnswerMatch holds when every field that is set holds.
type AnswerMatch struct {
	// status lists HTTP status codes.
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Status []int32 `json:"status,omitempty"`

	// isError is the flag of an MCP result.
	// +optional
	IsError *bool `json:"isError,omitempty"`

	// when is JsonLogic over args and result.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	When json.RawMessage `json:"when,omitempty"`

	// text is an RE2 expression that a text result must match.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Text string `json:"text,omitempty"`
}

// Reconcile is a read that finds out whether a write with an unknown outcome took effect. It goes to the Capability's
// connection.
type Reconcile struct {
	// http makes the query an HTTP GET, HEAD or POST. Set exactly one of http and mcp.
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

	// notFound matches answers that say that the provider has no such write. If omitted, only a person can decide that a
	// write was not applied.
	// +kubebuilder:validation:MaxItems=16
	// +optional
	NotFound []AnswerMatch `json:"notFound,omitempty"`

	// notFoundAfter is the longest that the provider can take to apply a write and to show it. An earlier "not found"
	// proves nothing. It is required with notFound.
	// +optional
	NotFoundAfter Duration `json:"notFoundAfter,omitempty"`
}
