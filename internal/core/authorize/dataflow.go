package authorize

import (
	"cmp"
	"slices"

	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
)

// ClassOf returns the class of a tool's results.
func ClassOf(tool *pack.Pinned) (class string) {
	for _, risk := range tool.Risks() {
		class = model.HigherClass(class, risk.DataScope)
	}
	return class
}

// afterReading returns the progress of a run that has been shown a tool's result.
func afterReading(p model.Progress, under *pack.Pack, tool *pack.Pinned) model.Progress {
	if len(under.Spec.DataFlow) > 0 {
		p.Read = model.HigherClass(p.Read, ClassOf(tool))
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
		if model.ClassRank(clearance.Class) > model.ClassRank(j.Progress.Read) {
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
