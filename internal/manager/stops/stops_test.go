package stops_test

import (
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/manager/commands"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/manager/stops"
	"github.com/writ-dev/writ/internal/uplink"
)

func TestAStopCoversItsScopeUntilItIsResumed(t *testing.T) {
	t.Parallel()
	for _, scope := range model.StopScopes() {
		t.Run(scope, func(t *testing.T) {
			t.Parallel()
			desk := servicestest.New(t)
			agent, bystander := desk.Open("u1"), desk.Open("u2")
			agent.Look("o1")
			agent.Look("o2")
			inFlight := agent.Request("money.refund", servicestest.RefundArgs("o2", 10, "early"))
			must(desk.Calls.Authorize(t.Context(), desk.Gateway, inFlight))

			name := map[string]string{"release": "desk", "capability": "money.refund", "serviceaccount": "agent", "user": "u1", "run": agent.Scope.RunID}[scope]
			request := stops.Request{Tenant: desk.Gateway.Tenant, Scope: scope, Name: name, By: "admin", Reason: "an incident"}
			if stopped := must(desk.Stops.Stop(t.Context(), request)); len(stopped.Unsettled) != 1 {
				t.Errorf("the stop lists %d unsettled writes, want the one in flight", len(stopped.Unsettled))
			}
			desk.Restart()
			refused := agent.Refund("o1", 10, "k", spec.Hold)
			if servicestest.WantCode(t, refused, authorize.CodeStopped); strings.Contains(refused.Reason.Message, request.Reason) {
				t.Errorf("the agent was told the operator's reason: %q", refused.Reason.Message)
			}
			if scope == "user" || scope == "run" || scope == "capability" {
				bystander.Look("o3")
			}
			late := must(desk.Calls.Settle(t.Context(), desk.Gateway, uplink.SettleRequest{Attempt: inFlight.Attempt, Result: servicestest.Answered(`{}`)}))
			if late.Outcome != spec.Confirmed {
				t.Errorf("the write in flight was recorded as %s", late.Outcome)
			}

			must(desk.Stops.Resume(t.Context(), request))
			agent.Refund("o1", 10, "k", spec.Allow)
			desk.ReplayAll()
		})
	}
}

func TestAStopKeepsAnApprovedCallFromGoingOut(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	agent := desk.Open("u1")
	agent.Look("o1")
	desk.Approve(agent.Refund("o1", 4200, "k", spec.Pending).Approvals[0], "finance-lead")
	must(desk.Stops.Stop(t.Context(), stops.Request{Tenant: desk.Gateway.Tenant, Scope: "namespace", By: "admin"}))
	servicestest.WantCode(t, agent.Refund("o1", 4200, "k", spec.Hold), authorize.CodeStopped)
}

func TestARepeatedStopListsTheUnsettledWritesAgain(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	lost, ctx := desk.LoseRefund(), commands.NewContext(t.Context(), commands.Command{ID: "once"})
	for try := range 2 {
		stopped := must(desk.Stops.Stop(ctx, stops.Request{Tenant: desk.Gateway.Tenant, Scope: model.StopNamespace, By: "admin"}))
		if len(stopped.Unsettled) != 1 || stopped.Unsettled[0].ID != lost {
			t.Errorf("try %d lists %v, want %s", try, stopped.Unsettled, lost)
		}
	}
}
