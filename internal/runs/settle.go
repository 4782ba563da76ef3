package runs

import (
	"cmp"
	"context"
	"errors"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/uplink"
)

// Settle records what became of a claimed call, however late and whatever has
// been revoked since, and says what the agent may be told.
func (s *Service) Settle(ctx context.Context, gateway Gateway, request uplink.SettleRequest) (*uplink.Answer, error) {
	ctx = context.WithoutCancel(ctx)
	account, err := s.claimOf(ctx, gateway, request.Attempt)
	if err != nil {
		return nil, err
	}
	if account.Report != 0 {
		return settledAnswer(account.Decided, *account.Settled), nil
	}
	if err := s.reserveResult(ctx, account, &request.Result, false); err != nil {
		return nil, err
	}
	revoked, err := s.revoked(ctx, gateway)
	if err != nil {
		return nil, err
	}
	if err := s.sight(ctx, account, request.Result.Listing); err != nil {
		return nil, err
	}
	account.pod = gateway.Pod
	err = s.conclude(ctx, account, authorize.SettlementPayload{Result: request.Result, State: authorize.SettleState{Revoked: revoked}}, nil)
	if errors.Is(err, ledger.ErrConflict) {
		// Another copy of this report, or a resolution, came first.
		return s.Settle(ctx, gateway, request)
	}
	if err != nil {
		return nil, err
	}
	answer := settledAnswer(account.Decided, *account.Settled)
	answer.Release, answer.Result = answer.Result != nil, nil
	return answer, nil
}

// claimOf returns the call of a gateway's attempt, with the gateway's own report if it has made one.
func (s *Service) claimOf(ctx context.Context, gateway Gateway, attempt string) (account *CallDetails, err error) {
	if account = s.recall.takeClaim(gateway.Tenant, attempt); account == nil {
		err = s.ledger.View(ctx, func(tx *ledger.Tx) error {
			var call ledger.Call
			if err := tx.Read(func(r ledger.Reader) { r.Attempt(gateway.Tenant, attempt, &call) }); err != nil || call.ID == "" {
				return err
			}
			run, err := tx.Run(gateway.Tenant, call.Run)
			if err == nil {
				call.Last = cmp.Or(call.Report, call.Last)
				account, err = readAccount(tx, run, call)
			}
			return err
		})
	}
	if errors.Is(err, replay.ErrMissing) || err == nil && (account == nil || account.Run.Owner.Release != gateway.Release || account.Run.Owner.ServiceAccount != gateway.ServiceAccount) {
		return nil, notFound("claim for the attempt", attempt)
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
