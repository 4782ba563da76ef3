package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/writ-dev/writ/api/spec"
)

// Capability is one version of one tool, and how to reach it in this
// environment. Agents can call it once a Release pins it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=capabilities,shortName=wcap,categories=writ
// +kubebuilder:selectablefield:JSONPath=`.status.ref`
// +kubebuilder:printcolumn:name=ID,type=string,JSONPath=`.spec.id`
// +kubebuilder:printcolumn:name=Version,type=string,JSONPath=`.spec.version`
// +kubebuilder:printcolumn:name=Effect,type=string,JSONPath=`.spec.risk.effect`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=URL,type=string,priority=1,JSONPath=`.spec.connection.url`
// +kubebuilder:printcolumn:name=Digest,type=string,priority=1,JSONPath=`.status.digest`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Capability struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// spec is the tool. Only connection may change; for anything else, create
	// another object with a higher version.
	Spec spec.Capability `json:"spec"`

	// status is the state that the manager last observed.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status CapabilityStatus `json:"status,omitzero"`
}

// CommonStatus returns the part of the status that every kind has.
func (c *Capability) CommonStatus() *Status { return &c.Status.Status }

// CapabilityList is a list of Capability objects.
//
// +kubebuilder:object:root=true
type CapabilityList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Capability `json:"items"`
}

// CapabilityStatus says whether a capability is published.
type CapabilityStatus struct {
	Status      `json:",inline"`
	Publication `json:",inline"`
}
