package contract

import (
	"encoding/json"

	"github.com/writ-dev/writ/api/spec"
)

// RunContext says who acts in a run, for whom, and within which bounds.
type RunContext struct {
	RunID      string            `json:"run_id"`
	TraceID    string            `json:"trace_id"`
	SessionID  string            `json:"session_id,omitempty"`
	TenantID   string            `json:"tenant_id"`
	User       User              `json:"user"`
	Agent      Agent             `json:"agent"`
	Intent     string            `json:"intent,omitempty"`
	Locale     string            `json:"locale,omitempty"`
	SafetyMode spec.ApprovalMode `json:"safety_mode"`
	RunBudget  RunBudget         `json:"run_budget"`
	Metadata   json.RawMessage   `json:"metadata,omitempty"`
}

// RunBudget holds a run's ceilings, and what it has used.
type RunBudget struct {
	TotalTokens       int64       `json:"total_tokens"`
	BucketTokens      Map[int64]  `json:"bucket_tokens"`
	MaxToolCalls      int64       `json:"max_tool_calls"`
	MaxReplanAttempts int64       `json:"max_replan_attempts"`
	WallClockMS       int64       `json:"wall_clock_ms"`
	MaxCostCents      json.Number `json:"max_cost_cents"`
	TokensUsed        int64       `json:"tokens_used,omitempty"`
	ToolCallsUsed     int64       `json:"tool_calls_used,omitempty"`
	LatencyMSUsed     int64       `json:"latency_ms_used,omitempty"`
	CostCentsUsed     json.Number `json:"cost_cents_used,omitempty"`
}

// InvokeRequest is what an agent was asked to do.
type InvokeRequest struct {
	RequestID       string       `json:"request_id"`
	SessionID       string       `json:"session_id,omitempty"`
	TenantID        string       `json:"tenant_id"`
	User            User         `json:"user"`
	Agent           Agent        `json:"agent"`
	ContextPackRefs List[string] `json:"context_pack_refs"`
	Input           Input        `json:"input"`
	// Mode is stream, batch or long_running.
	Mode        string       `json:"mode"`
	Runtime     Runtime      `json:"runtime"`
	Attachments []Attachment `json:"attachments,omitempty"`
	Trace       Trace        `json:"trace"`
}

// Input is the task of an InvokeRequest.
type Input struct {
	Intent  string `json:"intent"`
	Message string `json:"message"`
	Channel string `json:"channel,omitempty"`
	Locale  string `json:"locale,omitempty"`
	// Context is an object, which rules read as request.context.
	Context json.RawMessage `json:"context,omitempty"`
}

// Runtime holds the ceilings that a request asks for.
type Runtime struct {
	PlanTimeoutMS        *int64      `json:"plan_timeout_ms,omitempty"`
	MaxSessionDurationMS *int64      `json:"max_session_duration_ms,omitempty"`
	MaxToolCalls         *int64      `json:"max_tool_calls,omitempty"`
	MaxPayloadBytes      *int64      `json:"max_payload_bytes,omitempty"`
	MaxCostCents         json.Number `json:"max_cost_cents,omitempty"`
}

// Attachment points at a file that comes with a request.
type Attachment struct {
	ArtifactID string `json:"artifact_id"`
	MediaType  string `json:"media_type"`
	SHA256     string `json:"sha256"`
	URI        string `json:"uri"`
}

// Trace is a W3C trace context.
type Trace struct {
	TraceID    string `json:"trace_id"`
	SpanID     string `json:"span_id"`
	TraceFlags string `json:"trace_flags,omitempty"`
	Tracestate string `json:"tracestate,omitempty"`
	Baggage    string `json:"baggage,omitempty"`
}
