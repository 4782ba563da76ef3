package runs_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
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

var untied = []string{"    subjects: {customer: token.customer}\n", ""}

func writingNotes(calls int64) authorize.Child {
	return authorize.Child{Capabilities: []string{"money.note"}, ToolCalls: calls}
}

func TestDelegatingResetsNoLimitOfAnAgentWithNoUser(t *testing.T) {
	desk := runstest.New(t, slices.Concat(withDelegation, untied, []string{
		"  context: {verified", "  limits: [{name: cap, capabilities: [money.note], per: user, calls: 2}]\n  context: {verified",
		`if: {"==": [{var: request.context.verified}, true]}`, `if: {"==": [1, 1]}`,
	})...)
	root := &runstest.Agent{Desk: desk}
	root.Scope.RunID = must(desk.Service.Open(t.Context(), desk.Gateway, uplink.OpenRequest{})).RunContext.RunID
	child := must(delegate(t, root, writingNotes(5)))
	note(root, "a", spec.Allow)
	note(child, "b", spec.Allow)
	for _, agent := range []*runstest.Agent{root, child, must(delegate(t, child, writingNotes(1)))} {
		wantCode(t, note(agent, "c", spec.Refuse), authorize.CodeLimitExceeded)
	}
	replayAll(t, desk)
}

func TestADenialGatesAChildsVariantsOfACallWithNoSubject(t *testing.T) {
	desk := runstest.New(t, slices.Concat(withDelegation, []string{
		"      subjects: {order: args.order}\n      decision: {key: note,", "      context: {amount: args.amount}\n      decision: {key: note,",
		"capability: note, allow: true}", "capability: note, allow: true, requires_approval_gate: FINANCE}",
		"text: {}", "amount: {}",
	})...)
	root := desk.Open("u1")
	child := must(delegate(t, root, writingNotes(5)))
	child.Call("money.note", `{"amount":1}`, `{}`, spec.Allow)
	must(desk.Vote(root.Call("money.note", `{"amount":4000}`, "", spec.Pending).Approvals[0], "finance-lead", false))
	child.Call("money.note", `{"amount":2000}`, `{}`, spec.Pending)
	replayAll(t, desk)
}

func TestAWriteIsResentOnlyWhileItsGrantStands(t *testing.T) {
	for name, c := range map[string]struct {
		end              func(root, child *runstest.Agent)
		resent, toPerson bool
	}{
		"it stands": {end: func(_, _ *runstest.Agent) {}, resent: true},
		"revoked": {toPerson: true, end: func(root, child *runstest.Agent) {
			must(root.Service.Revoke(t.Context(), root.Gateway, uplink.Posted{Scope: root.Scope, Body: fmt.Appendf(nil, `{"run_id":%q}`, child.Scope.RunID)}))
		}},
		"root closed":   {toPerson: true, end: func(root, _ *runstest.Agent) { must(root.Service.Close(t.Context(), root.Gateway, root.Scope)) }},
		"expired":       {toPerson: true, end: func(root, _ *runstest.Agent) { root.Clock.Advance(21 * time.Minute) }},
		"root unlisted": {end: func(root, _ *runstest.Agent) { root.Cluster.Spec.ServiceAccounts = []string{"other"} }},
		"root stopped": {end: func(root, _ *runstest.Agent) {
			must(root.Service.Stop(t.Context(), runs.Halt{Tenant: root.Gateway.Tenant, Scope: model.StopRun, Name: root.Scope.RunID}))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			root := runstest.New(t, slices.Concat(withDelegation, []string{refundIdempotency, strings.Replace(refundIdempotency, "}", ", deduplicates: 1h}", 1)})...).Open("u1")
			child := must(delegate(t, root, refunding))
			child.Look("o1")
			must(child.Try(child.Request("money.refund", runstest.RefundArgs("o1", 100, "a")), spec.Result{Delivery: spec.Lost}))
			c.end(root, child)
			root.Clock.Advance(time.Second)
			if order := inquire(t, child.Desk, 200); (order != nil) != c.resent {
				t.Fatalf("the gateway was told to send %+v", order)
			}
			left := must(root.Ledger.Operations(t.Context(), ledger.Query{})).Items[0]
			if !c.resent && (left.Outcome != spec.Unknown || left.StatusQueries.Note == "" || left.StatusQueries.Next.IsZero() != c.toPerson) {
				t.Errorf("the write is %s, with %+v", left.Outcome, left.StatusQueries)
			}
		})
	}
}

func TestAResultMustNameTheSubjectThatAGrantIsConfinedTo(t *testing.T) {
	desk := runstest.New(t, slices.Concat(withDelegation, untied)...)
	root, confined := desk.Open("u1"), refunding
	confined.Subjects = model.Subjects{"customer": "c1"}
	child, free := must(delegate(t, root, confined)), must(delegate(t, root, refunding))
	for _, result := range []string{`{"total":1}`, `{"total":1,"customer":null}`} {
		wantCode(t, child.Call("orders.get", `{"order":"o1"}`, result, spec.Withhold), authorize.CodeOutputInvalid)
		free.Call("orders.get", `{"order":"o1"}`, result, spec.Allow)
	}
	child.Look("o1")
	replayAll(t, desk)
}

func TestAnErasureTakesEveryDescendantsCopyOfTheContext(t *testing.T) {
	desk := runstest.New(t, withDelegation...)
	tenant, root := desk.Gateway.Tenant, &runstest.Agent{Desk: desk, Scope: uplink.Scope{UserToken: desk.Token("u1")}}
	request := uplink.OpenRequest{Scope: root.Scope}
	request.Request.Input.Context = json.RawMessage(`{"mood":"cross about o1"}`)
	root.Scope.RunID = must(desk.Service.Open(t.Context(), desk.Gateway, request)).RunContext.RunID
	bare := desk.Open("u1")
	root.Look("o1")
	bare.Look("o1")
	child, kept := must(delegate(t, root, writingNotes(5))), must(delegate(t, bare, writingNotes(1)))
	grandchild := must(delegate(t, child, writingNotes(1)))
	lost := must(grandchild.Try(grandchild.Request("money.note", `{"order":"o2"}`), spec.Result{Delivery: spec.Lost}))
	if receipt := erase(t, desk, "order:o1"); !slices.Equal(receipt.Pending, []string{root.Scope.RunID}) {
		t.Fatalf("the receipt is %+v", receipt)
	}
	must(0, desk.Service.Resolve(t.Context(), tenant, lost.Operation, authorize.Resolution{By: "lead", Outcome: spec.Confirmed, Evidence: "r-1"}))
	if receipt := erase(t, desk, "order:o1"); receipt.Runs != 3 || len(receipt.Pending) > 0 {
		t.Errorf("the second receipt is %+v", receipt)
	}
	for agent, want := range map[*runstest.Agent]error{root: replay.ErrMissing, child: replay.ErrMissing, grandchild: replay.ErrMissing, kept: nil} {
		err := desk.Ledger.View(t.Context(), func(tx *ledger.Tx) error { return tx.Payload(tenant, agent.Scope.RunID, 1, new(authorize.Opening)) })
		if !errors.Is(err, want) {
			t.Errorf("reading the opening of %s gave %v, want %v", agent.Scope.RunID, err, want)
		}
	}
}
