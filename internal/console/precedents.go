package console

import (
	"slices"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/api/spec"
)

// maxPrecedents keeps a request's buttons within reach on a phone.
const maxPrecedents = 3

type precedent struct {
	ledgerv1.Precedent
	State badge
}

type precedents struct {
	Items []precedent
	// Read is false if they could not be.
	Read, Linked bool
}

// precedents leaves out calls that only went for review, since they say nothing of how to answer.
func (v *visit) precedents(decision string) precedents {
	var found ledgerv1.Precedents
	shown := precedents{Linked: v.rights.may("get", "decisions")}
	shown.Read = v.has("precedents", v.get(v.ctx(), &found, "decisions", decision, "precedents"))
	for _, p := range found.Precedents {
		switch {
		case slices.ContainsFunc(p.Gates, func(votes ledgerv1.GateVotes) bool { return votes.Denied > 0 }):
			shown.Items = append(shown.Items, precedent{p, badge{"Denied", "bad"}})
		case p.Verdict != string(spec.Pending):
			shown.Items = append(shown.Items, precedent{p, verdictOf(p.Verdict, p.Outcome)})
		}
	}
	shown.Items = shown.Items[:min(len(shown.Items), maxPrecedents)]
	return shown
}
