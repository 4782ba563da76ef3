package runs

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/person"
	"github.com/writ-dev/writ/internal/ledger"
)

// CodeNotUnknown is the code of an attempt to resolve what needs no resolving.
const CodeNotUnknown = "not_unknown"

// Sweep records each claim that is overdue as unknown. Any number of managers may sweep at once.
func (s *Service) Sweep(ctx context.Context) error {
	const batch = 256
	var overdue []ledger.Call
	err := s.ledger.View(ctx, func(tx *ledger.Tx) (err error) {
		overdue, err = tx.Overdue(batch)
		return err
	})
	for _, call := range overdue {
		account, failure := s.account(ctx, call.Tenant, call.ID)
		if failure == nil && account.Settled == nil {
			failure = s.conclude(ctx, account, authorize.SettlementPayload{
				Result:     spec.Result{Delivery: spec.Lost, Problem: &spec.Reason{Code: authorize.CodeOverdue, Message: "Its gateway never reported back."}},
				Resolution: &authorize.Resolution{Method: model.Overdue},
			}, nil)
			if failure == nil {
				s.metrics.countOverdue(account)
			}
		}
		if !errors.Is(failure, ledger.ErrConflict) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

func (s *Service) account(ctx context.Context, tenant, decision string) (account *CallDetails, err error) {
	err = s.ledger.View(ctx, func(tx *ledger.Tx) error {
		run, call, err := findCall(tx, tenant, decision)
		if err == nil {
			account, err = readAccount(tx, run, call)
		}
		return err
	})
	return account, err
}

func (s *Service) operation(ctx context.Context, tenant, id string) (operation *model.Operation, err error) {
	err = s.ledger.View(ctx, func(tx *ledger.Tx) error {
		operation, err = tx.Operation(tenant, id)
		return err
	})
	if errors.Is(err, ledger.ErrNotFound) {
		return nil, notFound("operation", id)
	}
	return operation, err
}

// Resolve settles a write whose outcome is unknown, on a person's word and the evidence that they cite.
// aliases are other names that the person says are theirs.
func (s *Service) Resolve(ctx context.Context, tenant, id string, declared authorize.Resolution, aliases ...string) error {
	return s.ledger.Once(ctx, tenant, nil, func() error { return s.resolve(ctx, tenant, id, declared, aliases) })
}

func (s *Service) resolve(ctx context.Context, tenant, id string, declared authorize.Resolution, aliases []string) error {
	declared.Method = model.Declared
	switch outcome := declared.Outcome; {
	case outcome != spec.Confirmed && outcome != spec.NotApplied && outcome != spec.Partial:
		return invalid("The outcome must be confirmed, not_applied or partial.")
	case strings.TrimSpace(declared.Evidence) == "" || len(declared.Evidence) > MaxReasonBytes:
		return invalid("Cite the evidence, such as the provider's reference, in at most %d bytes.", MaxReasonBytes)
	}
	operation, err := s.operation(ctx, tenant, id)
	if err != nil {
		return err
	}
	account, err := s.account(ctx, tenant, operation.Decision)
	if err != nil {
		return err
	}
	if person.Overlap(append([]string{declared.By}, aliases...), model.Requesters(&account.Run.Run, account.Decided.Request.User)) {
		return failure(http.StatusForbidden, authorize.CodeSelfApproval, "Ask someone else.", "%s asked for this write, and may not say what became of it.", declared.By)
	}
	err = s.conclude(ctx, account, authorize.SettlementPayload{Resolution: &declared}, func(current model.Operation, now time.Time) error {
		switch inquiry := current.StatusQueries; {
		case current.OutcomeAt(now) != spec.Unknown || current.Decision != operation.Decision:
			return failure(http.StatusConflict, CodeNotUnknown, "", "%s is %s, and only an unknown outcome can be resolved.", id, current.OutcomeAt(now))
		case inquiry.Method == model.Resent && now.Before(inquiry.Next) && inquiry.ID != "":
			return failure(http.StatusConflict, CodeNotUnknown, "Try again in a minute.", "%s is being sent again now.", id)
		}
		return ledger.CheckVersion(ctx, id, ledger.OperationVersion(current, now))
	})
	if errors.Is(err, ledger.ErrConflict) {
		return s.resolve(ctx, tenant, id, declared, aliases)
	}
	return err
}
