package runs

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/ledger"
)

// MaxReasonBytes bounds the reason that a person gives.
const MaxReasonBytes = 2048

// Ballot is one person's answer to a request.
type Ballot struct {
	Tenant, Namespace, Approval string
	// User and Groups are as the API server authenticated them.
	User   string
	Groups []string
	// Aliases are other names that the person says are theirs.
	Aliases []string

	Approve bool
	Reason  string
	// Shown is the digest of the action that the person saw. An approval needs it.
	Shown string
}

// Vote returns the ballot as it is recorded.
func (b Ballot) Vote(at time.Time) model.Vote {
	return model.Vote{User: b.User, Groups: b.Groups, Aliases: b.Aliases, Approve: b.Approve, Reason: b.Reason, At: at}
}

// voteBody is the body of a vote's entry. Its payload is the whole authorize.Vote.
type voteBody struct {
	Approval     string              `json:"approval"`
	Gate         string              `json:"gate"`
	ActionDigest string              `json:"action_digest"`
	User         string              `json:"user"`
	Approve      bool                `json:"approve"`
	At           time.Time           `json:"at"`
	State        model.ApprovalState `json:"state"`
}

// Vote counts a ballot under the gate as it is now, and records it in the chain of the run that asked.
func (s *Service) Vote(ctx context.Context, ballot Ballot) (model.Approval, error) {
	return s.applyBallot(ctx, ballot, func(tx *ledger.Tx, request model.Approval, gates []spec.Gate) (model.Approval, error) {
		cast, reason := authorize.Cast(request, gates, ballot.Vote(tx.Now), ballot.Shown)
		if reason != nil {
			return cast, Refusal(reason)
		}
		return cast, nil
	})
}

// Lift ends a request's denial on the word of one of its gate's approvers, and records that as it does a vote.
func (s *Service) Lift(ctx context.Context, ballot Ballot) (model.Approval, error) {
	return s.applyBallot(ctx, ballot, func(tx *ledger.Tx, request model.Approval, gates []spec.Gate) (model.Approval, error) {
		lifted, reason := authorize.Lift(request, gates, ballot.Vote(tx.Now))
		if reason != nil {
			return lifted, Refusal(reason)
		}
		// An erasure takes the requester's names, so they could not be kept from lifting their own denial.
		err := tx.Payload(ballot.Tenant, request.Run, request.Entry, &struct{}{})
		if errors.Is(err, replay.ErrMissing) {
			err = failure(http.StatusGone, CodePayloadErased, "The denial ends by itself at "+request.DenialEnd().Format(time.RFC3339)+".",
				"The call that %s denied was erased, so nobody can review it.", request.ID)
		}
		return lifted, err
	})
}

func (s *Service) applyBallot(ctx context.Context, ballot Ballot,
	apply func(*ledger.Tx, model.Approval, []spec.Gate) (model.Approval, error),
) (approval model.Approval, err error) {
	if len(ballot.Reason) > MaxReasonBytes {
		return approval, invalid("The reason may hold at most %d bytes.", MaxReasonBytes)
	}
	gates, err := s.cluster.Gates(ctx, ballot.Namespace, true)
	if err != nil {
		return approval, err
	}
	err = s.ledger.Update(ctx, func(tx *ledger.Tx) error {
		request, err := findApproval(tx, ballot.Tenant, ballot.Approval)
		if err != nil {
			return err
		}
		approval = request
		return tx.Once(ballot.Tenant, nil, func() (err error) {
			if approval, err = apply(tx, request, gates); err != nil {
				return err
			}
			if err := ledger.CheckVersion(ctx, request.ID, ledger.ApprovalVersion(request)); err != nil {
				return err
			}
			return recordVote(tx, ballot.Tenant, approval)
		})
	})
	return approval, err
}

func recordVote(tx *ledger.Tx, tenant string, approval model.Approval) error {
	vote, kind := approval.Votes[len(approval.Votes)-1], record.KindVote
	if vote.Lifts {
		kind = record.KindLift
	}
	content, err := ledger.NewContent(kind, voteBody{
		Approval: approval.ID, Gate: approval.Gate, ActionDigest: approval.Digest,
		User: vote.User, Approve: vote.Approve, At: vote.At, State: approval.State,
	}, vote)
	if err != nil {
		return err
	}
	run, err := tx.Run(tenant, approval.Run)
	if err != nil {
		return err
	}
	err = tx.Append(run, content, authorize.Changes{Progress: run.Progress, Approvals: []model.Approval{approval}})
	if err == nil && approval.Kind == model.KindMemory {
		return reviewMemory(tx, run, approval)
	}
	if err != nil || approval.State == model.ApprovalPending {
		return err
	}
	if err := tx.EndWaits(tenant, approval.ID); err != nil || approval.State != model.ApprovalDenied {
		return err
	}
	return endOverruled(tx, tenant, approval)
}

// endOverruled ends the other requests for a denied action, so that none is usable again when the denial ends.
func endOverruled(tx *ledger.Tx, tenant string, denied model.Approval) error {
	related, err := tx.RelatedApprovals(tenant, denied)
	if err != nil {
		return err
	}
	for _, overruled := range denied.Overruled(related, tx.Now) {
		if err := tx.SaveApproval(tenant, overruled); err != nil {
			return err
		}
		if err := tx.EndWaits(tenant, overruled.ID); err != nil {
			return err
		}
	}
	return nil
}

func findApproval(tx *ledger.Tx, tenant, id string) (model.Approval, error) {
	approval, err := tx.Approval(tenant, id)
	if errors.Is(err, ledger.ErrNotFound) {
		return approval, notFound("approval", id)
	}
	return approval, err
}

// Action returns a request, with the call that made it: what an approver must see.
func (s *Service) Action(ctx context.Context, tenant, id string) (approval model.Approval, account *CallDetails, err error) {
	err = s.ledger.View(ctx, func(tx *ledger.Tx) error {
		approval, err = findApproval(tx, tenant, id)
		return err
	})
	if err == nil {
		account, err = s.Explain(ctx, tenant, approval.Decision)
	}
	return approval, account, err
}

// RelatedDenials returns the latest denials that an approver should know of before answering a request.
func (s *Service) RelatedDenials(ctx context.Context, tenant string, request model.Approval) (denials []model.Approval, err error) {
	const most = 10
	err = s.ledger.View(ctx, func(tx *ledger.Tx) error {
		denials, err = tx.RelatedDenials(tenant, request, most)
		return err
	})
	return denials, err
}
