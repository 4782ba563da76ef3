package runs

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/core/rego"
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
}

// Authorize decides a call and records the decision. If the call is allowed,
// its claim is durable before the order to send it is returned.
func (s *Service) Authorize(ctx context.Context, gateway Gateway, request uplink.AuthorizeRequest) (uplink.Authorization, error) {
	a, err := s.newAttempt(ctx, gateway, request)
	if err != nil {
		return uplink.Authorization{}, err
	}
	patience, cancel := context.WithTimeout(ctx, a.patience(request.WaitMS))
	defer cancel()
	for {
		judgement, authorization, err := a.decideInTurn(ctx)
		if err != nil || !a.await(patience, judgement) {
			return authorization, err
		}
	}
}

func (s *Service) newAttempt(ctx context.Context, gateway Gateway, request uplink.AuthorizeRequest) (*attempt, error) {
	for name, label := range map[string]string{
		"attempt": request.Attempt, "capability_id": request.Capability, "the tool's name": request.Tool, "tool_call_id": request.CallID,
		"compensates": request.Compensates,
	} {
		if len(label) > authorize.MaxLabel {
			return nil, invalid("%s may hold at most %d bytes.", name, authorize.MaxLabel)
		}
	}
	if request.Attempt == "" {
		return nil, invalid("attempt is empty.")
	}
	c, err := s.begin(ctx, gateway, request.Scope)
	if err == nil && c.run == nil {
		err = c.join(ctx, request)
	}
	if err != nil {
		return nil, err
	}
	a := &attempt{session: c, id: request.Attempt, call: authorize.Call{
		ID: request.CallID, Capability: request.Capability, Args: request.Args, Key: request.IdempotencyKey, Compensates: request.Compensates,
	}}
	if tool := c.pin.ToolNamed(request.Tool); tool != nil {
		a.call.Capability = tool.ID
	} else if request.Tool != "" {
		a.call.Capability = request.Tool
	}
	if tool := c.pin.Tool(a.call.Capability); tool != nil {
		a.connection, err = s.ledger.Connection(ctx, gateway.Tenant, tool.Capability.Version)
	}
	return a, err
}

func (a *attempt) decideInTurn(ctx context.Context) (*authorize.Judgement, uplink.Authorization, error) {
	done, err := a.turns.take(ctx, a.run.ID)
	if err != nil {
		return nil, uplink.Authorization{}, err
	}
	defer done()
	for races := 0; ; races++ {
		judgement, authorization, err := a.decide(ctx)
		if !errors.Is(err, ledger.ErrConflict) || races == maxRaces {
			return judgement, authorization, err
		}
	}
}

// reading is all that one decision read from the ledger.
type reading struct {
	action *authorize.Action
	// stored are the facts as the ledger gave them, and facts as the decision uses them.
	stored, facts authorize.Facts
	// claimed is set instead if this attempt was claimed before, and its reply was lost.
	claimed *ledger.Call
}

// decide reads, decides outside any transaction, and commits only if nothing that it read has changed.
func (a *attempt) decide(ctx context.Context) (*authorize.Judgement, uplink.Authorization, error) {
	read, err := a.read(ctx)
	if err != nil {
		return nil, uplink.Authorization{}, err
	}
	if read.claimed != nil {
		authorization, err := a.again(ctx, *read.claimed)
		return nil, authorization, err
	}
	bounded, cancel := context.WithTimeout(ctx, rego.Deadline)
	decision, changes := read.action.Decide(bounded, read.facts)
	cancel()
	judgement := &authorize.Judgement{Request: read.action.Request, Facts: read.facts, Decision: decision}

	// The reply is made first: a call whose credential is missing must not be claimed.
	var authorization uplink.Authorization
	if decision.Verdict == spec.Allow {
		authorization.Dispatch, err = a.dispatch(ctx, *judgement, judgement.Request.Now)
	} else {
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

func (a *attempt) read(ctx context.Context) (read reading, err error) {
	err = a.ledger.View(ctx, func(tx *ledger.Tx) error {
		if err := cmp.Or(a.guard.Check(tx), a.reload(tx)); err != nil {
			return err
		}
		if call, err := tx.Attempt(a.Tenant, a.id); !errors.Is(err, ledger.ErrNotFound) {
			read.claimed = &call
			return err
		}
		if err := checkCallLimit(a.run.Progress); err != nil {
			return err
		}
		request := a.request(tx)
		request.Call, request.Destination, request.Timeout = a.call, a.connection.URL, a.connection.CallTimeout()
		read.action = authorize.Prepare(a.pin, request)
		if read.stored, err = tx.Facts(a.run, read.action.Query()); err != nil {
			return err
		}
		read.facts = read.stored
		read.facts.Evidence = slices.Clone(read.stored.Evidence)
		return authorize.LoadContent(read.facts.Evidence, request.Reads(read.action.Subjects()), payloads(tx, a.run))
	})
	if err != nil || read.claimed != nil {
		return read, err
	}
	// Votes are counted under the gate as it is now, not as a cache last saw it.
	voted := slices.ContainsFunc(read.facts.Approvals, func(approval authorize.Approval) bool { return len(approval.Votes) > 0 })
	read.facts.Gates, err = a.cluster.Gates(ctx, a.Namespace, voted)
	read.facts = read.action.Relevant(read.facts)
	return read, err
}

func (a *attempt) commit(ctx context.Context, read reading, judgement authorize.Judgement, changes authorize.Changes) error {
	kind := record.KindDecision
	var claim *ledger.Claim
	if judgement.Decision.Verdict == spec.Allow {
		kind, claim = record.KindClaim, &ledger.Claim{Attempt: a.id, Due: judgement.Due()}
	}
	content, err := ledger.NewContent(kind, authorize.Record(a.pin, judgement, nil), judgement)
	if err != nil {
		return err
	}
	return a.ledger.Update(ctx, func(tx *ledger.Tx) error {
		run, err := tx.Run(a.Tenant, a.run.ID)
		if err != nil {
			return err
		}
		stored, err := tx.Facts(run, read.action.Query())
		if err != nil {
			return err
		}
		if run.Head != a.run.Head || run.Progress.Waiting != a.run.Progress.Waiting || !read.action.Unchanged(read.stored, stored) {
			return ledger.ErrConflict
		}
		if err := a.checkPendingLimit(tx, judgement.Decision.ID, changes); err != nil {
			return err
		}
		if err := tx.Append(run, content, changes); err != nil {
			return err
		}
		return tx.AddCall(run, judgement.Decision.ID, claim)
	})
}

func (a *attempt) checkPendingLimit(tx *ledger.Tx, decision string, changes authorize.Changes) error {
	if !slices.ContainsFunc(changes.Approvals, func(approval authorize.Approval) bool { return approval.Decision == decision }) {
		return nil
	}
	pending, err := tx.PendingApprovals(a.Tenant)
	if err == nil && pending >= a.limiter.PendingApprovals {
		return overLimit("pending_approvals", a.limiter.PendingApprovals, "pending approvals", "Call again when approvers have answered some.")
	}
	return err
}

// again replies to an attempt that was claimed before, as it did or would have then.
func (a *attempt) again(ctx context.Context, call ledger.Call) (authorization uplink.Authorization, err error) {
	if call.Run != a.run.ID {
		// The group has moved on to another run since. The gateway settles the claim as not sent.
		return authorization, ledger.ErrConflict
	}
	var now time.Time
	var account *Account
	err = a.ledger.View(ctx, func(tx *ledger.Tx) error {
		now = tx.Now
		account, err = readAccount(tx, a.run, call)
		return err
	})
	switch {
	case err != nil:
	case account.Transcript != nil:
		authorization.Answer = settledAnswer(account.Judgement, *account.Transcript)
	case account.Judgement.Request.Call.Capability != a.call.Capability:
		err = invalid("attempt was used for another call.")
	default:
		authorization.Dispatch, err = a.dispatch(ctx, account.Judgement, now)
	}
	if err == nil && authorization.Dispatch != nil {
		err = a.expect(ctx, authorization.Dispatch)
	}
	return authorization, err
}
