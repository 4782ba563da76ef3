package spec

// Memory says which facts agents may store from one run to the next. The document's memory_layer sets their classes and
// lifetimes.
type Memory struct {
	// predicates are the facts that may be kept about a subject that a run is tied to.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	Predicates []Predicate `json:"predicates"`

	// consent is where a subject's consent to personal data comes from: "token.CLAIM" or "evidence.NAME.FIELD". It must
	// be true both to propose and to recall. If omitted, every predicate must be marked notPersonal.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Consent string `json:"consent,omitempty"`

	// reviewGate is the gate_id under which people review a fact that is not promoted automatically. If omitted, such a
	// fact is refused.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	ReviewGate string `json:"reviewGate,omitempty"`
}

// Predicate is one kind of fact. A subject has at most one value of it.
type Predicate struct {
	// name is what agents call it, such as contact_channel.
	// +kubebuilder:validation:MaxLength=64
	Name string `json:"name"`

	// description tells agents what belongs in it.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Description string `json:"description,omitempty"`

	// verifiedBy is "evidence.NAME.FIELD": the field of a tool's result that must equal a value for it to be promoted
	// automatically. If omitted, every value is reviewed.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	VerifiedBy string `json:"verifiedBy,omitempty"`

	// tier is the entry of tier_ttls that says how long a value lasts. An agent may choose a shorter one. Defaults to
	// semantic.
	// +kubebuilder:validation:Enum=working;episodic;semantic;durable
	// +optional
	Tier string `json:"tier,omitempty"`

	// notPersonal says that values need no consent. If omitted, they are personal data.
	// +optional
	NotPersonal bool `json:"notPersonal,omitempty"`
}
