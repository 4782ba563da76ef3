package contract

import (
	"encoding/json"
	"time"

	"github.com/writ-dev/writ/api/spec"
)

// DecisionRecord says what was decided, on what evidence, and who agreed.
// Its json.RawMessage fields are objects.
type DecisionRecord struct {
	RecordID            string               `json:"record_id"`
	DecisionKey         string               `json:"decision_key"`
	DecisionVersion     string               `json:"decision_version"`
	Timestamp           time.Time            `json:"timestamp"`
	Status              RecordStatus         `json:"status"`
	Actor               Actor                `json:"actor"`
	IntentRef           string               `json:"intent_ref,omitempty"`
	ContextSnapshotHash string               `json:"context_snapshot_hash,omitempty"`
	SubjectIDs          []string             `json:"subject_ids,omitempty"`
	InputsRefs          map[string]string    `json:"inputs_refs,omitempty"`
	Outputs             json.RawMessage      `json:"outputs,omitempty"`
	EvidenceRefs        List[string]         `json:"evidence_refs"`
	PolicyDecisions     List[PolicyDecision] `json:"policy_decisions"`
	Approvals           List[Approval]       `json:"approvals"`
	ControlsActive      RuntimeControls      `json:"controls_active"`
	ToolLineage         []json.RawMessage    `json:"tool_lineage,omitempty"`
	Scorecard           json.RawMessage      `json:"scorecard,omitempty"`
	Confidence          json.Number          `json:"confidence,omitempty"`
	Rationale           json.RawMessage      `json:"rationale,omitempty"`
	BudgetUsage         BudgetUsage          `json:"budget_usage"`
	Lineage             Lineage              `json:"lineage"`
	Replay              json.RawMessage      `json:"replay,omitempty"`
	Audit               json.RawMessage      `json:"audit,omitempty"`
	TraceID             string               `json:"trace_id"`
}

// RecordStatus is how far a decision got.
type RecordStatus string

const (
	// RecordDecided means an allowed outcome. It does not prove an effect.
	RecordDecided RecordStatus = "DECIDED"
	// RecordDeferred means that evidence or an approval is missing.
	RecordDeferred RecordStatus = "DEFERRED"
	// RecordRejected means that the answer was no.
	RecordRejected RecordStatus = "REJECTED"
	// RecordEscalated means that a person must take over.
	RecordEscalated RecordStatus = "ESCALATED"
	// RecordInFlight means that the action has not ended.
	RecordInFlight RecordStatus = "IN_FLIGHT"
	// RecordClosed means that nothing more will happen.
	RecordClosed RecordStatus = "CLOSED"
)

// Actor is who made a decision.
type Actor struct {
	// Type is USER, AGENT or SYSTEM.
	Type string `json:"type"`
	ID   string `json:"id"`
}

// PolicyDecision is what some rules said.
type PolicyDecision struct {
	PolicyDecisionID string       `json:"policy_decision_id"`
	BundleID         string       `json:"bundle_id,omitempty"`
	RuleIDs          List[string] `json:"rule_ids"`
	// Verdict is allow, deny, require_approval or escalate.
	Verdict string `json:"verdict,omitempty"`
}

// Approval records that one person approved.
type Approval struct {
	GateID                string            `json:"gate_id"`
	Approver              string            `json:"approver"`
	ApprovalModeEffective spec.ApprovalMode `json:"approval_mode_effective"`
	EvidenceSnapshotHash  string            `json:"evidence_snapshot_hash"`
	DecidedAt             time.Time         `json:"decided_at"`
}

// BudgetUsage is what a run had used when it decided.
type BudgetUsage struct {
	Tokens       int64       `json:"tokens"`
	ToolCalls    int64       `json:"tool_calls"`
	CostUSDCents json.Number `json:"cost_usd_cents"`
	WallClockMS  int64       `json:"wall_clock_ms"`
}

// Lineage names the versions under which a decision was made.
type Lineage struct {
	PackVersion       string   `json:"pack_version"`
	SnapshotVersion   string   `json:"snapshot_version,omitempty"`
	PolicyVersions    []string `json:"policy_versions,omitempty"`
	DecisionSpec      string   `json:"decision_spec,omitempty"`
	KGSnapshot        string   `json:"kg_snapshot,omitempty"`
	ModelProfile      string   `json:"model_profile,omitempty"`
	EvaluatorSuite    string   `json:"evaluator_suite,omitempty"`
	RoutingDecisionID string   `json:"routing_decision_id,omitempty"`
}

// ReplayPacket names all that is needed to make a decision again.
type ReplayPacket struct {
	ReplayPacketID string `json:"replay_packet_id"`
	TraceID        string `json:"trace_id"`
	SessionID      string `json:"session_id,omitempty"`
	// SourceKind is such as decision_record or golden_case.
	SourceKind              string `json:"source_kind"`
	SourceRef               string `json:"source_ref"`
	ContextPackRef          string `json:"context_pack_ref"`
	RunContextRef           string `json:"run_context_ref,omitempty"`
	KnowledgeSnapshotRef    string `json:"knowledge_snapshot_ref,omitempty"`
	CompiledContextHash     string `json:"compiled_context_hash"`
	ToolTranscriptChainHash string `json:"tool_transcript_chain_hash,omitempty"`
	// SideEffectPolicy is transcript_only, sandbox or live_disallowed.
	SideEffectPolicy string          `json:"side_effect_policy"`
	Expected         ReplayExpected  `json:"expected"`
	LatestResult     *ReplayResult   `json:"latest_result,omitempty"`
	Metadata         json.RawMessage `json:"metadata,omitempty"`
}

// ReplayExpected is what a replay must find.
type ReplayExpected struct {
	Status             string          `json:"status"`
	DecisionRecordHash string          `json:"decision_record_hash,omitempty"`
	Scorecard          json.RawMessage `json:"scorecard,omitempty"`
	Properties         []string        `json:"properties,omitempty"`
}

// ReplayResult is what a replay found.
type ReplayResult struct {
	// Status is such as not_run, replay_equal, replay_mismatch or invalid.
	Status    string      `json:"status,omitempty"`
	EvalRunID string      `json:"eval_run_id,omitempty"`
	Score     json.Number `json:"score,omitempty"`
	DiffRefs  []string    `json:"diff_refs,omitempty"`
	UpdatedAt time.Time   `json:"updated_at,omitzero"`
}
