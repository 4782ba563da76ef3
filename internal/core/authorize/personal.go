package authorize

import (
	"cmp"
	"slices"
	"strings"
)

// WithoutPersonalData returns a request whose call was erased, without the names and reasons that only payloads held.
// Its digests and votes stay, so a denial still refuses the action.
func (a Approval) WithoutPersonalData() Approval {
	a.Barred, a.Votes = agentsAmong(a.Barred), withoutReasons(a.Votes)
	for i := range a.Votes {
		a.Votes[i].Aliases = nil
	}
	return a
}

// ForStorage returns the judgement as its payload holds it. The erasure of one user does not reach another's payloads,
// so it leaves out the names in requests, and the reasons given on other users' requests. No decision reads those.
func (j Judgement) ForStorage() Judgement {
	owner := j.Request.Run.Owner
	j.Facts.Approvals, j.Decision.Gates = slices.Clone(j.Facts.Approvals), slices.Clone(j.Decision.Gates)
	for i := range j.Facts.Approvals {
		request := &j.Facts.Approvals[i]
		if request.Barred = agentsAmong(request.Barred); request.Requester == cmp.Or(owner.User, owner.Agent()) {
			continue
		}
		request.Votes = withoutReasons(request.Votes)
		for k, gate := range j.Decision.Gates {
			if gate.Approval == request.ID {
				j.Decision.Gates[k].Votes = withoutReasons(gate.Votes)
			}
		}
	}
	return j
}

func agentsAmong(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.HasPrefix(name, "system:serviceaccount:") })
}

func withoutReasons(votes []Vote) []Vote {
	votes = slices.Clone(votes)
	for i := range votes {
		votes[i].Reason = ""
	}
	return votes
}
