package pack

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/writ-dev/writ/api/spec"
)

// loadControls checks what a pack says of review, delegation, mandates, relationships and data flow.
func (l *loader) loadControls() {
	l.checkGate("escalationGate", l.Spec.EscalationGate)
	for _, id := range slices.Sorted(maps.Keys(l.Tools)) {
		l.checkReview(l.Tools[id])
		l.checkRelationships(l.Tools[id])
	}
	if delegation := l.Spec.Delegation; delegation != nil {
		if len(delegation.ServiceAccounts) == 0 {
			l.faults.Addf("delegation.serviceAccounts", "is empty; list the agents that may be given a child run")
		}
		if depth := delegation.Depth(); depth < 1 || depth > 15 {
			l.faults.Addf("delegation.maxDepth", "must be from 1 to 15")
		}
	}
	if precedents := l.Spec.Precedents; precedents != nil && (precedents.EffectiveLimit() < 1 || precedents.EffectiveLimit() > 20) {
		l.faults.Addf("precedents.limit", "must be from 1 to 20")
	}
	if mandates := l.Spec.Runs.Mandates; mandates != nil {
		checkDuration(&l.faults, "runs.mandates.maxLifetime", mandates.MaxLifetime)
		if len(mandates.Capabilities) == 0 {
			l.faults.Addf("runs.mandates.capabilities", "is empty; list those that may be granted")
		}
		for i, id := range mandates.Capabilities {
			path := fmt.Sprintf("runs.mandates.capabilities[%d]", i)
			if tool := l.tool(path, id); tool != nil && tool.ID != id {
				l.faults.Addf(path, "a mandate names a tool by its id; write %s", tool.ID)
			}
		}
	}
	classes := uniqueIDs{}
	for i, clearance := range l.Spec.DataFlow {
		path := fmt.Sprintf("dataFlow[%d]", i)
		checkEnum(&l.faults, path+".class", clearance.Class, spec.DataClasses()...)
		classes.add(&l.faults, path+".class", clearance.Class)
		if len(clearance.Recipients)+len(clearance.Processors)+len(clearance.Regions) == 0 {
			l.faults.Addf(path, "clears every destination; list recipients, processors or regions")
		}
	}
}

func (l *loader) checkReview(tool *Tool) {
	binding := tool.Binding
	l.checkGate(binding.path+".reviewGate", binding.ReviewGate)
	if binding.ReviewGate != "" && len(binding.Evidence) > 0 {
		l.faults.Addf(binding.path+".reviewGate", "holds the result, so it can give no evidence; remove one of the two")
	}
	if binding.Executes && !tool.IsWrite() {
		l.faults.Addf(binding.path+".onApproval", "%s is a read, whose result would reach nobody; remove it", tool.ID)
	}
}

func (l *loader) checkRelationships(tool *Tool) {
	for i, relationship := range tool.Binding.Relationships {
		path := fmt.Sprintf("%s.relationships[%d]", tool.Binding.path, i)
		if types := l.Doc.IntelligenceRefs.Ontology.RelationshipTypes; !slices.Contains(types, relationship.Name) {
			l.faults.Addf(path+".name", "%q is not among the ontology's relationship_types %v", relationship.Name, types)
		}
		yielders := l.Yielders(relationship.Evidence)
		if !tool.IsWrite() || len(yielders) == 0 || relationship.From == relationship.To {
			l.faults.Addf(path, "needs a write, two types of subject, and evidence that a binding yields")
		}
		for _, kind := range []string{relationship.From, relationship.To} {
			l.requireSubject(path, tool, kind)
			for _, yielder := range yielders {
				if !yielder.Binding.HasSubject(kind) {
					l.faults.Addf(path+".evidence", "%s yields it with no %s, so it cannot show this; add that to its subjects",
						yielder.ID, kind)
				}
			}
		}
	}
}

// findUndeclaredSubjects reports the subject types that are not among the document's identity namespaces, if it lists any.
func (l *loader) findUndeclaredSubjects(tool *Tool) {
	namespaces := l.Doc.IntelligenceRefs.IdentityLayer.CEIDNamespaces
	for _, subject := range tool.Binding.Subjects {
		if len(namespaces) > 0 && !slices.Contains(namespaces, subject.Name) {
			l.Gaps.Addf(tool.Binding.path+".subjects."+subject.Name,
				"is not among the document's identity namespaces %v; "+
					"add it to intelligence_refs.identity_layer.ceid_namespaces", namespaces)
		}
	}
}

// Executes reports whether any write is carried out on approval.
func (p *Pack) Executes() bool {
	return slices.ContainsFunc(p.Spec.Bindings, func(binding spec.Binding) bool { return binding.OnApproval == spec.OnApprovalExecute })
}

// MayExecute reports whether a gateway may call a tool without the agent: to carry out an approved write, or to refresh
// its evidence.
func (p *Pack) MayExecute(tool *Tool) bool {
	return tool.Binding.Executes || (!tool.IsWrite() && len(tool.Binding.Evidence)+len(tool.Policy.Reads) > 0 && p.Executes())
}

// TokenExchangeConflict returns the message for a tool that uses token exchange and that a gateway may call without the
// agent.
func TokenExchangeConflict(id string) string {
	return id + " exchanges the user's token, which is never stored, so onApproval: Execute could not call it; " +
		"use another credential, or Wait"
}

var profileRef = regexp.MustCompile(`^[A-Za-z0-9._-]{1,128}@[0-9][A-Za-z0-9.]{0,31}$`)

// checkProfiles checks only the syntax. Whether a profile is known depends on the manager's version, not on the pack.
func (l *loader) checkProfiles() {
	seen := uniqueIDs{}
	for i, ref := range l.Spec.Profiles {
		if path := fmt.Sprintf("profiles[%d]", i); profileRef.MatchString(ref) {
			seen.add(&l.faults, path, ref)
		} else {
			l.faults.Addf(path, "%q is not a profile at one exact version, such as contextos.enterprise@1", ref)
		}
	}
}
