package servicestest

import (
	"crypto/rand"
	"encoding/json"
	"fmt"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/manager/approvals"
	"github.com/writ-dev/writ/internal/uplink"
)

// Agent plays an agent and its gateway in one run.
type Agent struct {
	*Desk
	Scope uplink.Scope
}

// Open opens a run for a user.
func (d *Desk) Open(user string) *Agent {
	d.t.Helper()
	return d.OpenWith(user, map[string]any{})
}

// OpenWith opens a run for a user whose token has more claims.
func (d *Desk) OpenWith(user string, claims map[string]any) *Agent {
	d.t.Helper()
	agent := &Agent{Desk: d, Scope: uplink.Scope{UserToken: d.tokenWith(user, claims)}}
	run, err := d.Runs.Open(d.t.Context(), d.Gateway, uplink.OpenRequest{Scope: agent.Scope})
	must(d.t, err)
	agent.Scope.RunID = run.RunContext.RunID
	return agent
}

// Request returns a new attempt at a call, which does not wait.
func (a *Agent) Request(capability, args string) uplink.AuthorizeRequest {
	return uplink.AuthorizeRequest{
		Scope: a.Scope, Attempt: rand.Text(), Capability: capability, Args: json.RawMessage(args), WaitMS: new(int64(0)),
	}
}

// Answered is a successful result.
func Answered(value string) spec.Result {
	return spec.Result{Delivery: spec.Answered, Status: 200, Value: json.RawMessage(value)}
}

// Try authorizes a call and, if it is allowed, settles it with result. Any goroutine may call it.
func (a *Agent) Try(request uplink.AuthorizeRequest, result spec.Result) (*uplink.Answer, error) {
	authorization, err := a.Calls.Authorize(a.t.Context(), a.Gateway, request)
	if err != nil || authorization.Answer != nil {
		return authorization.Answer, err
	}
	return a.Calls.Settle(a.t.Context(), a.Gateway, uplink.SettleRequest{Attempt: request.Attempt, Result: result})
}

// Call makes a call whose upstream answers with value, and checks its verdict.
func (a *Agent) Call(capability, args, value string, want spec.Verdict) *uplink.Answer {
	a.t.Helper()
	answer, err := a.Try(a.Request(capability, args), Answered(value))
	must(a.t, err)
	if answer.Verdict != want {
		a.t.Fatalf("%s %s: got %s (%v), want %s", capability, args, answer.Verdict, answer.Reason, want)
	}
	return answer
}

// Look reads an open order of customer c1.
func (a *Agent) Look(order string) *uplink.Answer {
	a.t.Helper()
	return a.Call("orders.get", fmt.Sprintf(`{"order":%q}`, order), `{"customer":"c1","total":9000,"item":"blue teapot"}`, spec.Allow)
}

// RefundArgs returns the arguments of a refund.
func RefundArgs(order string, amount int, key string) string {
	return fmt.Sprintf(`{"order":%q,"amount":%d,"key":%q}`, order, amount, key)
}

// Refund asks for a refund, and checks its verdict.
func (a *Agent) Refund(order string, amount int, key string, want spec.Verdict) *uplink.Answer {
	a.t.Helper()
	return a.Call("money.refund", RefundArgs(order, amount, key), fmt.Sprintf(`{"receipt":%q}`, "for "+key), want)
}

// Vote answers a request as a member of the finance group who has looked at it.
func (d *Desk) Vote(id, user string, approve bool) (model.Approval, error) {
	d.t.Helper()
	shown, _, err := d.Approvals.Action(d.t.Context(), d.Gateway.Tenant, id)
	must(d.t, err)
	return d.Approvals.Vote(d.t.Context(), approvals.Ballot{
		Tenant: d.Gateway.Tenant, Namespace: d.Gateway.Namespace, Approval: id,
		Vote: model.Vote{User: user, Groups: []string{"finance"}, Approve: approve}, Shown: shown.Digest,
	})
}

// Approve casts a vote that must count.
func (d *Desk) Approve(id, user string) {
	d.t.Helper()
	_, err := d.Vote(id, user, true)
	must(d.t, err)
}
