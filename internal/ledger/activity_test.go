package ledger_test

import (
	"maps"
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/ledger/ledgertest"
)

func TestActivityCountsEveryDecisionOfALargeLedger(t *testing.T) {
	const tenant, day = "shop", 24 * time.Hour
	l, err := ledger.Open(t.Context(), ledgertest.Empty(t))
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	if _, err := ledgertest.Fill(t.Context(), l, tenant, 3300); err != nil {
		t.Fatal(err)
	}
	type cell struct {
		day     int64
		verdict spec.Verdict
	}
	listed, counted := map[cell]int64{}, map[cell]int64{}
	for query, more := (ledger.Query{Tenant: tenant}), true; more; more = query.After != "" {
		page, err := l.Decisions(t.Context(), query)
		if err != nil {
			t.Fatal(err)
		}
		for _, decision := range page.Items {
			outputs, _, _ := authorize.ReadRecord(decision.Record())
			listed[cell{decision.CreatedAt.Truncate(day).Unix(), outputs.Verdict}]++
		}
		query.After = page.Next
	}
	activity, err := l.Activity(t.Context(), tenant, time.Unix(0, 0), time.Now().AddDate(100, 0, 0), day)
	for _, count := range activity.Verdicts {
		counted[cell{count.Start.Unix(), count.Verdict}] = count.Decisions
	}
	if err != nil || len(listed) < 2 || !maps.Equal(counted, listed) {
		t.Errorf("counted %v (%v), but the list has %v", counted, err, listed)
	}
}
