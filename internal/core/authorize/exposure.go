package authorize

import "github.com/writ-dev/writ/internal/core/pack"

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

// exposureOf returns the most that some capabilities can show.
func exposureOf(pin *pack.Pin, capabilities []string) Exposure {
	most := Exposure{Redacted: len(pin.Pack.Redactions) > 0}
	if len(pin.Pack.Spec.DataFlow) == 0 {
		return most
	}
	for _, capability := range capabilities {
		if tool := pin.Tool(capability); tool != nil {
			most.Class = HigherClass(most.Class, ClassOf(tool))
		} else if capability == RecallCapability {
			most.Class = HighestClass()
		}
	}
	return most
}
