package authorize

import (
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
)

// The customers of an agent with no user tokens share one owner. What tells them apart is the
// subjects that tools, such as a login, have tied their runs to.

// untied stands for the ties of a run that lacks some, or whose pack has none that a tool makes.
const untied = "none"

// ties digests the subjects that tools have tied the run to. They never change once it has them all.
func (r Request) ties(p *pack.Pack) string {
	for kind, source := range p.Ties {
		if source.Kind == pack.FromEvidence && r.Progress.Subjects[kind] == "" {
			return untied
		}
	}
	if len(r.Progress.Subjects) == 0 {
		return untied
	}
	return model.Name("tie", r.Progress.Subjects.IDs()...)
}

// Customer returns stored ties if they identify someone, and otherwise nothing.
func Customer(ties string) string {
	if ties == untied {
		return ""
	}
	return ties
}

// OwnsOperation reports whether a request has the operation's owner, and is tied to the same subjects.
func OwnsOperation(o model.Operation, p *pack.Pack, request Request) bool {
	if o.Owner != request.Run.Owner.Key() {
		return false
	}
	if o.Run == request.Run.ID || o.Ties == request.ties(p) {
		return true
	}
	// Earlier releases did not store the ties, so they match only where a pack can have none.
	return o.Ties == "" && len(p.Logins()) == 0
}
