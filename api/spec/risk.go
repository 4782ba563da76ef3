package spec

import "slices"

// ActionRisk is the ContextOS description of what calling a tool can do.
type ActionRisk struct {
	// effect is what the call changes. Anything but "none" makes it a write.
	// +kubebuilder:validation:Enum=none;local_state;external_state;physical_world
	Effect string `json:"effect"`

	// authority is on whose behalf the call acts. "user_delegated" needs a
	// verified user, and "human_approved" needs an approval for every call.
	// +kubebuilder:validation:Enum=agent;service;user_delegated;human_approved
	Authority string `json:"authority"`

	// reversibility is how the effect can be undone.
	// +kubebuilder:validation:Enum=read_only;reversible;compensatable;irreversible
	Reversibility string `json:"reversibility"`

	// interaction is how the tool reaches the world.
	// +kubebuilder:validation:Enum=api;browser;computer;agent_to_agent;human_handoff
	Interaction string `json:"interaction"`

	// data_scope is the most sensitive class of data that the call handles.
	// +kubebuilder:validation:Enum=PUBLIC;INTERNAL;CONFIDENTIAL;RESTRICTED
	DataScope string `json:"data_scope"`

	// decision_ttl_seconds is how long an authorization may wait before it is sent. The default and the maximum are both
	// 30.
	// +kubebuilder:validation:Minimum=0
	// +optional
	DecisionTTLSeconds *int64 `json:"decision_ttl_seconds,omitempty"`
}

// The values of ActionRisk that change how a call is authorized.
const (
	EffectNone             = "none"
	AuthorityUserDelegated = "user_delegated"
	AuthorityHumanApproved = "human_approved"
)

// IsWrite reports whether the call changes anything.
func (r ActionRisk) IsWrite() bool { return r.Effect != EffectNone }

// ApprovalMode ranks how much a run may do, from read_only to destructive.
//
// +kubebuilder:validation:Enum=read_only;local_write;network;delegated;destructive
type ApprovalMode string

// The approval modes, least permissive first.
const (
	ModeReadOnly    ApprovalMode = "read_only"
	ModeLocalWrite  ApprovalMode = "local_write"
	ModeNetwork     ApprovalMode = "network"
	ModeDelegated   ApprovalMode = "delegated"
	ModeDestructive ApprovalMode = "destructive"
)

// ApprovalModes lists the modes in order of rank.
func ApprovalModes() []ApprovalMode {
	return []ApprovalMode{ModeReadOnly, ModeLocalWrite, ModeNetwork, ModeDelegated, ModeDestructive}
}

// Rank returns 0 for read_only up to 4 for destructive, and -1 for any other text.
func (m ApprovalMode) Rank() int { return slices.Index(ApprovalModes(), m) }
