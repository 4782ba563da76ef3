package gateway

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/writ-dev/writ/internal/gateway/mcpwire"
	"github.com/writ-dev/writ/internal/gateway/upstream"
	"github.com/writ-dev/writ/internal/uplink"
)

// A server may hold something scarce for an MCP session, such as a browser. So each session ends with its run.

const (
	// runPollPeriod is how often the manager is asked which runs have ended, while servers keep sessions for any.
	runPollPeriod = 15 * time.Second
	// recentRuns is how many runs are checked before a new session begins. watchRuns checks the rest.
	recentRuns = 16
	// endedTimeout bounds that check, which a write's authorization waits for.
	endedTimeout = time.Second
)

// watchRuns finds the runs that have expired, or that were closed through another pod.
func (g *Gateway) watchRuns(ctx context.Context) {
	for sleep(ctx, runPollPeriod) {
		g.pollRuns(ctx)
	}
}

func (g *Gateway) pollRuns(ctx context.Context) {
	ended := g.endedRuns(ctx, g.sender.SessionRuns())
	g.sender.EndSessions(ctx, func(owner upstream.Owner) bool { return slices.Contains(ended, owner.Run) })
}

// endedRuns returns none if the manager does not answer. The next poll asks again.
func (g *Gateway) endedRuns(ctx context.Context, runs []string) []string {
	var ended uplink.RunList
	if len(runs) > 0 {
		_, _ = g.manager.Do(ctx, uplink.Request{Verb: uplink.VerbEnded, Body: uplink.RunList{Runs: runs}, Reply: &ended})
	}
	return ended.Runs
}

// makeRoom comes before a call that begins a session. It ends the sessions of runs that have just ended or been replaced.
func (g *Gateway) makeRoom(ctx context.Context, call upstream.Call) {
	if call.MCP == nil || g.sender.HasSession(call) {
		return
	}
	others := slices.DeleteFunc(g.sender.SessionRuns(), func(run string) bool { return run == call.Owner.Run })
	asking, cancel := context.WithTimeout(ctx, endedTimeout)
	defer cancel()
	ended := g.endedRuns(asking, others[:min(len(others), recentRuns)])
	g.sender.EndSessions(ctx, func(owner upstream.Owner) bool {
		replaced := owner.Group != "" && owner.Group == call.Owner.Group && owner.Run != call.Owner.Run
		return replaced || slices.Contains(ended, owner.Run)
	})
}

func (r apiRequest) close(_ struct{}) (int, any, error) {
	status, reply, err := r.forward(http.StatusOK, uplink.VerbClose, r.scope, retryTimeout)
	if err == nil {
		r.gateway.sender.EndSessions(r.Context(), func(owner upstream.Owner) bool { return owner.Run == r.scope.RunID })
	}
	return status, reply, err
}

// leaveConversation serves the DELETE of an MCP client that is done. If its session has a run of its own, that run's
// upstream sessions end. The answer is still 405, since the client's id stays valid and its run stays open.
func (g *Gateway) leaveConversation(w http.ResponseWriter, r *http.Request) {
	if id := r.Header.Get(mcpwire.HeaderSession); id != "" {
		g.subscriptions.endSession(id)
		g.sender.EndSessions(r.Context(), func(owner upstream.Owner) bool { return owner.Conversation == id })
	}
	g.serveMCP(w, r)
}
