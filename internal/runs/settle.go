package runs

import (
	"cmp"
	"context"
	"errors"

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
	if account.Transcript != nil {
		return settledAnswer(account.Judgement, *account.Transcript), nil
	}
	pin, err := s.ledger.Pin(ctx, gateway.Tenant, account.Run.Pin)
	if err != nil {
		return nil, err
	}
	revoked, err := s.revoked(ctx, gateway)
	if err != nil {
		return nil, err
	}
	observation := authorize.Examine(pin, account.Judgement, request.Result)
	account.Transcript = &authorize.Transcript{Claim: account.First, Result: request.Result, State: authorize.SettleState{Revoked: revoked}}
	done, err := s.turns.take(ctx, account.Run.ID)
	if err != nil {
		return nil, err
	}
	err = s.ledger.Update(ctx, func(tx *ledger.Tx) error { return account.settle(tx, pin, observation) })
	done()
	if errors.Is(err, errSettled) {
		return s.Settle(ctx, gateway, request)
	}
	if err != nil {
		return nil, err
	}
	answer := settledAnswer(account.Judgement, *account.Transcript)
	answer.Release, answer.Result = answer.Result != nil, nil
	return answer, nil
}

// errSettled means that another copy of the same report came first.
var errSettled = errors.New("settled meanwhile")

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

// settle completes the account's transcript from the state in tx, and stores it with the final record.
func (a *Account) settle(tx *ledger.Tx, pin *pack.Pin, observation *authorize.Observation) error {
	call, err := tx.Call(a.Tenant, a.ID)
	if err != nil {
		return err
	}
	if call.Last != a.Last {
		return errSettled
	}
	run, err := tx.Run(a.Tenant, a.Run.ID)
	if err != nil {
		return err
	}
	state := &a.Transcript.State
	state.Seq, state.Now, state.Progress = run.Head.Seq+1, tx.Now, run.Progress
	if state.Subjects, err = tx.Subjects(a.Tenant, observation.Subjects()); err != nil {
		return err
	}
	stops, err := tx.Stops(a.Tenant, run.StopKeys())
	if err != nil {
		return err
	}
	state.Revoked = cmp.Or(state.Revoked, run.Stopped(stops))
	if id := a.Judgement.Decision.Operation; id != "" {
		if state.Operation, err = tx.Operation(a.Tenant, id); err != nil {
			return err
		}
	}
	var changes authorize.Changes
	a.Transcript.Settlement, changes = observation.Settle(*state)
	content, err := ledger.NewContent(record.KindSettle, authorize.Record(pin, a.Judgement, a.Transcript), a.Transcript)
	if err != nil {
		return err
	}
	if err := tx.Append(run, content, changes); err != nil {
		return err
	}
	return tx.SettleCall(run, a.ID)
}
