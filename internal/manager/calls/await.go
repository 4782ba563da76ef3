package calls

import (
	"context"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/inflight"
	"github.com/writ-dev/writ/internal/store"
)

const defaultWaitTimeout = 5 * time.Second

// waitTimeout is how long a call waits for an approver or for another write.
func (a *attempt) waitTimeout(askedMS *int64) time.Duration {
	timeout := a.Pin.Pack.Spec.Runs.ApprovalWait.Or(defaultWaitTimeout)
	if askedMS != nil && *askedMS < timeout.Milliseconds() {
		return time.Duration(max(0, *askedMS)) * time.Millisecond
	}
	return timeout
}

// await waits while an approval or another write blocks the call. It reports whether that ended before the deadline.
func (s *Service) await(ctx context.Context, a *attempt, deadline time.Time) bool {
	reason := a.decided.Decision.Reason
	blocked := reason != nil && (reason.Code == authorize.CodeApprovalRequired || reason.Code == authorize.CodeOperationInFlight)
	// If a call that holds the whole memory pool waited, the large calls of every namespace would wait as long.
	if !blocked || inflight.From(ctx).Exclusive() {
		return false
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	for s.waiters.wait(ctx, a) {
		if ended, err := store.Get(ctx, s.DB, a.waitEnded); err != nil || ended {
			return err == nil
		}
	}
	return false
}

func (a *attempt) waitEnded(tx *store.Tx) (bool, error) {
	for _, gate := range a.decided.Decision.Gates {
		if gate.State == model.ApprovalPending {
			if approval, err := tx.Approvals().Get(a.Tenant, gate.Approval); err != nil || approval.State != model.ApprovalPending {
				// A call whose request was replaced does not ask again by itself, or two calls could replace each other forever.
				return approval.ReplacedBy == "", err
			}
		}
	}
	for _, held := range a.decided.Facts.Unsettled {
		if held.Outcome == spec.InFlight {
			if operation, err := tx.Operations().Get(a.Tenant, held.ID); err != nil || operation.Outcome != spec.InFlight {
				return true, err
			}
		}
	}
	return false, nil
}
