package delegation_test

import (
	"slices"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/uplink"
)

var untied = []string{"    subjects: {customer: token.customer}\n", ""}

func writingNotes(calls int64) authorize.Child {
	return authorize.Child{Capabilities: []string{"money.note"}, ToolCalls: calls}
}

func TestDelegatingResetsNoLimitOfAnAgentWithNoUser(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, slices.Concat(servicestest.WithDelegation, untied, []string{
		"  context: {verified", "  limits: [{name: cap, capabilities: [money.note], per: user, calls: 2}]\n  context: {verified",
		`if: {"==": [{var: request.context.verified}, true]}`, `if: {"==": [1, 1]}`,
	})...)
	root := &servicestest.Agent{Desk: desk}
	root.Scope.RunID = must(desk.Runs.Open(t.Context(), desk.Gateway, uplink.OpenRequest{})).RunContext.RunID
	child := must(root.Delegate(writingNotes(5)))
	root.Note("a", spec.Allow)
	child.Note("b", spec.Allow)
	for _, agent := range []*servicestest.Agent{root, child, must(child.Delegate(writingNotes(1)))} {
		servicestest.WantCode(t, agent.Note("c", spec.Refuse), authorize.CodeLimitExceeded)
	}
	desk.ReplayAll()
}

func TestADenialGatesAChildsVariantsOfACallWithNoSubject(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, slices.Concat(servicestest.WithDelegation, []string{
		"      subjects: {order: args.order}\n      decision: {key: note,", "      context: {amount: args.amount}\n      decision: {key: note,",
		"capability: note, allow: true}", "capability: note, allow: true, requires_approval_gate: FINANCE}",
		"text: {}", "amount: {}",
	})...)
	root := desk.Open("u1")
	child := must(root.Delegate(writingNotes(5)))
	child.Call("money.note", `{"amount":1}`, `{}`, spec.Allow)
	must(desk.Vote(root.Call("money.note", `{"amount":4000}`, "", spec.Pending).Approvals[0], "finance-lead", false))
	child.Call("money.note", `{"amount":2000}`, `{}`, spec.Pending)
	desk.ReplayAll()
}

func TestAResultMustNameTheSubjectThatAGrantIsConfinedTo(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, slices.Concat(servicestest.WithDelegation, untied)...)
	root, confined := desk.Open("u1"), servicestest.Refunding
	confined.Subjects = model.Subjects{"customer": "c1"}
	child, free := must(root.Delegate(confined)), must(root.Delegate(servicestest.Refunding))
	for _, result := range []string{`{"total":1}`, `{"total":1,"customer":null}`} {
		servicestest.WantCode(t, child.Call("orders.get", `{"order":"o1"}`, result, spec.Withhold), authorize.CodeOutputInvalid)
		free.Call("orders.get", `{"order":"o1"}`, result, spec.Allow)
	}
	child.Look("o1")
	desk.ReplayAll()
}
