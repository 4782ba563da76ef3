package authorize

import (
	"slices"
	"time"

	"github.com/writ-dev/writ/internal/core/compile"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/pack"
)

// Gathered is a run's evidence at one moment.
type Gathered struct {
	evidence  []compile.Evidence
	conflicts []conflict
	memories  []compile.Memory
}

// Candidates turns a run's evidence into what Compile takes: stale or current
// as it is now, and with both sides of each conflict.
func Candidates(facts Facts, now time.Time) *Gathered {
	g := &Gathered{}
	var testimony []Evidence
	for _, e := range facts.Evidence {
		switch current := e.isCurrent(facts, now); {
		case e.Met && current:
			g.add(e, contract.FreshnessCurrent, e.Name)
		case e.Met:
			g.add(e, contract.FreshnessStale, e.Name)
		case e.SourceValue != nil && current:
			testimony = append(testimony, e)
		}
	}
	g.conflicts = findConflicts(testimony)
	for _, c := range g.conflicts {
		g.addSide(c.older)
		g.addSide(c.newer)
	}
	return g
}

func (g *Gathered) addSide(e Evidence) {
	switch {
	case slices.ContainsFunc(g.evidence, func(held compile.Evidence) bool { return held.EvidenceRef == e.Ref }):
	case e.SourceValue.Holds:
		g.add(e, contract.FreshnessCurrent, e.SourceValue.Evidence)
	default:
		g.add(e, contract.FreshnessCurrent)
	}
}

func (g *Gathered) add(e Evidence, freshness string, satisfies ...string) {
	g.evidence = append(g.evidence, compile.Evidence{
		EvidenceRef: e.Ref, SourceID: e.Capability, Content: new(string(e.Content)), Satisfies: satisfies,
		Integrity: contract.IntegrityVerified, Freshness: freshness,
		ObservedAt: e.ObservedAt.Format(time.RFC3339), ValidUntil: e.ValidUntil.Format(time.RFC3339),
	})
}

func (g *Gathered) deps(p *pack.Pack) (deps compile.Deps) {
	if g == nil {
		return deps
	}
	deps.Evidence, deps.PromotedMemory = g.evidence, g.memories
	for _, c := range g.conflicts {
		deps.EvidenceConflicts = append(deps.EvidenceConflicts, c.marker(p))
	}
	return deps
}
