package replay

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/model"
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
	refused := playCase(ctx, pin, c, func(i int, outcome stepOutcome) {
		if failure := outcome.failure(c.Steps[i]); failure != "" {
			result.Failures = append(result.Failures, fmt.Sprintf("steps[%d] (%s): %s", i, c.Steps[i].Call, failure))
		}
	})
	if refused != nil {
		result.Failures = []string{"the run does not open: " + refused.String()}
	}
	return result
}

// playCase reports what each step gets, or returns why the run does not open. Results are
// recorded once, so a case that Rego ran out of time on is played again: the machine may have been busy.
func playCase(ctx context.Context, pin *pack.Pin, c spec.Case, report func(int, stepOutcome)) *spec.Reason {
	const mostTries = 3
	opened, err := time.Parse(time.RFC3339, c.Time)
	if err != nil {
		opened = pin.Pack.Doc.ContractMeta.CreatedAt
	}
	outcomes := make([]stepOutcome, len(c.Steps))
	for try, again := 1, true; again; try++ {
		run, refused := openCase(pin, c, opened)
		if refused != nil {
			return refused
		}
		now := opened
		for i, step := range c.Steps {
			now = now.Add(step.After.Or(0))
			outcomes[i] = run.step(ctx, step, now)
			// Each step comes strictly after the one before, as live calls do.
			now = now.Add(time.Microsecond)
		}
		again = try < mostTries && ctx.Err() == nil && slices.ContainsFunc(outcomes, func(o stepOutcome) bool { return o.timedOut })
	}
	for i, outcome := range outcomes {
		report(i, outcome)
	}
	return nil
}

func openCase(pin *pack.Pin, c spec.Case, now time.Time) (*Run, *spec.Reason) {
	var user *spec.User
	if c.User != nil {
		user = &spec.User{ID: c.User.ID, Role: c.User.Role, Scopes: c.User.Scopes}
		// Load has checked that the claims are an object, if there are any.
		_ = json.Unmarshal(c.User.Claims, &user.Claims)
	}
	run, opening, _, reason := authorize.Open(pin,
		model.Run{ID: "run-case", Owner: model.Owner{Namespace: "default", Release: "case", ServiceAccount: "agent"}, OpenedAt: now},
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

// stepOutcome is what became of one step.
type stepOutcome struct {
	decision authorize.Decision
	// verdict and reason are the settlement's if the call went out.
	verdict spec.Verdict
	reason  spec.Reason
	// unasked says that the step's approver found no request.
	unasked, timedOut bool
	// err is why its result could not be redacted.
	err error
}

// step makes one call.
func (r *Run) step(ctx context.Context, step spec.CaseStep, now time.Time) (outcome stepOutcome) {
	outcome.unasked = step.Approver != "" && !r.answerRequests(step.Approver == spec.ApproverApproves, now)
	ctx, cancel := context.WithTimeout(ctx, rego.Deadline)
	defer cancel()
	judgement := r.Call(ctx, authorize.Call{Capability: step.Call, Args: orEmpty(step.Args)}, now)
	verdict, reason := judgement.Decision.Verdict, judgement.Decision.Reason
	outcome.decision, outcome.timedOut = judgement.Decision, reason != nil && reason.Code == authorize.CodePolicyError && ctx.Err() != nil
	if verdict == spec.Allow {
		var result spec.Result
		if result, outcome.err = r.caseResult(step); outcome.err != nil {
			return outcome
		}
		settlement := r.Settle(judgement, result, now).Settlement
		verdict, reason = settlement.Verdict, settlement.Reason
	}
	outcome.verdict, outcome.reason = verdict, *cmp.Or(reason, &spec.Reason{})
	return outcome
}

// failure says how an outcome differs from what its step expects, if it does.
func (o stepOutcome) failure(step spec.CaseStep) string {
	got := o.reason
	switch {
	case o.unasked:
		return "no request is pending for the approver to answer"
	case o.err != nil:
		return "the result cannot be redacted: " + o.err.Error()
	case o.verdict == step.Expect && cmp.Or(step.Code, got.Code) == got.Code && cmp.Or(step.Rule, got.Rule) == got.Rule:
		return ""
	}
	failure := "want " + describe(step.Expect, step.Code, step.Rule) + ", got " + describe(o.verdict, got.Code, got.Rule)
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
		vote := model.Vote{User: caseApprover, Approve: approve, At: now}
		if cast, refused := authorize.Cast(approval, r.world.Gates, vote, approval.Digest); refused == nil {
			r.world.Approvals[i], answered = cast, true
		}
	}
	r.StopWaiting(now)
	return answered
}
