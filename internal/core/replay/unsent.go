package replay

import (
	"slices"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
)

// unsent is a call that was held back, and that the candidate may let through. Its result was
// never recorded, so nobody can say what the candidate makes of later calls that rest on it.
type unsent struct {
	tool     *pack.Pinned
	subjects model.Subjects
}

// noteUnsent remembers a call that the candidate may let through, until a real result takes its place.
func (w *walk) noteUnsent(call authorize.DecisionPayload, change Pattern, wasSent bool) {
	tool, subjects := w.Candidate.Tool(call.Request.Call.Capability), call.Decision.Subjects
	if tool == nil || len(tool.Binding.Evidence) == 0 {
		return
	}
	unblocked := !wasSent && (change.Kind == Loosened || change.Kind == Missing)
	if wasSent || unblocked {
		w.unsent = slices.DeleteFunc(w.unsent, func(u unsent) bool { return u.tool == tool && u.subjects.String() == subjects.String() })
	}
	if unblocked {
		w.unsent = append(w.unsent, unsent{tool, subjects})
	}
}

// awaited returns a tool whose unrecorded result could change what the candidate makes of a call, or nil.
func (w *walk) awaited(decision authorize.Decision) *pack.Pinned {
	for _, u := range w.unsent {
		if isAboutOthers(u.subjects, decision.Subjects) {
			continue
		}
		for _, yield := range u.tool.Binding.Evidence {
			if restsOn(w.Candidate.Pack, decision, yield.Name) {
				return u.tool
			}
		}
	}
	return nil
}

func isAboutOthers(a, b model.Subjects) bool {
	for kind, id := range a {
		if theirs, named := b[kind]; named && theirs != id {
			return true
		}
	}
	return false
}

// restsOn reports whether some evidence could lift what holds a call back.
func restsOn(p *pack.Pack, decision authorize.Decision, evidence string) bool {
	if decision.Reason == nil {
		return false
	}
	gives := func(source pack.Source) bool { return source.Kind == pack.FromEvidence && source.Name == evidence }
	switch decision.Reason.Code {
	case authorize.CodeSubjectOutOfScope:
		for kind := range decision.Subjects {
			if gives(p.Ties[kind]) {
				return true
			}
		}
	case authorize.CodePolicyDenied, authorize.CodeNoAllowingRule, authorize.CodeProhibited, authorize.CodeGuardrailDenied,
		authorize.CodeNotEligible, authorize.CodeEscalation, authorize.CodeContextNotVerified, authorize.CodeGateUnavailable:
		if len(p.KeysFrom(map[string]bool{evidence: true})) > 0 || (p.Rego != nil && p.Rego.ReadsEvidence(evidence)) {
			return true
		}
	}
	return slices.ContainsFunc(decision.Requirements, func(r authorize.Requirement) bool {
		return !r.Met && (r.Name == evidence || gives(p.Sources[r.Name]))
	})
}
