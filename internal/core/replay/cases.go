package replay

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/redact"
	"github.com/writ-dev/writ/internal/core/rego"
)

// caseApprover stands for whoever answers the requests of a case.
const caseApprover = "approver"

// CaseResult says how one case went. It passed if it has no failures.
type CaseResult struct {
	Name     string   `json:"name"`
	Failures []string `json:"failures,omitempty"`
}

// Cases runs the cases of a pin's pack, each in a world of its own.
func Cases(ctx context.Context, pin *pack.Pin) []CaseResult {
	results := make([]CaseResult, len(pin.Pack.Spec.Cases))
	for i, c := range pin.Pack.Spec.Cases {
		results[i] = Case(ctx, pin, c)
	}
	return results
}

// Case runs one case under a pin.
func Case(ctx context.Context, pin *pack.Pin, c spec.Case) CaseResult {
	result := CaseResult{Name: c.Name}
	now, err := time.Parse(time.RFC3339, c.Time)
	if err != nil {
		now = pin.Pack.Doc.ContractMeta.CreatedAt
	}
	run, reason := openCase(pin, c, now)
	if reason != nil {
		result.Failures = []string{"the run does not open: " + reason.String()}
		return result
	}
	for i, step := range c.Steps {
		now = now.Add(step.After.Or(0))
		if failure := run.step(ctx, step, now); failure != "" {
			result.Failures = append(result.Failures, fmt.Sprintf("steps[%d] (%s): %s", i, step.Call, failure))
		}
		// Each step comes strictly after the one before, as live calls do.
		now = now.Add(time.Microsecond)
	}
	return result
}

func openCase(pin *pack.Pin, c spec.Case, now time.Time) (*Run, *spec.Reason) {
	var user *spec.User
	if c.User != nil {
		user = &spec.User{ID: c.User.ID, Role: c.User.Role, Scopes: c.User.Scopes}
		// Load has checked that the claims are an object, if there are any.
		_ = json.Unmarshal(c.User.Claims, &user.Claims)
	}
	run, opening, _, reason := authorize.Open(pin,
		authorize.Run{ID: "run-case", Owner: authorize.Owner{Namespace: "default", Release: "case", ServiceAccount: "agent"}, OpenedAt: now},
		user, authorize.Proposal{Request: contract.InvokeRequest{Input: contract.Input{Intent: c.Intent, Context: c.Context}}})
	if reason != nil {
		return nil, reason
	}
	world := &World{}
	for _, gate := range pin.Gates() {
		world.Gates = append(world.Gates, spec.Gate{ID: gate.GateID, Role: gate.RequiredApproverRole, Users: []string{caseApprover}})
	}
	return world.Join(pin, run, opening), nil
}

// step makes one call, and says how it differs from what was expected.
func (r *Run) step(ctx context.Context, step spec.CaseStep, now time.Time) string {
	if step.Approver != "" && !r.answerRequests(step.Approver == spec.ApproverApproves, now) {
		return "no request is pending for the approver to answer"
	}
	ctx, cancel := context.WithTimeout(ctx, rego.Deadline)
	defer cancel()
	judgement := r.Call(ctx, authorize.Call{Capability: step.Call, Args: orEmpty(step.Args)}, now)
	verdict, reason := judgement.Decision.Verdict, judgement.Decision.Reason
	if verdict == spec.Allow {
		result, err := r.caseResult(step)
		if err != nil {
			return "the result cannot be redacted: " + err.Error()
		}
		settlement := r.Settle(judgement, result, now).Settlement
		verdict, reason = settlement.Verdict, settlement.Reason
	}
	got := cmp.Or(reason, &spec.Reason{})
	if verdict == step.Expect && cmp.Or(step.Code, got.Code) == got.Code && cmp.Or(step.Rule, got.Rule) == got.Rule {
		return ""
	}
	failure := "want " + describe(step.Expect, step.Code, step.Rule) + ", got " + describe(verdict, got.Code, got.Rule)
	if got.Message != "" {
		failure += ": " + got.Message
	}
	return failure
}

func describe(verdict spec.Verdict, code, rule string) string {
	text := string(verdict)
	if code != "" {
		text += " with " + code
	}
	if rule != "" {
		text += " by " + rule
	}
	return text
}

func orEmpty(raw json.RawMessage) json.RawMessage {
	if len(raw) == 0 {
		return json.RawMessage("{}")
	}
	return raw
}

// caseResult is what a gateway would report if the tool answered as the step says.
func (r *Run) caseResult(step spec.CaseStep) (spec.Result, error) {
	const statusOK = 200
	result := spec.Result{Delivery: spec.Answered, Value: orEmpty(step.Result)}
	if capability := r.pin.Tool(step.Call).Capability; capability.Spec.HTTP != nil {
		result.Status = statusOK
		if len(capability.Applied) > 0 && len(capability.Applied[0].Status) > 0 {
			result.Status = int(capability.Applied[0].Status[0])
		}
	}
	redactor, err := redact.New(r.pin.Pack.Redactions, nil)
	if err != nil {
		return result, err
	}
	return redactor.Result(result)
}

func (r *Run) answerRequests(approve bool, now time.Time) (answered bool) {
	for i, approval := range r.world.Approvals {
		vote := authorize.Vote{User: caseApprover, Approve: approve, At: now}
		if cast, refused := authorize.Cast(approval, r.world.Gates, vote, approval.Digest); refused == nil {
			r.world.Approvals[i], answered = cast, true
		}
	}
	r.StopWaiting(now)
	return answered
}
