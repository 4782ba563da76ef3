package record

// Erasure is the body of an entry that accounts for payloads which are gone from earlier entries of its chain.
type Erasure struct {
	// Receipt names the erasure, which may span many chains.
	Receipt string `json:"receipt"`
	// Subject is whose payloads they were. It is empty if they went for their age.
	Subject string `json:"subject,omitempty"`
	// Entries are the places of the payloads, in order.
	Entries []int64 `json:"entries"`
	By      string  `json:"by,omitempty"`
}

// KindReceipt is the kind of the entry that sums up an erasure, in a chain of its tenant's own.
const KindReceipt Kind = "receipt"
