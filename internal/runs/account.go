package runs

import (
	"context"
	"errors"
	"net/http"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/ledger"
)

// CallDetails is all that the ledger holds of one call, payloads included.
type CallDetails struct {
	ledger.Call
	Run     *ledger.Run
	Decided authorize.DecisionPayload
	// Settled is nil unless the call was sent and has settled.
	Settled *authorize.SettlementPayload
	// pod is that of the gateway which is reporting the result, if one is.
	pod string
}

func readAccount(tx *ledger.Tx, run *ledger.Run, call ledger.Call) (*CallDetails, error) {
	account, payload := &CallDetails{Call: call, Run: run}, payloads(tx, run)
	err := payload(call.First, &account.Decided)
	account.Decided.Request.Run = &run.Run
	if err == nil && call.Last != call.First {
		err = payload(call.Last, &account.Settled)
	}
	return account, err
}

func findCall(tx *ledger.Tx, tenant, decision string) (*ledger.Run, ledger.Call, error) {
	call, err := tx.Call(tenant, decision)
	if errors.Is(err, ledger.ErrNotFound) {
		return nil, call, notFound("decision", decision)
	}
	if err != nil {
		return nil, call, err
	}
	run, err := tx.Run(tenant, call.Run)
	return run, call, err
}

// Explain returns how a call was decided, with the content of the evidence about its subjects.
func (s *Service) Explain(ctx context.Context, tenant, decision string) (account *CallDetails, err error) {
	err = s.ledger.View(ctx, func(tx *ledger.Tx) error {
		run, call, err := findCall(tx, tenant, decision)
		if err != nil {
			return err
		}
		if account, err = readAccount(tx, run, call); err != nil {
			return err
		}
		judgement := account.Decided
		return authorize.LoadContent(judgement.Facts.Evidence, judgement.Reads(), payloads(tx, run))
	})
	if errors.Is(err, replay.ErrMissing) {
		return nil, failure(http.StatusGone, CodePayloadErased, "Its record remains: kubectl get decisions.ledger.writ.dev "+decision+" -o yaml", "%v.", err)
	}
	return account, err
}

// Replay decides a recorded call again from its transcripts. No tool is called.
func (s *Service) Replay(ctx context.Context, tenant, decision string) (replay.Report, error) {
	var run *ledger.Run
	var call ledger.Call
	err := s.ledger.View(ctx, func(tx *ledger.Tx) (err error) {
		run, call, err = findCall(tx, tenant, decision)
		return err
	})
	if err != nil {
		return replay.Report{}, err
	}
	keys, err := s.ledger.PublicKeys(ctx)
	if err != nil {
		return replay.Report{}, err
	}
	return replay.Decision(ctx, s.ledger.Source(run), replay.Target{
		Keys: keys, Tenant: tenant, Run: run.ID, Head: run.Head, Seq: call.Last, Decision: decision,
	})
}
