package gateway

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/writ-dev/writ/internal/uplink"
)

// inquire finds out what became of the Release's unknown writes, whichever pod sent them, and carries out its approvals, until ctx ends.
func (g *Gateway) inquire(ctx context.Context) {
	for ctx.Err() == nil {
		pause := g.inquireOnce(ctx)
		select {
		case <-ctx.Done():
		case <-time.After(pause/2 + rand.N(pause+1)):
		}
	}
}

// inquireOnce does what the manager has for this gateway, and returns how long to pause.
func (g *Gateway) inquireOnce(ctx context.Context) time.Duration {
	const pauseAfterFailure = 5 * time.Second
	ctx, lease := g.memory.Lease(ctx, "")
	defer lease.Release()
	var inquiry uplink.Task
	asked, err := g.manager.Do(ctx, uplink.Request{Verb: uplink.VerbNextTask, Body: uplink.Scope{}, Reply: &inquiry})
	switch {
	case err != nil:
		return pauseAfterFailure
	case inquiry.Execution != nil:
		g.execute(ctx, *inquiry.Execution)
	case inquiry.Dispatch != nil:
		result := g.send(ctx, outgoing{order: inquiry.Dispatch, asked: asked, args: inquiry.Args})
		report := uplink.StatusReport{ID: inquiry.ID, Operation: inquiry.Operation, Result: result}
		// If the report is lost, the manager orders another inquiry.
		_, err = g.manager.Do(context.WithoutCancel(ctx), uplink.Request{Verb: uplink.VerbReport, Body: report, Reply: new(struct{}), Timeout: askPatience})
		g.log.Info("Inquired about an unknown outcome", "operation", inquiry.Operation, "delivery", report.Result.Delivery, "reported", err == nil)
	}
	return time.Duration(inquiry.PauseMS) * time.Millisecond
}
