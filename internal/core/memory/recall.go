package memory

import (
	"cmp"
	"slices"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/pack"
)

// Scope is a run at one moment, under a pack that has memory.
type Scope struct {
	Pack *pack.Pack
	authorize.Request
	// Evidence is the run's current, undisputed evidence, with its content.
	Evidence []authorize.Evidence
}

// Subjects returns the subjects that the run is tied to, as type:id.
func (s Scope) Subjects() []string { return s.Run.Tied(s.Progress).IDs() }

// Recall returns those of a tenant's memories that the run may be given, in order of subject and predicate.
func (s Scope) Recall(memories []Memory) []Memory {
	subjects := s.Subjects()
	recalled := slices.DeleteFunc(slices.Clone(memories), func(m Memory) bool {
		predicate, declared := s.Pack.Memory.Predicates[m.Predicate]
		switch {
		case m.StateAt(s.Now) != Promoted, !declared, !s.allows(m.Class):
			return true
		case m.Release != s.Run.Owner.Release, m.Workflow != s.Pack.Version.ID, !slices.Contains(subjects, m.Subject):
			return true
		case !s.Now.Before(m.ProposedAt.Add(s.Pack.Memory.Lifetimes[m.Tier])):
			// A later version of the pack has shortened the tier.
			return true
		case (m.Personal || predicate.Personal) && !s.consents(m.Subject):
			return true
		}
		return slices.ContainsFunc(memories, func(other Memory) bool { return other.SamePredicate(m) && other.StateAt(s.Now) == Held })
	})
	slices.SortFunc(recalled, func(a, b Memory) int {
		return cmp.Or(cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Predicate, b.Predicate))
	})
	return recalled
}

func (s Scope) allows(class string) bool {
	return slices.Contains(s.Pack.Doc.MemoryLayer.MemoryPolicy.WriteClassesAllowed, class)
}

// consents checks the token of this request, or current evidence. A child's user is only a copy of its parent's, so its
// claims do not count.
func (s Scope) consents(subject string) bool {
	var value any
	switch source := s.Pack.Memory.Consent; {
	case !s.Pack.Doc.MemoryLayer.MemoryPolicy.ConsentGating.PIIWriteBackAllowed:
	case source.Kind == pack.FromToken && s.User != nil && s.Run.Grant == nil:
		value, _ = canon.Decode(s.User.Claims[source.Name])
	case source.Kind == pack.FromEvidence:
		value, _ = s.read(source, subject)
	}
	return value == true
}

// read returns a field of the evidence about a subject, and that evidence if there is any.
func (s Scope) read(source pack.Source, subject string) (any, *authorize.Evidence) {
	for _, e := range s.Evidence {
		if e.Name == source.Name && slices.Contains(e.Subjects.IDs(), subject) {
			content, _ := canon.Decode(e.Content)
			value, _ := canon.Get(content, source.Fields)
			return value, &e
		}
	}
	return nil, nil
}
