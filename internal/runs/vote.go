package runs

import (
	"context"
	"errors"
	"time"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/record"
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

	Approve bool
	Reason  string
	// Shown is the digest of the action that the person saw. An approval needs it.
	Shown string
}

// voteBody is the body of a vote's entry. Its payload is the whole authorize.Vote.
type voteBody struct {
	Approval     string                  `json:"approval"`
	Gate         string                  `json:"gate"`
	ActionDigest string                  `json:"action_digest"`
	User         string                  `json:"user"`
	Approve      bool                    `json:"approve"`
	At           time.Time               `json:"at"`
	State        authorize.ApprovalState `json:"state"`
}

// Vote counts a ballot under the gate as it is now, and records it in the chain of the run that asked.
func (s *Service) Vote(ctx context.Context, ballot Ballot) (approval authorize.Approval, err error) {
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
		vote := authorize.Vote{User: ballot.User, Groups: ballot.Groups, Approve: ballot.Approve, Reason: ballot.Reason, At: tx.Now}
		cast, reason := authorize.Cast(request, gates, vote, ballot.Shown)
		if reason != nil {
			return Refusal(reason)
		}
		approval = cast
		return recordVote(tx, ballot.Tenant, cast, vote)
	})
	return approval, err
}

func recordVote(tx *ledger.Tx, tenant string, approval authorize.Approval, vote authorize.Vote) error {
	content, err := ledger.NewContent(record.KindVote, voteBody{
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
	err = tx.Append(run, content, authorize.Changes{Progress: run.Progress, Approvals: []authorize.Approval{approval}})
	if err == nil && approval.Kind == authorize.KindMemory {
		return reviewMemory(tx, run, approval)
	}
	if err != nil || approval.State == authorize.ApprovalPending {
		return err
	}
	return tx.EndWaits(tenant, approval.ID)
}

func findApproval(tx *ledger.Tx, tenant, id string) (authorize.Approval, error) {
	approval, err := tx.Approval(tenant, id)
	if errors.Is(err, ledger.ErrNotFound) {
		return approval, notFound("approval", id)
	}
	return approval, err
}

// Action returns a request, with the call that made it: what an approver must see.
func (s *Service) Action(ctx context.Context, tenant, id string) (approval authorize.Approval, account *Account, err error) {
	err = s.ledger.View(ctx, func(tx *ledger.Tx) error {
		approval, err = findApproval(tx, tenant, id)
		return err
	})
	if err == nil {
		account, err = s.Explain(ctx, tenant, approval.Decision)
	}
	return approval, account, err
}
