package runs_test

import (
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/runs"
	"github.com/writ-dev/writ/internal/runs/runstest"
	"github.com/writ-dev/writ/internal/uplink"
)

func TestAStopCoversItsScopeUntilItIsResumed(t *testing.T) {
	for _, scope := range model.StopScopes() {
		t.Run(scope, func(t *testing.T) {
			desk := runstest.New(t)
			agent, bystander := desk.Open("u1"), desk.Open("u2")
			agent.Look("o1")
			agent.Look("o2")
			inFlight := agent.Request("money.refund", runstest.RefundArgs("o2", 10, "early"))
			must(desk.Service.Authorize(t.Context(), desk.Gateway, inFlight))

			name := map[string]string{"release": "desk", "capability": "money.refund", "serviceaccount": "agent", "user": "u1", "run": agent.Scope.RunID}[scope]
			halt := runs.Halt{Tenant: desk.Gateway.Tenant, Scope: scope, Name: name, By: "admin", Reason: "an incident"}
			if stopped := must(desk.Service.Stop(t.Context(), halt)); len(stopped.Unsettled) != 1 {
				t.Errorf("the stop lists %d unsettled writes, want the one in flight", len(stopped.Unsettled))
			}
			desk.Restart()
			refused := agent.Refund("o1", 10, "k", spec.Hold)
			if wantCode(t, refused, authorize.CodeStopped); strings.Contains(refused.Reason.Message, halt.Reason) {
				t.Errorf("the agent was told the operator's reason: %q", refused.Reason.Message)
			}
			if scope == "user" || scope == "run" || scope == "capability" {
				bystander.Look("o3")
			}
			late := must(desk.Service.Settle(t.Context(), desk.Gateway, uplink.SettleRequest{Attempt: inFlight.Attempt, Result: runstest.Answered(`{}`)}))
			if late.Outcome != spec.Confirmed {
				t.Errorf("the write in flight was recorded as %s", late.Outcome)
			}

			must(desk.Service.Resume(t.Context(), halt))
			agent.Refund("o1", 10, "k", spec.Allow)
			replayAll(t, desk)
		})
	}
}

func TestAStopKeepsAnApprovedCallFromGoingOut(t *testing.T) {
	desk := runstest.New(t)
	agent := desk.Open("u1")
	agent.Look("o1")
	desk.Approve(agent.Refund("o1", 4200, "k", spec.Pending).Approvals[0], "finance-lead")
	must(desk.Service.Stop(t.Context(), runs.Halt{Tenant: desk.Gateway.Tenant, Scope: "namespace", By: "admin"}))
	wantCode(t, agent.Refund("o1", 4200, "k", spec.Hold), authorize.CodeStopped)
}
