package runs

import (
	"context"
	"slices"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/ledger"
)

// decisionStep records a decision, if all that it was made from still holds.
type decisionStep struct {
	*attempt
	reading
	judgement authorize.DecisionPayload
	changes   authorize.Changes
	content   ledger.Content
	links     []ledger.Content
	claim     *ledger.Claim

	// The rest is as the step finds it.
	behind  func() error
	current ledger.Run
	found   authorize.Facts
	earlier ledger.Call
	pending int
	// inherited is the progress that was decided from, with what the run inherits now.
	inherited model.Progress
}

func (a *attempt) commit(ctx context.Context, read reading, judgement authorize.DecisionPayload, changes authorize.Changes) (err error) {
	if err := a.checkStopRows(ctx, read); err != nil {
		return err
	}
	step, kind := &decisionStep{attempt: a, reading: read, judgement: judgement, changes: changes, current: *a.run}, record.KindDecision
	if a.call.AgentDecision != nil {
		kind = record.KindConclusion
	} else if judgement.Decision.Verdict == spec.Allow {
		kind, step.claim = record.KindClaim, &ledger.Claim{Attempt: a.id, Due: judgement.Due()}
	}
	if step.content, err = ledger.NewContent(kind, authorize.Record(a.pin, judgement, nil), judgement.ForStorage()); err != nil {
		return err
	}
	if step.links, err = statedLinks(judgement); err != nil {
		return err
	}
	if err := a.ledger.Commit(ctx, step); err != nil {
		return err
	}
	run := new(step.current)
	a.recall.advance(a.run.Head, run, step.found.Subjects, changes)
	if a.run = run; step.claim != nil {
		call := ledger.Call{
			Tenant: a.Tenant, ID: judgement.Decision.ID, Release: a.Release, Run: run.ID, First: run.Head.Seq, Last: run.Head.Seq, Attempt: a.id,
		}
		a.recall.addClaim(&CallDetails{Call: call, Run: run, Decided: judgement})
	}
	return nil
}

// checkStopRows has a call decided again if a stop that covered it has gone. The guard finds out first whether anyone lifted it.
func (a *attempt) checkStopRows(ctx context.Context, read reading) error {
	if !a.guard.Misses(a.Tenant, read.query.Stops, read.stored.Stops) {
		return nil
	}
	// A guess assumes that there are no stops.
	if read.guessedAt.IsZero() {
		if err := a.guard.Publish(ctx); err != nil {
			return err
		}
	}
	return ledger.ErrConflict
}

// Durable is false for the claim of a read that no gate holds. Its settlement
// is durable, and the agent sees no result before then.
func (s *decisionStep) Durable() bool {
	return s.claim == nil || s.judgement.Decision.Write || len(s.judgement.Decision.Gates) > 0
}

func (s *decisionStep) asksForApproval() bool {
	return slices.ContainsFunc(s.changes.Approvals, func(approval model.Approval) bool { return approval.Decision == s.judgement.Decision.ID })
}

func (s *decisionStep) Read(r ledger.Reader) {
	now, query := s.ledger.GuessNow(), s.query
	// Evidence changes only with the run's head.
	query.Evidence = nil
	s.behind = s.guard.Watch(r)
	r.State(&s.current)
	s.inherited = s.run.Progress
	s.inherit(r, &s.inherited, s.judgement.Decision.Write)
	r.Attempt(s.Tenant, s.id, &s.earlier)
	r.Facts(&s.current, query, now, &s.found)
	if s.changes.Operation != nil {
		r.Tallied(s.Tenant)
	}
	if s.asksForApproval() {
		r.PendingApprovals(s.Tenant, now, &s.pending)
	}
}

func (s *decisionStep) Write(tx *ledger.Tx) error {
	if err := s.behind(); err != nil {
		return err
	}
	assumed := s.stored
	assumed.Evidence = nil
	switch {
	case s.current.Head != s.run.Head, s.current.Progress.Waiting != s.run.Progress.Waiting, s.earlier.ID != "",
		!s.action.Unchanged(assumed, s.found), s.guessedWrongTime(tx.Now),
		s.inherited.Exposure() != s.run.Progress.Exposure():
		return ledger.ErrConflict
	case s.pending >= s.limiter.PendingApprovals:
		return overLimit("pending_approvals", s.limiter.PendingApprovals, "pending approvals", "Call again when approvers have answered some.")
	}
	if err := tx.Append(&s.current, s.content, s.changes); err != nil {
		return err
	}
	if err := expose(tx, s.pin, &s.current, s.Pod, s.shown()); err != nil {
		return err
	}
	if err := tx.AddCall(&s.current, s.judgement.Decision.ID, s.claim); err != nil {
		return err
	}
	return tx.AppendAll(&s.current, s.links)
}

// shown is what the answer shows, if it carries the stored result of an earlier call.
func (s *decisionStep) shown() model.Exposure {
	decision := s.judgement.Decision
	if decision.Verdict != spec.Repeat && (decision.Reason == nil || decision.Reason.Code != authorize.CodeAlreadySent) {
		return model.Exposure{}
	}
	earlier := s.judgement.Facts.Operation
	return model.Exposure{
		Class:    authorize.ClassOf(s.pin.Tool(s.call.Capability)),
		Redacted: s.changes.Progress.Redacted && (earlier == nil || earlier.Redacted),
	}
}

func (s *decisionStep) guessedWrongTime(now time.Time) bool {
	early := now.Sub(s.judgement.Request.Now)
	return !s.guessedAt.IsZero() && (early < 0 || early > time.Since(s.guessedAt)+time.Second)
}
