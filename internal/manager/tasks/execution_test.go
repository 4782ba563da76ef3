package tasks_test

import (
	"strings"
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/manager/stops"
	"github.com/writ-dev/writ/internal/uplink"
)

func TestAnApprovalIsCarriedOutOnceAndItsRepeatGetsTheResult(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, servicestest.WithExecute...)
	desk.ApproveAfterClose()
	if !desk.CarryOut(servicestest.SameOrder, spec.Result{Delivery: spec.Answered, Status: 429}) {
		t.Fatal("it was not tried")
	}
	for _, want := range []bool{true, false} {
		desk.Clock.Advance(2 * time.Minute)
		if sent := desk.CarryOut(servicestest.SameOrder, servicestest.Answered(`{"receipt":"r-1"}`)); sent != want {
			t.Fatalf("sent is %v", sent)
		}
	}
	servicestest.WantResult(t, desk.Open("u1").Refund("o1", 4200, "a", spec.Repeat), `{"receipt":"r-1"}`)
	desk.ReplayAll()
}

func TestAWriteThatItsUpstreamRejectedIsNotSentAgain(t *testing.T) {
	t.Parallel()
	rejected := spec.Result{Delivery: spec.Answered, Status: 422}
	for name, send := range map[string]func(*servicestest.Desk){
		"by a gateway": func(desk *servicestest.Desk) { desk.CarryOut(servicestest.SameOrder, rejected) },
		"by the agent": func(desk *servicestest.Desk) {
			agent := desk.Open("u1")
			agent.Look("o1")
			must(agent.Try(agent.Request("money.refund", servicestest.RefundArgs("o1", 4200, "a")), rejected))
		},
	} {
		desk := servicestest.New(t, servicestest.WithExecute...)
		asked := desk.ApproveAfterClose()
		send(desk)
		desk.Clock.Advance(2 * time.Minute)
		sent := desk.CarryOut(servicestest.SameOrder, servicestest.Answered(`{}`))
		if note := desk.Approval(asked.Approvals[0]).Execution.Note; sent || !strings.Contains(note, "rejected") {
			t.Errorf("%s: sent is %v, with the note %q", name, sent, note)
		}
	}
}

func TestAVoteThatAChangedGateAskedForRestartsTheExecution(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, servicestest.WithExecute...)
	asked := desk.ApproveAfterClose()
	desk.Cluster.Gate[0].Quorum = 2
	if desk.CarryOut(servicestest.SameOrder, servicestest.Answered(`{}`)) {
		t.Fatal("it was carried out on one vote of two")
	}
	desk.Approve(asked.Approvals[0], "second-lead")
	if !desk.CarryOut(servicestest.SameOrder, servicestest.Answered(`{}`)) {
		t.Error("it was not carried out")
	}
}

func TestTheRepeatOfAnExecutedWriteGetsItsResultAfterAnotherWrite(t *testing.T) {
	t.Parallel()
	const args = `{"order":"o1","amount":4200}`
	desk := servicestest.New(t, servicestest.WithExecute...)
	agent := desk.Open("u1")
	agent.Look("o1")
	desk.Approve(agent.Call("money.refund", args, "", spec.Pending).Approvals[0], "lead")
	desk.CarryOut(servicestest.SameOrder, servicestest.Answered(`{"receipt":"r-1"}`))
	desk.Pay("u1", "o1", 100, "b", spec.Allow)
	again := agent.Call("money.refund", args, "", spec.Refuse)
	servicestest.WantCode(t, again, authorize.CodeAlreadySent)
	servicestest.WantResult(t, again, `{"receipt":"r-1"}`)
	desk.ReplayAll()
}

func TestAnApprovalIsNotCarriedOut(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		meanwhile   func(*servicestest.Desk, *uplink.Answer)
		order, note string
	}{
		"if the order changed": {func(*servicestest.Desk, *uplink.Answer) {}, `{"customer":"c1","total":8000}`, "evidence had changed"},
		"once it has expired":  {func(desk *servicestest.Desk, _ *uplink.Answer) { desk.Clock.Advance(11 * time.Minute) }, servicestest.SameOrder, "expired"},
		"if its approver is one no more": {
			func(desk *servicestest.Desk, _ *uplink.Answer) { desk.Cluster.Gate[0].Groups = []string{"others"} }, servicestest.SameOrder, "waits for another approval",
		},
		"while the run that asked is stopped": {func(desk *servicestest.Desk, asked *uplink.Answer) {
			must(desk.Stops.Stop(t.Context(), stops.Request{Tenant: desk.Gateway.Tenant, Scope: model.StopRun, Name: asked.RunID}))
		}, servicestest.SameOrder, "stopped"},
		"if the agent came first": {func(desk *servicestest.Desk, _ *uplink.Answer) { desk.Pay("u1", "o1", 4200, "a", spec.Allow) }, servicestest.SameOrder, "It was sent"},
	} {
		t.Run(name, func(t *testing.T) {
			desk := servicestest.New(t, servicestest.WithExecute...)
			asked := desk.ApproveAfterClose()
			c.meanwhile(desk, asked)
			sent := desk.CarryOut(c.order, servicestest.Answered(`{}`))
			if note := desk.Approval(asked.Approvals[0]).Execution.Note; sent || !strings.Contains(note, c.note) {
				t.Errorf("sent is %v, with the note %q", sent, note)
			}
			desk.ReplayAll()
		})
	}
}
