package contextgraph_test

import (
	"maps"
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/graph"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/uplink"
)

func TestActivityCountsEveryDecisionOfALargeLedger(t *testing.T) {
	t.Parallel()
	const tenant, day = "shop", 24 * time.Hour
	l, _ := openEmpty(t)
	decisions := 3300
	if testing.Short() {
		decisions = 600
	}
	if _, err := servicestest.Fill(t.Context(), l, tenant, decisions); err != nil {
		t.Fatal(err)
	}
	type cell struct {
		day     int64
		verdict spec.Verdict
	}
	listed, counted := map[cell]int64{}, map[cell]int64{}
	for query, more := (store.Query{Tenant: tenant}), true; more; more = query.After != "" {
		page, err := l.Graph.Decisions(t.Context(), query)
		if err != nil {
			t.Fatal(err)
		}
		for _, decision := range page.Items {
			outputs, _, _ := authorize.ReadRecord(decision.Record())
			listed[cell{decision.CreatedAt.Truncate(day).Unix(), outputs.Verdict}]++
		}
		query.After = page.Next
	}
	activity, err := l.Graph.Activity(t.Context(), tenant, store.Period{From: time.Unix(0, 0)}, day)
	for _, count := range activity.Verdicts {
		counted[cell{count.Start.Unix(), count.Verdict}] = count.Decisions
	}
	if err != nil || len(listed) < 2 || !maps.Equal(counted, listed) {
		t.Errorf("counted %v (%v), but the list has %v", counted, err, listed)
	}
}

func TestAClaimCountsAsReportedOnlyOnItsGatewaysWord(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	want := func(when string, from time.Time, want graph.Ratio) {
		t.Helper()
		if got := must(desk.Graph.Report(t.Context(), desk.Gateway.Tenant, store.Period{From: from}, "")).Reported; got != want {
			t.Errorf("%s, got %+v, want %+v", when, got, want)
		}
	}
	agent := desk.Open("u1")
	agent.Refund("o1", 1200, "k", spec.Refuse)
	agent.Look("o1")
	request := agent.Request("money.refund", servicestest.RefundArgs("o1", 1200, "k"))
	must(desk.Calls.Authorize(t.Context(), desk.Gateway, request))
	want("with a write in flight", time.Time{}, graph.Ratio{Count: 1, Total: 1})

	later := desk.Clock.Advance(time.Hour)
	want("once it is overdue", time.Time{}, graph.Ratio{Count: 1, Total: 2})
	other := desk.Open("u1")
	other.Look("o1")
	if answer := other.Refund("o1", 1200, "k", spec.Hold); answer.Reason.Code != authorize.CodeOutcomeUnknown {
		t.Fatalf("got %+v", answer)
	}
	want("once its outcome is unknown", time.Time{}, graph.Ratio{Count: 2, Total: 3})
	must(desk.Calls.Settle(t.Context(), desk.Gateway, uplink.SettleRequest{Attempt: request.Attempt, Result: servicestest.Answered(`{}`)}))
	want("after its late report", time.Time{}, graph.Ratio{Count: 3, Total: 3})
	want("in the last hour", later, graph.Ratio{Count: 1, Total: 1})
}
