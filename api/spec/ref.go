package spec

import (
	"fmt"
	"regexp"
	"strings"
)

// Ref pins one version of a pack or capability: id@major.minor.patch,
// optionally followed by @sha256:<digest>. Ranges and "latest" are refused.
//
// +kubebuilder:validation:MaxLength=256
type Ref string

var refPattern = regexp.MustCompile(
	`^([A-Za-z0-9_.:-]+)@((?:0|[1-9][0-9]*)\.(?:0|[1-9][0-9]*)\.(?:0|[1-9][0-9]*))(?:@(sha256:[0-9a-f]{64}))?$`)

// Version names one content of a pack or capability.
type Version struct {
	ID      string `json:"id"`
	Version string `json:"version"`
	// Digest is empty when a reference leaves it out.
	Digest string `json:"digest,omitempty"`
}

// Parse splits a reference into its parts.
func (r Ref) Parse() (Version, error) {
	parts := refPattern.FindStringSubmatch(string(r))
	if parts == nil {
		return Version{}, fmt.Errorf("%q is not an exact pin; write id@major.minor.patch, "+
			"optionally followed by @sha256:<digest> (ranges and \"latest\" are refused)", string(r))
	}
	return Version{ID: parts[1], Version: parts[2], Digest: parts[3]}, nil
}

// WithoutDigest returns the reference as id@version.
func (r Ref) WithoutDigest() Ref {
	short, _, _ := strings.Cut(string(r), "@sha256:")
	return Ref(short)
}

// String returns id@version.
func (v Version) String() string { return v.ID + "@" + v.Version }

// Exact returns the reference with its digest, if it has one.
func (v Version) Exact() Ref {
	if v.Digest == "" {
		return Ref(v.String())
	}
	return Ref(v.String() + "@" + v.Digest)
}
