package authorize

import (
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
)

// GroupBy says which of a user's calls share a run, when they name none. With no user, a tool that ties
// the run is a login, and one client's login must not serve another. So the default is then the session.
func GroupBy(p *pack.Pack, user *spec.User) spec.GroupBy {
	if by := p.Spec.Runs.GroupBy; by != "" {
		return by
	}
	if user == nil && len(p.Logins()) > 0 {
		return spec.GroupBySession
	}
	return spec.GroupByUser
}

// WallClock is how long a pack's runs last, unless their agent asks for less.
func WallClock(p *pack.Pack) time.Duration { return newBudget(p.Spec.Runs.Budget).WallClock }

// ServesGroup reports whether a group's calls still join this run. A wait for an approver extends a run
// only while it has budget left, so that one call's wait never keeps others refused.
func ServesGroup(r *model.Run, p model.Progress, now time.Time) bool {
	spent := checkBudget(r.Budget, p, 1) != nil || p.Calls >= pack.MaxCalls
	return r.State(p, now) == model.RunOpen && (!spent || now.Before(r.RenewsAt()))
}

// CarryOver returns what a run under a pack takes over from the run that it replaces: its ties, and
// what it had been shown. A tie that the pack takes from the user's token is the token's to give.
func CarryOver(p model.Progress, under *pack.Pack) model.Progress {
	inherited := model.Progress{}.Exposed(p.Exposure())
	for kind, id := range p.Subjects {
		if under.Ties[kind].Kind != pack.FromToken {
			inherited.Subjects = inherited.Subjects.With(model.Subjects{kind: id})
		}
	}
	return inherited
}
