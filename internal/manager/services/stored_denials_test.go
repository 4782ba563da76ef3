package services_test

import (
	"slices"
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/manager/approvals"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/store/storetest"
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

// The upgrade knows the call of an expired request, and not its action.
func TestADenialOfAStoredReleasesExpiredCallCoversItsAction(t *testing.T) {
	t.Parallel()
	desk, _ := upgraded(t, func(options store.Options) { storetest.Alter(t, options, `UPDATE approvals SET expires_at = 1`) })
	desk.Clock.Advance(30 * 24 * time.Hour)
	asked := returning(desk, "pending").Refund("pending", 4200, "pending", spec.Pending)
	must(desk.Vote(asked.Approvals[0], "lead", false))
	servicestest.WantCode(t, returning(desk, "pending").Refund("pending", 4200, "another key", spec.Refuse), authorize.CodeApprovalDenied)
}

func TestAStoredReleasesRequestsAreListedByAnswer(t *testing.T) {
	t.Parallel()
	desk, names := upgraded(t)
	desk.Clock.Advance(30 * 24 * time.Hour)
	query := store.Query{Tenant: desk.Gateway.Tenant, ByAnswer: true, Limit: 1}
	var listed []string
	for more := true; more; more = query.After != "" {
		page := must(store.List(t.Context(), desk.DB, (*store.Tx).Approvals, query))
		listed, query.After = append(listed, page.Items[0].ID), page.Next
	}
	// The pending one has expired since the other was denied. A page's cursor finds the next only if the column was filled.
	all := must(store.List(t.Context(), desk.DB, (*store.Tx).Approvals, store.Query{Tenant: query.Tenant})).Items
	if len(listed) != len(all) || slices.Index(listed, names.Pending) > slices.Index(listed, names.Denied) {
		t.Errorf("of %d requests, it lists %v; want %s before %s", len(all), listed, names.Pending, names.Denied)
	}
}
