package runs

import (
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/ledger"
)

// An agent can carry data from one of its runs to another. So the ledger records what each run shows to a
// user's agent in a pod, and that user's other runs there inherit it. A run that carries out an approval takes
// no part, since its results stay in the gateway.

// readerOf identifies the agent that a run's results reach through a pod.
func readerOf(run *ledger.Run, pod string) string {
	return model.Digest("reader", pod, run.Owner.Issuer, run.Owner.User)
}

// expose records what a run has shown in a pod. That counts for the pack's whole wallClock. Otherwise
// a read at the end of a run, or in one that the agent made short, would leave the next run unbound.
func expose(tx *ledger.Tx, pin *pack.Pin, run *ledger.Run, pod string, shown model.Exposure) error {
	if len(pin.Pack.Spec.DataFlow) == 0 {
		shown.Class = ""
	}
	if run.Executes != "" || shown == (model.Exposure{}) {
		return nil
	}
	return tx.Expose(run, readerOf(run, pod), shown, authorize.WallClock(pin.Pack))
}

// inherit adds to progress what the user's runs have shown in the session's pod. Markers bear only on writes.
func (c *session) inherit(r ledger.Reader, progress *model.Progress, mayWrite bool) {
	if c.pin == nil || c.run.Executes != "" {
		return
	}
	if len(c.pin.Pack.Spec.DataFlow) > 0 {
		r.ExposedClass(c.run, readerOf(c.run, c.Pod), &progress.Read)
	}
	if mayWrite {
		r.ExposedMarker(c.run, readerOf(c.run, c.Pod), &progress.Redacted)
	}
}
