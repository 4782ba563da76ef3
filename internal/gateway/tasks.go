package gateway

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/uplink"
)

// After a failure a gateway pauses for firstRetryPause, and then for twice as long each time.
const firstRetryPause, maxRetryPause = 2 * time.Second, 16 * time.Second

// runTasks does the Release's background work until ctx ends: it queries the status of writes whose outcome is
// unknown, whichever pod sent them, and carries out approved actions. In between it waits at the manager,
// which also tells it when another pin serves.
func (g *Gateway) runTasks(ctx context.Context) {
	for retryPause := firstRetryPause; ctx.Err() == nil; {
		began := time.Now()
		pause, err := g.awaitTasks(ctx)
		if err == nil || time.Since(began) > maxRetryPause {
			retryPause = firstRetryPause
		}
		if err != nil {
			pause, retryPause = retryPause, min(2*retryPause, maxRetryPause)
		}
		sleep(ctx, pause/2+rand.N(pause+1))
	}
}

// awaitTasks waits for news, runs tasks until there are none, and returns how long to pause.
func (g *Gateway) awaitTasks(ctx context.Context) (pause time.Duration, _ error) {
	hello, err := g.hello(ctx, uplink.HelloRequest{Wait: true, Pin: g.changes.lastPin()})
	for more := hello.HasTask || !hello.Waited; more && err == nil; more = pause == 0 {
		pause, err = g.runNextTask(ctx)
	}
	if hello.Waited {
		return 0, err
	}
	return pause, err
}

// runNextTask runs the manager's next task for this gateway. If there is none, it returns a pause.
func (g *Gateway) runNextTask(ctx context.Context) (time.Duration, error) {
	ctx, lease := g.memory.Lease(ctx, "")
	defer lease.Release()
	var task uplink.Task
	requestedAt, err := g.manager.Do(ctx, uplink.Request{Verb: uplink.VerbNextTask, Body: uplink.Scope{}, Reply: &task})
	switch {
	case err != nil:
		return 0, err
	case task.Execution != nil:
		g.execute(ctx, *task.Execution)
	case task.Dispatch != nil:
		result := g.send(ctx, outgoing{dispatch: task.Dispatch, requestedAt: requestedAt, args: task.Args})
		reported := g.report(ctx, uplink.VerbReport, uplink.StatusReport{ID: task.ID, Operation: task.Operation, Result: result})
		g.log.Info("Inquired about an unknown outcome", "operation", task.Operation, "delivery", result.Delivery, "reported", reported)
	}
	return time.Duration(task.PauseMS) * time.Millisecond, nil
}

// execute carries out an approved action, even if its agent has gone. Each call is authorized like any other.
func (g *Gateway) execute(ctx context.Context, execution uplink.Execution) {
	scope := uplink.Scope{RunID: execution.RunID, Executing: true}
	var last uplink.Answer
	for step, args := range execution.Args {
		request := uplink.AuthorizeRequest{Scope: scope, Step: step, Args: args, WaitMS: new(int64(0))}
		answer, err := g.govern(ctx, request, uplink.Trace{}, nil)
		if err != nil {
			answer = &uplink.Answer{Verdict: spec.Fail, Reason: &asRefusal(err).Reason}
		}
		last = *answer
		if last.Verdict != spec.Allow || last.Outcome != spec.Confirmed {
			break
		}
	}
	last.Result = nil
	report := uplink.ExecutionReport{Approval: execution.Approval, RunID: execution.RunID, Answer: last}
	reported := g.report(ctx, uplink.VerbExecuted, report)
	g.log.Info("Executed an approval", "approval", report.Approval, "verdict", last.Verdict, "outcome", last.Outcome, "reported", reported)
}

// report sends a task's result, even during shutdown. If the report is lost, the manager hands out the task again.
func (g *Gateway) report(ctx context.Context, verb string, body any) bool {
	_, err := g.manager.Do(context.WithoutCancel(ctx), uplink.Request{Verb: verb, Body: body, Reply: new(struct{}), Timeout: retryTimeout})
	return err == nil
}
