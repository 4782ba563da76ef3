package compile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/collate"
	"golang.org/x/text/language"

	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/contract"
)

// sources is Deps, checked and repaired.
type sources struct {
	evidence  []candidate
	conflicts []contract.EvidenceConflict
	memory    []Memory
	warnings  []string
}

type candidate struct {
	contract.EvidenceManifestEntry
	content string
	// omitted says that its block did not fit the budget.
	omitted bool
}

func (d Deps) normalize() (*sources, error) {
	s := &sources{}
	var faults contract.Faults
	for i, item := range d.Evidence {
		faults = append(faults, s.addEvidence(i, item).Under(fmt.Sprintf("deps.evidence[%d]", i))...)
	}
	ids := map[string]bool{}
	for i, conflict := range d.EvidenceConflicts {
		path := fmt.Sprintf("deps.evidence_conflicts[%d]", i)
		if conflict.ConflictID == "" || ids[conflict.ConflictID] {
			faults.Addf(path+".conflict_id", "must be unique and not empty")
		}
		ids[conflict.ConflictID] = true
		faults = append(faults, s.addConflict(conflict).Under(path)...)
	}
	for i, item := range d.PromotedMemory {
		faults = append(faults, s.addMemory(i, item).Under(fmt.Sprintf("deps.promoted_memory[%d]", i))...)
	}
	if len(faults) > 0 {
		return nil, faults
	}
	if len(s.conflicts) > 1 {
		collator := collate.New(language.Und)
		slices.SortStableFunc(s.conflicts, func(a, b contract.EvidenceConflict) int {
			return collator.CompareString(a.ConflictID, b.ConflictID)
		})
	}
	return s, nil
}

func (s *sources) addEvidence(i int, item Evidence) contract.Faults {
	c := candidate{content: *cmp.Or(item.Content, &item.EvidenceRef)}
	c.EvidenceManifestEntry = contract.EvidenceManifestEntry{
		EvidenceRef:          cmp.Or(item.EvidenceRef, fmt.Sprintf("invalid:evidence:%d", i)),
		SourceID:             cmp.Or(item.SourceID, "unspecified"),
		Hash:                 canon.DigestText(c.content),
		Integrity:            contract.IntegrityUntrusted,
		Freshness:            knownFreshness(item.Freshness),
		InstructionTreatment: contract.TreatmentDataOnly,
		Satisfies:            distinct(item.Satisfies),
		ObservedAt:           item.ObservedAt,
		ValidUntil:           item.ValidUntil,
	}
	if item.Integrity == contract.IntegrityVerified {
		c.Integrity = contract.IntegrityVerified
	}
	s.evidence = append(s.evidence, c)
	s.warn(evidenceBlockID(i), item.bare,
		repair{"evidence_ref", c.EvidenceRef != item.EvidenceRef}, repair{"source_id", c.SourceID != item.SourceID},
		repair{"content", item.Content == nil}, repair{"integrity", c.Integrity != item.Integrity},
		repair{"freshness", c.Freshness != item.Freshness})
	return checkHash(item.Hash, c.Hash)
}

func (s *sources) addMemory(i int, item Memory) contract.Faults {
	hash := canon.DigestText(item.Content)
	m := item
	m.MemoryRef = cmp.Or(item.MemoryRef, fmt.Sprintf("invalid:memory:%d:%s", i, hash))
	m.Freshness = knownFreshness(item.Freshness)
	if m.SourceRefs = distinct(item.SourceRefs); len(m.SourceRefs) == 0 {
		m.SourceRefs = []string{m.MemoryRef}
	}
	s.memory = append(s.memory, m)
	s.warn(memoryBlockID(i), item.bare,
		repair{"memory_ref", m.MemoryRef != item.MemoryRef}, repair{"source_refs", len(item.SourceRefs) == 0},
		repair{"freshness", m.Freshness != item.Freshness})
	return checkHash(item.Hash, hash)
}

func (s *sources) addConflict(c contract.EvidenceConflict) contract.Faults {
	var faults contract.Faults
	if c.EvidenceRefs = distinctNames(c.EvidenceRefs); len(c.EvidenceRefs) < 2 {
		faults.Addf("evidence_refs", "must name at least two different pieces of evidence")
	}
	if c.Requirements = distinctNames(c.Requirements); len(c.Requirements) == 0 {
		faults.Addf("requirements", "must name at least one requirement")
	}
	switch {
	case c.Status != "resolved" && c.Status != "unresolved":
		faults.Addf("status", "must be resolved or unresolved, not %q", c.Status)
	case (c.Status == "resolved") != (c.Resolution != nil):
		faults.Addf("resolution", "must be there if the status is resolved, and only then")
	case c.Resolution != nil:
		selected, refs := distinctNames(c.Resolution.SelectedEvidenceRefs), setOf(c.EvidenceRefs)
		c.Resolution = &contract.Resolution{ResolutionRef: c.Resolution.ResolutionRef, SelectedEvidenceRefs: selected}
		if c.Resolution.ResolutionRef == "" {
			faults.Addf("resolution.resolution_ref", "must not be empty")
		}
		if len(selected) == 0 || slices.ContainsFunc(selected, func(ref string) bool { return !refs[ref] }) {
			faults.Addf("resolution.selected_evidence_refs", "must be one or more of the conflict's evidence_refs")
		}
	}
	s.conflicts = append(s.conflicts, c)
	return faults
}

func knownFreshness(label string) string {
	if label == contract.FreshnessCurrent || label == contract.FreshnessStale {
		return label
	}
	return contract.FreshnessUnknown
}

func checkHash(supplied *string, actual string) contract.Faults {
	if supplied == nil || *supplied == actual {
		return nil
	}
	return contract.Faults{{Path: "hash", Message: "is not that of the content, which is " + actual}}
}

type repair struct {
	field string
	made  bool
}

// warn adds one warning for an item that had to be repaired.
func (s *sources) warn(blockID string, bare bool, repairs ...repair) {
	var fields []string
	for _, r := range repairs {
		if r.made {
			fields = append(fields, r.field)
		}
	}
	switch {
	case bare:
		s.warnings = append(s.warnings, blockID+" is a bare string, so nothing is known of its source or age.")
	case len(fields) > 0:
		s.warnings = append(s.warnings, blockID+" had missing or unknown values, now replaced: "+strings.Join(fields, ", ")+".")
	}
}

func (s *sources) markOmitted(blockIDs []string) {
	dropped := setOf(blockIDs)
	for i := range s.evidence {
		s.evidence[i].omitted = dropped[evidenceBlockID(i)]
	}
}

func (s *sources) evidenceManifest() []contract.EvidenceManifestEntry {
	var entries []contract.EvidenceManifestEntry
	for _, c := range s.evidence {
		if !c.omitted {
			entries = append(entries, c.EvidenceManifestEntry)
		}
	}
	return entries
}
