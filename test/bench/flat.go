package main

import (
	"context"

	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/test/harness"
)

// flatBound is how much longer a call may take for what came before it.
const flatBound = 1.2

// contrast is a target that carries some weight, and one that does not.
type contrast struct {
	key          string
	light, heavy *target
	bound        float64
}

// flat measures what a call's cost depends on.
func (b *bench) flat(ctx context.Context, database string) (found findings, err error) {
	r, err := b.startRig(ctx, database, unlimitedRate)
	if err != nil {
		return found, err
	}
	defer func() { err = r.stop(err) }()
	for _, arrange := range []func(context.Context, *rig) (contrast, error){b.fullLedger, b.longRun, b.largePack} {
		c, err := arrange(ctx, r)
		if err != nil {
			return found, err
		}
		cells, err := b.measure(ctx, []int{1}, c.light, c.heavy)
		if err != nil {
			return found, err
		}
		found.Rows = append(found.Rows, rowsOf(cells)...)
		for _, kind := range b.Kinds {
			found.latencyRatio(database+"_"+c.key+"_"+kind+"_p50", kind, c.heavy.name, c.light.name, c.bound)
		}
	}
	return found, nil
}

// longRun sets the calls after a run's first thousands against a run's first read, or its first refund.
// The pack's budget of 50 calls is raised for both.
func (b *bench) longRun(ctx context.Context, r *rig) (contrast, error) {
	refund, err := r.serveRefund(ctx, "long-run", func(refund *harness.Refund) error {
		refund.Pack.Spec.Runs.Budget.ToolCalls = new(int64(pack.MaxCalls))
		return nil
	})
	if err != nil {
		return contrast{}, err
	}
	first, late := newWritFront(refund), newWritFront(refund)
	first.callsPerRun = 0
	late.depth, late.callsPerRun = b.Depth, min(b.Depth+b.Depth/2, pack.MaxCalls)
	return contrast{"long_run", r.writTarget("new-run", first), r.writTarget("long-run", late), flatBound}, nil
}

func (b *bench) largePack(ctx context.Context, r *rig) (contrast, error) {
	small, err := r.serveRefund(ctx, "small-pack", resize(smallRules, smallTools))
	if err != nil {
		return contrast{}, err
	}
	large, err := r.serveRefund(ctx, "large-pack", resize(b.Rules, b.Tools))
	if err != nil {
		return contrast{}, err
	}
	proportion := max(float64(b.Rules)/smallRules, float64(b.Tools)/smallTools)
	return contrast{
		"large_pack", r.writTarget("small-pack", newWritFront(small)), r.writTarget("large-pack", newWritFront(large)), proportion,
	}, nil
}
