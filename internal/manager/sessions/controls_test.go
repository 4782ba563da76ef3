package sessions_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/profile/profiletest"
	"github.com/writ-dev/writ/internal/manager/services"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/manager/sessions"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/uplink"
)

func enterpriseDesk(t *testing.T) *servicestest.Desk {
	desk, environment := servicestest.New(t), profiletest.Environment()
	desk.Serve(profiletest.Pin(t, profiletest.Desk(t, "  runs:\n", "  runs:\n    approvalWait: 30s\n")))
	desk.Cluster.Gate, desk.Cluster.Spec.Gates = environment.Gates, environment.Release.Gates
	desk.Cluster.Spec.Containment, desk.Gateway.Contained = spec.ContainmentNetwork, true
	return desk
}

func TestAnEnvironmentThatWeakensStopsAServingPinUntilItIsRestored(t *testing.T) {
	t.Parallel()
	for control, weaken := range map[string]func(*servicestest.Cluster){
		"isolation.required@1":    func(c *servicestest.Cluster) { c.Spec.Containment = spec.ContainmentNone },
		"release.pinned@1":        func(c *servicestest.Cluster) { c.Spec.Gates = spec.Gates{Disabled: true} },
		"approval.bound@1":        func(c *servicestest.Cluster) { c.Gate = c.Gate[1:] },
		"governance.separation@1": func(c *servicestest.Cluster) { c.Gate = c.Gate[:1] },
	} {
		t.Run(control, func(t *testing.T) {
			desk := enterpriseDesk(t)
			agent, before := desk.Open("u1"), *desk.Cluster
			agent.Look("o1")
			weaken(desk.Cluster)
			_, inRun := agent.Try(agent.Request("money.refund", servicestest.RefundArgs("o1", 100, "k")), servicestest.Answered(`{}`))
			_, opening := desk.Runs.Open(t.Context(), desk.Gateway, uplink.OpenRequest{})
			for _, err := range []error{inRun, opening} {
				if refusal := servicestest.WantRefusal(t, err, sessions.CodeControlUnsupported); !strings.Contains(refusal.Message, control) {
					t.Errorf("the refusal is %q", refusal.Message)
				}
			}
			*desk.Cluster = before
			agent.Refund("o1", 100, "k", spec.Allow)
		})
	}
}

// weakeningCluster can lose its containment during a call.
type weakeningCluster struct {
	*servicestest.Cluster
	weakened atomic.Bool
}

func (c *weakeningCluster) Release(context.Context, string, string) (spec.Release, error) {
	release := c.Spec
	if c.weakened.Load() {
		release.Containment = spec.ContainmentNone
	}
	return release, nil
}

func TestACallThatWaitedIsHeldToTheEnvironmentOfItsApproval(t *testing.T) {
	t.Parallel()
	desk := enterpriseDesk(t)
	agent, cluster := desk.Open("u1"), &weakeningCluster{Cluster: desk.Cluster}
	agent.Look("o1")
	service := services.New(desk.Ledger, cluster, desk.Limits, logr.Discard()).Calls
	request := agent.Request("money.refund", servicestest.RefundArgs("o1", 4200, "k"))
	request.WaitMS = nil
	refused := make(chan error)
	go func() {
		_, err := service.Authorize(t.Context(), desk.Gateway, request)
		refused <- err
	}()
	var pending []store.Approval
	for len(pending) == 0 {
		time.Sleep(time.Millisecond)
		pending = must(store.List(t.Context(), desk.DB, (*store.Tx).Approvals, store.Query{State: "pending"})).Items
	}
	cluster.weakened.Store(true)
	desk.Approve(pending[0].ID, "lead")
	servicestest.WantRefusal(t, <-refused, sessions.CodeControlUnsupported)
}
