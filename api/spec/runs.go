package spec

// Runs sets how a pack's runs open and how much each may do.
type Runs struct {
	// defaultIntent is the intent of a run that names none, such as one opened for an MCP client. Defaults to the one
	// intent that the rules name.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	DefaultIntent string `json:"defaultIntent,omitempty"`

	// intents are the other intents that an agent may choose. By default there are none, because choosing an intent
	// chooses which rules apply.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=256
	// +optional
	Intents []string `json:"intents,omitempty"`

	// safetyMode hides adapters whose approval_mode outranks it. An agent may lower it. Defaults to destructive, which
	// hides none.
	// +optional
	SafetyMode ApprovalMode `json:"safetyMode,omitempty"`

	// subjects tie each run to one subject of a type, such as its customer. The
	// source is "token.CLAIM", or "evidence.NAME" for a verifying tool. A call
	// or result about another subject of that type is refused or withheld, and
	// so is one about any subject of that type until the run is tied.
	// +kubebuilder:validation:MaxProperties=8
	// +optional
	Subjects map[string]string `json:"subjects,omitempty"`

	// budget is the most that one run may use. An agent may lower it.
	// +optional
	Budget Budget `json:"budget,omitzero"`

	// groupBy says which MCP calls that name no run share one: those of a user (or, with no user token, of a pod), a
	// trace or a session. The agent chooses traces and sessions, and each gets a new budget. A call that lacks the id is
	// refused. Defaults to user, except that calls with no user token are grouped by session if subjects has a verifying
	// tool.
	// +optional
	GroupBy GroupBy `json:"groupBy,omitempty"`

	// approvalWait is how long a call waits for an approver before it answers "pending". Defaults to 5s. The maximum is
	// 30s.
	// +optional
	ApprovalWait Duration `json:"approvalWait,omitempty"`

	// mandates lets owners grant standing mandates. If it is set, every CronJob's pod needs a mandate. If omitted, no
	// mandates can be granted.
	// +optional
	Mandates *Mandates `json:"mandates,omitempty"`
}

// GroupBy says which calls share a run that Writ opens by itself.
//
// +kubebuilder:validation:Enum=user;trace;session
type GroupBy string

// The ways to group calls.
const (
	GroupByUser    GroupBy = "user"
	GroupByTrace   GroupBy = "trace"
	GroupBySession GroupBy = "session"
)

// Budget holds the ceilings of one run.
type Budget struct {
	// toolCalls is how many calls may be sent. Refused, pending and repeated calls do not count. Defaults to 100.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=10000
	// +optional
	ToolCalls *int64 `json:"toolCalls,omitempty"`

	// tokens is how many model tokens the agent may report. Defaults to 1000000.
	// +kubebuilder:validation:Minimum=0
	// +optional
	Tokens *int64 `json:"tokens,omitempty"`

	// bucketTokens caps each part of the compiled context: business, policy, tool, evidence, memory and session. If
	// omitted, each gets a share of tokens.
	// +kubebuilder:validation:MaxProperties=6
	// +optional
	BucketTokens map[string]int64 `json:"bucketTokens,omitempty"`

	// costCents is how much cost the agent may report, in US cents. Defaults to 1000.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000000
	// +optional
	CostCents *int64 `json:"costCents,omitempty"`

	// replans is how many plans may be checked after the first. Defaults to 10.
	// +kubebuilder:validation:Minimum=0
	// +optional
	Replans *int64 `json:"replans,omitempty"`

	// wallClock is how long the run lasts, not counting waits for an approver. Defaults to 30m.
	// +optional
	WallClock Duration `json:"wallClock,omitempty"`
}
