// Package v1alpha1 holds the kinds of ledger.writ.dev, the aggregated API
// through which people read what agents did, and answer their requests.
//
// Run, Approval, Operation and Decision hold no arguments, evidence or results.
// Only the kinds that subresources return do, so RBAC can grant those apart.
//
// +kubebuilder:object:generate=true
// +kubebuilder:skip
// +k8s:openapi-gen=true
// +k8s:openapi-model-package=dev.writ.ledger.v1alpha1
package v1alpha1
