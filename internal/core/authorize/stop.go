package authorize

import (
	"cmp"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/model"
)

func checkStopped(r *model.Run, stops []model.Stop) *finding {
	for _, stop := range stops {
		if scope, name := stop.Covers(); scope == model.StopRevocation {
			return refuse(CodeRevoked, model.StopMandate, "The mandate %s was revoked at %s.", name, stop.At.Format(time.RFC3339)).
				fix("Stop, and do not look for another way.")
		} else if scope != model.StopPin {
			return find(spec.Hold, CodeStopped, scope, "An operator stopped this %s at %s.", scope, stop.At.Format(time.RFC3339)).
				fix("This is not a denial. Do not look for another way; tell the user that it is on hold.")
		}
	}
	if len(stops) == 0 {
		return nil
	}
	return find(spec.Fail, CodeStopped, model.StopPin, "This run's pin of %s was withdrawn at %s.", r.Pack, stops[0].At.Format(time.RFC3339)).
		fix("This is not a denial. Open a new run, which gets the pin that serves now.")
}

func (j *judge) checkStops() *finding {
	return cmp.Or(checkStopped(j.Run, j.facts.Stops), orphaned(j.facts.Closed))
}
