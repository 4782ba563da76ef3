package sessions_test

import (
	"testing"

	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/manager/sessions"
	"github.com/writ-dev/writ/internal/uplink"
)

func TestARunDoesNotExistForAnyoneElse(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	agent := desk.Open("u1")
	otherAccount, otherTenant := desk.Gateway, desk.Gateway
	otherAccount.ServiceAccount, otherTenant.Tenant = "other", "uid-2"
	for name, c := range map[string]struct {
		gateway sessions.Gateway
		token   string
	}{
		"user": {desk.Gateway, desk.Token("u2")}, "no user": {desk.Gateway, ""},
		"service account": {otherAccount, agent.Scope.UserToken}, "tenant": {otherTenant, agent.Scope.UserToken},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := desk.Runs.Close(t.Context(), c.gateway, uplink.Scope{RunID: agent.Scope.RunID, UserToken: c.token})
			servicestest.WantRefusal(t, err, model.CodeNotFound)
		})
	}
	agent.Look("o1")
}
