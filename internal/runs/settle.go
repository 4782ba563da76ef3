package runs

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/uplink"
)

// Settle records what became of a claimed call, however late and whatever has
// been revoked since, and says what the agent may be told.
func (s *Service) Settle(ctx context.Context, gateway Gateway, request uplink.SettleRequest) (*uplink.Answer, error) {
	ctx = context.WithoutCancel(ctx)
	account, err := s.claimOf(ctx, gateway, request)
	if err != nil {
		return nil, err
	}
	if account.Report != 0 {
		return settledAnswer(account.Judgement, *account.Transcript), nil
	}
	revoked, err := s.revoked(ctx, gateway)
	if err != nil {
		return nil, err
	}
	if err := s.sight(ctx, account, request.Result.Sighting); err != nil {
		return nil, err
	}
	err = s.conclude(ctx, account, authorize.Transcript{Result: request.Result, State: authorize.SettleState{Revoked: revoked}}, nil)
	if errors.Is(err, ledger.ErrConflict) {
		// Another copy of this report, or a resolution, came first.
		return s.Settle(ctx, gateway, request)
	}
	if err != nil {
		return nil, err
	}
	answer := settledAnswer(account.Judgement, *account.Transcript)
	answer.Release, answer.Result = answer.Result != nil, nil
	return answer, nil
}

// claimOf returns the call of a gateway's attempt, with the gateway's own report if it has made one.
func (s *Service) claimOf(ctx context.Context, gateway Gateway, request uplink.SettleRequest) (account *Account, err error) {
	err = s.ledger.View(ctx, func(tx *ledger.Tx) error {
		call, err := tx.Attempt(gateway.Tenant, request.Attempt)
		if err != nil {
			return err
		}
		run, err := tx.Run(gateway.Tenant, call.Run)
		if err != nil {
			return err
		}
		if run.Owner.Release != gateway.Release || run.Owner.ServiceAccount != gateway.ServiceAccount {
			return ledger.ErrNotFound
		}
		call.Last = cmp.Or(call.Report, call.Last)
		account, err = readAccount(tx, run, call)
		return err
	})
	if errors.Is(err, ledger.ErrNotFound) {
		return nil, notFound("claim for the attempt", request.Attempt)
	}
	return account, err
}

// revoked says why a gateway may no longer be given results, or returns nil.
func (s *Service) revoked(ctx context.Context, gateway Gateway) (*spec.Reason, error) {
	_, err := s.admitted(ctx, gateway)
	if refused, ok := errors.AsType[*uplink.Error](err); ok {
		return &spec.Reason{Code: authorize.CodeRevoked, Message: refused.Message, Fix: refused.Fix}, nil
	}
	return nil, err
}

// conclusion is a result on its way into the ledger.
type conclusion struct {
	*Account
	pin         *pack.Pin
	observation *authorize.Observation
	transcript  authorize.Transcript
	// allowed, if it is set, says in the transaction why the write's operation cannot take it.
	allowed func(authorize.Operation, time.Time) error
}

// conclude settles an account with a transcript that has its result, or returns
// ledger.ErrConflict if something else has settled it since it was read.
func (s *Service) conclude(ctx context.Context, account *Account, transcript authorize.Transcript, allowed func(authorize.Operation, time.Time) error) error {
	pin, err := s.ledger.Pin(ctx, account.Tenant, account.Run.Pin)
	if err != nil {
		return err
	}
	transcript.Claim, transcript.Result.Sighting = account.First, nil
	c := conclusion{account, pin, authorize.Examine(pin, account.Judgement, transcript.Result, transcript.Resolution), transcript, allowed}
	done, err := s.turns.take(ctx, account.Run.ID)
	if err != nil {
		return err
	}
	defer done()
	return s.ledger.Update(ctx, c.store)
}

// store completes the transcript from the state in tx, and appends it with the call's new record.
func (c conclusion) store(tx *ledger.Tx) error {
	call, err := tx.Call(c.Tenant, c.ID)
	if err != nil {
		return err
	}
	if call.Last != c.Last {
		return ledger.ErrConflict
	}
	run, err := tx.Run(c.Tenant, c.Run.ID)
	if err != nil {
		return err
	}
	if err := c.readState(tx, run, &c.transcript.State); err != nil {
		return err
	}
	var changes authorize.Changes
	c.transcript.Settlement, changes = c.observation.Settle(c.transcript.State)
	c.Transcript = &c.transcript
	content, err := ledger.NewContent(record.KindSettle, authorize.Record(c.pin, c.Judgement, c.Transcript), c.Transcript)
	if err != nil {
		return err
	}
	if err := tx.Append(run, content, changes); err != nil {
		return err
	}
	return tx.SettleCall(run, c.ID, c.transcript.Resolution == nil)
}

func (c conclusion) readState(tx *ledger.Tx, run *ledger.Run, state *authorize.SettleState) (err error) {
	state.Seq, state.Now, state.Progress = run.Head.Seq+1, tx.Now, run.Progress
	if state.Subjects, err = tx.Subjects(c.Tenant, c.observation.Subjects()); err != nil {
		return err
	}
	stops, err := tx.Stops(c.Tenant, run.StopKeys(c.Judgement.Request.Call.Capability))
	state.Revoked = cmp.Or(state.Revoked, run.Stopped(stops))
	if err != nil || c.Judgement.Decision.Operation == "" {
		return err
	}
	if state.Operation, err = tx.Operation(c.Tenant, c.Judgement.Decision.Operation); err != nil || c.allowed == nil {
		return err
	}
	return c.allowed(*state.Operation, tx.Now)
}
