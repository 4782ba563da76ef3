package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Erasure removes the payloads about a subject for good, and is answered with a receipt.
// It can only be created. A dry run counts what names the subject. Use "kubectl writ erase".
//
// +kubebuilder:object:root=true
type Erasure struct {
	metav1.TypeMeta `json:",inline"`
	// metadata holds the receipt's name. The reply to a dry run has a resourceVersion, which identifies the matches.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	CommandOptions `json:",inline"`

	// spec is what to erase.
	Spec ErasureSpec `json:"spec"`
	// status is the receipt.
	// +optional
	Status ErasureStatus `json:"status,omitzero"`
}

// ErasureSpec is what to erase.
type ErasureSpec struct {
	// subject is TYPE:ID, such as customer:cus_100. Besides the types that packs bind, it may be
	// run:NAME, or user:NAME with the user's id or another name from their token, such as their email.
	Subject string `json:"subject"`
	// reason is recorded, and is never erased. It is required, except in a dry run.
	// +optional
	Reason string `json:"reason,omitempty"`
}

// ErasureStatus is what an Erasure did.
type ErasureStatus struct {
	// by is the Kubernetes username of whoever asked.
	By string `json:"by"`
	// users are the ids of the users that the subject names.
	// +optional
	Users []string `json:"users,omitempty"`
	// repeated says that nothing was left to erase, and that this is the receipt of the earlier erasure.
	// +optional
	Repeated bool `json:"repeated,omitempty"`
	// runs counts the runs whose payloads were erased. Those runs are closed.
	Runs int `json:"runs"`
	// decisions counts the decisions whose payloads were erased.
	Decisions int `json:"decisions"`
	// payloads counts the payloads that were erased.
	Payloads int `json:"payloads"`
	// memories are the Memories whose values were erased.
	// +optional
	Memories []string `json:"memories,omitempty"`
	// pending are runs that were left whole, since a call of theirs is in flight or unknown.
	// +optional
	Pending []string `json:"pending,omitempty"`
	// more says that time ran out, and that another Erasure is needed to finish.
	// +optional
	More bool `json:"more,omitempty"`
	// entry is the receipt as it is signed in the ledger.
	// +optional
	Entry runtime.RawExtension `json:"entry,omitzero"`
}
