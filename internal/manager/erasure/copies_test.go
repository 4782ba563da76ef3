package erasure_test

import (
	"encoding/json"
	"errors"
	"slices"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/uplink"
)

func TestAnErasureTakesAnExecutionsCopyOfTheContext(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, servicestest.WithExecute...)
	agent := &servicestest.Agent{Desk: desk, Scope: uplink.Scope{UserToken: desk.Token("u1")}}
	opening := uplink.OpenRequest{Scope: agent.Scope}
	opening.Request.Input.Context = json.RawMessage(`{"mood":"cross about o2"}`)
	agent.Scope.RunID = must(desk.Runs.Open(t.Context(), desk.Gateway, opening)).RunContext.RunID
	agent.Look("o2")
	agent.Look("o1")
	approval := agent.Refund("o1", 4200, "a", spec.Pending).Approvals[0]
	desk.Approve(approval, "lead")
	desk.CarryOut(servicestest.SameOrder, servicestest.Answered(`{}`))
	run := desk.Approval(approval).Execution.Run()
	read := func(tx *store.Tx) error {
		return tx.Payloads().Decode(desk.Gateway.Tenant, run, 1, new(authorize.Opening))
	}
	must(0, desk.DB.View(t.Context(), read))
	desk.EraseSubject("order:o2")
	if err := desk.DB.View(t.Context(), read); !errors.Is(err, replay.ErrMissing) {
		t.Errorf("reading the execution's opening gave %v", err)
	}
}

func TestAnErasureTakesEveryDescendantsCopyOfTheContext(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, servicestest.WithDelegation...)
	tenant, root := desk.Gateway.Tenant, &servicestest.Agent{Desk: desk, Scope: uplink.Scope{UserToken: desk.Token("u1")}}
	request := uplink.OpenRequest{Scope: root.Scope}
	request.Request.Input.Context = json.RawMessage(`{"mood":"cross about o1"}`)
	root.Scope.RunID = must(desk.Runs.Open(t.Context(), desk.Gateway, request)).RunContext.RunID
	bare := desk.Open("u1")
	writingNotes := func(calls int64) authorize.Child {
		return authorize.Child{Capabilities: []string{"money.note"}, ToolCalls: calls}
	}
	root.Look("o1")
	bare.Look("o1")
	child, kept := must(root.Delegate(writingNotes(5))), must(bare.Delegate(writingNotes(1)))
	grandchild := must(child.Delegate(writingNotes(1)))
	lost := must(grandchild.Try(grandchild.Request("money.note", `{"order":"o2"}`), spec.Result{Delivery: spec.Lost}))
	if receipt := desk.EraseSubject("order:o1"); !slices.Equal(receipt.Pending, []string{root.Scope.RunID}) {
		t.Fatalf("the receipt is %+v", receipt)
	}
	must(0, desk.Outcomes.Resolve(t.Context(), tenant, lost.Operation, authorize.Resolution{By: "lead", Outcome: spec.Confirmed, Evidence: "r-1"}))
	if receipt := desk.EraseSubject("order:o1"); receipt.Runs != 3 || len(receipt.Pending) > 0 {
		t.Errorf("the second receipt is %+v", receipt)
	}
	for agent, want := range map[*servicestest.Agent]error{root: replay.ErrMissing, child: replay.ErrMissing, grandchild: replay.ErrMissing, kept: nil} {
		err := desk.DB.View(t.Context(), func(tx *store.Tx) error {
			return tx.Payloads().Decode(tenant, agent.Scope.RunID, 1, new(authorize.Opening))
		})
		if !errors.Is(err, want) {
			t.Errorf("reading the opening of %s gave %v, want %v", agent.Scope.RunID, err, want)
		}
	}
}
