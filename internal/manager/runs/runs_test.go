package runs_test

import (
	"encoding/json"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/uplink"
)

func TestReportedUsageAndPlansSpendTheBudget(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, "toolCalls: 40", "costCents: 2, replans: 1")
	agent := desk.Open("u1")
	for _, cents := range []string{"1.5", "1.5", "0.1"} {
		run := must(desk.Runs.Usage(t.Context(), desk.Gateway, uplink.UsageRequest{Scope: agent.Scope, CostCents: json.Number(cents)}))
		if used := run.RunContext.RunBudget.CostCentsUsed; used != "1.5" {
			t.Fatalf("after reporting %s, the run has cost %s", cents, used)
		}
	}
	agent.Look("o1")
	must(desk.Runs.Usage(t.Context(), desk.Gateway, uplink.UsageRequest{Scope: agent.Scope, CostCents: "2"}))
	servicestest.WantCode(t, agent.Refund("o1", 1200, "k", spec.Refuse), authorize.CodeBudgetExhausted)

	for range 2 {
		must(desk.Runs.Plan(t.Context(), desk.Gateway, uplink.PlanRequest{Scope: agent.Scope}))
	}
	_, err := desk.Runs.Plan(t.Context(), desk.Gateway, uplink.PlanRequest{Scope: agent.Scope})
	servicestest.WantRefusal(t, err, authorize.CodeBudgetExhausted)
}
