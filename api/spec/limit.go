package spec

// Limit bounds the writes of all runs together. Set calls, amount or both.
type Limit struct {
	// name is how refusals and records cite the limit.
	// +kubebuilder:validation:MaxLength=256
	Name string `json:"name"`

	// capabilities are the writes that count, together.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=256
	Capabilities []string `json:"capabilities"`

	// per says whose writes are added up: "release", "user", or "subject.TYPE",
	// such as subject.order. Users and subjects are counted across the namespace.
	// +kubebuilder:validation:MaxLength=80
	Per string `json:"per"`

	// window is how far back writes count. If omitted, all past writes count.
	// +optional
	Window Duration `json:"window,omitempty"`

	// calls is how many writes there may be.
	// +kubebuilder:validation:Minimum=0
	// +optional
	Calls *int64 `json:"calls,omitempty"`

	// amount maps currencies to the most that the writes may move, in whole
	// rupees or dollars. An amount in any other currency is over the limit.
	// +kubebuilder:validation:MaxProperties=32
	// +optional
	Amount map[string]int64 `json:"amount,omitempty"`

	// gate is the gate whose approval lets a write past the limit. If omitted, such a write is refused.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Gate string `json:"gate,omitempty"`
}

// The values of Limit.Per.
const (
	PerRelease = "release"
	PerUser    = "user"
	// PerSubject is followed by the type of the subject.
	PerSubject = "subject."
)
