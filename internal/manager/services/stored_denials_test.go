package services_test

import (
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/manager/approvals"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
)

func TestAStoredReleasesDenialsLastAWeekUnderAnyKey(t *testing.T) {
	t.Parallel()
	desk, names := upgraded(t)
	must(desk.Vote(names.Pending, "lead", false))
	desk.Clock.Advance(7*24*time.Hour - time.Hour)
	for _, name := range []string{"denied", "pending"} {
		servicestest.WantCode(t, returning(desk, name).Refund(name, 4200, "another key", spec.Refuse), authorize.CodeApprovalDenied)
	}
	must(desk.Approvals.Lift(t.Context(), approvals.Ballot{
		Tenant: desk.Gateway.Tenant, Approval: names.Denied, Vote: model.Vote{User: "lead", Groups: []string{"finance"}, Reason: "it came back"},
	}))
	returning(desk, "denied").Refund("denied", 4200, "denied", spec.Pending)
}
