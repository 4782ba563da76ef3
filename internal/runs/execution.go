package runs

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/uplink"
)

// executionLease is how long a gateway has before another may try. If both go on, the write is still sent once.
const executionLease = time.Minute

const erasedNote = "It was not carried out: its payloads were erased."

// execute hands a gateway the calls that carry out an approval, in a run of their own.
// It returns nil if there is nothing more to do for it, and notes why.
func (c *session) execute(ctx context.Context, id string) (execution *uplink.Execution, err error) {
	if c.pin, err = c.servingPin(ctx); err != nil {
		return nil, err
	}
	if err := c.supports(c.pin); err != nil {
		return nil, err
	}
	err = c.ledger.Update(ctx, func(tx *ledger.Tx) error {
		approval, err := tx.Approval(c.Tenant, id)
		if execution = nil; err != nil || approval.Execution.Ended || approval.Execution.Next.After(tx.Now) {
			return err
		}
		state := approval.Execution
		if state.Note, err = c.openExecution(ctx, tx, approval); err != nil {
			return err
		}
		if state.Ended = state.Note != ""; !state.Ended {
			state.Runs, state.Next, state.Note = append(state.Runs, c.run.ID), tx.Now.Add(executionLease), "A gateway is carrying it out."
			execution = &uplink.Execution{Approval: id, RunID: c.run.ID}
			for _, call := range c.opening.Calls {
				execution.Args = append(execution.Args, call.Args)
			}
		}
		return tx.SaveApproval(c.Tenant, approval)
	})
	return execution, err
}

// openExecution makes the session's run, or says why the approval is not carried out.
func (c *session) openExecution(ctx context.Context, tx *ledger.Tx, approval model.Approval) (whyNot string, err error) {
	if whyNot, err := spent(tx, c.Tenant, approval); whyNot != "" || err != nil {
		return whyNot, err
	}
	switch {
	case !tx.Now.Before(approval.ExpiresAt):
		return "It was not carried out before the approval expired.", nil
	case approval.Pin != c.pin.Digest:
		return "It was not carried out: another pin serves now.", nil
	}
	asked, calls, err := c.callsOf(tx, approval)
	switch {
	case errors.Is(err, replay.ErrMissing):
		return erasedNote, nil
	case err != nil:
		return "", err
	case calls == nil:
		return "It waits for the agent: its evidence came from a write, which cannot be read again.", nil
	case asked.Request.User != nil && (c.release.Identity == nil || c.release.Identity.Issuer != asked.Request.User.Issuer):
		return "It was not carried out: the Release no longer believes its user's issuer.", nil
	}
	run, opening, reason := authorize.Executing(c.pin, model.Name("run", rand.Text()), asked, approval, calls, tx.Now)
	if reason != nil {
		return "It was not carried out: " + reason.Code + ".", nil
	}
	c.run, c.opening = &ledger.Run{Tenant: c.Tenant, Run: *run}, opening
	return "", c.store(ctx, tx, "")
}

// spent says why the write that used an approval is not to be sent again, whoever sent it.
// Only one that did not arrive, or found its upstream busy or down, may be.
func spent(tx *ledger.Tx, tenant string, approval model.Approval) (why string, err error) {
	if approval.RedeemedBy == "" {
		return "", nil
	}
	operation, err := tx.Operation(tenant, approval.RedeemedBy)
	if err != nil || operation.Outcome != spec.NotApplied {
		return "It was sent, as " + approval.RedeemedBy + ".", err
	}
	var last authorize.SettlementPayload
	if err := tx.Payload(tenant, operation.Run, operation.Entry, &last); errors.Is(err, replay.ErrMissing) {
		return erasedNote, nil
	} else if err != nil {
		return "", err
	}
	status := last.Result.Status
	passing := status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
	if last.Resolution == nil && last.Result.Delivery == spec.Answered && !passing {
		return "The upstream rejected it, as " + operation.ID + ".", nil
	}
	return "", nil
}

// callsOf returns the call that asked for an approval, and the calls that read its evidence again and then make it.
func (c *session) callsOf(tx *ledger.Tx, approval model.Approval) (asked authorize.DecisionPayload, calls []authorize.Call, err error) {
	run, err := tx.Run(c.Tenant, approval.Run)
	if err != nil {
		return asked, nil, err
	}
	payload := payloads(tx, run)
	if err := cmp.Or(payload(approval.Entry, &asked), payload(1, &asked.Request.Opening)); err != nil {
		return asked, nil, err
	}
	asked.Request.Run = &run.Run
	claims, rereadable := authorize.Rereads(c.pin, asked)
	if !rereadable {
		return asked, nil, nil
	}
	for _, seq := range claims {
		var read authorize.DecisionPayload
		if err := payload(seq, &read); err != nil {
			return asked, nil, err
		}
		calls = append(calls, read.Request.Call)
	}
	return asked, append(calls, asked.Request.Call), nil
}

// Executed takes the last answer that a gateway got in an execution. What may pass by itself is tried again.
func (s *Service) Executed(ctx context.Context, gateway Gateway, report uplink.ExecutionReport) (struct{}, error) {
	return struct{}{}, s.ledger.Update(ctx, func(tx *ledger.Tx) error {
		approval, err := findApproval(tx, gateway.Tenant, report.Approval)
		state := approval.Execution
		if err != nil || state == nil || state.Ended || state.Run() != report.RunID || approval.Release != gateway.Release {
			return err
		}
		if state.Ended, state.Note = afterExecution(report.Answer); !state.Ended {
			why, err := spent(tx, gateway.Tenant, approval)
			if err != nil {
				return err
			}
			state.Ended, state.Note = why != "", cmp.Or(why, state.Note)
		}
		state.Next = tx.Now.Add(inquiryDelay(int64(len(state.Runs))))
		c := &session{Service: s, Gateway: gateway}
		if c.run, err = tx.Run(gateway.Tenant, report.RunID); err == nil && !c.run.Progress.Closed {
			progress := c.run.Progress.StopWaiting(tx.Now)
			progress.Closed = true
			err = c.note(tx, record.KindClose, progress)
		}
		return cmp.Or(err, tx.SaveApproval(gateway.Tenant, approval))
	})
}

// afterExecution's note is kept in the clear, so it holds only names and codes.
func afterExecution(answer uplink.Answer) (ended bool, note string) {
	var why string
	if answer.Reason != nil {
		why = answer.Reason.Code
	}
	switch {
	case answer.Write && answer.Outcome != "" && answer.Outcome != spec.NotApplied:
		return true, "It was sent, as " + answer.Operation + ", and is " + string(answer.Outcome) + "."
	case answer.Verdict == spec.Pending:
		return true, "It waits for another approval."
	case why == authorize.CodeApprovalMismatch:
		return true, "It was not carried out: its evidence had changed (" + answer.Decision + ")."
	case why == authorize.CodeStopped:
	case answer.Verdict == spec.Refuse, answer.Verdict == spec.Escalate, answer.Verdict == spec.Withhold:
		return true, "It was not carried out: " + why + " (" + answer.Decision + ")."
	}
	return false, "It will be tried again: " + why + "."
}
