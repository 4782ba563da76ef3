package spec

import "cmp"

// Delegation says to whom a run may hand part of its work.
type Delegation struct {
	// serviceAccounts are the agents that may be given a child run. The Release must list them too.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=253
	ServiceAccounts []string `json:"serviceAccounts"`

	// maxDepth is how many generations of children there may be. Defaults to 1.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=15
	// +optional
	MaxDepth int32 `json:"maxDepth,omitempty"`
}

// Depth returns maxDepth, or its default.
func (d Delegation) Depth() int { return int(cmp.Or(d.MaxDepth, 1)) }

// Mandates bound what an owner may grant to an agent that runs on a schedule.
type Mandates struct {
	// capabilities lists the capabilities that may be granted.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=512
	// +kubebuilder:validation:items:MaxLength=256
	Capabilities []string `json:"capabilities"`

	// role is the user's role in a scheduled run, for rules to read. If omitted, the user has no role.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Role string `json:"role,omitempty"`

	// maxLifetime is the longest that a mandate may last. Defaults to 2160h, which is 90 days.
	// +optional
	MaxLifetime Duration `json:"maxLifetime,omitempty"`
}
