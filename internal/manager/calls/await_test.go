package calls_test

import (
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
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
	desk.Approve(pending[0].ID, "lead")
	if answer := <-answered; answer.Outcome != spec.Confirmed {
		t.Errorf("got %+v", answer)
	}
}
