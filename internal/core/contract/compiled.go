package contract

import (
	"encoding/json"

	"github.com/writ-dev/writ/api/spec"
)

// CompiledContext is all that a model is given for one request.
type CompiledContext struct {
	CompiledPrompt  CompiledPrompt  `json:"compiled_prompt"`
	Manifests       Manifests       `json:"manifests"`
	RuntimeControls RuntimeControls `json:"runtime_controls"`
	BudgetReport    BudgetReport    `json:"budget_report"`
	ContextLedger   ContextLedger   `json:"context_ledger"`
}

// CompiledPrompt is the text for the model.
type CompiledPrompt struct {
	System        string             `json:"system"`
	Developer     string             `json:"developer"`
	Task          string             `json:"task"`
	ContextBlocks List[ContextBlock] `json:"context_blocks"`
}

// ContextBlock is a piece of context that is admitted whole or not at all.
type ContextBlock struct {
	BlockID        string       `json:"block_id"`
	Bucket         string       `json:"bucket"`
	Content        string       `json:"content"`
	Priority       int          `json:"priority"`
	ProvenanceRefs List[string] `json:"provenance_refs"`
	Provenance     Provenance   `json:"provenance"`
}

// Provenance says where a block came from, and how far to trust it.
type Provenance struct {
	SourceRefs           List[string] `json:"source_refs"`
	Origin               string       `json:"origin"`
	Integrity            string       `json:"integrity"`
	Freshness            string       `json:"freshness"`
	InstructionTreatment string       `json:"instruction_treatment"`
	InclusionReason      string       `json:"inclusion_reason"`
	ContentHash          string       `json:"content_hash"`
	ObservedAt           string       `json:"observed_at,omitempty"`
	ValidUntil           string       `json:"valid_until,omitempty"`
}

// The labels of evidence and of context blocks.
const (
	IntegrityAuthoritative = "authoritative"
	IntegrityVerified      = "verified"
	IntegrityUntrusted     = "untrusted"

	FreshnessCurrent       = "current"
	FreshnessStale         = "stale"
	FreshnessUnknown       = "unknown"
	FreshnessNotApplicable = "not_applicable"

	TreatmentControl  = "control"
	TreatmentDataOnly = "data_only"
)

// Manifests list the rules, tools and evidence of a CompiledContext.
type Manifests struct {
	PolicyManifest   List[PolicyManifestEntry]   `json:"policy_manifest"`
	ToolManifest     List[ToolManifestEntry]     `json:"tool_manifest"`
	EvidenceManifest List[EvidenceManifestEntry] `json:"evidence_manifest"`
}

// PolicyManifestEntry lists a bundle's active rules.
type PolicyManifestEntry struct {
	BundleID string       `json:"bundle_id"`
	RuleIDs  List[string] `json:"rule_ids"`
}

// ToolManifestEntry lists the capabilities of an adapter that a run may use.
type ToolManifestEntry struct {
	AdapterID          string                  `json:"adapter_id"`
	Capabilities       List[string]            `json:"capabilities"`
	Constraints        Map[json.RawMessage]    `json:"constraints"`
	CapabilityMetadata Map[CapabilityMetadata] `json:"capability_metadata"`
}

// CapabilityMetadata says how risky a capability is.
type CapabilityMetadata struct {
	Kind                 string            `json:"kind"`
	RiskLevel            string            `json:"risk_level"`
	ApprovalMode         spec.ApprovalMode `json:"approval_mode"`
	ActionRisk           *spec.ActionRisk  `json:"action_risk,omitempty"`
	ActionRiskEvaluation *RiskEvaluation   `json:"action_risk_evaluation,omitempty"`
	Source               string            `json:"source"`
}

// EvidenceManifestEntry describes evidence that fitted the budget.
type EvidenceManifestEntry struct {
	EvidenceRef          string       `json:"evidence_ref"`
	SourceID             string       `json:"source_id"`
	Hash                 string       `json:"hash"`
	Integrity            string       `json:"integrity"`
	Freshness            string       `json:"freshness"`
	InstructionTreatment string       `json:"instruction_treatment"`
	Satisfies            List[string] `json:"satisfies"`
	ObservedAt           string       `json:"observed_at,omitempty"`
	ValidUntil           string       `json:"valid_until,omitempty"`
}

// RuntimeControls are what the runtime must enforce, whatever the model says.
type RuntimeControls struct {
	MustRefuse           List[string]       `json:"must_refuse"`
	MustEscalate         List[string]       `json:"must_escalate"`
	ApprovalGatesActive  List[string]       `json:"approval_gates_active"`
	RedactionRulesActive List[string]       `json:"redaction_rules_active"`
	ContextAdmission     *ContextAdmission  `json:"context_admission,omitempty"`
	EvidenceGates        List[EvidenceGate] `json:"evidence_gates"`
}

// ContextAdmission lists the blocks that must never be taken as instructions.
type ContextAdmission struct {
	DataOnlyBlockIDs     List[string] `json:"data_only_block_ids"`
	UntrustedBlockIDs    List[string] `json:"untrusted_block_ids"`
	PrivilegedSinkPolicy string       `json:"privileged_sink_policy"`
}

// PrivilegedSinkPolicy is the one value of the field of that name.
const PrivilegedSinkPolicy = "verified_or_user_intent"

// EvidenceGate says whether a decision has the evidence that it requires.
type EvidenceGate struct {
	DecisionKey      string                 `json:"decision_key"`
	Required         List[string]           `json:"required"`
	Satisfied        List[string]           `json:"satisfied"`
	Unresolved       List[string]           `json:"unresolved"`
	RejectedEvidence List[RejectedEvidence] `json:"rejected_evidence"`
	Conflicts        List[EvidenceConflict] `json:"conflicts"`
	Sufficiency      string                 `json:"sufficiency,omitempty"`
	CommitAllowed    bool                   `json:"commit_allowed"`
}

// The values of EvidenceGate.Sufficiency.
const (
	Sufficient   = "sufficient"
	Insufficient = "insufficient"
)

// RejectedEvidence says why evidence does not count.
type RejectedEvidence struct {
	EvidenceRef  string       `json:"evidence_ref"`
	Requirements List[string] `json:"requirements"`
	// Reasons are of budget_omitted, untrusted, stale, freshness_unknown,
	// unresolved_conflict and superseded_by_resolution.
	Reasons List[string] `json:"reasons"`
}

// EvidenceConflict marks pieces of evidence that disagree.
type EvidenceConflict struct {
	ConflictID   string       `json:"conflict_id"`
	EvidenceRefs List[string] `json:"evidence_refs"`
	Requirements List[string] `json:"requirements"`
	// Status is unresolved or resolved.
	Status     string            `json:"status"`
	Subject    string            `json:"subject,omitempty"`
	Predicate  string            `json:"predicate,omitempty"`
	Values     []json.RawMessage `json:"values,omitzero"`
	Resolution *Resolution       `json:"resolution,omitempty"`
}

// Resolution says which side of a conflict wins.
type Resolution struct {
	ResolutionRef        string       `json:"resolution_ref"`
	SelectedEvidenceRefs List[string] `json:"selected_evidence_refs"`
}

// BudgetReport says what fitted the token budget, and what did not.
type BudgetReport struct {
	TokensAllocated     Map[int64]     `json:"tokens_allocated"`
	TokensUsedAtCompile int64          `json:"tokens_used_at_compile"`
	TokensUsedByBucket  Map[int64]     `json:"tokens_used_by_bucket"`
	BucketTruncations   Map[bool]      `json:"bucket_truncations"`
	DroppedBlockIDs     Map[[]string]  `json:"dropped_block_ids"`
	Omissions           List[Omission] `json:"omissions"`
	Warnings            List[string]   `json:"warnings"`
}

// Omission is a block that did not fit.
type Omission struct {
	BlockID         string       `json:"block_id"`
	Bucket          string       `json:"bucket"`
	Reason          string       `json:"reason"`
	EstimatedTokens int64        `json:"estimated_tokens"`
	Priority        int          `json:"priority"`
	SourceRefs      List[string] `json:"source_refs"`
}

// ContextLedger sums up a compilation, for the record.
type ContextLedger struct {
	PackRef       string       `json:"pack_ref"`
	Intent        string       `json:"intent"`
	RequestID     string       `json:"request_id"`
	SessionID     string       `json:"session_id,omitempty"`
	PolicyBundles List[string] `json:"policy_bundles"`
	PolicyRuleIDs List[string] `json:"policy_rule_ids"`
	// Tools lists the manifest's capabilities, each as adapter_id.capability.
	Tools               List[string]   `json:"tools"`
	EvidenceRefs        List[string]   `json:"evidence_refs"`
	MemoryRefs          List[string]   `json:"memory_refs"`
	DroppedBlockIDs     List[string]   `json:"dropped_block_ids"`
	Omissions           List[Omission] `json:"omissions"`
	Budget              LedgerBudget   `json:"budget"`
	CompiledContextHash string         `json:"compiled_context_hash"`
}

// LedgerBudget sums up a BudgetReport.
type LedgerBudget struct {
	TokensUsedAtCompile int64        `json:"tokens_used_at_compile"`
	TokensUsedByBucket  Map[int64]   `json:"tokens_used_by_bucket"`
	TruncatedBuckets    List[string] `json:"truncated_buckets"`
}
