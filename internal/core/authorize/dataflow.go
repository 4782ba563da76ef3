package authorize

import (
	"cmp"
	"slices"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack"
)

func classRank(class string) int { return slices.Index(spec.DataClasses(), class) }

// HigherClass returns the more sensitive of two classes of data.
func HigherClass(a, b string) string {
	if classRank(b) > classRank(a) {
		return b
	}
	return a
}

// HighestClass is the class of data whose origin nobody followed.
func HighestClass() string {
	classes := spec.DataClasses()
	return classes[len(classes)-1]
}

// ClassOf returns the class of a tool's results.
func ClassOf(tool *pack.Pinned) (class string) {
	for _, risk := range tool.Risks() {
		class = HigherClass(class, risk.DataScope)
	}
	return class
}

// reading returns the progress of a run that has been shown a tool's result.
func (p Progress) reading(under *pack.Pack, tool *pack.Pinned) Progress {
	if len(under.Spec.DataFlow) > 0 {
		p.Read = HigherClass(p.Read, ClassOf(tool))
	}
	return p
}

// checkFlow refuses a destination that is not cleared for all that the run has read. Any call's arguments can carry it.
func (j *judge) checkFlow() *finding {
	to, who := j.tool.Capability.Spec.Destination, "This run"
	if j.since(revisionSafeDefaults) {
		who = "This run, or another of the same user in this pod,"
	}
	for _, clearance := range j.pack.Spec.DataFlow {
		if classRank(clearance.Class) > classRank(j.Progress.Read) {
			continue
		}
		for _, part := range []struct {
			name, value string
			cleared     []string
		}{{"recipient", to.Recipient, clearance.Recipients}, {"processor", to.Processor, clearance.Processors}, {"region", to.Region, clearance.Regions}} {
			if len(part.cleared) > 0 && !slices.Contains(part.cleared, part.value) {
				return refuse(CodeDataFlowDenied, "dataFlow."+clearance.Class, "%s has read %s data, and the %s of %s (%s) is not cleared for that.",
					who, j.Progress.Read, part.name, j.tool.ID, cmp.Or(part.value, "not declared")).fix(policyFix)
			}
		}
	}
	return nil
}

// Related is a relationship between two subjects, and the evidence that showed it.
type Related struct {
	Name     string `json:"name"`
	From     string `json:"from"`
	To       string `json:"to"`
	Evidence string `json:"evidence_ref"`
}

// checkRelationships follows the check of evidence, which counts only if it agrees with the call on every subject that both name.
func (j *judge) checkRelationships() *finding {
	about := j.about()
	for _, r := range j.tool.Binding.Relationships {
		shown := j.evidence[r.Evidence]
		if from, to := about[r.From], about[r.To]; from == "" || to == "" || shown.Subjects[r.From] != from || shown.Subjects[r.To] != to {
			return refuse(CodeRelationshipUnproven, r.Name, "Nothing shows that this %s is %s this %s.", r.From, r.Name, r.To).
				fix("Establish both, call %s for them, then repeat this call.", yielders(j.pack, r.Evidence))
		}
		j.decision.Related = append(j.decision.Related, Related{r.Name, r.From + ":" + about[r.From], r.To + ":" + about[r.To], shown.Ref})
	}
	return nil
}
