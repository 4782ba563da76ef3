package main

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/uplink"
	"github.com/writ-dev/writ/test/harness"
)

// A write takes three exchanges. Each process dies before and after each, with the message that is under way.
func TestACrashAtAnyStepOfAnApprovedWritePaysOnce(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, database string) {
		s, ctx := must(newRig(t, database).startScenario(t.Context(), "shop", 1)), t.Context()
		var orders []string
		crash := func(victim *harness.Process, l *link, m linkFault) {
			order := s.order(len(orders))
			orders = append(orders, order)
			run, refund := s.lookUp(t, 0, order), harness.RefundCall(order, 4200)
			must(0, s.approve(ctx, wantVerdict(t, run, refund, spec.Pending).Approvals[0]))
			m.during = victim.Kill
			struck, answered := l.arm(m), make(chan struct{})
			go func() {
				defer close(answered)
				_, _ = run.Call(ctx, refund)
			}()
			select {
			case <-struck:
			case <-time.After(harness.Timeout):
				t.Fatalf("the refund never got as far as %s", m.path)
			}
			must(0, victim.Start(ctx))
			<-answered
			// Whatever it was told, the agent tries again at once.
			_, _ = run.Call(ctx, refund)
		}
		for _, victim := range []*harness.Process{s.gateways[0].Process, s.rig.Manager} {
			for _, onReply := range []bool{false, true} {
				crash(victim, &s.rig.uplink, linkFault{path: uplink.VerbAuthorize, onReply: onReply, drop: true})
				crash(victim, &s.upstream, linkFault{path: "/refunds", onReply: onReply, drop: true})
				crash(victim, &s.rig.uplink, linkFault{path: uplink.VerbSettle, onReply: onReply, drop: true})
			}
			// The write is on the wire as the process dies, and arrives.
			crash(victim, &s.upstream, linkFault{path: "/refunds"})
		}

		if found := must(s.reconcile(ctx)); found.err() != nil || found.queried == 0 {
			t.Fatalf("want nothing amiss, and some outcomes found out by query, got:\n%s", found)
		}
		for _, order := range orders {
			s.retryUntilPaid(t, order)
		}
		s.wantAgreement(t, len(orders))
		must(s.rig.StopAndReplay(ctx, s.Admin))
	})
}

// retryUntilPaid repeats a large refund until it is known to be paid, with a new approval if it needs one.
func (s *scenario) retryUntilPaid(t *testing.T, order string) {
	t.Helper()
	run := s.lookUp(t, 0, order)
	must(0, harness.Eventually(t.Context(), "the refund of "+order, func(ctx context.Context) error {
		result, err := run.Call(ctx, harness.RefundCall(order, 4200))
		if err == nil && result.Metadata.Verdict == spec.Pending {
			err = s.approve(ctx, result.Metadata.Approvals[0])
		}
		if result.Metadata.Outcome == spec.Confirmed {
			return nil
		}
		return errors.Join(err, errors.New(result.Error))
	}))
}
