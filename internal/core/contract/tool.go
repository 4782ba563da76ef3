package contract

import (
	"encoding/json"

	"github.com/writ-dev/writ/api/spec"
)

// The envelope_version of each envelope.
const (
	ToolCallVersion   = "contextos.tool_call.v1"
	ToolResultVersion = "contextos.tool_result.v1"
)

// ToolCall is a ToolCallEnvelope.
type ToolCall struct {
	EnvelopeVersion string `json:"envelope_version"`
	ToolCallID      string `json:"tool_call_id"`
	RunID           string `json:"run_id"`
	TraceID         string `json:"trace_id"`
	SessionID       string `json:"session_id,omitempty"`
	CapabilityID    string `json:"capability_id"`
	// Args is an object.
	Args                  json.RawMessage   `json:"args"`
	PrincipalChain        List[Principal]   `json:"principal_chain"`
	ApprovalModeRequested spec.ApprovalMode `json:"approval_mode_requested"`
	ApprovalModeEffective spec.ApprovalMode `json:"approval_mode_effective"`
	ApprovalModeHighest   spec.ApprovalMode `json:"approval_mode_highest"`
	ActionRiskRequested   *spec.ActionRisk  `json:"action_risk_requested,omitempty"`
	ActionRiskEffective   *spec.ActionRisk  `json:"action_risk_effective,omitempty"`
	PolicyDecisionID      string            `json:"policy_decision_id,omitempty"`
	EvidenceRefs          List[string]      `json:"evidence_refs"`
	IdempotencyKey        string            `json:"idempotency_key,omitempty"`
	AuthRef               string            `json:"auth_ref,omitempty"`
	Metadata              json.RawMessage   `json:"metadata,omitempty"`
}

// ToolResult is a ToolResultEnvelope.
type ToolResult struct {
	EnvelopeVersion string     `json:"envelope_version"`
	ToolCallID      string     `json:"tool_call_id"`
	RunID           string     `json:"run_id"`
	TraceID         string     `json:"trace_id"`
	SessionID       string     `json:"session_id,omitempty"`
	CapabilityID    string     `json:"capability_id"`
	Status          ToolStatus `json:"status"`
	// Output must be an object, if only {}.
	Output    json.RawMessage `json:"output"`
	Error     string          `json:"error,omitempty"`
	Artifacts List[string]    `json:"artifacts"`
	// Citations are objects.
	Citations        List[json.RawMessage] `json:"citations"`
	Mutations        List[string]          `json:"mutations"`
	RiskTags         List[string]          `json:"risk_tags"`
	PolicyDecisionID string                `json:"policy_decision_id,omitempty"`
	LatencyMS        int64                 `json:"latency_ms"`
	Metadata         ToolMetadata          `json:"metadata,omitzero"`
}

// ToolStatus is how a call ended.
type ToolStatus string

const (
	// ToolOK means that a read returned.
	ToolOK ToolStatus = "ok"
	// ToolCompleted means that a write is known to have taken effect.
	ToolCompleted ToolStatus = "completed"
	// ToolPaused means that the call waits for a person or for another call.
	ToolPaused ToolStatus = "paused"
	// ToolBlocked means that policy stopped the call before it was sent.
	ToolBlocked ToolStatus = "blocked"
	// ToolRejected means that the call was malformed, or not permitted in this run.
	ToolRejected ToolStatus = "rejected"
	// ToolFailed means an error in transit. The call may have taken effect.
	ToolFailed ToolStatus = "failed"
	// ToolError means that the tool answered with an error.
	ToolError ToolStatus = "error"
)

// ToolMetadata is what Writ adds to a ToolResult.
type ToolMetadata struct {
	Verdict spec.Verdict `json:"verdict,omitempty"`
	// Code, Rule and Fix are those of the call's spec.Reason.
	Code    string       `json:"code,omitempty"`
	Rule    string       `json:"rule,omitempty"`
	Fix     string       `json:"fix,omitempty"`
	Outcome spec.Outcome `json:"outcome,omitempty"`
	// RetryAfterSeconds is how long the upstream asked its caller to wait.
	RetryAfterSeconds int64 `json:"retry_after_seconds,omitempty"`
	// Headers holds those headers of an HTTP upstream's answer that the agent gets, by name.
	Headers json.RawMessage `json:"headers,omitempty"`
	// Repeat says that this is the stored result of an earlier call.
	Repeat bool `json:"repeat,omitempty"`
	// Decision, Operation and Approvals are names in the ledger API.
	Decision  string   `json:"decision,omitempty"`
	Operation string   `json:"operation,omitempty"`
	Approvals []string `json:"approvals,omitempty"`
	// Evidence names what the result proved.
	Evidence []string `json:"evidence,omitempty"`
	// Redacted counts what each redaction removed.
	Redacted map[string]int `json:"redacted,omitempty"`
	// Source and EvidenceRef say where a result came from, and how records cite it.
	Source               string `json:"source_id,omitempty"`
	EvidenceRef          string `json:"evidence_ref,omitempty"`
	InstructionTreatment string `json:"instruction_treatment,omitempty"`
}
