package calls

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/manager/records"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/uplink"
)

// order returns the order to send an allowed call. For an MCP tool, it says how the server must list it.
func (s *Service) order(ctx context.Context, a *attempt, claim authorize.DecisionPayload, now time.Time) (_ *uplink.Dispatch, err error) {
	connection := a.connection
	// The reply that is sent again may be for a lookup of this call.
	if id := claim.Request.Call.Capability; id != a.call.Capability {
		if connection, err = s.Catalog.Connection(ctx, a.Tenant, a.Pin.Tool(id).Capability.Version); err != nil {
			return nil, err
		}
	}
	order, err := s.Dispatch.Order(ctx, a.Session, claim, connection, now)
	if err == nil && claim.Request.Call.Lookup != "" {
		order.Args, order.Lookups = claim.Request.Call.Args, new(uplink.Lookups(afterLookup(claim.Request)))
	}
	if err == nil {
		err = a.orderRead(order, claim.Request.Call)
	}
	if err != nil || order.MCP == nil || order.MCP.Unlisted() {
		return order, err
	}
	order.MCP = new(*order.MCP)
	order.MCP.Fingerprint, err = s.Catalog.Fingerprint(ctx, a.Tenant, a.Pin.Tool(order.Capability).Capability)
	return order, err
}

// replyAgain replies to an attempt that is already claimed: with its answer if it has settled, or else with its order again.
func (s *Service) replyAgain(ctx context.Context, a *attempt, call store.Call) error {
	if call.Run != a.Run.ID {
		// The group has moved on to another run since. The gateway settles the claim as not sent.
		return store.ErrConflict
	}
	var now time.Time
	details, err := store.Get(ctx, s.DB, func(tx *store.Tx) (*records.CallDetails, error) {
		now = tx.Now
		return records.ReadCall(tx, a.Run, call)
	})
	a.decided, a.reply = authorize.DecisionPayload{}, uplink.Authorization{}
	switch isLookup := err == nil && details.Decided.Request.Call.Lookup != ""; {
	case err != nil:
	case details.Settled != nil && isLookup:
		err = model.Errorf(model.Unavailable, model.CodeUnavailable, "A lookup for this call was not reported in time.").
			WithFix("This is not a denial, and nothing was sent. Repeat the identical call.")
	case details.Settled != nil:
		a.reply.Answer = settledAnswer(details)
	case details.Capability() != a.call.Capability && !isLookup:
		err = model.Invalidf("attempt was used for another call.")
	default:
		a.reply.Dispatch, err = s.order(ctx, a, details.Decided, now)
	}
	return err
}

func newAnswer(decided authorize.DecisionPayload) *uplink.Answer {
	run, call, decision := decided.Request.Run, decided.Request.Call, decided.Decision
	return &uplink.Answer{
		RunID: run.ID, TraceID: run.TraceID, SessionID: run.SessionID, CallID: cmp.Or(call.ID, decision.ID), Capability: call.Capability,
		Verdict: decision.Verdict, Reason: decision.Reason, Write: decision.Write,
		Decision: decision.ID, Operation: decision.Operation, Approvals: decision.Approvals(),
	}
}

func carriesEarlierResult(decision authorize.Decision) bool {
	return decision.Verdict == spec.Repeat || (decision.Reason != nil && decision.Reason.Code == authorize.CodeAlreadySent)
}

// answer tells the agent about a call that is not sent.
func (s *Service) answer(ctx context.Context, a *attempt, decided authorize.DecisionPayload) (*uplink.Answer, error) {
	answer := newAnswer(decided)
	// The recorded reason stays as it is.
	answer.Reason = new(*answer.Reason)
	if a.grouped && answer.Reason.Code == authorize.CodeBudgetExhausted {
		// The decision does not know how a call found its run.
		answer.Reason.Fix = a.RenewalAdvice()
	}
	if answer.Reason.Code == authorize.CodeOutcomeUnknown && answer.Operation != "" && !decided.Decision.HeldByOther {
		answer.Outcome = spec.Unknown
	}
	if review := decided.Decision.Review; review != nil {
		answer.Approvals = append(answer.Approvals, review.Request)
	}
	if !carriesEarlierResult(decided.Decision) {
		return answer, nil
	}
	return answer, s.addEarlierResult(ctx, a, decided, answer)
}

// addEarlierResult gives a call that was sent before its stored result. A repeat also gets the earlier decision's name.
func (s *Service) addEarlierResult(ctx context.Context, a *attempt, decided authorize.DecisionPayload, answer *uplink.Answer) error {
	at, outcome := decided.Decision.Released, spec.Confirmed
	if operation := decided.Facts.Operation; operation != nil {
		at = cmp.Or(at, &authorize.ResultRef{Run: operation.Run, Entry: operation.Entry, Decision: operation.Decision})
		outcome = operation.Outcome
	}
	switch {
	case outcome == spec.NotApplied:
		return nil
	case answer.Verdict == spec.Repeat:
		answer.Decision, answer.Outcome = at.Decision, outcome
	}
	var settled authorize.SettlementPayload
	err := s.DB.View(ctx, func(tx *store.Tx) error { return tx.Payloads().Decode(a.Tenant, at.Run, at.Entry, &settled) })
	if errors.Is(err, replay.ErrMissing) {
		answer.Reason.Message += " Its result has been erased."
		return nil
	}
	// One owner's runs may have verified different customers, and a result is only for the same customer.
	sameSubjects := a.Run.Grant.Reaches(settled.Settlement.Subjects)
	for kind, id := range settled.State.Progress.Subjects {
		sameSubjects = sameSubjects && decided.Request.Progress.Subjects[kind] == id
	}
	wasShown := settled.Settlement.Verdict == spec.Allow && settled.Settlement.Outcome == outcome
	if decided.Decision.Released != nil || (sameSubjects && wasShown) {
		answer.Result, answer.EvidenceRef = &settled.Result, authorize.EvidenceRef(answer.Capability, at.Decision)
	}
	return err
}

func settledAnswer(details *records.CallDetails) *uplink.Answer {
	answer, settlement := newAnswer(details.Decided), details.Settled.Settlement
	answer.Verdict, answer.Reason = settlement.Verdict, details.Settled.Advice(answer.Write)
	answer.Outcome, answer.Evidence = settlement.Outcome, settlement.Evidence
	if settlement.Held != "" {
		answer.Approvals = append(answer.Approvals, settlement.Held)
	}
	if settlement.Verdict == spec.Allow && details.Decided.Request.Call.Lookup == "" {
		answer.Result, answer.EvidenceRef = &details.Settled.Result, authorize.EvidenceRef(answer.Capability, answer.Decision)
	}
	return answer
}
