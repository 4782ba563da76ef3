package gateway

import (
	"context"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/uplink"
)

// execute carries out an approved action for an agent that need not be there. Each call is decided like any other.
func (g *Gateway) execute(ctx context.Context, execution uplink.Execution) {
	report := uplink.ExecutionReport{Approval: execution.Approval, RunID: execution.RunID}
	for step, args := range execution.Args {
		answer, err := g.call(ctx, uplink.AuthorizeRequest{
			Scope: uplink.Scope{RunID: execution.RunID, Executing: true}, Step: step, Args: args, WaitMS: new(int64(0)),
		}, uplink.Trace{})
		if err != nil {
			answer = &uplink.Answer{Verdict: spec.Fail, Reason: &asRefusal(err).Reason}
		}
		if report.Answer = *answer; answer.Verdict != spec.Allow || answer.Outcome != spec.Confirmed {
			break
		}
	}
	report.Answer.Result = nil
	// If the report is lost, the manager looks at the approval again.
	_, err := g.manager.Do(context.WithoutCancel(ctx), uplink.Request{Verb: uplink.VerbExecuted, Body: report, Reply: new(struct{}), Timeout: askPatience})
	g.log.Info("Executed an approval", "approval", execution.Approval, "verdict", report.Answer.Verdict, "outcome", report.Answer.Outcome, "reported", err == nil)
}
