package spec

// Destination says who gets a call's arguments, and where.
type Destination struct {
	// recipient is the party that the data is for.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Recipient string `json:"recipient,omitempty"`

	// processor is the party that handles it.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Processor string `json:"processor,omitempty"`

	// region is where it is handled.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Region string `json:"region,omitempty"`
}

// Clearance lists the destinations that a run may still call once it has read data of a class.
// A destination must be in every list that is set.
type Clearance struct {
	// class is a data_scope. The clearance applies to this class and to all more sensitive ones.
	// +kubebuilder:validation:Enum=PUBLIC;INTERNAL;CONFIDENTIAL;RESTRICTED
	Class string `json:"class"`

	// recipients lists the allowed recipients. If omitted, any recipient is allowed.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=256
	// +optional
	Recipients []string `json:"recipients,omitempty"`

	// processors lists the allowed processors. If omitted, any processor is allowed.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=256
	// +optional
	Processors []string `json:"processors,omitempty"`

	// regions lists the allowed regions. If omitted, any region is allowed.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=256
	// +optional
	Regions []string `json:"regions,omitempty"`
}

// DataClasses lists the values of data_scope, the least sensitive first.
func DataClasses() []string { return []string{"PUBLIC", "INTERNAL", "CONFIDENTIAL", "RESTRICTED"} }

// Relationship is a link between two of a call's subjects that evidence must show.
type Relationship struct {
	// name is one of the ontology's relationship_types, such as placed_by.
	// +kubebuilder:validation:MaxLength=256
	Name string `json:"name"`

	// from is the type of one subject, such as order.
	// +kubebuilder:validation:MaxLength=64
	From string `json:"from"`

	// to is the type of the other, such as customer.
	// +kubebuilder:validation:MaxLength=64
	To string `json:"to"`

	// evidence names the evidence that shows the relationship. It must have both subjects.
	// +kubebuilder:validation:MaxLength=256
	Evidence string `json:"evidence"`
}
