package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Memory is a fact about a subject that an agent proposed, without its value.
// See that with "kubectl writ memory show".
//
// +kubebuilder:object:root=true
type Memory struct {
	metav1.TypeMeta `json:",inline"`
	// metadata holds the name, the labels, and when it was proposed.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// spec is what was proposed.
	Spec MemorySpec `json:"spec"`
	// status is the state of the memory.
	Status MemoryStatus `json:"status"`
}

// MemorySpec is what a Memory is about, and where it came from.
type MemorySpec struct {
	// subject is TYPE:ID. Only runs that are tied to it recall the fact.
	Subject string `json:"subject"`
	// predicate is the kind of fact, as the pack declares it.
	Predicate string `json:"predicate"`
	// class is its write class.
	Class string `json:"class"`
	// tier is the memory tier, which sets its lifetime.
	Tier string `json:"tier"`
	// personal says that it is recalled only with consent.
	// +optional
	Personal bool `json:"personal,omitempty"`
	// release is the Release whose runs may recall it.
	Release string `json:"release"`
	// workflow is the id of the pack under which runs may recall it.
	Workflow string `json:"workflow"`
	// run is the Run whose chain holds it.
	Run string `json:"run"`
	// by is the Kubernetes username of the agent that proposed it, or of the person who gave it as a correction.
	By string `json:"by"`
	// confidence is what the agent stated, from 0 to 1.
	// +optional
	Confidence string `json:"confidence,omitempty"`
	// evidenceRefs name the tool results that relate to it.
	// +optional
	EvidenceRefs []string `json:"evidenceRefs,omitempty"`
	// replaces is the Memory that it contradicts or corrects.
	// +optional
	Replaces string `json:"replaces,omitempty"`
}

// MemoryStatus is the state of a Memory.
type MemoryStatus struct {
	// state is held (for review), promoted, rejected or superseded. Once it is
	// expired, corrected, deleted or erased, it has no value.
	State string `json:"state"`
	// expiresAt is when its value expires, or would have expired.
	ExpiresAt metav1.Time `json:"expiresAt"`
	// approval is the request under which people review it.
	// +optional
	Approval string `json:"approval,omitempty"`
	// reviewReason is the code that says why it needs review.
	// +optional
	ReviewReason string `json:"reviewReason,omitempty"`
	// receipt names the correction, deletion or erasure that removed its value.
	// +optional
	Receipt string `json:"receipt,omitempty"`
}

// MemoryList is a page of Memories.
//
// +kubebuilder:object:root=true
type MemoryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Memory `json:"items"`
}

// MemoryValue is a Memory with its value and evidence. The subresource memories/value returns it.
//
// +kubebuilder:object:root=true
type MemoryValue struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the metadata of the Memory.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// spec is the spec of the Memory.
	Spec MemorySpec `json:"spec"`
	// status is the status of the Memory.
	Status MemoryStatus `json:"status"`
	// fact is what it says.
	Fact Fact `json:"fact"`
	// evidence is the tool results that relate to it. They need not agree with it.
	// +optional
	Evidence []Evidence `json:"evidence,omitempty"`
}

// Fact is a Memory's value, with the values that contradict it.
type Fact struct {
	// memory is the name of the Memory.
	Memory string `json:"memory"`
	// subject is the subject of the Memory.
	Subject string `json:"subject"`
	// predicate is the predicate of the Memory.
	Predicate string `json:"predicate"`
	// value is what the agent or a person wrote.
	Value runtime.RawExtension `json:"value"`
	// unverifiedRefs are what the agent cited that was no current evidence about the subject.
	// +optional
	UnverifiedRefs []string `json:"unverifiedRefs,omitempty"`
	// contradicts holds the other values that are promoted or in review. While one is in review, neither is recalled.
	// +optional
	Contradicts []RivalFact `json:"contradicts,omitempty"`
}

// RivalFact is another value of the same predicate of the same subject.
type RivalFact struct {
	// memory is the name of its Memory.
	Memory string `json:"memory"`
	// state is promoted or held.
	State string `json:"state"`
	// value is what it says.
	Value runtime.RawExtension `json:"value"`
	// proposedAt is when it was proposed.
	ProposedAt metav1.Time `json:"proposedAt"`
}

// MemoryChange is what to post to memories/correct or memories/delete, which return a MemoryReceipt.
// Either erases every value that the subject has of the predicate.
//
// +kubebuilder:object:root=true
type MemoryChange struct {
	metav1.TypeMeta `json:",inline"`
	CommandOptions  `json:",inline"`

	// value is the correct value. A correction needs one, and a deletion takes none.
	// +optional
	Value runtime.RawExtension `json:"value,omitzero"`
	// reason is recorded, and is never erased.
	Reason string `json:"reason"`
}

// MemoryReceipt is what a correction or deletion did, and what it could not do.
//
// +kubebuilder:object:root=true
type MemoryReceipt struct {
	metav1.TypeMeta `json:",inline"`
	// metadata holds the receipt's name and time.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// subject is whose memory it was.
	Subject string `json:"subject"`
	// predicate is the predicate whose values were erased.
	Predicate string `json:"predicate"`
	// by is the Kubernetes username of whoever asked.
	By string `json:"by"`
	// erased are the Memories whose values were erased.
	// +optional
	Erased []string `json:"erased,omitempty"`
	// replacement is the Memory that holds the corrected value.
	// +optional
	Replacement string `json:"replacement,omitempty"`
	// copies counts the copies erased from runs that had recalled them.
	Copies int `json:"copies"`
	// pending says that time ran out with copies left. No run is given them, and the manager goes on erasing them.
	// +optional
	Pending bool `json:"pending,omitempty"`
	// told are the open runs whose agents were given an erased value. What an agent holds is out of Writ's reach.
	// +optional
	Told []string `json:"told,omitempty"`
	// entry is the receipt as it is signed in the ledger.
	Entry runtime.RawExtension `json:"entry"`
}
