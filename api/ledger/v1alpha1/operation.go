package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Operation is one write, across all its attempts, runs and pods.
//
// +kubebuilder:object:root=true
type Operation struct {
	metav1.TypeMeta `json:",inline"`
	// metadata holds the name, the labels, and when the write was first claimed.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// spec is the write. Its run is that of the latest attempt.
	Spec Call `json:"spec"`

	// status is what is known of its effect.
	Status OperationStatus `json:"status"`
}

// OperationStatus is what is known of a write's effect.
type OperationStatus struct {
	// outcome is in_flight, confirmed, not_applied, partial or unknown. Whatever
	// is not proven is unknown, and is never sent again to find out.
	Outcome string `json:"outcome"`

	// attempts counts the times that the write was claimed.
	Attempts int64 `json:"attempts"`

	// decision is the name of the Decision that allowed the latest attempt.
	Decision string `json:"decision"`

	// settledAt is when the gateway reported on that attempt.
	// +optional
	SettledAt metav1.Time `json:"settledAt,omitzero"`
}

// OperationList is a page of Operations.
//
// +kubebuilder:object:root=true
type OperationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Operation `json:"items"`
}
