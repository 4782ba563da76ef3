package runs_test

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/runs"
	"github.com/writ-dev/writ/internal/runs/runstest"
	"github.com/writ-dev/writ/internal/uplink"
)

var withExecute = []string{"decision: {key: refund, allowed: paid, refused: declined}", "decision: {key: refund, allowed: paid, refused: declined}\n      onApproval: Execute"}

const sameOrder = `{"customer":"c1","total":9000}`

// approvedAndLeft has a refund approved after its agent has closed its run.
func approvedAndLeft(t *testing.T) (*runstest.Desk, *uplink.Answer) {
	t.Helper()
	desk := runstest.New(t, withExecute...)
	agent := desk.Open("u1")
	agent.Look("o1")
	asked := agent.Refund("o1", 4200, "a", spec.Pending)
	must(desk.Service.Close(t.Context(), desk.Gateway, agent.Scope))
	if carryOut(t, desk, sameOrder, runstest.Answered(`{}`)) {
		t.Fatal("it was carried out before it was approved")
	}
	desk.Approve(asked.Approvals[0], "lead")
	return desk, asked
}

// carryOut plays a gateway that is asked to execute, and reports whether it was told to send the write.
func carryOut(t *testing.T, desk *runstest.Desk, order string, result spec.Result) (sent bool) {
	t.Helper()
	execution := must(desk.Service.Inquire(t.Context(), desk.Gateway, uplink.Scope{})).Execution
	if execution == nil {
		return false
	}
	_, err := desk.Service.Get(t.Context(), desk.Gateway, uplink.Scope{RunID: execution.RunID})
	wantRefusal(t, err, runs.CodeNotFound)
	var answer *uplink.Answer
	for step, result := range []spec.Result{runstest.Answered(order), result} {
		call := uplink.AuthorizeRequest{Scope: uplink.Scope{RunID: execution.RunID, Executing: true}, Step: step, Attempt: rand.Text(), WaitMS: new(int64(0))}
		if answer = must((&runstest.Agent{Desk: desk}).Try(call, result)); answer.Outcome != spec.Confirmed {
			break
		}
	}
	must(desk.Service.Executed(t.Context(), desk.Gateway, uplink.ExecutionReport{Approval: execution.Approval, RunID: execution.RunID, Answer: *answer}))
	return answer.Write && answer.Outcome != "" && answer.Verdict != spec.Repeat
}

func TestAnApprovalIsCarriedOutOnceAndItsRepeatGetsTheResult(t *testing.T) {
	desk, _ := approvedAndLeft(t)
	if !carryOut(t, desk, sameOrder, spec.Result{Delivery: spec.Answered, Status: 429}) {
		t.Fatal("it was not tried")
	}
	for _, want := range []bool{true, false} {
		desk.Clock.Advance(2 * time.Minute)
		if sent := carryOut(t, desk, sameOrder, runstest.Answered(`{"receipt":"r-1"}`)); sent != want {
			t.Fatalf("sent is %v", sent)
		}
	}
	wantResult(t, desk.Open("u1").Refund("o1", 4200, "a", spec.Repeat), `{"receipt":"r-1"}`)
	replayAll(t, desk)
}

func TestAWriteThatItsUpstreamRejectedIsNotSentAgain(t *testing.T) {
	rejected := spec.Result{Delivery: spec.Answered, Status: 422}
	for name, send := range map[string]func(*runstest.Desk){
		"by a gateway": func(desk *runstest.Desk) { carryOut(t, desk, sameOrder, rejected) },
		"by the agent": func(desk *runstest.Desk) {
			agent := desk.Open("u1")
			agent.Look("o1")
			must(agent.Try(agent.Request("money.refund", runstest.RefundArgs("o1", 4200, "a")), rejected))
		},
	} {
		desk, asked := approvedAndLeft(t)
		send(desk)
		desk.Clock.Advance(2 * time.Minute)
		sent := carryOut(t, desk, sameOrder, runstest.Answered(`{}`))
		if note := request(t, desk, asked.Approvals[0]).Execution.Note; sent || !strings.Contains(note, "rejected") {
			t.Errorf("%s: sent is %v, with the note %q", name, sent, note)
		}
	}
}

func TestAVoteThatAChangedGateAskedForRestartsTheExecution(t *testing.T) {
	desk, asked := approvedAndLeft(t)
	desk.Cluster.Gate[0].Quorum = 2
	if carryOut(t, desk, sameOrder, runstest.Answered(`{}`)) {
		t.Fatal("it was carried out on one vote of two")
	}
	desk.Approve(asked.Approvals[0], "second-lead")
	if !carryOut(t, desk, sameOrder, runstest.Answered(`{}`)) {
		t.Error("it was not carried out")
	}
}

func TestTheRepeatOfAnExecutedWriteGetsItsResultAfterAnotherWrite(t *testing.T) {
	const args = `{"order":"o1","amount":4200}`
	desk := runstest.New(t, withExecute...)
	agent := desk.Open("u1")
	agent.Look("o1")
	desk.Approve(agent.Call("money.refund", args, "", spec.Pending).Approvals[0], "lead")
	carryOut(t, desk, sameOrder, runstest.Answered(`{"receipt":"r-1"}`))
	pay(desk, "u1", "o1", 100, "b", spec.Allow)
	again := agent.Call("money.refund", args, "", spec.Refuse)
	wantCode(t, again, authorize.CodeAlreadySent)
	wantResult(t, again, `{"receipt":"r-1"}`)
	replayAll(t, desk)
}

func TestAnApprovalIsNotCarriedOut(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile   func(*runstest.Desk, *uplink.Answer)
		order, note string
	}{
		"if the order changed": {func(*runstest.Desk, *uplink.Answer) {}, `{"customer":"c1","total":8000}`, "evidence had changed"},
		"once it has expired":  {func(desk *runstest.Desk, _ *uplink.Answer) { desk.Clock.Advance(11 * time.Minute) }, sameOrder, "expired"},
		"if its approver is one no more": {
			func(desk *runstest.Desk, _ *uplink.Answer) { desk.Cluster.Gate[0].Groups = []string{"others"} }, sameOrder, "waits for another approval",
		},
		"while the run that asked is stopped": {func(desk *runstest.Desk, asked *uplink.Answer) {
			must(desk.Service.Stop(t.Context(), runs.Halt{Tenant: desk.Gateway.Tenant, Scope: model.StopRun, Name: asked.RunID}))
		}, sameOrder, "stopped"},
		"if the agent came first": {func(desk *runstest.Desk, _ *uplink.Answer) { pay(desk, "u1", "o1", 4200, "a", spec.Allow) }, sameOrder, "It was sent"},
	} {
		t.Run(name, func(t *testing.T) {
			desk, asked := approvedAndLeft(t)
			c.meanwhile(desk, asked)
			sent := carryOut(t, desk, c.order, runstest.Answered(`{}`))
			if note := request(t, desk, asked.Approvals[0]).Execution.Note; sent || !strings.Contains(note, c.note) {
				t.Errorf("sent is %v, with the note %q", sent, note)
			}
			replayAll(t, desk)
		})
	}
}

func TestAnErasureTakesAnExecutionsCopyOfTheContext(t *testing.T) {
	desk := runstest.New(t, withExecute...)
	agent := &runstest.Agent{Desk: desk, Scope: uplink.Scope{UserToken: desk.Token("u1")}}
	opening := uplink.OpenRequest{Scope: agent.Scope}
	opening.Request.Input.Context = json.RawMessage(`{"mood":"cross about o2"}`)
	agent.Scope.RunID = must(desk.Service.Open(t.Context(), desk.Gateway, opening)).RunContext.RunID
	agent.Look("o2")
	agent.Look("o1")
	approval := agent.Refund("o1", 4200, "a", spec.Pending).Approvals[0]
	desk.Approve(approval, "lead")
	carryOut(t, desk, sameOrder, runstest.Answered(`{}`))
	run := request(t, desk, approval).Execution.Run()
	read := func(tx *ledger.Tx) error { return tx.Payload(desk.Gateway.Tenant, run, 1, new(authorize.Opening)) }
	must(0, desk.Ledger.View(t.Context(), read))
	erase(t, desk, "order:o2")
	if err := desk.Ledger.View(t.Context(), read); !errors.Is(err, replay.ErrMissing) {
		t.Errorf("reading the execution's opening gave %v", err)
	}
}
