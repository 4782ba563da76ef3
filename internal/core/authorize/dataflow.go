package authorize

import (
	"cmp"
	"slices"

	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/redact"
)

// ClassOf returns the class of a tool's results.
func ClassOf(tool *pack.Pinned) (class string) {
	for _, risk := range tool.Risks() {
		class = model.HigherClass(class, risk.DataScope)
	}
	return class
}

// afterReading returns the progress of a run that has been shown a tool's result.
func afterReading(p model.Progress, under *pack.Pack, tool *pack.Pinned, redacted bool) model.Progress {
	if len(under.Spec.DataFlow) > 0 {
		p.Read = model.HigherClass(p.Read, ClassOf(tool))
	}
	p.Redacted = p.Redacted || redacted
	return p
}

// checkFlow refuses a destination that is not cleared for all the data that the run has read. It checks reads too,
// because their arguments can carry data.
func (ev *evaluator) checkFlow() *rejection {
	to, who := ev.tool.Capability.Spec.Destination, "This run"
	if ev.since(revisionSafeDefaults) {
		who = "This run, or another of the same user in this pod,"
	}
	for _, clearance := range ev.pack.Spec.DataFlow {
		if model.ClassRank(clearance.Class) > model.ClassRank(ev.Progress.Read) {
			continue
		}
		for _, part := range []struct {
			name, value string
			cleared     []string
		}{
			{"recipient", to.Recipient, clearance.Recipients},
			{"processor", to.Processor, clearance.Processors},
			{"region", to.Region, clearance.Regions},
		} {
			if len(part.cleared) > 0 && !slices.Contains(part.cleared, part.value) {
				return refuse(CodeDataFlowDenied, "dataFlow."+clearance.Class,
					"%s has read %s data, and the %s of %s (%s) is not cleared for that.",
					who, ev.Progress.Read, part.name, ev.tool.ID, cmp.Or(part.value, "not declared")).fix(policyFix)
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

// checkRelationships requires evidence that names both subjects of each of the binding's relationships. It runs after
// checkEvidence.
func (ev *evaluator) checkRelationships() *rejection {
	about := ev.about()
	for _, r := range ev.tool.Binding.Relationships {
		shown := ev.evidence[r.Evidence]
		from, to := about[r.From], about[r.To]
		if from == "" || to == "" || shown.Subjects[r.From] != from || shown.Subjects[r.To] != to {
			return refuse(CodeRelationshipUnproven, r.Name, "Nothing shows that this %s is %s this %s.", r.From, r.Name, r.To).
				fix("%s", ev.unlessOnlyWrites(ev.pack, r.Evidence,
					"Establish both, call "+ev.advisedIDs(ev.pack, r.Evidence)+" for them, then repeat this call."))
		}
		ev.decision.Related = append(ev.decision.Related, Related{r.Name, r.From + ":" + from, r.To + ":" + to, shown.Ref})
	}
	return nil
}

// exposureOf returns the most sensitive data that the capabilities can return.
func exposureOf(pin *pack.Pin, capabilities []string) model.Exposure {
	most := model.Exposure{Redacted: len(pin.Pack.Redactions) > 0}
	if len(pin.Pack.Spec.DataFlow) == 0 {
		return most
	}
	for _, capability := range capabilities {
		if tool := pin.Tool(capability); tool != nil {
			most.Class = model.HigherClass(most.Class, ClassOf(tool))
		} else if capability == RecallCapability {
			most.Class = model.HighestClass()
		}
	}
	return most
}

// RecallCapability is the tool with which an agent asks for memories.
const RecallCapability = "writ.recall"

// checkMarkers refuses a write that would put a redaction's marker in place of the value that it hid.
func (a *Action) checkMarkers() *rejection {
	if !a.Progress.Redacted || !a.tool.IsWrite() {
		return nil
	}
	marker := redact.FindMarker(a.pack.Redactions, a.args)
	if marker == "" {
		return nil
	}
	return refuse(CodeRedactedArgument, "",
		"The arguments hold %s, which stands for a value that Writ hid from you. Sending it could overwrite that value.", marker).
		fix("Do not just drop it from a call that replaces a whole record or file: that erases the value too. " +
			"Use a call that changes only other parts, or tell the user that you cannot. If you only quote it in new text, reword that.")
}
