package calls

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/poll"
	"github.com/writ-dev/writ/internal/store"
)

// The ledger is polled, since a wait may end through another manager. A write ends sooner than a person answers.
const approvalPollPeriod, writePollPeriod = 200 * time.Millisecond, 5 * time.Millisecond

// waiters wakes the calls that wait for an approver or for another write. One round trip asks about all of a kind.
type waiters struct{ approvals, writes poll.Group[blockers] }

// blockers are the requests for approval, or the operations, that one call waits for.
type blockers struct {
	tenant string
	ids    []string
}

func newWaiters(db *store.Store) *waiters {
	return &waiters{
		approvals: poll.Group[blockers]{Period: approvalPollPeriod, Check: wakeUnblocked(db, store.Reader.AnsweredApprovals)},
		writes:    poll.Group[blockers]{Period: writePollPeriod, Check: wakeUnblocked(db, store.Reader.EndedOperations)},
	}
}

// wait returns once something that blocks a call has changed, or false if ctx ends first.
func (w *waiters) wait(ctx context.Context, a *attempt) bool {
	group, blocked := &w.approvals, blockers{tenant: a.Tenant}
	if a.decided.Decision.Reason.Code == authorize.CodeOperationInFlight {
		group = &w.writes
		for _, held := range a.decided.Facts.Unsettled {
			if held.Outcome == spec.InFlight {
				blocked.ids = append(blocked.ids, held.ID)
			}
		}
	} else {
		for _, gate := range a.decided.Decision.Gates {
			if gate.State == model.ApprovalPending {
				blocked.ids = append(blocked.ids, gate.Approval)
			}
		}
	}
	_, woken := group.Wait(ctx, blocked)
	return woken
}

// wakeUnblocked returns a check that wakes the calls of each blocker that readEnded finds.
func wakeUnblocked(db *store.Store, readEnded func(r store.Reader, tenant string, ids []string, take func(id string)),
) func(context.Context, []*poll.Waiter[blockers]) {
	return func(ctx context.Context, calls []*poll.Waiter[blockers]) {
		byTenant := map[string]map[string][]*poll.Waiter[blockers]{}
		for _, call := range calls {
			if byTenant[call.For.tenant] == nil {
				byTenant[call.For.tenant] = map[string][]*poll.Waiter[blockers]{}
			}
			for _, id := range call.For.ids {
				byTenant[call.For.tenant][id] = append(byTenant[call.For.tenant][id], call)
			}
		}
		// If the ledger cannot be read, the calls wait on, and at their deadline get the answer that was recorded.
		_ = db.Peek(ctx, func(r store.Reader) {
			for tenant, byBlocker := range byTenant {
				readEnded(r, tenant, slices.Collect(maps.Keys(byBlocker)), func(id string) {
					for _, call := range byBlocker[id] {
						call.Wake(call.For)
					}
				})
			}
		})
	}
}
