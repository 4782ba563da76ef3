package authorize

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
)

const (
	// AnySubject is the key under which the newest evidence of a name is kept, whatever it is about.
	AnySubject = "*"
	// foreign is the name of a mark on subjects that turned out to belong to
	// someone else. No pack can use it, since evidence needs a name.
	foreign = ""
)

// Evidence is what one result established, or failed to.
type Evidence struct {
	Name string `json:"name"`
	// Met is false for a result that proves nothing, yet displaces older evidence.
	Met        bool   `json:"met"`
	Ref        string `json:"ref"`
	Capability string `json:"capability"`
	// Claim and Entry are the places of the call and of its result in the run's chain.
	Claim int64 `json:"claim"`
	Entry int64 `json:"entry"`

	Subjects model.Subjects `json:"subjects,omitempty"`
	// Asked are those of the subjects that the call named.
	Asked      model.Subjects   `json:"asked,omitempty"`
	Versions   map[string]int64 `json:"versions,omitempty"`
	ObservedAt time.Time        `json:"observed_at"`
	ValidUntil time.Time        `json:"valid_until,omitzero"`
	// Hash digests the part of the content that an approval binds.
	Hash        string       `json:"hash,omitempty"`
	SourceValue *SourceValue `json:"testimony,omitempty"`
	// Content is the result. It is stored once, at Entry.
	Content json.RawMessage `json:"-"`
}

// Keys returns what the evidence is found under.
func (e Evidence) Keys() []string {
	keys := append(e.Subjects.IDs(), AnySubject)
	if len(e.Asked) > 1 {
		keys = append(keys, e.Asked.String())
	}
	return keys
}

// standing is evidence about the call's subjects, with why it is out of date if it is.
type standing struct {
	Evidence
	outdated string
	value    any
}

func (s standing) current() bool { return s.Met && s.outdated == "" }

// saidNo reports whether the tool answered, and the evidence's when did not hold. A call that failed says nothing.
func (e Evidence) saidNo() bool { return !e.Met && !e.ValidUntil.IsZero() }

// selectEvidence keeps the newest evidence of each name that is about the call's subjects.
func (j *judge) selectEvidence() *finding {
	j.evidence = map[string]standing{}
	about := j.about()
	for _, e := range j.facts.Evidence {
		if e.Name == foreign {
			if len(j.subjects.Shared(e.Subjects)) == len(e.Subjects) {
				return j.refuseForeign(e)
			}
		} else if len(about.Shared(e.Subjects)) > 0 && e.Claim > j.evidence[e.Name].Claim {
			j.evidence[e.Name] = standing{Evidence: e, outdated: j.outdated(e)}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(j.evidence)) {
		if held := j.evidence[name]; held.current() && len(held.Content) > 0 {
			var err error
			if held.value, err = canon.Decode(held.Content); err != nil {
				return policyError(name, err)
			}
			j.evidence[name] = held
		}
	}
	return nil
}

func (j *judge) outdated(e Evidence) string {
	if !j.Now.Before(e.ValidUntil) {
		return "it is older than " + e.ValidUntil.Sub(e.ObservedAt).String()
	}
	if j.isOnlyALogin(e) {
		return ""
	}
	// Where the call names a subject of the evidence, a change to some other thing of the run's is beside the point.
	shared := j.subjects.Shared(e.Subjects)
	if len(shared) == 0 {
		shared = j.about().Shared(e.Subjects)
	}
	for _, id := range shared.IDs() {
		if e.Versions[id] != j.facts.Subjects[id].Version {
			return "a write has changed " + id + " since"
		}
	}
	return ""
}

// isOnlyALogin reports whether evidence bears on the call only by saying whom the run is for, which no write changes.
func (j *judge) isOnlyALogin(e Evidence) bool {
	if !j.since(revisionSafeDefaults) || j.tool == nil || len(j.named.Shared(e.Subjects)) > 0 || slices.Contains(j.pack.Consulted(j.tool.ID), e.Name) {
		return false
	}
	return slices.Contains(j.pack.Logins(), e.Name)
}

func (a *Action) decisionSpec() *pack.DecisionRules {
	if a.stated != nil {
		return a.stated
	}
	return a.tool.Binding.Decision
}

// requirements lists what a write needs: its decision's evidence, then that of its active rules.
func (j *judge) requirements() []Requirement {
	var required []Requirement
	add := func(rule string, names []string) {
		for _, name := range names {
			if !slices.ContainsFunc(required, func(r Requirement) bool { return r.Name == name }) {
				required = append(required, Requirement{Name: name, Rule: rule})
			}
		}
	}
	if decision := j.decisionSpec(); decision != nil {
		add(decision.DecisionKey, decision.RequiredEvidence)
	}
	if j.tool != nil {
		for _, relationship := range j.tool.Binding.Relationships {
			add(relationship.Name, []string{relationship.Evidence})
		}
	}
	for _, rule := range j.active {
		add(rule.RuleID, rule.branch.Requires)
	}
	if !j.since(revisionSafeDefaults) {
		add(regoRule, j.spent())
	}
	return required
}

func (j *judge) checkEvidence() *finding {
	var found *finding
	if j.decisionSpec() != nil || j.tool.IsWrite() {
		j.decision.Requirements = j.requirements()
	}
	conflicts := j.conflicts()
	j.noteConflicts(conflicts)
	for i := range j.decision.Requirements {
		requirement := &j.decision.Requirements[i]
		unmet := j.meet(requirement)
		if disputed := j.contest(*requirement, conflicts); disputed != nil {
			if unmet == nil {
				requirement.Ref = ""
			}
			unmet = disputed
		}
		requirement.Met = unmet == nil
		if found == nil {
			found = unmet
		}
	}
	j.snapshot()
	return found
}

func (j *judge) meet(requirement *Requirement) *finding {
	name := requirement.Name
	if source, isKey := j.pack.Sources[name]; isKey {
		if j.context[name] == true && (source.Kind == pack.FromToken || source.Kind == pack.FromEvidence) {
			return nil
		}
		return refuse(CodeEvidenceMissing, requirement.Rule, "%s must be verified as true, and is not.", name).
			fix("%s", howToEstablish(j.pack, name)).reading(name)
	}
	return j.meetEvidence(requirement)
}

func (j *judge) meetEvidence(requirement *Requirement) *finding {
	name := requirement.Name
	held, isHeld := j.evidence[name]
	forSubjects := j.forSubjects(j.pack.Yielders(name))
	lookUp := "Call " + yielders(j.pack, name) + forSubjects
	switch {
	case held.current():
		requirement.Ref = held.Ref
		return nil
	case held.Met, held.saidNo() && held.outdated != "":
		requirement.Ref = held.Ref
		return refuse(CodeEvidenceStale, requirement.Rule, "The evidence %s is out of date: %s.", name, held.outdated).
			fix("%s again, check what it says, then repeat this call.", lookUp)
	case isHeld:
		return refuse(CodeEvidenceNotMet, requirement.Rule, "The latest result of %s%s does not establish %s.",
			held.Capability, forSubjects, name).fix("Tell the user. If things have changed: %s again, then repeat this call.", lookUp)
	}
	for _, other := range j.facts.Evidence {
		if other.Name == name && other.Met {
			return refuse(CodeEvidenceMismatch, requirement.Rule, "The evidence %s is about %s, and this call is about %s.",
				name, j.describeOther(other.Subjects, "something else"), j.topic()).fix("%s, then repeat this call.", lookUp)
		}
	}
	return refuse(CodeEvidenceMissing, requirement.Rule, "%s needs the evidence %s, and this run has none.", cmp.Or(j.Call.Capability, requirement.Rule), name).
		fix("%s first, then repeat this call.", lookUp)
}

func (j *judge) refuseForeign(e Evidence) *finding {
	tied := j.Run.Tied(j.Progress)
	own := j.describeOther(tied, "this run's "+strings.Join(slices.Sorted(maps.Keys(tied)), " and "))
	return refuse(CodeSubjectOutOfScope, "runs.subjects", "%s does not belong to %s.", e.Subjects, own).fix("Act only on what does.")
}

// describeOther refers to subjects that the call did not name.
// Their ids are left out, since callers may share a run or an owner.
func (j *judge) describeOther(subjects model.Subjects, unnamed string) string {
	if j.since(revisionSafeDefaults) {
		return unnamed
	}
	return subjects.String()
}

func (j *judge) topic() string {
	if len(j.about()) == 0 && j.since(revisionSafeDefaults) {
		return "no subject"
	}
	return j.topicSubjects().String()
}

func (j *judge) topicSubjects() model.Subjects {
	if len(j.subjects) > 0 {
		return j.subjects
	}
	return j.about()
}

// forSubjects returns " for " and those of the call's subjects that some tools take as arguments, or nothing if they take none.
func (j *judge) forSubjects(tools []*pack.Tool) string {
	if !j.since(revisionSafeDefaults) {
		return " for " + j.topic()
	}
	taken, topic := model.Subjects{}, j.topicSubjects()
	for _, tool := range tools {
		for _, subject := range tool.Binding.Subjects {
			if id, named := topic[subject.Name]; named && subject.Root == pack.RootArgs {
				taken[subject.Name] = id
			}
		}
	}
	if len(taken) == 0 {
		return ""
	}
	return " for " + taken.String()
}

// snapshot notes the evidence that an approver is shown. An approval binds that which meets requirements or gives context.
func (j *judge) snapshot() {
	hashes := map[string]string{}
	rely := func(name string) {
		if held := j.evidence[name]; held.current() {
			hashes[name] = held.Hash
			j.decision.Evidence = append(j.decision.Evidence, held.Ref)
		}
	}
	for _, requirement := range j.decision.Requirements {
		rely(requirement.Name)
	}
	for _, source := range j.pack.Sources {
		if source.Kind == pack.FromEvidence {
			rely(source.Name)
		}
	}
	j.decision.Evidence = append(j.decision.Evidence, j.readByRego()...)
	slices.Sort(j.decision.Evidence)
	j.decision.Evidence = slices.Compact(j.decision.Evidence)
	j.decision.Snapshot = canon.DigestText(string(mustJSON(hashes)))
}

// readByRego returns the Refs of the evidence by which Rego judged a write, or a read that it had something to say about.
func (j *judge) readByRego() (refs []string) {
	fired := slices.ContainsFunc(j.decision.Rules, func(rule RuleOutcome) bool { return rule.Bundle == BundleRego })
	if j.pack.Rego == nil || (!j.decision.Write && !fired) || !j.since(revisionSafeDefaults) {
		return nil
	}
	for name, held := range j.evidence {
		if held.current() && j.pack.Rego.ReadsEvidence(name) {
			refs = append(refs, held.Ref)
		}
	}
	return refs
}

func yielders(p *pack.Pack, evidence string) string { return toolIDs(p.Yielders(evidence)) }

func toolIDs(tools []*pack.Tool) string {
	var ids []string
	for _, tool := range tools {
		ids = append(ids, tool.ID)
	}
	return strings.Join(ids, " or ")
}
