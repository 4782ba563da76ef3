package runs

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/uplink"
)

// maxRaces bounds how often a call is decided again because something that it read has changed.
const maxRaces = 32

// attempt is one call on its way to a decision.
type attempt struct {
	*session
	id         string
	call       authorize.Call
	connection spec.Connection
	// authority digests what a held result is released under, besides the run's own pin and user.
	authority string
	// waited says that what the call waited for has come about, of which no guess knows.
	waited bool
	// grouped says that the call named no run, and joined that of its group.
	grouped bool
}

// Authorize decides a call and records the decision. If the call is allowed,
// its claim is durable before the order to send it is returned.
func (s *Service) Authorize(ctx context.Context, gateway Gateway, request uplink.AuthorizeRequest) (uplink.Authorization, error) {
	leave, err := s.limiter.working.enter(ctx, gateway.Tenant)
	if err != nil {
		return uplink.Authorization{}, err
	}
	defer func() { leave() }()
	a, err := s.newAttempt(ctx, gateway, request)
	if err != nil {
		return uplink.Authorization{}, err
	}
	if answer, err := a.callBuiltin(ctx); answer != nil || err != nil {
		return uplink.Authorization{Answer: answer}, err
	}
	for giveUp := time.Now().Add(a.patience(request.WaitMS)); ; a.waited = true {
		judgement, authorization, err := a.decideInTurn(ctx)
		if err != nil || !waits(judgement) {
			return authorization, err
		}
		// A call that waits takes up none of its tenant's share.
		leave()
		if leave = func() {}; !a.await(ctx, giveUp, judgement) {
			return authorization, nil
		}
		again, err := s.limiter.working.enter(ctx, gateway.Tenant)
		if err == nil {
			leave, err = again, a.requireControls(ctx)
		}
		if err != nil {
			return uplink.Authorization{}, err
		}
	}
}

func (s *Service) newAttempt(ctx context.Context, gateway Gateway, request uplink.AuthorizeRequest) (*attempt, error) {
	for name, label := range map[string]string{
		"attempt": request.Attempt, "capability_id": request.Capability, "the tool's name": request.Tool, "tool_call_id": request.CallID,
		"compensates": request.Compensates, "repeats": request.Repeats,
	} {
		if len(label) > authorize.MaxLabel {
			return nil, invalid("%s may hold at most %d bytes.", name, authorize.MaxLabel)
		}
	}
	if request.Attempt == "" {
		return nil, invalid("attempt is empty.")
	}
	c, err := s.begin(ctx, gateway, request.Scope)
	grouped := err == nil && c.run == nil
	if grouped {
		err = c.join(ctx, request.Scope)
	}
	if err != nil {
		return nil, err
	}
	a := &attempt{session: c, id: request.Attempt, grouped: grouped, call: authorize.Call{
		ID: request.CallID, Capability: request.Capability, Args: request.Args, Key: request.IdempotencyKey, Compensates: request.Compensates,
		Repeats: request.Repeats,
	}}
	if c.run.Executes != "" {
		if request.Step < 0 || request.Step >= len(c.opening.Calls) {
			return nil, invalid("The execution has no step %d.", request.Step)
		}
		a.call = c.opening.Calls[request.Step]
	} else if tool := c.pin.ToolNamed(request.Tool); tool != nil {
		a.call.Capability = tool.ID
	} else if request.Tool != "" {
		a.call.Capability = request.Tool
	}
	if isRepeatTool(c.pin, a.call.Capability) {
		if a.call, err = c.repeatedCall(ctx, a.call); err != nil {
			return nil, err
		}
	}
	if tool := c.pin.Tool(a.call.Capability); tool != nil {
		a.connection, err = s.ledger.Connection(ctx, gateway.Tenant, tool.Capability.Version)
	}
	return a, err
}

func (a *attempt) decideInTurn(ctx context.Context) (*authorize.DecisionPayload, uplink.Authorization, error) {
	done, err := a.turns.take(ctx, a.run.ID)
	if err != nil {
		return nil, uplink.Authorization{}, err
	}
	defer done()
	if err := a.readAuthority(ctx); err != nil {
		return nil, uplink.Authorization{}, err
	}
	if guessed, ok := a.guess(ctx); ok {
		// Even a failure may rest on a wrong guess.
		if judgement, authorization, err := a.decide(ctx, guessed); err == nil || isOverload(err) {
			return judgement, authorization, err
		}
	}
	for races := 0; ; races++ {
		read, err := a.read(ctx)
		if err != nil {
			return nil, uplink.Authorization{}, err
		}
		judgement, authorization, err := a.decide(ctx, read)
		if !errors.Is(err, ledger.ErrConflict) || races == maxRaces {
			return judgement, authorization, err
		}
	}
}

func (a *attempt) readAuthority(ctx context.Context) error {
	if tool := a.pin.Tool(a.call.Capability); tool == nil || tool.Binding.ReviewGate == "" {
		return nil
	}
	serving, err := a.servingPin(ctx)
	if err != nil {
		return err
	}
	environment, err := canon.Digest(a.release.Environment)
	a.authority = model.Digest(environment, a.ledger.Keys().SigningID(), serving.Digest)
	return err
}

// reading is all that one decision takes from the ledger.
type reading struct {
	action *authorize.Action
	query  authorize.Query
	// stored are the facts as the ledger gave them, and facts as the decision uses them.
	stored, facts authorize.Facts
	// guessedAt is when they were recalled, if they were not read.
	guessedAt time.Time
	// claimed is set instead if this attempt was claimed before, and its reply was lost.
	claimed ledger.Call
}

// decide decides outside any transaction, and commits only if nothing that it went by has changed.
func (a *attempt) decide(ctx context.Context, read reading) (_ *authorize.DecisionPayload, authorization uplink.Authorization, err error) {
	if read.claimed.ID != "" {
		authorization, err = a.again(ctx, read.claimed)
		return nil, authorization, err
	}
	if err := a.reserveEvidence(ctx, read.facts.Evidence); err != nil {
		return nil, authorization, err
	}
	var decision authorize.Decision
	var changes authorize.Changes
	if err := a.evaluate(ctx, func(bounded context.Context) { decision, changes = read.action.Decide(bounded, read.facts) }); err != nil {
		return nil, authorization, err
	}
	judgement := &authorize.DecisionPayload{Request: read.action.Request, Facts: read.facts, Decision: decision}

	// The reply is made first: a call whose credential is missing must not be claimed.
	switch {
	case a.call.AgentDecision != nil:
	case decision.Verdict == spec.Allow:
		authorization.Dispatch, err = a.dispatch(ctx, *judgement, judgement.Request.Now)
	default:
		authorization.Answer, err = a.answer(ctx, *judgement)
	}
	if err == nil && authorization.Dispatch != nil {
		err = a.expect(ctx, authorization.Dispatch)
	}
	if err == nil {
		err = a.commit(ctx, read, *judgement, changes)
	}
	if err != nil {
		return nil, uplink.Authorization{}, err
	}
	a.log.V(1).Info("Decided a call", "namespace", a.Namespace, "run", a.run.ID, "decision", decision.ID, "verdict", decision.Verdict)
	return judgement, authorization, nil
}

func (a *attempt) prepare(now time.Time) reading {
	request := a.request(now)
	request.Call, request.Destination, request.Timeout = a.call, a.connection.URL, a.connection.CallTimeout()
	request.Authority = a.authority
	action := authorize.Prepare(a.pin, request)
	return reading{action: action, query: action.Query()}
}

// guess stands in for read, from what this manager recalls. Most calls need no more.
func (a *attempt) guess(ctx context.Context) (read reading, ok bool) {
	run, _ := a.recall.run(a.Tenant, a.run.ID)
	if run == nil || a.waited || checkCallLimit(run.Progress) != nil {
		return read, false
	}
	a.run = run
	read = a.prepare(a.ledger.GuessNow())
	read.guessedAt = time.Now()
	if read.stored, ok = a.recall.guess(run, read.query); !ok {
		return read, false
	}
	read.facts = read.stored
	err := read.loadContent(a.limitEvidence(func(seq int64, into any) error {
		return a.ledger.View(ctx, func(tx *ledger.Tx) error { return payloads(tx, run)(seq, into) })
	}))
	return read, err == nil && a.addGates(ctx, &read) == nil
}

func (a *attempt) read(ctx context.Context) (read reading, err error) {
	// Not in the snapshot, which could be older than the checkpoint that it is compared with.
	var behind func() error
	err = a.ledger.Peek(ctx, func(r ledger.Reader) {
		behind = a.guard.Watch(r)
		r.Attempt(a.Tenant, a.id, &read.claimed)
	})
	if err != nil {
		return read, err
	}
	err = a.ledger.View(ctx, func(tx *ledger.Tx) (err error) {
		if err := cmp.Or(behind(), a.reload(tx)); err != nil || read.claimed.ID != "" {
			return err
		}
		if err := checkCallLimit(a.run.Progress); err != nil {
			return err
		}
		read = a.prepare(tx.Now)
		if read.stored, err = tx.Facts(a.run, read.query); err != nil {
			return err
		}
		read.facts = read.stored
		return read.loadContent(a.limitEvidence(payloads(tx, a.run)))
	})
	if err != nil || read.claimed.ID != "" {
		return read, err
	}
	return read, a.addGates(ctx, &read)
}

func (r *reading) loadContent(payload func(int64, any) error) error {
	bears := r.action.Reads(r.action.Subjects())
	return authorize.LoadContent(r.facts.Evidence, func(e authorize.Evidence) bool { return e.Content == nil && bears(e) }, payload)
}

func (a *attempt) addGates(ctx context.Context, read *reading) (err error) {
	// Votes are counted under the gate as it is now, not as a cache last saw it.
	voted := slices.ContainsFunc(read.facts.Approvals, func(approval model.Approval) bool { return len(approval.Votes) > 0 })
	read.facts.Gates, err = a.cluster.Gates(ctx, a.Namespace, voted)
	read.facts = read.action.Relevant(read.facts)
	return err
}

// again replies to an attempt that was claimed before, as it did or would have then.
func (a *attempt) again(ctx context.Context, call ledger.Call) (authorization uplink.Authorization, err error) {
	if call.Run != a.run.ID {
		// The group has moved on to another run since. The gateway settles the claim as not sent.
		return authorization, ledger.ErrConflict
	}
	var now time.Time
	var account *CallDetails
	err = a.ledger.View(ctx, func(tx *ledger.Tx) error {
		now = tx.Now
		account, err = readAccount(tx, a.run, call)
		return err
	})
	switch {
	case err != nil:
	case account.Settled != nil:
		authorization.Answer = settledAnswer(account.Decided, *account.Settled)
	case account.Decided.Request.Call.Capability != a.call.Capability:
		err = invalid("attempt was used for another call.")
	default:
		authorization.Dispatch, err = a.dispatch(ctx, account.Decided, now)
	}
	if err == nil && authorization.Dispatch != nil {
		err = a.expect(ctx, authorization.Dispatch)
	}
	return authorization, err
}
