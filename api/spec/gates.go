package spec

// Gates are the checks that a pin must pass before it replaces the serving pin. By default, the cases of both packs must
// pass and no recorded call may be decided more loosely. The gates that were set when the serving pin was promoted apply
// as well, so a change cannot weaken a gate and pass it.
type Gates struct {
	// disabled lets active change freely. It is for development. Like any weakening of the gates, it takes effect only
	// after a pin has been promoted with it set.
	// +optional
	Disabled bool `json:"disabled,omitempty"`

	// replay sets how recorded calls are decided again under the candidate.
	// +optional
	Replay ReplayGate `json:"replay,omitzero"`

	// shadow compares the calls made since the candidate appeared, as replay does for older calls. If omitted, promotion
	// does not wait for live calls.
	// +optional
	Shadow *ShadowGate `json:"shadow,omitempty"`

	// scorecard checks the candidate's scores against its pack's eval_targets and release_gates. Write {} to turn it on.
	// If omitted, no scores are needed.
	// +optional
	Scorecard *ScorecardGate `json:"scorecard,omitempty"`

	// soak requires that the candidate's pack has served elsewhere first.
	// +optional
	Soak *SoakGate `json:"soak,omitempty"`

	// approval is the id of the ApprovalGate that signs off each promotion. A sign-off also accepts the differences that
	// it was shown. If omitted, nobody is asked, and only an override can accept a difference.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Approval string `json:"approval,omitempty"`
}

// Tolerance says how many calls may come out differently under a candidate.
type Tolerance struct {
	// minCalls is how many calls must be compared for a verdict. Defaults to 0.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000
	// +optional
	MinCalls int32 `json:"minCalls,omitempty"`

	// maxLoosened is how many calls may get a more permissive verdict. Defaults to 0.
	// +kubebuilder:validation:Minimum=0
	// +optional
	MaxLoosened int32 `json:"maxLoosened,omitempty"`

	// maxTightened is how many calls may get a stricter verdict. If omitted, there is no limit.
	// +kubebuilder:validation:Minimum=0
	// +optional
	MaxTightened *int32 `json:"maxTightened,omitempty"`

	// maxMissing is how many calls may be impossible to decide, for lack of something that was never recorded or because
	// a rule fails. Defaults to 0.
	// +kubebuilder:validation:Minimum=0
	// +optional
	MaxMissing int32 `json:"maxMissing,omitempty"`
}

// ReplayGate compares the newest recorded calls.
type ReplayGate struct {
	Tolerance `json:",inline"`

	// window is how far back calls are taken from. Defaults to 720h.
	// +optional
	Window Duration `json:"window,omitempty"`

	// maxCalls is how many of the newest calls are taken. Defaults to 10000.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000
	// +optional
	MaxCalls int32 `json:"maxCalls,omitempty"`
}

// ShadowGate compares live calls. They are still decided by the serving pin.
type ShadowGate struct {
	Tolerance `json:",inline"`

	// duration is the minimum time to watch live calls.
	Duration Duration `json:"duration"`
}

// ScorecardGate compares the scores that an evaluator has posted with a pack's targets.
type ScorecardGate struct {
	// evaluators lists the Kubernetes usernames whose scores count. If omitted, scores count from anyone whom RBAC allows
	// to post them, except the Release's service accounts.
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=256
	// +optional
	Evaluators []string `json:"evaluators,omitempty"`
}

// SoakGate names a Release, such as staging, in which the same pack digest must have served.
type SoakGate struct {
	// release is the other Release's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Release string `json:"release"`

	// namespace is the other Release's namespace. Defaults to this Release's namespace.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// duration is how long the pack must have served there without a break.
	Duration Duration `json:"duration"`
}

// Promotion says how a new pin is promoted.
//
// +kubebuilder:validation:Enum=Staged;OnPass
type Promotion string

// The ways to promote.
const (
	Staged Promotion = "Staged"
	OnPass Promotion = "OnPass"
)
