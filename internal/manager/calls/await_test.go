package calls_test

import (
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/uplink"
)

func TestAWaitingCallGoesOutWhenItIsApproved(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, "  runs:\n", "  runs:\n    approvalWait: 30s\n")
	agent := desk.Open("u1")
	agent.Look("o1")
	request := agent.Request("money.refund", servicestest.RefundArgs("o1", 4200, "k"))
	request.WaitMS = nil
	answered := make(chan *uplink.Answer)
	go func() { answered <- must(agent.Try(request, servicestest.Answered(`{}`))) }()
	var pending []store.Approval
	for len(pending) == 0 {
		time.Sleep(time.Millisecond)
		pending = must(store.List(t.Context(), desk.DB, (*store.Tx).Approvals, store.Query{State: "pending"})).Items
	}
	desk.Replica().Approve(pending[0].ID, "lead")
	if answer := <-answered; answer.Outcome != spec.Confirmed {
		t.Errorf("got %+v", answer)
	}
}

func TestACallThatWaitsForAWriteIsAnsweredWhenAnotherReplicaSettlesIt(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, "  runs:\n", "  runs:\n    approvalWait: 30s\n")
	agent := desk.Open("u1")
	agent.Look("o1")
	first := agent.Request("money.refund", servicestest.RefundArgs("o1", 100, "k"))
	must(desk.Calls.Authorize(t.Context(), desk.Gateway, first))
	held := make(heldCalls, 2)
	desk.Calls.Observer = held
	second := agent.Request("money.refund", servicestest.RefundArgs("o1", 100, "k"))
	second.WaitMS = nil
	answered := make(chan *uplink.Answer)
	go func() { answered <- must(agent.Try(second, servicestest.Answered(`{}`))) }()
	if code := <-held; code != authorize.CodeOperationInFlight {
		t.Fatalf("the second call got %s", code)
	}
	must(desk.Replica().Calls.Settle(t.Context(), desk.Gateway, uplink.SettleRequest{Attempt: first.Attempt, Result: servicestest.Answered(`{}`)}))
	if answer := <-answered; answer.Verdict != spec.Repeat {
		t.Errorf("got %+v", answer)
	}
}

// heldCalls gets the code of each decision that has a reason.
type heldCalls chan string

func (h heldCalls) Decided(decided authorize.DecisionPayload) {
	if reason := decided.Decision.Reason; reason != nil {
		h <- reason.Code
	}
}

func (heldCalls) Settled(authorize.DecisionPayload, authorize.SettlementPayload) {}
