package authorize

import (
	"slices"
	"strings"
)

// WithoutPersonalData returns a request whose call was erased, with only what signed entries also hold.
// Its digests and votes stay, so a denial still refuses the action.
func (a Approval) WithoutPersonalData() Approval {
	a = a.withoutUsernames()
	a.Votes = slices.Clone(a.Votes)
	for i := range a.Votes {
		a.Votes[i].Reason = ""
	}
	return a
}

// withoutUsernames drops the names that came from the requester's token.
func (a Approval) withoutUsernames() Approval {
	a.Barred = slices.DeleteFunc(slices.Clone(a.Barred), func(name string) bool { return !strings.HasPrefix(name, "system:serviceaccount:") })
	return a
}

// ForStorage returns the judgement as its payload holds it. The requests among its facts may be other
// users', whose erasure would not reach this payload, so their names are left out. No decision reads them.
func (j Judgement) ForStorage() Judgement {
	j.Facts.Approvals = slices.Clone(j.Facts.Approvals)
	for i, approval := range j.Facts.Approvals {
		j.Facts.Approvals[i] = approval.withoutUsernames()
	}
	return j
}
