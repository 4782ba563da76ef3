package authorize

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
)

// SourceValue marks Evidence that records what one source said, for finding conflicts. Such evidence has a name of its
// own, so that only a newer answer from the same source replaces it. It meets no requirement.
type SourceValue struct {
	// Evidence is the name that the source yields, and Holds whether this result established it.
	Evidence string `json:"evidence"`
	Holds    bool   `json:"holds"`
	// Facts locate in the result what other sources must agree with.
	Facts map[string][]string `json:"facts"`
}

// sourceValues returns the facts in a result that other sources could contradict, even if the evidence's when does not hold.
func (o *Observation) sourceValues(state SettleState, versions map[string]int64) []Evidence {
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

// sourceFacts is a source's current evidence, with the canonical value of each fact in its result.
type sourceFacts struct {
	Evidence
	values map[string][]byte
}

func newSourceFacts(e Evidence) sourceFacts {
	w := sourceFacts{Evidence: e, values: map[string][]byte{}}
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

// findConflicts compares the sources' current values, and returns the disagreements in a fixed order.
func findConflicts(current []Evidence) []conflict {
	var sources []sourceFacts
	for _, e := range current {
		sources = append(sources, newSourceFacts(e))
	}
	slices.SortFunc(sources, func(a, b sourceFacts) int { return cmp.Or(cmp.Compare(a.Claim, b.Claim), cmp.Compare(a.Name, b.Name)) })
	var conflicts []conflict
	for i, older := range sources {
		for _, newer := range sources[i+1:] {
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

// marker returns the conflict as a record holds it. It leaves the values out, because records are not encrypted.
func (c conflict) marker(p *pack.Pack) contract.EvidenceConflict {
	return contract.EvidenceConflict{
		ConflictID:   model.Name("conflict", c.older.Name, c.older.Ref, c.newer.Name, c.newer.Ref, c.fact),
		EvidenceRefs: []string{c.older.Ref, c.newer.Ref}, Requirements: c.requirements(p),
		Status: "unresolved", Subject: c.subject(), Predicate: c.fact,
	}
}

// conflicts returns the conflicts about the call's subjects.
func (ev *evaluator) conflicts() []conflict {
	var current []Evidence
	for _, held := range ev.evidence {
		if held.SourceValue != nil && held.staleReason == "" {
			current = append(current, held.Evidence)
		}
	}
	return findConflicts(current)
}

// noteConflicts records the conflicts that affect the call's requirements.
func (ev *evaluator) noteConflicts(conflicts []conflict) {
	ev.decision.Conflicts = nil
	for _, c := range conflicts {
		marker := c.marker(ev.pack)
		if slices.ContainsFunc(marker.Requirements, func(name string) bool { return hasRequirement(ev.decision.Requirements, name) }) {
			ev.decision.Conflicts = append(ev.decision.Conflicts, marker)
		}
	}
}

// checkConflict refuses a requirement whose evidence is one side of a conflict.
func (ev *evaluator) checkConflict(requirement Requirement, conflicts []conflict) *rejection {
	for _, c := range conflicts {
		if !slices.Contains(c.requirements(ev.pack), requirement.Name) {
			continue
		}
		return refuse(CodeEvidenceConflict, requirement.Rule, "The evidence %s is disputed: about %s, the %s of %s is not the %s of %s.",
			requirement.Name, c.subject(), c.older.pathOf(c.fact), c.older.Capability, c.newer.pathOf(c.fact), c.newer.Capability).
			fix("Call %s and %s again for %s, and repeat this call once they agree. "+
				"If they still differ, do not choose between them: tell the user.",
				c.older.Capability, c.newer.Capability, c.subject())
	}
	return nil
}

func (e Evidence) pathOf(fact string) string {
	return pack.Path{Root: pack.RootResult, Fields: e.SourceValue.Facts[fact]}.String()
}

// CurrentEvidence returns the evidence that is met and current, and that no other result disputes.
func CurrentEvidence(facts Facts, now time.Time) []Evidence {
	conflicts := NewContextInputs(facts, now).conflicts
	return slices.DeleteFunc(slices.Clone(facts.Evidence), func(e Evidence) bool {
		disputed := slices.ContainsFunc(conflicts, func(c conflict) bool { return c.older.Ref == e.Ref || c.newer.Ref == e.Ref })
		return !e.Met || !e.isCurrent(facts, now) || disputed
	})
}
