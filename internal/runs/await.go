package runs

import (
	"context"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/inflight"
	"github.com/writ-dev/writ/internal/ledger"
)

const (
	defaultPatience = 5 * time.Second
	// The ledger is polled, since the answer may be given through another manager.
	firstPoll, slowestPoll = 5 * time.Millisecond, 200 * time.Millisecond
)

// patience is how long a call waits for an approver or for another write.
func (a *attempt) patience(askedMS *int64) time.Duration {
	patience := a.pin.Pack.Spec.Runs.ApprovalWait.Or(defaultPatience)
	if askedMS != nil && *askedMS < patience.Milliseconds() {
		return time.Duration(max(0, *askedMS)) * time.Millisecond
	}
	return patience
}

// waits reports whether a call was held up by an approver or by another write.
func waits(judgement *authorize.DecisionPayload) bool {
	if judgement == nil || judgement.Decision.Reason == nil {
		return false
	}
	code := judgement.Decision.Reason.Code
	return code == authorize.CodeApprovalRequired || code == authorize.CodeOperationInFlight
}

// await reports whether what a call waits for came about in time, so that deciding it again is worthwhile.
func (a *attempt) await(ctx context.Context, giveUp time.Time, judgement *authorize.DecisionPayload) bool {
	if inflight.From(ctx).Exclusive() {
		// Other large calls, of any namespace, would have to wait as long.
		return false
	}
	ctx, cancel := context.WithDeadline(ctx, giveUp)
	defer cancel()
	for delay := firstPoll; ; delay = min(2*delay, slowestPoll) {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(delay):
		}
		var moved bool
		err := a.ledger.View(ctx, func(tx *ledger.Tx) (err error) {
			moved, err = a.moved(tx, judgement)
			return err
		})
		if err != nil || moved {
			return err == nil
		}
	}
}

func (a *attempt) moved(tx *ledger.Tx, judgement *authorize.DecisionPayload) (bool, error) {
	for _, gate := range judgement.Decision.Gates {
		if gate.State == model.ApprovalPending {
			if approval, err := tx.Approval(a.Tenant, gate.Approval); err != nil || approval.State != model.ApprovalPending {
				// A call whose request was replaced does not ask again by itself, or two calls would replace each other's in turn.
				return approval.ReplacedBy == "", err
			}
		}
	}
	for _, held := range judgement.Facts.Unsettled {
		if held.Outcome == spec.InFlight {
			if operation, err := tx.Operation(a.Tenant, held.ID); err != nil || operation.Outcome != spec.InFlight {
				return true, err
			}
		}
	}
	return false, nil
}
