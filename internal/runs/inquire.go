package runs

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/uplink"
)

// idlePause is how long a gateway waits before it asks for an inquiry again.
const idlePause = 5 * time.Second

var errNeedsUser = errors.New("an inquiry has no user's token to exchange")

// inquiryDelay is the wait after an inquiry that settled nothing.
func inquiryDelay(count int64) time.Duration { return min(time.Second<<min(count, 10), 10*time.Minute) }

// Inquire gives a gateway one of its Release's unknown writes to find out about, or an approval to carry out, if there is one.
func (s *Service) Inquire(ctx context.Context, gateway Gateway, _ uplink.Scope) (uplink.Task, error) {
	idle := uplink.Task{PauseMS: idlePause.Milliseconds()}
	release, err := s.admitted(ctx, gateway)
	if err != nil {
		return idle, err
	}
	// Every gateway asks every few seconds, and there is seldom anything.
	var approval string
	var operation *model.Operation
	var behind func() error
	err = s.ledger.Peek(ctx, func(r ledger.Reader) {
		behind = s.guard.Watch(r)
		r.NextExecution(gateway.Tenant, gateway.Release, gateway.owner().Agent(), s.ledger.GuessNow(), &approval)
		r.NextInquiry(gateway.Tenant, gateway.Release, s.ledger.GuessNow(), &operation)
	})
	if err != nil {
		return idle, err
	}
	if err := behind(); err != nil || (approval == "" && operation == nil) {
		return idle, err
	}
	c := &session{Service: s, Gateway: gateway, release: release}
	if operation == nil {
		execution, err := c.execute(ctx, approval)
		return uplink.Task{Execution: execution}, err
	}
	now, err := s.ledger.Now(ctx)
	if err != nil {
		return idle, err
	}
	inquiry, err := c.inquire(ctx, *operation, now)
	if errors.Is(err, ledger.ErrConflict) {
		return uplink.Task{}, nil
	}
	return inquiry, err
}

func (c *session) inquire(ctx context.Context, operation model.Operation, now time.Time) (uplink.Task, error) {
	account, err := c.account(ctx, c.Tenant, operation.Decision)
	if err != nil {
		return uplink.Task{}, err
	}
	c.run = account.Run
	if c.pin, err = c.ledger.Pin(ctx, c.Tenant, c.run.Pin); err != nil {
		return uplink.Task{}, err
	}
	next := operation.StatusQueries
	next.Count, next.ID = next.Count+1, ""
	plan := authorize.PlanStatusQuery(c.pin, account.Decided, operation, now)
	if plan == nil {
		next.Next, next.Note = time.Time{}, "Its Capability gives no way to find out now, so a person must."
		return uplink.Task{}, c.noteInquiries(ctx, operation, next, false)
	}
	order, err := c.inquiryOrder(ctx, account, *plan, now)
	if errors.Is(err, errNeedsUser) {
		next.Next, next.Note = time.Time{}, "Its Capability acts as the user, whose token is not kept, so a person must find out."
		return uplink.Task{}, c.noteInquiries(ctx, operation, next, false)
	}
	if refused, ok := errors.AsType[*uplink.Error](err); ok {
		next.Next, next.Note = now.Add(inquiryDelay(next.Count)), refused.Message
		return uplink.Task{}, c.noteInquiries(ctx, operation, next, false)
	}
	if err != nil {
		return uplink.Task{}, err
	}
	// No other gateway gets it until this one has had its time.
	next.ID, next.Method, next.AskedAt = rand.Text(), plan.Method, now
	next.Next = plan.SendBy.Add(account.Decided.Request.Timeout)
	if err := c.noteInquiries(ctx, operation, next, plan.Method == model.Resent); err != nil {
		return uplink.Task{}, err
	}
	return uplink.Task{ID: next.ID, Operation: operation.ID, Dispatch: order, Args: plan.Args}, nil
}

func (c *session) inquiryOrder(ctx context.Context, account *CallDetails, plan authorize.StatusQuery, now time.Time) (*uplink.Dispatch, error) {
	if err := c.supports(c.pin); err != nil {
		return nil, err
	}
	a := &attempt{session: c, call: account.Decided.Request.Call}
	capability := c.pin.Tool(a.call.Capability).Capability
	var err error
	if a.connection, err = c.ledger.Connection(ctx, c.Tenant, capability.Version); err != nil {
		return nil, err
	}
	if sentTo := account.Decided.Request.Destination; a.connection.URL != sentTo {
		return nil, invalid("It was sent to %s, and its Capability now points elsewhere, where nothing can be learnt of it.", sentTo)
	}
	if a.connection.ActsAsUser() {
		return nil, errNeedsUser
	}
	claim := account.Decided
	claim.Decision.SendBy = plan.SendBy
	order, err := a.dispatch(ctx, claim, now)
	if err != nil {
		return nil, err
	}
	if order.HTTP, order.MCP, order.Write = plan.HTTP, plan.MCP, plan.Method == model.Resent; !order.Write {
		delete(order.Headers, capability.Spec.Idempotency.Header)
	}
	return order, nil
}

// noteInquiries stores how far finding out has got. A write that is to be sent
// again is first recorded in its run, and is not sent unless that still has its authority.
func (c *session) noteInquiries(ctx context.Context, read model.Operation, next model.StatusQueries, resend bool) error {
	var withheld bool
	err := c.ledger.Update(ctx, func(tx *ledger.Tx) error {
		operation, err := tx.Operation(c.Tenant, read.ID)
		if err != nil {
			return err
		}
		if operation.Outcome != spec.Unknown || operation.Entry != read.Entry || operation.StatusQueries != read.StatusQueries {
			return ledger.ErrConflict
		}
		if operation.StatusQueries = next; !resend {
			return tx.SaveOperation(c.Tenant, *operation)
		}
		run, err := tx.Run(c.Tenant, operation.Run)
		if err != nil {
			return err
		}
		facts, err := tx.Facts(run, authorize.BarringQuery(&run.Run, operation.Capability))
		if err != nil {
			return err
		}
		note, final := c.whyNotResend(run, facts, tx.Now)
		if withheld = note != ""; !withheld {
			return recordResend(tx, run, operation)
		}
		operation.StatusQueries.ID, operation.StatusQueries.Note = "", note
		if final {
			operation.StatusQueries.Next = time.Time{}
		}
		return tx.SaveOperation(c.Tenant, *operation)
	})
	if err == nil && withheld {
		return ledger.ErrConflict
	}
	return err
}

// whyNotResend says why a run's write may not be sent again, if it may not, and whether that is for good.
func (c *session) whyNotResend(run *ledger.Run, facts authorize.Facts, now time.Time) (note string, final bool) {
	barred := authorize.Barred(&run.Run, "", facts)
	// A run on its own authority leaves its operations to its owner's next, but a grant ends with its run.
	if (run.Grant != nil && authorize.Ended(&run.Run, run.Progress, now) != nil) || (barred != nil && barred.Code == authorize.CodeRevoked) {
		return "The authority under which it was sent has ended, so it is not sent again, and a person must find out.", true
	}
	if barred != nil {
		return "It is not sent again while it is stopped.", false
	}
	for _, ancestor := range run.Ancestry() {
		if c.checkListed(ancestor.ServiceAccount) != nil {
			return "It is not sent again while the Release does not list the service account " + ancestor.ServiceAccount + ".", false
		}
	}
	return "", false
}

func recordResend(tx *ledger.Tx, run *ledger.Run, operation *model.Operation) error {
	type resend struct {
		Operation string `json:"operation"`
		Decision  string `json:"decision"`
	}
	content, err := ledger.NewContent(record.KindResend, resend{operation.ID, operation.Decision}, nil)
	if err != nil {
		return err
	}
	return tx.Append(run, content, authorize.Changes{Progress: run.Progress, Operation: operation})
}

// Report takes what an inquiry found. Only a finding that settles the write is recorded.
func (s *Service) Report(ctx context.Context, gateway Gateway, report uplink.StatusReport) (struct{}, error) {
	operation, err := s.operation(ctx, gateway.Tenant, report.Operation)
	if err != nil || operation.Release != gateway.Release || report.ID == "" || operation.StatusQueries.ID != report.ID {
		return struct{}{}, err
	}
	account, err := s.account(ctx, gateway.Tenant, operation.Decision)
	if err != nil {
		return struct{}{}, err
	}
	pin, err := s.ledger.Pin(ctx, gateway.Tenant, account.Run.Pin)
	if err != nil {
		return struct{}{}, err
	}
	if err := s.reserveResult(ctx, account, &report.Result, true); err != nil {
		return struct{}{}, err
	}
	next := operation.StatusQueries
	resolution := &authorize.Resolution{Method: next.Method, AskedAt: next.AskedAt, Since: operation.SettledAt}
	if authorize.Examine(pin, account.Decided, report.Result, resolution).Outcome() != spec.Unknown {
		err = s.conclude(ctx, account, authorize.SettlementPayload{Result: report.Result, Resolution: resolution}, func(current model.Operation, _ time.Time) error {
			if current.StatusQueries != next {
				return ledger.ErrConflict
			}
			return nil
		})
	} else {
		next.ID, next.Next, next.Note = "", next.AskedAt.Add(inquiryDelay(next.Count)), inconclusive(report.Result)
		err = (&session{Service: s, Gateway: gateway}).noteInquiries(ctx, *operation, next, false)
	}
	if errors.Is(err, ledger.ErrConflict) {
		err = nil
	}
	return struct{}{}, err
}

// inconclusive is kept in the clear, so it says nothing of an answer's content.
func inconclusive(result spec.Result) string {
	switch {
	case result.Problem != nil:
		return "The last inquiry failed: " + result.Problem.Code + "."
	case result.Status != 0:
		return fmt.Sprintf("The last inquiry's answer (HTTP %d) proved nothing yet.", result.Status)
	}
	return "The last inquiry's answer proved nothing yet."
}
