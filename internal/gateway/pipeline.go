package gateway

import (
	"context"
	"crypto/rand"
	"net/http"
	"strings"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/redact"
	"github.com/writ-dev/writ/internal/uplink"
	"github.com/writ-dev/writ/internal/upstream"
)

// The codes of what goes wrong in the gateway itself.
const (
	codeNotSent         = "not_sent"
	codeRedactionFailed = "redaction_failed"
)

// call is the one pipeline behind both fronts. agent ends when the agent hangs up,
// which stops a call that has not been sent, and never a write that has.
func (g *Gateway) call(agent context.Context, request uplink.AuthorizeRequest, trace uplink.Trace) (*uplink.Answer, error) {
	ctx := context.WithoutCancel(agent)
	request.Attempt, request.TraceID = rand.Text(), trace.ID()
	var authorization uplink.Authorization
	asked, err := g.manager.Do(ctx, uplink.Request{Verb: uplink.VerbAuthorize, Body: request, Reply: &authorization, Trace: trace, Patience: askPatience})
	if err != nil && asRefusal(err).Unsure {
		// The call may have been claimed and the reply lost. Left so, it would become unknown.
		g.settle(ctx, request.Attempt, upstream.NotSent(codeNotSent, "The gateway never got the order to send it."), trace)
	}
	order := authorization.Dispatch
	if err != nil || order == nil {
		return authorization.Answer, err
	}

	result := upstream.NotSent(codeNotSent, "The agent left before the call was sent.")
	if agent.Err() == nil {
		result = g.send(agent, order, asked, request.Args, trace)
	}
	select {
	case answer := <-g.settle(ctx, request.Attempt, result, trace):
		if answer != nil {
			return answer, nil
		}
	case <-time.After(askPatience):
	}
	failure := refuse(http.StatusServiceUnavailable, uplink.CodeUnavailable, "The call may have been carried out, but the manager has not recorded its result.")
	failure.Fix = "This is not a denial. Repeat the identical call later: it gets the result, and nothing is done twice."
	return nil, failure
}

// send carries out an order that was asked for at a given time, and redacts its result. ctx cannot end a write.
func (g *Gateway) send(ctx context.Context, order *uplink.Dispatch, asked time.Time, args []byte, trace uplink.Trace) spec.Result {
	sendBy := asked.Add(time.Duration(order.SendWithinMS) * time.Millisecond)
	if !time.Now().Before(sendBy) {
		return upstream.NotSent(codeNotSent, "The authorization ran out before the call could be sent.")
	}
	if order.Write {
		ctx = context.WithoutCancel(ctx)
	}
	redactor, err := redact.New(order.Redactions, order.Secrets)
	if err != nil {
		return upstream.NotSent(codeRedactionFailed, "The result could not have been redacted: %v.", err)
	}
	header := http.Header{}
	trace.Inject(header)
	for name, value := range order.Headers {
		header.Set(name, value)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(order.TimeoutMS)*time.Millisecond)
	defer cancel()
	result, err := redactor.Result(g.sender.Send(ctx, upstream.Call{
		URL: order.URL, CABundle: order.CABundle, HTTP: order.HTTP, MCP: order.MCP, Header: header, Args: args, Write: order.Write, SendBy: sendBy,
		// A stateful server must not carry anything from one run, or one credential, to another.
		Session: canon.DigestText(strings.Join(append([]string{order.RunID, order.URL}, order.Secrets...), "\n")),
	}))
	if err != nil {
		result.Problem = &spec.Reason{Code: codeRedactionFailed, Message: "The result could not be redacted: " + err.Error() + "."}
	}
	return result
}

// settle reports a result until the manager takes it, whether or not anyone
// still waits. The channel gives the agent's answer, or nil if there is none.
func (g *Gateway) settle(ctx context.Context, attempt string, result spec.Result, trace uplink.Trace) <-chan *uplink.Answer {
	settled := make(chan *uplink.Answer, 1)
	g.settling.Go(func() {
		defer close(settled)
		var answer uplink.Answer
		_, err := g.manager.Do(ctx, uplink.Request{
			Verb: uplink.VerbSettle, Body: uplink.SettleRequest{Attempt: attempt, Result: result}, Reply: &answer, Trace: trace, Patience: settlePatience,
		})
		if err != nil {
			if result.Delivery != spec.NotSent || asRefusal(err).Code == uplink.CodeUnavailable {
				g.log.Error("A call could not be settled, so its outcome will be unknown", "delivery", result.Delivery, "status", result.Status, "error", err)
			}
			return
		}
		if answer.Release {
			answer.Result = &result
		}
		g.log.Info("Settled a call", "run", answer.RunID, "decision", answer.Decision, "capability", answer.Capability,
			"verdict", answer.Verdict, "outcome", answer.Outcome, "trace", answer.TraceID, "latencyMs", result.LatencyMS)
		settled <- &answer
	})
	return settled
}
