package model

import (
	"slices"

	"github.com/writ-dev/writ/api/spec"
)

// Exposure is what an agent has been shown that limits what it may send, and that it can carry from one run to another.
type Exposure struct {
	// Class is the most sensitive class of data.
	Class string
	// Redacted says that a result held a redaction's marker.
	Redacted bool
}

// Exposure returns what the run has been shown.
func (p Progress) Exposure() Exposure { return Exposure{Class: p.Read, Redacted: p.Redacted} }

// Exposed returns the progress of a run that has also been shown this.
func (p Progress) Exposed(to Exposure) Progress {
	p.Read, p.Redacted = HigherClass(p.Read, to.Class), p.Redacted || to.Redacted
	return p
}

func ClassRank(class string) int { return slices.Index(spec.DataClasses(), class) }

// HigherClass returns the more sensitive of two classes of data.
func HigherClass(a, b string) string {
	if ClassRank(b) > ClassRank(a) {
		return b
	}
	return a
}

// HighestClass is the class of data whose origin nobody followed.
func HighestClass() string {
	classes := spec.DataClasses()
	return classes[len(classes)-1]
}
