package calls_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
)

func TestALimitAddsUpWritesInItsScope(t *testing.T) {
	t.Parallel()
	for per, want := range map[string]struct{ otherUser, otherOrder spec.Verdict }{
		"release":       {spec.Refuse, spec.Refuse},
		"user":          {spec.Allow, spec.Refuse},
		"subject.order": {spec.Refuse, spec.Allow},
	} {
		t.Run(per, func(t *testing.T) {
			desk := servicestest.New(t, servicestest.WithLimit("per: "+per+", amount: {INR: 1000}")...)
			desk.Pay("u1", "o1", 800, "a", spec.Allow)
			desk.Restart()
			servicestest.WantCode(t, desk.Pay("u1", "o1", 201, "b", spec.Refuse), authorize.CodeLimitExceeded)
			desk.Pay("u2", "o1", 800, "c", want.otherUser)
			desk.Pay("u1", "o2", 800, "d", want.otherOrder)
			desk.ReplayAll()
		})
	}
}

func TestALimitIsExactToTheMinorUnit(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, servicestest.WithLimit("per: user, amount: {INR: 10}")...)
	agent := desk.Open("u1")
	for _, step := range []struct {
		amount string
		want   spec.Verdict
	}{{"1.1", spec.Allow}, {"2.2", spec.Allow}, {"6.71", spec.Refuse}, {"6.7", spec.Allow}} {
		agent.Look("o1")
		agent.Call("money.refund", `{"order":"o1","amount":`+step.amount+`,"key":"`+step.amount+`"}`, `{}`, step.want)
	}
}

func TestALimitsWindowSlides(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, servicestest.WithLimit("per: user, calls: 1, window: 1h")...)
	desk.Pay("u1", "o1", 10, "a", spec.Allow)
	desk.Clock.Advance(59 * time.Minute)
	desk.Pay("u1", "o2", 10, "b", spec.Refuse)
	desk.Clock.Advance(2 * time.Minute)
	desk.Pay("u1", "o2", 10, "b", spec.Allow)
}

func TestOnlyAWriteKnownNotToHaveHappenedFreesItsShare(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, servicestest.WithLimit("per: user, calls: 1")...)
	agent := desk.Open("u1")
	for _, step := range []struct {
		order  string
		result spec.Result
		want   spec.Outcome
	}{{"o1", spec.Result{Delivery: spec.Answered, Status: 422}, spec.NotApplied}, {"o2", spec.Result{Delivery: spec.Lost}, spec.Unknown}} {
		agent.Look(step.order)
		if answer := must(agent.Try(agent.Request("money.refund", servicestest.RefundArgs(step.order, 10, step.order)), step.result)); answer.Outcome != step.want {
			t.Fatalf("%s: got %+v, want %s", step.order, answer, step.want)
		}
	}
	servicestest.WantCode(t, desk.Pay("u1", "o3", 10, "c", spec.Refuse), authorize.CodeLimitExceeded)
}

func TestANewVersionResetsNoTotal(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, servicestest.WithLimit("per: user, amount: {INR: 1000}")...)
	desk.Pay("u1", "o1", 800, "a", spec.Allow)
	desk.Serve(packtest.Pin(t, append(servicestest.WithLimit("per: user, amount: {INR: 1500}"), "pack_version: 1.0.0", "pack_version: 1.1.0")...))
	desk.Pay("u1", "o2", 800, "b", spec.Refuse)
	desk.Pay("u1", "o2", 700, "c", spec.Allow)
}

func TestSplittingARefundDoesNotAvoidItsGate(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, servicestest.WithLimit("per: subject.order, amount: {INR: 3000}, gate: FINANCE")...)
	desk.Pay("u1", "o1", 2100, "a", spec.Allow)
	agent := desk.Open("u1")
	agent.Look("o1")
	desk.Approve(agent.Refund("o1", 2100, "b", spec.Pending).Approvals[0], "finance-lead")
	agent.Refund("o1", 2100, "b", spec.Allow)
	desk.Pay("u1", "o1", 1, "c", spec.Pending)
	desk.ReplayAll()
}

func TestANamespacesFirstLimitCountsEarlierWrites(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	desk.Pay("u1", "o1", 800, "a", spec.Allow)
	desk.Serve(packtest.Pin(t, append(servicestest.WithLimit("per: user, amount: {INR: 1000}"), "pack_version: 1.0.0", "pack_version: 1.1.0")...))
	servicestest.WantCode(t, desk.Pay("u1", "o2", 201, "b", spec.Refuse), authorize.CodeLimitExceeded)
	desk.Pay("u1", "o2", 200, "c", spec.Allow)
}

func TestANewLimitCountsTheWritesThatSettleMeanwhile(t *testing.T) {
	t.Parallel()
	const agents, writes = 8, 12
	desk := servicestest.New(t)
	var paying sync.WaitGroup
	progress := make(chan struct{}, agents*writes)
	for a := range agents {
		agent := desk.Open(fmt.Sprint("u", a))
		paying.Go(func() {
			for n := range writes {
				order := fmt.Sprint("o", a, "-", n)
				must(agent.Try(agent.Request("orders.get", `{"order":"`+order+`"}`), servicestest.Answered(servicestest.SameOrder)))
				must(agent.Try(agent.Request("money.refund", servicestest.RefundArgs(order, 10, order)), servicestest.Answered(`{}`)))
				progress <- struct{}{}
			}
		})
	}
	// Another replica publishes the limits, so its transactions share no queue with the settlements.
	other := servicestest.Open(t, desk.Options)
	for _, per := range []string{"user", "subject.order", "release", "subject.customer"} {
		for range writes {
			<-progress
		}
		must(0, other.DB.KeepCounters(t.Context(), desk.Gateway.Tenant, authorize.Counter{Capability: "money.refund", Per: per}))
	}
	paying.Wait()
	// This checks that every write has its row under each of them.
	must(desk.Verifier.All(t.Context()))

	limit := servicestest.WithLimit(fmt.Sprint("per: release, calls: ", agents*writes+1))
	desk.Serve(packtest.Pin(t, append(limit, "pack_version: 1.0.0", "pack_version: 1.1.0")...))
	desk.Pay("u1", "last", 10, "last", spec.Allow)
	servicestest.WantCode(t, desk.Pay("u1", "over", 10, "over", spec.Refuse), authorize.CodeLimitExceeded)
}
