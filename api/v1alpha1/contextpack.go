package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/writ-dev/writ/api/spec"
)

// ContextPack is one version of a workflow's policy. It is immutable, and the
// same object in every environment. It takes effect once a Release pins it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=contextpacks,shortName=wpack,categories=writ
// +kubebuilder:selectablefield:JSONPath=`.status.ref`
// +kubebuilder:printcolumn:name=Pack,type=string,JSONPath=`.status.ref`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Digest,type=string,priority=1,JSONPath=`.status.digest`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type ContextPack struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// spec is the policy. To change it, create another object with a higher
	// document.pack_meta.pack_version.
	Spec spec.Pack `json:"spec"`

	// status is the state that the manager last observed.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status ContextPackStatus `json:"status,omitzero"`
}

// CommonStatus returns the part of the status that every kind has.
func (p *ContextPack) CommonStatus() *Status { return &p.Status.Status }

// ContextPackList is a list of ContextPack objects.
//
// +kubebuilder:object:root=true
type ContextPackList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []ContextPack `json:"items"`
}

// ContextPackStatus says whether a pack is published and complete.
type ContextPackStatus struct {
	Status      `json:",inline"`
	Publication `json:",inline"`
}
