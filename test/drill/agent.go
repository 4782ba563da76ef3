package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/examples/refund/shop"
	"github.com/writ-dev/writ/internal/uplink"
	"github.com/writ-dev/writ/test/harness"
)

// Each order has more refunds on offer than it can pay, and a few orders are worked on at once.
const refundsOnOffer, ordersAtOnce = 6, 8

// agent is careless: it tries refunds that others may have made, and repeats whatever fails.
type agent struct {
	*scenario
	seed   uint64
	random *rand.Rand
	run    harness.Run
}

func newAgent(s *scenario, seed uint64, n int) *agent {
	return &agent{scenario: s, seed: seed, random: rand.New(rand.NewPCG(seed, uint64(n)))}
}

// work goes on until it is told to finish. It abandons no call, which could be claimed after the books are compared.
func (a *agent) work(ctx context.Context, finish *atomic.Bool) {
	const refundsPerRun = 12
	for ctx.Err() == nil && !finish.Load() {
		var err error
		if a.run, err = a.agent(a.random.IntN(len(a.gateways))).Open(ctx, harness.OpenRequest{}); err != nil {
			time.Sleep(200 * time.Millisecond)
			continue
		}
		for i := 0; i < refundsPerRun && !finish.Load(); i++ {
			a.refund(ctx)
		}
		_ = a.run.Do(ctx, http.MethodPost, a.run.Path()+"/close", nil, &uplink.Run{})
	}
}

func (a *agent) refund(ctx context.Context) {
	// The orders move on with the attempts, so that held or spent ones stall nobody.
	n, offer := int(a.attempts.Add(1))/(refundsOnOffer-1)+a.random.IntN(ordersAtOnce), a.random.IntN(refundsOnOffer)
	order, terms := a.order(n), rand.New(rand.NewPCG(a.seed, uint64(n*refundsOnOffer+offer)))
	request := shop.RefundRequest{Order: order, AmountINR: 1800 + terms.Int64N(approvalThreshold-1800), Key: fmt.Sprint(order, "-", offer)}
	if terms.IntN(20) == 0 {
		request.AmountINR += approvalThreshold / 2
	}
	if a.call(ctx, harness.Call{Capability: harness.Lookup, Args: harness.OrderArgs(order)}) == spec.Allow {
		a.call(ctx, harness.Call{Capability: harness.Pay, Args: request})
	}
}

// call repeats a call, through any gateway, after a failure or an approval.
func (a *agent) call(ctx context.Context, call harness.Call) spec.Verdict {
	for range 4 {
		result, err := a.run.Call(ctx, call)
		switch {
		case ctx.Err() != nil:
			return spec.Fail
		case err != nil || result.Metadata.Outcome == spec.Unknown:
			a.run.Gateway = a.gateways[a.random.IntN(len(a.gateways))]
			time.Sleep(100 * time.Millisecond)
		case len(result.Metadata.Approvals) > 0 && result.Metadata.Verdict == spec.Pending:
			// Another agent's finance lead may have been first, or the manager may be down.
			_ = a.approve(ctx, result.Metadata.Approvals[0])
		default:
			return result.Metadata.Verdict
		}
	}
	return spec.Fail
}
