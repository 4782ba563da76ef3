// Package approvals counts people's votes on requests for approval, and shows them what they are asked.
//
// A sign-off on a promotion is voted on in package releases, since it belongs to a Release's history.
package approvals

import (
	"context"
	"errors"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/manager/commands"
	"github.com/writ-dev/writ/internal/manager/memories"
	"github.com/writ-dev/writ/internal/manager/records"
	"github.com/writ-dev/writ/internal/manager/sessions"
	"github.com/writ-dev/writ/internal/store"
)

// Service is safe for concurrent use.
type Service struct {
	DB      *store.Store
	Cluster sessions.Gates
	Records *records.Service
}

// Ballot is a vote that has yet to be counted, with the request that it answers. The ledger sets the vote's time.
type Ballot struct {
	Tenant, Namespace, Approval string
	// Shown is the digest of the action that the voter saw. An approving vote needs it.
	Shown string
	model.Vote
}

// Vote counts a ballot under the gate as it is now, and records it in the chain of the run that asked.
func (s *Service) Vote(ctx context.Context, ballot Ballot) (model.Approval, error) {
	return s.count(ctx, ballot, func(request model.Approval, gates []spec.Gate, vote model.Vote) (model.Approval, *spec.Reason) {
		return authorize.Cast(request, gates, vote, ballot.Shown)
	})
}

// Lift lets one of a gate's approvers end a request's denial. It is recorded like a vote.
func (s *Service) Lift(ctx context.Context, ballot Ballot) (model.Approval, error) {
	return s.count(ctx, ballot, authorize.Lift)
}

func (s *Service) count(ctx context.Context, ballot Ballot,
	apply func(model.Approval, []spec.Gate, model.Vote) (model.Approval, *spec.Reason),
) (approval model.Approval, err error) {
	if err := model.CheckReason(ballot.Reason); err != nil {
		return approval, err
	}
	gates, err := s.Cluster.Gates(ctx, ballot.Namespace, true)
	if err != nil {
		return approval, err
	}
	err = commands.Update(ctx, s.DB, ballot.Tenant, nil, func(tx *store.Tx) error {
		request, err := find(tx, ballot.Tenant, ballot.Approval)
		if err != nil {
			return err
		}
		var reason *spec.Reason
		ballot.At = tx.Now
		if approval, reason = apply(request, gates, ballot.Vote); reason != nil {
			return authorize.Refusal(reason)
		}
		if lastVote(approval).Lifts {
			if err := checkLiftable(tx, ballot.Tenant, request); err != nil {
				return err
			}
		}
		if err := commands.CheckVersion(ctx, request.ID, commands.ApprovalVersion(request)); err != nil {
			return err
		}
		return recordVote(tx, ballot.Tenant, approval)
	})
	if err == nil && approval.ID == "" {
		// The command was a repeat, and counted the first time.
		return s.get(ctx, ballot.Tenant, ballot.Approval)
	}
	return approval, err
}

func lastVote(approval model.Approval) model.Vote { return approval.Votes[len(approval.Votes)-1] }

// recordVote records the last vote on a request, and applies what follows from it.
func recordVote(tx *store.Tx, tenant string, approval model.Approval) error {
	run, err := tx.Runs().Get(tenant, approval.Run)
	if err != nil {
		return err
	}
	vote, kind := lastVote(approval), record.KindVote
	if vote.Lifts {
		kind = record.KindLift
	}
	content, err := store.NewContent(kind, record.VoteBody{
		Approval: approval.ID, Gate: approval.Gate, ActionDigest: approval.Digest,
		User: vote.User, Approve: vote.Approve, At: vote.At, State: approval.State,
	}, vote)
	if err != nil {
		return err
	}
	switch err := tx.Runs().Append(run, content, authorize.Changes{Progress: run.Progress, Approvals: []model.Approval{approval}}); {
	case err != nil:
		return err
	case approval.Kind == model.KindMemory:
		return memories.ApplyVote(tx, run, approval)
	case approval.State == model.ApprovalPending:
		return nil
	}
	if err := tx.Runs().EndWaits(tenant, approval.ID); err != nil || approval.State != model.ApprovalDenied {
		return err
	}
	return endOverruled(tx, tenant, approval)
}

// checkLiftable refuses to lift the denial of an erased call. An erasure removes the requester's names,
// so nothing could keep them from lifting it themselves.
func checkLiftable(tx *store.Tx, tenant string, denied model.Approval) error {
	err := tx.Payloads().Decode(tenant, denied.Run, denied.Entry, &struct{}{})
	if !errors.Is(err, replay.ErrMissing) {
		return err
	}
	return model.Errorf(model.Gone, model.CodePayloadErased, "The call that %s denied was erased, so nobody can review it.", denied.ID).
		WithFix("The denial ends by itself at %s.", denied.DenialEnd().Format(time.RFC3339))
}

// endOverruled ends the other requests for a denied action, so that none is usable again when the denial ends.
func endOverruled(tx *store.Tx, tenant string, denied model.Approval) error {
	related, err := tx.Approvals().Related(tenant, denied)
	for _, overruled := range denied.Overruled(related, tx.Now) {
		if err := tx.Approvals().Save(tenant, overruled); err != nil {
			return err
		}
		if err := tx.Runs().EndWaits(tenant, overruled.ID); err != nil {
			return err
		}
	}
	return err
}

func find(tx *store.Tx, tenant, id string) (model.Approval, error) {
	approval, err := tx.Approvals().Get(tenant, id)
	return approval, records.NotFound(err, "approval", id)
}

func (s *Service) get(ctx context.Context, tenant, id string) (model.Approval, error) {
	return store.Get(ctx, s.DB, func(tx *store.Tx) (model.Approval, error) { return find(tx, tenant, id) })
}

// Action returns a request with the call that made it, which is what an approver must see.
func (s *Service) Action(ctx context.Context, tenant, id string) (model.Approval, *records.CallDetails, error) {
	approval, err := s.get(ctx, tenant, id)
	if err != nil {
		return approval, nil, err
	}
	details, err := s.Records.Explain(ctx, tenant, approval.Decision)
	return approval, details, err
}

// RelatedDenials returns the latest denials that an approver should know of before answering a request.
func (s *Service) RelatedDenials(ctx context.Context, tenant string, request model.Approval) ([]model.Approval, error) {
	const limit = 10
	return store.Get(ctx, s.DB, func(tx *store.Tx) ([]model.Approval, error) {
		return tx.Approvals().RelatedDenials(tenant, request, limit)
	})
}

// ApplyGateTTL stores the earlier expiry of the requests that a gate's ttl now cuts short, so that a longer ttl
// cannot revive them. Sign-offs are left to their Release's history.
func (s *Service) ApplyGateTTL(ctx context.Context, tenant string, gate spec.Gate) error {
	filter := store.LiveApprovals{
		Tenant: tenant, LongerThan: gate.TTL.Or(0),
		States: []model.ApprovalState{model.ApprovalPending, model.ApprovalApproved, model.ApprovalRedeemed},
	}
	if filter.LongerThan == 0 {
		return nil
	}
	return s.DB.Update(ctx, func(tx *store.Tx) error {
		found, err := tx.Approvals().Live(filter)
		for _, approval := range found {
			if err == nil && approval.Gate == gate.ID && approval.Promotes == "" {
				err = tx.Approvals().Save(tenant, approval.Under(gate))
			}
		}
		return err
	})
}
