package authorize

import (
	"slices"

	"github.com/writ-dev/writ/api/spec"
)

// FindGate returns the one ApprovalGate with this id, or says why nobody can approve under it.
func FindGate(gates []spec.Gate, id, role string) (spec.Gate, *spec.Reason) {
	gate, found := findGate(gates, id, role)
	return gate, found.because()
}

func findGate(gates []spec.Gate, id, role string) (spec.Gate, *finding) {
	matching := slices.DeleteFunc(slices.Clone(gates), func(gate spec.Gate) bool { return gate.ID != id })
	switch {
	case len(matching) == 0:
		return spec.Gate{}, find(spec.Fail, CodeGateUnavailable, id, "No ApprovalGate has the id %s.", id).
			fix("An admin must apply one with that spec.id and the role %s.", role)
	case len(matching) > 1:
		return spec.Gate{}, find(spec.Fail, CodeGateUnavailable, id, "%d ApprovalGates have the id %s.", len(matching), id).
			fix("An admin must delete all but one.")
	case matching[0].Role != role:
		return spec.Gate{}, find(spec.Fail, CodeGateUnavailable, id, "The ApprovalGate %s has the role %s, and the pack requires %s.",
			id, matching[0].Role, role).fix("An admin must correct its spec.role.")
	}
	return matching[0], nil
}
