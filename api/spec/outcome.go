package spec

import (
	"encoding/json"
	"strings"
)

// Idempotency identifies a write across runs, pods and versions.
type Idempotency struct {
	// keyArgument names the argument that holds the idempotency key. Omitted,
	// the key is the one that the agent sends beside the arguments, if any.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	KeyArgument string `json:"keyArgument,omitempty"`

	// header names an HTTP header, such as Idempotency-Key, in which the
	// upstream gets a key made from the operation's id. Omitted, none is sent.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Header string `json:"header,omitempty"`

	// window is how long a write with no key counts as a repeat of an equal
	// one. Omitted, it is 24h.
	// +optional
	Window Duration `json:"window,omitempty"`

	// repeats says what becomes of a write with no key that equals an earlier one, once
	// another write has come between them. Unsafe sends it only through writ_repeat, and
	// Safe sends it. Unchecked sends every equal write, even one that follows at once.
	// Omitted, it is Safe for PUT and DELETE, and otherwise Unsafe.
	// +optional
	Repeats Repeats `json:"repeats,omitempty"`

	// deduplicates declares that the provider applies a write once however often
	// it gets the same key, and for how long it remembers one. Within that time,
	// a write whose outcome is unknown is sent again. Omitted, none ever is.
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

// TurnsAway reports whether an HTTP status proves, by default, that the request was not applied.
func (d Definition) TurnsAway(status int) bool {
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
	// applied matches answers that prove the effect. Omitted, these are HTTP
	// 200, 201 and 204, and MCP results that are not errors.
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Applied []AnswerMatch `json:"applied,omitempty"`

	// notApplied matches answers that prove that nothing was done, so that the
	// call may be tried again. Omitted, these are HTTP 4xx, except 408, 499, and
	// 409 where the provider gets an idempotency key.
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
