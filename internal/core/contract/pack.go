package contract

import (
	"encoding/json"
	"time"

	"github.com/writ-dev/writ/api/spec"
)

// Pack is a ContextPack v2. Read one with ParsePack, which enforces the tags
// enum, min, max and shape. A pack is open, so this is not all that it may hold.
type Pack struct {
	ContractMeta     ContractMeta     `json:"contract_meta"`
	PackMeta         PackMeta         `json:"pack_meta"`
	IntelligenceRefs IntelligenceRefs `json:"intelligence_refs"`
	BusinessContext  BusinessContext  `json:"business_context"`
	PolicyLayer      PolicyLayer      `json:"policy_layer"`
	ToolingLayer     ToolingLayer     `json:"tooling_layer"`
	DecisionLayer    DecisionLayer    `json:"decision_layer"`
	MemoryLayer      MemoryLayer      `json:"memory_layer"`
	EvaluationLayer  EvaluationLayer  `json:"evaluation_layer"`
	ToneAndComms     ToneAndComms     `json:"tone_and_comms"`
}

// Ref returns pack_id@pack_version.
func (p *Pack) Ref() string { return p.PackMeta.PackID + "@" + p.PackMeta.PackVersion }

// ContractMeta says who issued a pack, and when.
type ContractMeta struct {
	ContractName    string    `json:"contract_name"`
	ContractVersion string    `json:"contract_version"`
	Issuer          string    `json:"issuer"`
	CreatedAt       time.Time `json:"created_at"`
	Compatibility   struct {
		Requires Map[string] `json:"requires"`
	} `json:"compatibility"`
}

// PackMeta names a pack.
type PackMeta struct {
	PackID      string `json:"pack_id"`
	PackVersion string `json:"pack_version"`
	Tenant      struct {
		TenantID string `json:"tenant_id"`
		Name     string `json:"name"`
	} `json:"tenant"`
	EnvironmentDefaults struct {
		Language string `json:"language"`
		Timezone string `json:"timezone"`
		Currency string `json:"currency"`
		Region   string `json:"region"`
	} `json:"environment_defaults"`
	TTLSeconds         int64  `json:"ttl_seconds" min:"0"`
	DataClassification string `json:"data_classification" enum:"PUBLIC INTERNAL CONFIDENTIAL RESTRICTED"`
}

// IntelligenceRefs names the entities that a workflow is about.
type IntelligenceRefs struct {
	Ontology struct {
		Namespace         string       `json:"namespace"`
		Version           string       `json:"version"`
		EntityTypes       List[string] `json:"entity_types"`
		RelationshipTypes List[string] `json:"relationship_types"`
	} `json:"ontology"`
	KnowledgeGraph struct {
		SnapshotPinRule string `json:"snapshot_pin_rule"`
	} `json:"knowledge_graph"`
	IdentityLayer struct {
		CEIDNamespaces List[string] `json:"ceid_namespaces"`
	} `json:"identity_layer"`
	EmbeddingKeys []string `json:"embedding_keys,omitempty"`
}

// BusinessContext tells the model whom it works for.
type BusinessContext struct {
	Summary struct {
		WhatWeDo        string       `json:"what_we_do"`
		WhoWeServe      List[string] `json:"who_we_serve"`
		Differentiators List[string] `json:"differentiators"`
	} `json:"summary"`
	NonNegotiables List[string] `json:"non_negotiables"`
}

// PolicyLayer holds a pack's rules, guardrails and gates.
type PolicyLayer struct {
	PolicyBundles    List[Bundle]       `json:"policy_bundles"`
	Guardrails       Guardrails         `json:"guardrails"`
	ApprovalGates    List[ApprovalGate] `json:"approval_gates"`
	ActionRiskPolicy *RiskPolicy        `json:"action_risk_policy,omitempty"`
}

// Guardrails are names. The document does not say when one is triggered.
type Guardrails struct {
	MustRefuse     List[string] `json:"must_refuse"`
	MustEscalate   List[string] `json:"must_escalate"`
	RedactionRules List[string] `json:"redaction_rules"`
}

// Bundle is a list of rules with one priority.
type Bundle struct {
	BundleID         string    `json:"bundle_id"`
	Priority         int64     `json:"priority" min:"0"`
	EffectiveFrom    time.Time `json:"effective_from,omitzero"`
	PolicyDSL        PolicyDSL `json:"policy_dsl"`
	ProhibitedClaims []string  `json:"prohibited_claims,omitempty"`
}

// PolicyDSL holds a bundle's rules.
type PolicyDSL struct {
	Language string     `json:"language" enum:"jsonlogic"`
	Rules    List[Rule] `json:"rules"`
}

// Rule activates Then if its JsonLogic holds, and otherwise Else, if it has one.
type Rule struct {
	RuleID          string          `json:"rule_id"`
	AppliesTo       AppliesTo       `json:"applies_to"`
	If              json.RawMessage `json:"if"`
	Then            Then            `json:"then"`
	Else            *Else           `json:"else,omitempty"`
	DecisionBinding string          `json:"decision_binding,omitempty"`
	Rationale       *string         `json:"rationale,omitempty"`
	Citations       []string        `json:"citations,omitempty"`
}

// AppliesTo limits a rule to an intent or a task. Empty matches all.
type AppliesTo struct {
	Intent string `json:"intent,omitempty"`
	Task   string `json:"task,omitempty"`
}

// Then is what a rule says when its condition holds.
type Then struct {
	Allow                bool              `json:"allow"`
	ApprovalMode         spec.ApprovalMode `json:"approval_mode,omitempty"`
	Requires             []string          `json:"requires,omitempty"`
	Prohibits            []string          `json:"prohibits,omitempty"`
	RequiresApprovalGate string            `json:"requires_approval_gate,omitempty" shape:"nullable"`
	ArgConstraints       json.RawMessage   `json:"arg_constraints,omitempty" shape:"object"`
}

// Else is what a rule says when its condition does not hold.
type Else struct {
	Allow  bool    `json:"allow,omitempty"`
	Reason *string `json:"reason,omitempty"`
}

// Branch is the part of a rule that is in force.
type Branch struct {
	Then
	// Rationale is "(no rationale)" if the rule gives none.
	Rationale string
}

// Branch returns what the rule says, given whether its condition holds. It
// reports false if the rule then says nothing.
func (r Rule) Branch(holds bool) (Branch, bool) {
	rationale := "(no rationale)"
	if r.Rationale != nil {
		rationale = *r.Rationale
	}
	if holds {
		return Branch{Then: r.Then, Rationale: rationale}, true
	}
	if r.Else == nil {
		return Branch{}, false
	}
	if r.Else.Reason != nil {
		rationale = *r.Else.Reason
	}
	return Branch{Then: Then{Allow: r.Else.Allow}, Rationale: rationale}, true
}

// ApprovalGate is a point at which a person must agree.
type ApprovalGate struct {
	GateID               string          `json:"gate_id"`
	When                 json.RawMessage `json:"when"`
	RequiredApproverRole string          `json:"required_approver_role"`
	// TTLSeconds is 0 if the pack sets none.
	TTLSeconds int64 `json:"ttl_seconds,omitempty" min:"60"`
}

// ToolingLayer holds a pack's tools, and which of them are permitted.
type ToolingLayer struct {
	AdapterRegistry List[Adapter]    `json:"adapter_registry"`
	Permissions     List[Permission] `json:"permissions"`
}

// Adapter is a group of capabilities behind one endpoint.
type Adapter struct {
	AdapterID       string                     `json:"adapter_id"`
	Type            string                     `json:"type" enum:"MCP A2A OPENAPI INTERNAL DB CUSTOM"`
	EndpointRef     string                     `json:"endpoint_ref"`
	Capabilities    List[string]               `json:"capabilities"`
	ApprovalMode    spec.ApprovalMode          `json:"approval_mode"`
	CapabilityRisks map[string]spec.ActionRisk `json:"capability_risks,omitempty"`
}

// Permission lets a capability be used, within constraints.
type Permission struct {
	PermissionID         string          `json:"permission_id"`
	AdapterID            string          `json:"adapter_id"`
	Capability           string          `json:"capability"`
	Allow                bool            `json:"allow"`
	ArgConstraints       json.RawMessage `json:"arg_constraints,omitempty" shape:"object"`
	RequiresApprovalGate string          `json:"requires_approval_gate,omitempty" shape:"nullable"`
}

// CapabilityID returns adapter_id.capability.
func (p Permission) CapabilityID() string { return p.AdapterID + "." + p.Capability }

// DecisionLayer lists the decisions that a workflow makes.
type DecisionLayer struct {
	DecisionSpecs List[DecisionSpec] `json:"decision_specs"`
}

// DecisionSpec says what a decision needs, and how it may come out.
type DecisionSpec struct {
	DecisionKey       string            `json:"decision_key"`
	Version           string            `json:"version"`
	OwnerRole         string            `json:"owner_role,omitempty"`
	RequiredEvidence  List[string]      `json:"required_evidence"`
	AllowedOutcomes   List[string]      `json:"allowed_outcomes"`
	ApprovalMode      spec.ApprovalMode `json:"approval_mode"`
	InputsSchemaRef   string            `json:"inputs_schema_ref,omitempty"`
	OutputsSchemaRef  string            `json:"outputs_schema_ref,omitempty"`
	EligibilityRules  json.RawMessage   `json:"eligibility_rules,omitempty"`
	DecisionRight     string            `json:"decision_right,omitempty" enum:"propose recommend execute escalate"`
	ChallengeRequired bool              `json:"challenge_required,omitempty"`
}

// MemoryLayer says what may be remembered, and for how long.
type MemoryLayer struct {
	MemoryPolicy struct {
		TierTTLs struct {
			Working  string `json:"working"`
			Episodic string `json:"episodic"`
			Semantic string `json:"semantic"`
			Durable  string `json:"durable"`
		} `json:"tier_ttls"`
		WriteClassesAllowed List[string] `json:"write_classes_allowed" enum:"evidence_link preference decision_outcome correction"`
		ConsentGating       struct {
			PIIWriteBackAllowed bool `json:"pii_write_back_allowed"`
		} `json:"consent_gating"`
	} `json:"memory_policy"`
	PromotionThresholds struct {
		AutoPromoteConfidence json.Number `json:"auto_promote_confidence" min:"0" max:"1"`
	} `json:"promotion_thresholds"`
}

// EvaluationLayer says how well a workflow must do.
type EvaluationLayer struct {
	EvalTargets  List[EvalTarget] `json:"eval_targets"`
	ReleaseGates []ReleaseGate    `json:"release_gates,omitempty"`
}

// EvalTarget holds the scores that one intent must reach.
type EvalTarget struct {
	Intent                    string      `json:"intent"`
	Policy                    json.Number `json:"policy" min:"0" max:"1"`
	Utility                   json.Number `json:"utility" min:"0" max:"1"`
	LatencyP99MS              *int64      `json:"latency_p99_ms,omitempty" min:"0"`
	Safety                    json.Number `json:"safety" min:"0" max:"1"`
	EconomicsCentsPerDecision json.Number `json:"economics_cents_per_decision,omitempty" min:"0"`
}

// ReleaseGate bounds how far a metric may move between versions.
type ReleaseGate struct {
	Metric   string      `json:"metric"`
	MaxDelta json.Number `json:"max_delta"`
}

// ToneAndComms tells the model how to speak.
type ToneAndComms struct {
	VoiceAttributes List[string] `json:"voice_attributes"`
	Do              List[string] `json:"do"`
	Dont            List[string] `json:"dont"`
}
