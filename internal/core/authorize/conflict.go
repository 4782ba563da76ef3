package authorize

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
)

// SourceValue marks Evidence that keeps what one source said. It has a name of
// its own, so that only a newer answer of that source displaces it, and it meets no requirement.
type SourceValue struct {
	// Evidence is the name that the source yields, and Holds whether this result established it.
	Evidence string `json:"evidence"`
	Holds    bool   `json:"holds"`
	// Facts locate in the result what other sources must agree with.
	Facts map[string][]string `json:"facts"`
}

// testimony returns what a result states for other sources to contradict, even where its when fails.
func (o *Observation) testimony(state SettleState, versions map[string]int64) []Evidence {
	if o.outcome != spec.Confirmed || o.tool.IsWrite() || len(o.subjects) < len(o.tool.Binding.Subjects) {
		return nil
	}
	var all []Evidence
	for _, yield := range o.tool.Binding.Evidence {
		if len(yield.Facts) == 0 {
			continue
		}
		e := o.newEvidence(state, yield.Name+" according to "+o.tool.ID, o.subjects)
		e.Versions, e.ValidUntil, e.Content = versions, e.ObservedAt.Add(yield.MaxAge), o.result.Value
		e.SourceValue = &SourceValue{Evidence: yield.Name, Facts: map[string][]string{}}
		_, e.SourceValue.Holds = o.hashes[yield.Name]
		for _, fact := range yield.Facts {
			e.SourceValue.Facts[fact.Name] = fact.Fields
		}
		all = append(all, e)
	}
	return all
}

// witness is current testimony, with the canonical value of each fact that its result has.
type witness struct {
	Evidence
	values map[string][]byte
}

func newWitness(e Evidence) witness {
	w := witness{Evidence: e, values: map[string][]byte{}}
	// Examine has decoded this result before.
	result, _ := canon.Decode(e.Content)
	for fact, fields := range e.SourceValue.Facts {
		if value, _ := canon.Get(result, fields); value != nil {
			w.values[fact] = mustJSON(value)
		}
	}
	return w
}

// conflict is one fact on which two sources disagree.
type conflict struct {
	fact         string
	older, newer Evidence
}

// findConflicts compares current testimony, and returns the disagreements in a fixed order.
func findConflicts(current []Evidence) []conflict {
	var witnesses []witness
	for _, e := range current {
		witnesses = append(witnesses, newWitness(e))
	}
	slices.SortFunc(witnesses, func(a, b witness) int { return cmp.Or(cmp.Compare(a.Claim, b.Claim), cmp.Compare(a.Name, b.Name)) })
	var conflicts []conflict
	for i, older := range witnesses {
		for _, newer := range witnesses[i+1:] {
			if older.Capability == newer.Capability || len(older.Subjects.Shared(newer.Subjects)) == 0 {
				continue
			}
			for _, fact := range slices.Sorted(maps.Keys(older.values)) {
				if other, stated := newer.values[fact]; stated && !bytes.Equal(older.values[fact], other) {
					conflicts = append(conflicts, conflict{fact, older.Evidence, newer.Evidence})
				}
			}
		}
	}
	return conflicts
}

func (c conflict) subject() string { return c.older.Subjects.Shared(c.newer.Subjects).String() }

// requirements returns the two sides' evidence, and the context keys that come from it.
func (c conflict) requirements(p *pack.Pack) []string {
	names := []string{c.older.SourceValue.Evidence, c.newer.SourceValue.Evidence}
	for key, source := range p.Sources {
		if source.Kind == pack.FromEvidence && slices.Contains(names[:2], source.Name) {
			names = append(names, key)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// marker leaves the values out, since records are kept in the clear.
func (c conflict) marker(p *pack.Pack) contract.EvidenceConflict {
	return contract.EvidenceConflict{
		ConflictID:   model.Name("conflict", c.older.Name, c.older.Ref, c.newer.Name, c.newer.Ref, c.fact),
		EvidenceRefs: []string{c.older.Ref, c.newer.Ref}, Requirements: c.requirements(p),
		Status: "unresolved", Subject: c.subject(), Predicate: c.fact,
	}
}

// conflicts returns those about the call's subjects.
func (j *judge) conflicts() []conflict {
	var current []Evidence
	for _, held := range j.evidence {
		if held.SourceValue != nil && held.outdated == "" {
			current = append(current, held.Evidence)
		}
	}
	return findConflicts(current)
}

// noteConflicts records those that touch the call's requirements.
func (j *judge) noteConflicts(conflicts []conflict) {
	j.decision.Conflicts = nil
	for _, c := range conflicts {
		marker := c.marker(j.pack)
		if slices.ContainsFunc(j.decision.Requirements, func(r Requirement) bool { return slices.Contains(marker.Requirements, r.Name) }) {
			j.decision.Conflicts = append(j.decision.Conflicts, marker)
		}
	}
}

// contest refuses a requirement whose evidence is one side of a conflict.
func (j *judge) contest(requirement Requirement, conflicts []conflict) *finding {
	for _, c := range conflicts {
		if !slices.Contains(c.requirements(j.pack), requirement.Name) {
			continue
		}
		return refuse(CodeEvidenceConflict, requirement.Rule, "The evidence %s is disputed: about %s, the %s of %s is not the %s of %s.",
			requirement.Name, c.subject(), c.older.pathOf(c.fact), c.older.Capability, c.newer.pathOf(c.fact), c.newer.Capability).
			fix("Call %s and %s again for %s, and repeat this call once they agree. If they still differ, do not choose between them: tell the user.",
				c.older.Capability, c.newer.Capability, c.subject())
	}
	return nil
}

func (e Evidence) pathOf(fact string) string {
	return pack.Path{Root: pack.RootResult, Fields: e.SourceValue.Facts[fact]}.String()
}
