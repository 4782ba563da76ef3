package sessions_test

import (
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/manager/stops"
)

// elsewhere returns the agent as another manager serves it.
func elsewhere(agent *servicestest.Agent) *servicestest.Agent {
	return &servicestest.Agent{Desk: agent.Replica(), Scope: agent.Scope}
}

func TestWhatAManagerRecallsIsNeverBelieved(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	agent := desk.Open("u1")
	agent.Look("o1")
	elsewhere(agent).Call("orders.get", `{"order":"o1"}`, `{"customer":"c1","closed":true}`, spec.Allow)
	servicestest.WantCode(t, agent.Refund("o1", 100, "a", spec.Refuse), authorize.CodeEvidenceNotMet)

	agent = desk.Open("u1")
	agent.Look("o2")
	elsewhere(agent).Pay("u2", "o2", 100, "b", spec.Allow)
	servicestest.WantCode(t, agent.Refund("o2", 100, "c", spec.Refuse), authorize.CodeEvidenceStale)

	agent.Look("o3")
	must(elsewhere(agent).Stops.Stop(t.Context(), stops.Request{Tenant: desk.Gateway.Tenant, Scope: model.StopUser, Name: "u1"}))
	servicestest.WantCode(t, agent.Refund("o3", 100, "d", spec.Hold), authorize.CodeStopped)
	desk.ReplayAll()
}
