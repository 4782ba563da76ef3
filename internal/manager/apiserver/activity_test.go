package apiserver

import (
	"fmt"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/store"
)

func TestAReportCountsVerdictsByIntervalAndWaitsToTheQuorum(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	start := time.Now().UTC().Add(-time.Minute).Truncate(time.Second)
	a := f.agent("accounts", "payouts")
	a.pay("inv-1", "5")
	a.lookUp("inv-1")
	f.ahead.Add(int64(3 * time.Hour))
	f.agent("accounts", "payouts").lookUp("inv-2")
	f.agent("others", "payouts").lookUp("inv-3")

	check(t, f.services.DB.Update(t.Context(), func(tx *store.Tx) (err error) {
		var n int
		ask := func(kind model.RequestKind, asked time.Duration, yes bool, minutes ...time.Duration) {
			n++
			request := model.Approval{ID: fmt.Sprint("apr-", n), Kind: kind, Quorum: 2, RequestedAt: start.Add(asked)}
			for _, after := range minutes {
				request.Votes = append(request.Votes, model.Vote{Approve: yes, At: request.RequestedAt.Add(after * time.Minute)})
			}
			check(t, tx.Approvals().Save(a.gateway.Tenant, request))
		}
		for range store.MaxPage + 1 {
			ask("", 0, true, 1, 5)
		}
		ask("", time.Hour, true, 1, 120, 500)
		ask("", 0, true, 1)
		ask("", 0, false, 1, 2)
		ask("", -time.Hour, true, 1, 2)
		ask(model.KindOutput, 0, true, 1, 2)
		return nil
	}))

	report := &ledgerv1.AuditReport{Spec: ledgerv1.AuditReportSpec{Since: start.Format(time.RFC3339), Interval: "1h"}}
	activity := f.form("auditreports", "", report).submit().(*ledgerv1.AuditReport).Status.Activity
	var verdicts []string
	for _, count := range activity.Verdicts {
		verdicts = append(verdicts, fmt.Sprint(count.Start.Sub(start), " ", count.Verdict, " ", count.Decisions))
	}
	equal(t, "the verdicts", verdicts, []string{"0s allow 1", "0s refuse 1", "3h0m0s allow 1"})
	equal(t, "the waits", fmt.Sprint(activity.Waits, activity.MedianWaitSeconds), "[{0 0} {60 0} {300 501} {1800 0} {7200 1}] 300")

	for _, spec := range []ledgerv1.AuditReportSpec{
		{Interval: "1h"}, {Since: report.Spec.Since, Interval: "1s"}, {Since: report.Spec.Since, Interval: "0s"}, {Since: report.Spec.Since, Interval: "hourly"},
	} {
		if _, err := f.form("auditreports", "", &ledgerv1.AuditReport{Spec: spec}).send(); !apierrors.IsBadRequest(err) {
			t.Errorf("%+v gave %v", spec, err)
		}
	}
}
