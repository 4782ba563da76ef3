package spec

import "encoding/json"

// Reason says why a call or request was not carried out.
type Reason struct {
	// Code is a stable name, such as evidence_missing.
	Code string `json:"code"`
	// Rule is the rule, guardrail, permission or limit that decided.
	Rule string `json:"rule,omitempty"`
	// Message says what happened.
	Message string `json:"message"`
	// Fix says what to do next.
	Fix string `json:"fix,omitempty"`
}

// String joins the parts into one line for a person or a model.
func (r Reason) String() string {
	text := r.Code
	if r.Rule != "" {
		text += " (" + r.Rule + ")"
	}
	text += ": " + r.Message
	if r.Fix != "" {
		text += " Next: " + r.Fix
	}
	return text
}

// Outcome is what is known of a call's effect.
type Outcome string

const (
	// InFlight means that the call is claimed and has not settled.
	InFlight Outcome = "in_flight"
	// Confirmed means that the upstream did it.
	Confirmed Outcome = "confirmed"
	// NotApplied means that nothing was done, so it may be tried again.
	NotApplied Outcome = "not_applied"
	// Partial means that some of it was done.
	Partial Outcome = "partial"
	// Failed means that the tool ran and reported an error. It may have done part of its work.
	Failed Outcome = "failed"
	// Unknown means that the effect is not proven either way. The call is never sent again to find out.
	Unknown Outcome = "unknown"
)

// Delivery is what the gateway saw of a call on the wire.
type Delivery string

const (
	// NotSent means that no byte of the call left, or that the server's
	// transport turned it away before any tool ran.
	NotSent Delivery = "not_sent"
	// Answered means that the upstream's answer arrived.
	Answered Delivery = "answered"
	// Lost means that the call may have arrived, but no answer did.
	Lost Delivery = "lost"
)

// Result is the gateway's report of one call, after redaction.
type Result struct {
	Delivery Delivery `json:"delivery"`
	// Status is the status code of an HTTP upstream's answer.
	Status int `json:"status,omitempty"`
	// RetryAfterSeconds is how long an HTTP upstream asked its caller to wait, if it did.
	RetryAfterSeconds int64 `json:"retryAfterSeconds,omitempty"`
	// IsError is the flag of an MCP upstream's result.
	IsError bool `json:"isError,omitempty"`
	// Value is what bindings call "result": the JSON body or structured
	// content, else text that is JSON, else the text as a JSON string.
	Value json.RawMessage `json:"value,omitempty"`
	// Content holds an MCP upstream's content blocks, as a JSON list.
	Content json.RawMessage `json:"content,omitempty"`
	// Structured says that Value is an MCP upstream's structured content.
	Structured bool `json:"structured,omitempty"`
	// Unstructured says that an MCP client gets Content alone, as the upstream gave it, even if Value is an object.
	Unstructured bool `json:"unstructured,omitempty"`
	// Meta is the _meta of an MCP upstream's result, as a JSON object.
	Meta json.RawMessage `json:"meta,omitempty"`
	// Headers holds those headers of an HTTP upstream's answer that the agent gets, as a JSON object of strings.
	Headers json.RawMessage `json:"headers,omitempty"`
	// Redacted counts what each redaction removed.
	Redacted map[string]int `json:"redacted,omitempty"`
	// Problem says why the call was not sent or was lost, or why an answer's
	// body was dropped: too large, malformed, or not redactable.
	Problem *Reason `json:"problem,omitempty"`
	// Listing is for the Capability's status. It is neither recorded nor shown to the agent.
	Listing   *ToolListing `json:"sighting,omitempty"`
	LatencyMS int64        `json:"latencyMs"`
}

// Size is the length of the parts that the upstream wrote.
func (r Result) Size() int { return len(r.Value) + len(r.Content) + len(r.Meta) + len(r.Headers) }

// DropBody removes those parts.
func (r *Result) DropBody() { r.Value, r.Content, r.Meta, r.Headers = nil, nil, nil, nil }

// Money is an exact amount.
type Money struct {
	MinorUnits int64  `json:"minor_units"`
	Currency   string `json:"currency"`
}
