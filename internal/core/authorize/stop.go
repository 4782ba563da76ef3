package authorize

import (
	"time"

	"github.com/writ-dev/writ/api/spec"
)

// Stop keeps every call that it covers from being claimed, until it is lifted.
type Stop struct {
	// Key says what it covers.
	Key    string    `json:"key"`
	By     string    `json:"by,omitempty"`
	Reason string    `json:"reason,omitempty"`
	At     time.Time `json:"at"`
}

// PinStop is the key of the stop that withdrawing a Release's pin makes.
func PinStop(release, digest string) string { return "pin/" + release + "/" + digest }

// StopKeys returns the keys of the stops that would cover the run.
func (r *Run) StopKeys() []string { return []string{PinStop(r.Owner.Release, r.Pin)} }

// Stopped says why a run that these stops cover may do no more, or returns nil.
func (r *Run) Stopped(stops []Stop) *spec.Reason { return r.stopped(stops).because() }

func (r *Run) stopped(stops []Stop) *finding {
	if len(stops) == 0 {
		return nil
	}
	return find(spec.Fail, CodeStopped, "pin", "This run's pin of %s was withdrawn at %s.", r.Pack, stops[0].At.Format(time.RFC3339)).
		fix("This is not a denial. Open a new run, which gets the pin that serves now.")
}

func (j *judge) checkStops() *finding { return j.Run.stopped(j.facts.Stops) }
