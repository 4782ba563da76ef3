// Package arch tests the shape of the repository: what may import what, and
// that the manifests in the documentation are valid.
package arch
