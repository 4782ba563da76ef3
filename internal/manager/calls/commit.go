package calls

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/manager/breakers"
	"github.com/writ-dev/writ/internal/manager/records"
	"github.com/writ-dev/writ/internal/manager/sessions"
	"github.com/writ-dev/writ/internal/store"
)

// commit records a decision. For an allowed call that entry is the claim, which must exist before the call is sent.
func (s *Service) commit(ctx context.Context, a *attempt, in inputs, decided authorize.DecisionPayload, changes authorize.Changes) error {
	err := s.checkStopRows(ctx, a, in)
	if err != nil {
		return err
	}
	// A poll leaves its request as it is.
	changes.Approvals = slices.DeleteFunc(changes.Approvals, func(saved model.Approval) bool {
		return slices.ContainsFunc(in.stored.Approvals, func(stored model.Approval) bool { return reflect.DeepEqual(stored, saved) })
	})
	step := &decisionStep{calls: s, attempt: a, inputs: in, decided: decided, changes: changes, run: *a.Run}
	kind := record.KindDecision
	if a.call.AgentDecision != nil {
		kind = record.KindConclusion
	} else if decided.Decision.Verdict == spec.Allow {
		kind, step.claim = record.KindClaim, &store.Claim{Attempt: a.id, Due: decided.Due()}
	} else if decided.Decision.Verdict == spec.Refuse && a.call.Lookup == "" {
		step.count = a.countRefusal()
	}
	base, label, err := s.chooseBase(ctx, a, decided)
	if err != nil {
		return err
	}
	if step.content, err = store.NewContentLike(base, kind, authorize.Record(a.Pin, decided, nil), decided.ForStorage()); err != nil {
		return err
	}
	if err := s.DB.Commit(ctx, step); err != nil {
		return err
	}
	run := new(step.run)
	s.Cache.Advance(a.Run.Head, run, step.facts.Subjects, changes)
	s.Cache.NoteRequests(run, in.query.ApprovalScope, len(step.facts.Approvals)+len(changes.Approvals) > 0)
	a.Run = run
	base = step.content.AsBase(step.call.First)
	s.Cache.AddBase(run, label, base)
	if step.claim != nil && len(a.call.Args) <= sessions.MaxCachedValue {
		// Settling needs none of the evidence, whose content may be large.
		decided.Facts.Evidence = nil
		details := &records.CallDetails{Run: run, Decided: decided, Call: step.call}
		// A read's result is loaded as evidence, which should not take its claim too.
		if !decided.Decision.Write {
			base = base.WithoutPayload()
		}
		s.claims.Add(claimKey{a.Tenant, a.id}, openClaim{details, base})
	}
	return nil
}

func (a *attempt) countRefusal() breakers.Count {
	failure := breakers.Failure{Kind: breakers.Refusals, Run: a.Run, ID: a.id}
	if tool := a.Pin.Tool(a.call.Capability); tool != nil {
		failure.Capability = tool.ID
	}
	return breakers.New(a.ReleaseSpec.Environment, failure)
}

// checkStopRows returns store.ErrConflict if a stop that covered the call has gone from the database.
// Before the call is decided again, the checkpoint finds out whether anyone lifted that stop.
func (s *Service) checkStopRows(ctx context.Context, a *attempt, in inputs) error {
	if !s.Checkpoint.Misses(a.Tenant, in.query.Stops, in.stored.Stops) {
		return nil
	}
	// The cache holds no stops, so with cached inputs it is enough to read again.
	if in.cachedAt.IsZero() {
		if err := s.Checkpoint.Publish(ctx); err != nil {
			return err
		}
	}
	return store.ErrConflict
}

// decisionStep is the store.Step that records a decision, if its inputs still hold.
type decisionStep struct {
	calls   *Service
	attempt *attempt
	inputs  inputs
	decided authorize.DecisionPayload
	changes authorize.Changes
	content store.Content
	claim   *store.Claim
	count   breakers.Count

	// Read and Write fill in the rest.
	call        store.Call
	checkBehind func() error
	run         store.Run
	facts       authorize.Facts
	// claimed is the call that another copy of this attempt has claimed meanwhile, if any.
	claimed          store.Call
	pendingApprovals int
	unsalted         authorize.PerDigest[bool]
	// inherited is the progress that the call was decided from, with the exposure that the run inherits now.
	inherited model.Progress
}

// Durable is false for the claim of a read that needs no approval. Its settlement
// is durable, and the agent sees no result before then.
func (s *decisionStep) Durable() bool {
	return s.claim == nil || s.decided.Decision.Write || len(s.decided.Decision.Gates) > 0
}

func (s *decisionStep) Read(r store.Reader) {
	a, now, query := s.attempt, s.calls.DB.EstimateNow(), s.inputs.query
	// Evidence changes only with the run's head.
	query.Evidence = nil
	s.checkBehind = s.calls.Checkpoint.Watch(r)
	r.RunState(&s.run)
	s.inherited = a.Run.Progress
	a.InheritExposure(r, &s.inherited, s.decided.Decision.Write)
	// A claim needs no such read: it would break the unique key of attempts.
	if s.claimed = (store.Call{}); s.claim == nil {
		r.Attempt(a.Tenant, a.id, &s.claimed)
	}
	r.Facts(&s.run, query, now, &s.facts)
	r.Unsalted(a.Tenant, s.inputs.plain, &s.unsalted)
	s.count.Read(r)
	if slices.ContainsFunc(s.changes.Approvals, func(approval model.Approval) bool { return approval.Decision == s.decided.Decision.ID }) {
		r.PendingApprovals(a.Tenant, now, &s.pendingApprovals)
	}
}

func (s *decisionStep) Write(tx *store.Tx) error {
	if err := s.checkBehind(); err != nil {
		return err
	}
	if !s.inputsHold(tx.Now) {
		return store.ErrConflict
	}
	if err := s.calls.Limiter.CheckPendingApprovals(s.pendingApprovals, "Call again when approvers have answered some."); err != nil {
		return err
	}
	if err := tx.Runs().Append(&s.run, s.content, s.changes); err != nil {
		return err
	}
	sessions.Expose(tx, s.attempt.Pin, &s.run, s.attempt.Pod, s.shown())
	if len(s.changes.Marks) > 0 {
		tx.Exposures().Mark(&s.run, s.changes.Marks, authorize.WallClock(s.attempt.Pin.Pack))
	}
	var err error
	if s.call, err = tx.Calls().Add(&s.run, s.decided.Decision.ID, s.claim); err != nil {
		return err
	}
	if err := s.count.Write(tx, s.call, s.facts.Stops); err != nil {
		return err
	}
	return recordLinks(tx, &s.run, s.decided)
}

func (s *decisionStep) inputsHold(now time.Time) bool {
	before, assumed := s.attempt.Run, s.inputs.stored
	assumed.Evidence = nil
	// Cached inputs have an estimate of the database's time.
	early := now.Sub(s.decided.Request.Now)
	wrongTime := !s.inputs.cachedAt.IsZero() && (early < 0 || early > time.Since(s.inputs.cachedAt)+time.Second)
	return s.run.Head == before.Head && s.run.Progress.Waiting == before.Progress.Waiting && s.claimed.ID == "" && !wrongTime &&
		s.inherited.Exposure() == before.Progress.Exposure() && s.unsalted == s.inputs.unsalted &&
		s.inputs.action.Unchanged(assumed, s.facts)
}

// shown is what the call exposes before it settles: its taint, and the stored result of an earlier call.
func (s *decisionStep) shown() model.Exposure {
	tainted := s.decided.Decision.Taints(s.attempt.Pin, s.attempt.call)
	if !carriesEarlierResult(s.decided.Decision) {
		return model.Exposure{Tainted: tainted}
	}
	earlier := s.decided.Facts.Operation
	return model.Exposure{
		Class:    authorize.ClassOf(s.attempt.Pin.Tool(s.attempt.call.Capability)),
		Redacted: s.changes.Progress.Redacted && (earlier == nil || earlier.Redacted),
		Tainted:  tainted,
	}
}
