package v1alpha1

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/writ-dev/writ/api/spec"
)

// ApprovalGate says who may approve the actions that packs put behind a gate id.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=approvalgates,shortName=wgate,categories=writ
// +kubebuilder:printcolumn:name=Gate,type=string,JSONPath=`.status.id`
// +kubebuilder:printcolumn:name=Role,type=string,JSONPath=`.spec.role`
// +kubebuilder:printcolumn:name=Quorum,type=integer,JSONPath=`.status.quorum`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Users,type=string,priority=1,JSONPath=`.spec.users`
// +kubebuilder:printcolumn:name=Groups,type=string,priority=1,JSONPath=`.spec.groups`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type ApprovalGate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// spec names the approvers. A change also applies to requests that are pending.
	Spec spec.Gate `json:"spec"`

	// status is the state that the manager last observed.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status ApprovalGateStatus `json:"status,omitzero"`
}

// CommonStatus returns the part of the status that every kind has.
func (g *ApprovalGate) CommonStatus() *Status { return &g.Status.Status }

// ApprovalGateList is a list of ApprovalGate objects.
//
// +kubebuilder:object:root=true
type ApprovalGateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []ApprovalGate `json:"items"`
}

// ConditionNotifying is on a gate with spec.notify, and is False while a destination cannot be notified. The gate stays
// Ready, because its approvers can still answer.
const ConditionNotifying = "Notifying"

// The reasons of Notifying, in addition to Accepted and CredentialUnavailable.
const (
	ReasonNotAllowed     = "NotAllowed"
	ReasonDeliveryFailed = "DeliveryFailed"
)

// ApprovalGateStatus says whether a gate can approve anything.
type ApprovalGateStatus struct {
	Status `json:",inline"`

	// id is the gate_id in force: spec.id, or else the object's name.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	ID string `json:"id,omitempty"`

	// quorum is how many different people must approve.
	// +optional
	Quorum int32 `json:"quorum,omitempty"`
}

// GateID returns the id by which packs name the gate.
func (g *ApprovalGate) GateID() string { return cmp.Or(g.Spec.ID, g.Name) }
