package authorize

import (
	"cmp"
	"slices"

	"github.com/writ-dev/writ/internal/core/model"
)

// ForStorage returns the judgement as its payload holds it. The erasure of one user does not reach another's payloads,
// so it leaves out the names in requests, and the reasons given on other users' requests. No decision reads those.
func (j DecisionPayload) ForStorage() DecisionPayload {
	owner := j.Request.Run.Owner
	j.Facts.Approvals, j.Decision.Gates = slices.Clone(j.Facts.Approvals), slices.Clone(j.Decision.Gates)
	for i := range j.Facts.Approvals {
		request := &j.Facts.Approvals[i]
		if request.Barred = model.AgentsAmong(request.Barred); request.Requester == cmp.Or(owner.User, owner.Agent()) {
			continue
		}
		request.Votes = model.WithoutReasons(request.Votes)
		for k, gate := range j.Decision.Gates {
			if gate.Approval == request.ID {
				j.Decision.Gates[k].Votes = model.WithoutReasons(gate.Votes)
			}
		}
	}
	return j
}
