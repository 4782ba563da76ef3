package authorize

import (
	"encoding/json"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
)

// OwnerFor returns the owner that a workload and a user make under a pack.
func OwnerFor(o model.Owner, p *pack.Pack, user *spec.User) model.Owner {
	o.Issuer, o.User, o.Subjects = "", "", nil
	if user == nil {
		return o
	}
	o.Issuer, o.User = user.Issuer, user.ID
	for kind, source := range p.Ties {
		if source.Kind == pack.FromToken {
			value, _ := canon.Decode(user.Claims[source.Name])
			if id, ok := subjectID(value); ok {
				o.Subjects = o.Subjects.With(model.Subjects{kind: id})
			}
		}
	}
	return o
}

// Opening is the part of a run that is kept as an erasable payload.
type Opening struct {
	User    *spec.User `json:"user,omitempty"`
	Message string     `json:"message,omitempty"`
	// Stated is the context as the agent gave it. Only keys whose source is the caller count.
	Stated map[string]json.RawMessage `json:"stated,omitempty"`
	// Calls are all that a run which executes an approval may make.
	Calls []Call `json:"calls,omitempty"`
}

// Ended says why the run can do no more, or returns nil.
func Ended(r *model.Run, p model.Progress, now time.Time) *spec.Reason {
	return checkEnded(r, p, now).because()
}

func checkEnded(r *model.Run, p model.Progress, now time.Time) *finding {
	const fix = "Open a new run; its approvals and operations carry over."
	if r.Grant != nil && r.State(p, now) != model.RunOpen {
		return find(spec.Fail, "run_"+r.State(p, now), "grant", "Run %s is %s, and with it the authority that it was given.", r.ID, r.State(p, now)).
			fix("Stop, and do not look for another way.")
	}
	switch r.State(p, now) {
	case model.RunClosed:
		return find(spec.Fail, CodeRunClosed, "", "Run %s is closed.", r.ID).fix(fix)
	case model.RunExpired:
		return find(spec.Fail, CodeRunExpired, "wall_clock_ms", "Run %s has used its %s.", r.ID, r.Budget.WallClock).fix(fix)
	}
	return nil
}
