package main

import (
	"math/bits"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/test/harness"
)

// race has one run for each of some orders refund it, all at once, and returns the history.
func (s *scenario) race(t *testing.T, amount int64, orders []int) []porcupine.Operation {
	t.Helper()
	history, start, began := make([]porcupine.Operation, len(orders)), make(chan struct{}), time.Now()
	var all sync.WaitGroup
	for i, n := range orders {
		run := s.lookUp(t, i, s.order(n))
		all.Go(func() {
			<-start
			called := time.Since(began)
			result, err := run.Call(t.Context(), harness.RefundCall(s.order(n), amount))
			if err != nil {
				t.Error(err)
			}
			history[i] = porcupine.Operation{ClientId: i, Input: n, Output: result.Metadata, Call: int64(called), Return: int64(time.Since(began))}
		})
	}
	close(start)
	all.Wait()
	return history
}

// wantLinearizable checks a history against one desk that pays each order once, and pays so many in all.
func wantLinearizable(t *testing.T, history []porcupine.Operation, most int, overLimit string) {
	t.Helper()
	desk := porcupine.Model{
		Init: func() any { return uint64(0) },
		Step: func(state, input, output any) (bool, any) {
			claimed, order, got := state.(uint64), uint64(1)<<input.(int), output.(contract.ToolMetadata)
			switch {
			case claimed&order != 0:
				return got.Verdict == spec.Repeat || got.Code == authorize.CodeOperationInFlight, claimed
			case bits.OnesCount64(claimed) == most:
				return got.Code == overLimit, claimed
			}
			return got.Verdict == spec.Allow, claimed | order
		},
	}
	if !porcupine.CheckOperations(desk, history) {
		t.Errorf("no order of these claims explains their answers: %+v", history)
	}
}

func TestThreeReplicasShareTheirLimits(t *testing.T) {
	t.Parallel()
	limit := func(rupees int64, gate string) spec.Limit {
		return spec.Limit{Name: "per-user", Capabilities: []string{harness.Pay}, Per: spec.PerUser, Amount: map[string]int64{"INR": rupees}, Gate: gate}
	}
	// orders returns the orders of so many runs, which take turns among so many different ones.
	orders := func(runs, different int) (all []int) {
		for i := range runs {
			all = append(all, i%different)
		}
		return all
	}
	s := newScenario(t, postgresql, 3, limit(1000, ""))
	wantLinearizable(t, s.race(t, 800, orders(50, 50)), 1, authorize.CodeLimitExceeded)
	s.wantAgreement(t, 1)

	s = must(s.rig.startScenario(t.Context(), "split", 2, limit(3000, "finance-approval")))
	wantLinearizable(t, s.race(t, 2100, orders(2, 2)), 1, authorize.CodeApprovalRequired)
	s.wantAgreement(t, 1)

	s = must(s.rig.startScenario(t.Context(), "overlapping", 3, limit(500, "")))
	wantLinearizable(t, s.race(t, 100, orders(24, 8)), 5, authorize.CodeLimitExceeded)
	s.wantAgreement(t, 5)
}
