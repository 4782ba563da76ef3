package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Trail is everything that the ledger holds for a namespace, and has that namespace's name.
// Use "kubectl writ verify", "kubectl writ export" and "kubectl writ keys".
//
// +kubebuilder:object:root=true
type Trail struct {
	metav1.TypeMeta `json:",inline"`
	// metadata names the namespace.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// ledger is the unique id of this ledger, and is the same in its backups.
	Ledger string `json:"ledger"`

	// publicKeys are all the keys that have signed the ledger, in PEM.
	PublicKeys string `json:"publicKeys"`

	// deletedNamespace is the name of the namespace, if that has been deleted. Only a list sets it.
	// metadata.namespace is then that name if nothing else has or had it, and otherwise the namespace's UID.
	// +optional
	DeletedNamespace string `json:"deletedNamespace,omitempty"`
}

// TrailList has the Trail of each namespace that has records. A list of all namespaces includes those that were deleted.
//
// +kubebuilder:object:root=true
type TrailList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata has no continue token, since the list is always whole.
	// +optional
	metav1.ListMeta `json:"metadata,omitzero"`

	// items are in order of namespace.
	Items []Trail `json:"items"`
}

// TrailRequest asks for a page of a Trail. It is posted to trails/verify, trails/export or trails/payloads.
//
// +kubebuilder:object:root=true
type TrailRequest struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is not used.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// since leaves out the runs that opened before it.
	// +optional
	Since metav1.MicroTime `json:"since,omitzero"`

	// until leaves out the runs that opened at it or later.
	// +optional
	Until metav1.MicroTime `json:"until,omitzero"`

	// run leaves out all but the Run of this name.
	// +optional
	Run string `json:"run,omitempty"`

	// trace leaves out all but the runs of this trace.
	// +optional
	Trace string `json:"trace,omitempty"`

	// gzip asks for this page's lines in gzipData, which is several times smaller than data.
	// +optional
	Gzip bool `json:"gzip,omitempty"`

	// continue is the token from the previous page. Set no other field with it but gzip. Omitted, the first page is returned.
	// +optional
	Continue []byte `json:"continue,omitempty"`
}

// TrailPage is the next part of a Trail, which the manager has verified.
//
// +kubebuilder:object:root=true
type TrailPage struct {
	metav1.TypeMeta `json:",inline"`
	// metadata names the namespace.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// problem says what differs from what was signed. The other fields are then empty, and this is the last page.
	// +optional
	Problem string `json:"problem,omitempty"`

	// data is the next lines of the audit pack. trails/verify returns none.
	// +optional
	Data []byte `json:"data,omitempty"`

	// gzipData replaces data if the request set gzip. Those of all the pages, one after another, are the pack's file.
	// +optional
	GzipData []byte `json:"gzipData,omitempty"`

	// runs counts the runs verified so far.
	Runs int64 `json:"runs"`

	// entries counts the signed entries verified so far.
	Entries int64 `json:"entries"`

	// records counts the DecisionRecords among those.
	Records int64 `json:"records"`

	// erased counts the entries whose payloads were erased.
	Erased int64 `json:"erased"`

	// recovered is when an admin last accepted that the ledger had lost records. Only the last page has it.
	// +optional
	Recovered metav1.Time `json:"recovered,omitzero"`

	// continue asks for the next page. It is left out of the last.
	// +optional
	Continue []byte `json:"continue,omitempty"`
}
