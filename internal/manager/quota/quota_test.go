package quota_test

import (
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/manager/quota"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/uplink"
)

func TestNamespaceLimits(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	desk.Limits.OpenRuns, desk.Limits.PendingApprovals = 1, 1
	desk.Restart()
	agent := desk.Open("u1")
	agent.Look("o1")
	agent.Refund("o1", 4200, "k", spec.Pending)
	agent.Refund("o1", 4200, "k", spec.Pending)
	_, err := agent.Try(agent.Request("money.refund", servicestest.RefundArgs("o1", 4300, "k")), spec.Result{})
	if refused := servicestest.WantRefusal(t, err, quota.CodeLimitExceeded); refused.Rule != "pending_approvals" || refused.Kind != model.Overloaded {
		t.Errorf("got %+v", refused)
	}
	_, err = desk.Runs.Open(t.Context(), desk.Gateway, uplink.OpenRequest{})
	servicestest.WantRefusal(t, err, quota.CodeLimitExceeded)
	must(desk.Runs.Close(t.Context(), desk.Gateway, agent.Scope))
	desk.Open("u1")
}

func TestARunMakesAtMostTenThousandCalls(t *testing.T) {
	t.Parallel()
	if limit := quota.DefaultLimits().CallsPerRun; limit != 10000 {
		t.Errorf("by default a run makes %d calls", limit)
	}
	desk := servicestest.New(t)
	desk.Limits.CallsPerRun = 2
	desk.Restart()
	named, grouped := desk.Open("u1"), &servicestest.Agent{Desk: desk, Scope: uplink.Scope{UserToken: desk.Token("u2")}}
	for agent, fix := range map[*servicestest.Agent]string{named: "Open a new run", grouped: "takes calls from"} {
		agent.Look("o1")
		agent.Look("o2")
		_, err := agent.Try(agent.Request("orders.get", `{"order":"o3"}`), spec.Result{})
		if refused := servicestest.WantRefusal(t, err, authorize.CodeCallLimit); !strings.Contains(refused.Fix, fix) {
			t.Errorf("the advice is %q, want %q", refused.Fix, fix)
		}
	}
	if recorded := len(desk.ReplayAll()); recorded != 4 {
		t.Errorf("%d calls were recorded, want only the 4 within the limit", recorded)
	}
}

func TestATenantOverItsRateIsRefusedAlone(t *testing.T) {
	t.Parallel()
	limiter := quota.NewLimiter(quota.Limits{CallsPerSecond: 1}, nil)
	var err error
	for err == nil {
		err = limiter.Admit("busy")
	}
	if refused := servicestest.WantRefusal(t, err, quota.CodeLimitExceeded); refused.Rule != "calls_per_second" {
		t.Errorf("got %+v", refused)
	}
	if err := limiter.Admit("idle"); err != nil {
		t.Errorf("another tenant got %v", err)
	}
}
