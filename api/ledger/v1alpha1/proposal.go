package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Correction is what to post to decisions/correct, which returns the Proposal that it makes.
//
// +kubebuilder:object:root=true
type Correction struct {
	metav1.TypeMeta `json:",inline"`
	CommandOptions  `json:",inline"`

	// expect is what the call should have got.
	Expect Answer `json:"expect"`

	// reason says why. It is kept for ever, and whoever can read proposals can read it.
	Reason string `json:"reason"`
}

// Answer is a pack's verdict on a call.
type Answer struct {
	// verdict is allow, withhold, pending, escalate or refuse.
	Verdict string `json:"verdict"`

	// code is the reason's code. If an expected Answer omits it, any value matches.
	// +optional
	Code string `json:"code,omitempty"`

	// rule is the rule, guardrail or permission that decides. If an expected Answer omits it, any value matches.
	// +optional
	Rule string `json:"rule,omitempty"`
}

// Proposal says that a decision was wrong. Every candidate of its Release is tested against it.
//
// +kubebuilder:object:root=true
type Proposal struct {
	metav1.TypeMeta `json:",inline"`
	// metadata holds its name, and when the correction was made.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// spec is the correction.
	Spec ProposalSpec `json:"spec"`

	// status is the progress of the fix.
	Status ProposalStatus `json:"status"`
}

// ProposalSpec is a correction as it was recorded.
type ProposalSpec struct {
	// release is the Release that made the decision.
	Release string `json:"release"`

	// decision is the name of the Decision that was wrong.
	Decision string `json:"decision"`

	// capability is the tool that was called.
	Capability string `json:"capability"`

	// was is the verdict on record.
	Was string `json:"was"`

	// expect is what the call should get.
	Expect Answer `json:"expect"`

	// by is the authenticated Kubernetes username.
	By string `json:"by"`

	// reason is the reason that the user gave.
	Reason string `json:"reason"`
}

// ProposalStatus is the state of a Proposal.
type ProposalStatus struct {
	// state is fixed while the serving pin passes its case, and otherwise open, unless it is dismissed.
	State string `json:"state"`

	// fixedBy is the pin that fixed it.
	// +optional
	FixedBy *Pin `json:"fixedBy,omitempty"`

	// rollbackTarget is what a rollback would serve, while it is fixed.
	// +optional
	RollbackTarget *Pin `json:"rollbackTarget,omitempty"`

	// path leads from the decision to the present. Beside the kinds of a History it has
	// decided, failed and met (a pin was tried on the case), fixed and reopened.
	Path []HistoryEvent `json:"path"`
}

// ProposalList is a page of Proposals.
//
// +kubebuilder:object:root=true
type ProposalList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Proposal `json:"items"`
}

// ProposalCase is what proposals/case returns. It holds arguments and results.
//
// +kubebuilder:object:root=true
type ProposalCase struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the metadata of the Proposal.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// case is an entry for a ContextPack's spec.cases.
	Case runtime.RawExtension `json:"case"`
}

// Dismissal is what to post to proposals/dismiss, which returns the Proposal.
//
// +kubebuilder:object:root=true
type Dismissal struct {
	metav1.TypeMeta `json:",inline"`
	CommandOptions  `json:",inline"`

	// reason is kept in the ledger.
	Reason string `json:"reason"`
}
