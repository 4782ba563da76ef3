package main

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/test/harness"
)

// heldINR is an amount that needs an approver.
const heldINR = 4200

// pending sets a second Writ, in which many calls wait for approvers, against one in which none does.
func (b *bench) pending(ctx context.Context, database string) (found findings, err error) {
	r, err := b.startRig(ctx, database, unlimitedRate)
	if err != nil {
		return found, err
	}
	defer func() { err = r.stop(err) }()
	if r.twin, err = b.startRig(ctx, database, unlimitedRate, fmt.Sprint("--max-pending-approvals=", b.Pending)); err != nil {
		return found, err
	}
	var targets []*target
	var refund *harness.Refund
	for i, rig := range []*rig{r, r.twin} {
		refund, err = rig.serveRefund(ctx, "pending", func(refund *harness.Refund) error {
			refund.Pack.Spec.Runs.ApprovalWait = spec.Duration(pack.MaxApprovalWait.String())
			return nil
		})
		if err != nil {
			return found, err
		}
		targets = append(targets, rig.writTarget([]string{"none-pending", "many-pending"}[i], newWritFront(refund)))
	}
	stop, err := keepWaiting(ctx, newWritFront(refund), b.Pending)
	defer func() { err = errors.Join(err, stop()) }()
	if err != nil {
		return found, err
	}
	cells, err := b.measure(ctx, []int{1}, targets...)
	found.Rows = rowsOf(cells)
	for _, kind := range b.Kinds {
		found.latencyRatio(database+"_pending_"+kind+"_p50", kind, targets[1].name, targets[0].name, flatBound)
	}
	return found, err
}

// keepWaiting has each of many runs ask for a refund that needs an approver, and ask again whenever its wait ends.
func keepWaiting(ctx context.Context, f *writFront, count int) (stop func() error, _ error) {
	waiting, cancel := context.WithCancel(ctx)
	var agents errgroup.Group
	return func() error { cancel(); return agents.Wait() }, each(ctx, count, setUpAtOnce, func(ctx context.Context, _ int) error {
		run, err := f.agent.Open(ctx, harness.OpenRequest{})
		if err != nil {
			return err
		}
		order := newOrder()
		if err := callAll(ctx, run, evidenceCalls(f.evidence, order)); err != nil {
			return err
		}
		if err := askPending(ctx, run, order); err != nil {
			return err
		}
		run.Wait = pack.MaxApprovalWait
		agents.Go(func() error {
			for waiting.Err() == nil {
				if err := askPending(waiting, run, order); err != nil && waiting.Err() == nil {
					return err
				}
			}
			return nil
		})
		return nil
	})
}

func askPending(ctx context.Context, run harness.Run, order string) error {
	result, err := run.Call(ctx, harness.RefundCall(order, heldINR))
	if err == nil && result.Metadata.Verdict != spec.Pending {
		err = fmt.Errorf("the refund of %s does not wait for an approver: %s", order, encode(result))
	}
	return err
}
