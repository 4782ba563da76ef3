// Package spec holds the plain types that users write in Writ's resources.
//
// The CRDs embed them, and the pure core and the gateway read them, so this
// package imports the standard library only.
//
// +kubebuilder:object:generate=true
package spec
