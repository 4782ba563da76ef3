package runs

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/uplink"
)

// dispatch makes the order to send an allowed call. Only such an order carries a credential.
func (a *attempt) dispatch(ctx context.Context, judgement authorize.DecisionPayload, now time.Time) (*uplink.Dispatch, error) {
	decision, definition := judgement.Decision, a.pin.Tool(a.call.Capability).Capability.Spec
	order := &uplink.Dispatch{
		RunID: a.run.ID, Capability: definition.ID, Write: decision.Write,
		SendWithinMS: decision.SendBy.Sub(now).Milliseconds(), TimeoutMS: judgement.Request.Timeout.Milliseconds(),
		URL: a.connection.URL, CABundle: a.connection.CABundle, HTTP: definition.HTTP, MCP: definition.MCP,
		Headers: map[string]string{}, Redactions: a.pin.Pack.Redactions,
	}
	if a.connection.URL != judgement.Request.Destination {
		// The claim was for another destination, so the gateway must settle it as not sent.
		order.SendWithinMS = 0
	}
	if header := definition.Idempotency.Header; header != "" {
		order.Headers[header] = decision.ProviderKey()
	}
	if call := judgement.Request.Call; call.Repeats != "" {
		order.Args = call.Args
	}
	order.Unchecked = definition.Repeats() == spec.RepeatsUnchecked && judgement.Request.Call.Key == ""
	if err := a.addCredential(ctx, order); err != nil {
		return nil, err
	}
	return order, nil
}

func newAnswer(judgement authorize.DecisionPayload) *uplink.Answer {
	run, call, decision := judgement.Request.Run, judgement.Request.Call, judgement.Decision
	return &uplink.Answer{
		RunID: run.ID, TraceID: run.TraceID, SessionID: run.SessionID, CallID: cmp.Or(call.ID, decision.ID), Capability: call.Capability,
		Verdict: decision.Verdict, Reason: decision.Reason, Write: decision.Write,
		Decision: decision.ID, Operation: decision.Operation, Approvals: decision.Approvals(),
	}
}

// answer tells the agent of a call that is not sent. One that was sent before gets its result, and a repeat its decision too.
func (a *attempt) answer(ctx context.Context, judgement authorize.DecisionPayload) (*uplink.Answer, error) {
	answer := newAnswer(judgement)
	a.adviseRenewal(answer)
	if answer.Reason.Code == authorize.CodeOutcomeUnknown && answer.Operation != "" && !judgement.Decision.HeldByOther {
		answer.Outcome = spec.Unknown
	}
	if review := judgement.Decision.Review; review != nil {
		answer.Approvals = append(answer.Approvals, review.Request)
	}
	if answer.Verdict != spec.Repeat && answer.Reason.Code != authorize.CodeAlreadySent {
		return answer, nil
	}
	at, outcome := judgement.Decision.Released, spec.Confirmed
	if operation := judgement.Facts.Operation; operation != nil {
		at, outcome = cmp.Or(at, &authorize.Place{Run: operation.Run, Entry: operation.Entry, Decision: operation.Decision}), operation.Outcome
	}
	switch {
	case outcome == spec.NotApplied:
		return answer, nil
	case answer.Verdict == spec.Repeat:
		answer.Decision, answer.Outcome = at.Decision, outcome
	}
	var transcript authorize.SettlementPayload
	err := a.ledger.View(ctx, func(tx *ledger.Tx) error { return tx.Payload(a.Tenant, at.Run, at.Entry, &transcript) })
	if errors.Is(err, replay.ErrMissing) {
		reason := *answer.Reason
		reason.Message, answer.Reason = reason.Message+" Its result has been erased.", &reason
		return answer, nil
	}
	// One owner's runs may have verified different customers, and a result is only for those of the same.
	sameTies := a.run.Grant.Reaches(transcript.Settlement.Subjects)
	for kind, id := range transcript.State.Progress.Subjects {
		sameTies = sameTies && judgement.Request.Progress.Subjects[kind] == id
	}
	if settled := transcript.Settlement; judgement.Decision.Released != nil || (sameTies && settled.Verdict == spec.Allow && settled.Outcome == outcome) {
		answer.Result, answer.EvidenceRef = &transcript.Result, authorize.EvidenceRef(answer.Capability, at.Decision)
	}
	return answer, err
}

func settledAnswer(judgement authorize.DecisionPayload, transcript authorize.SettlementPayload) *uplink.Answer {
	answer, settlement := newAnswer(judgement), transcript.Settlement
	answer.Verdict, answer.Reason, answer.Outcome, answer.Evidence = settlement.Verdict, transcript.Advice(answer.Write), settlement.Outcome, settlement.Evidence
	if settlement.Held != "" {
		answer.Approvals = append(answer.Approvals, settlement.Held)
	}
	if settlement.Verdict == spec.Allow {
		answer.Result, answer.EvidenceRef = &transcript.Result, authorize.EvidenceRef(answer.Capability, answer.Decision)
	}
	return answer
}
