package ledger_test

import (
	"cmp"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/ledger/ledgertest"
)

// BenchmarkGraph reports each query's 95th percentile over WRIT_GRAPH_RECORDS decisions. Run it with -benchtime 200x.
func BenchmarkGraph(b *testing.B) {
	records := must(strconv.Atoi(cmp.Or(os.Getenv("WRIT_GRAPH_RECORDS"), "20000")))
	l, options := openEmpty(b)
	ctx, tenant, start := b.Context(), "0b0e7a52-6d55-4c0c-9d0b-3f5d1f6f2a11", time.Now()
	bulk := must(ledgertest.Write(ctx, l, tenant, records))
	written := time.Now()
	noError(b, l.Project(ctx))
	projecting := time.Since(written)
	if ledgertest.Server != nil {
		// As autovacuum would have by the time that a ledger is this large.
		noError(b, ledgertest.Server.Exec(ctx, options.URL, "ANALYZE"))
	}
	b.Run("fill", func(b *testing.B) {
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(float64(written.Sub(start).Microseconds())/float64(bulk.Decisions), "write-µs/decision")
		b.ReportMetric(float64(projecting.Microseconds())/float64(bulk.Decisions), "project-µs/decision")
	})
	search := func(run int, pairs ...string) int {
		from := ledgertest.BulkStart.Add(time.Duration(run/2) * time.Minute)
		return len(must(l.Decisions(ctx, ledger.Query{Tenant: tenant, Terms: terms(pairs...), From: from, Limit: 100})).Items)
	}
	precedents := func(run int, subjects ...string) int {
		candidate := must(l.Projected(ctx, tenant, bulk.Refund(run))).Candidate()
		candidate.Subjects = append(subjects, candidate.Subjects...)
		return len(must(l.Precedents(ctx, tenant, candidate, 10)))
	}
	for _, query := range []struct {
		name string
		find func(run int) int
	}{
		{"subject", func(run int) int { return search(run, "subject", bulk.Order(run)) }},
		{"hot-subject", func(run int) int { return search(run, "subject", ledgertest.HotSubject) }},
		{"rule", func(run int) int { return search(run, "rule", "FINAL_SALE") }},
		{"approver-and-bundle", func(run int) int { return search(run, "approver", "finance-lead-1", "bundle", "returns") }},
		{"lineage", func(run int) int { return len(must(l.Lineage(ctx, tenant, bulk.Refund(run))).Decisions) }},
		{"precedent", func(run int) int { return precedents(run) }},
		{"hot-precedent", func(run int) int { return precedents(run, ledgertest.HotSubject) }},
	} {
		b.Run(query.name, func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 2))
			var took []time.Duration
			for b.Loop() {
				run, start := bulk.Runs/100+random.IntN(bulk.Runs*99/100), time.Now()
				if query.find(run) == 0 {
					b.Fatalf("nothing was found for run %d", run)
				}
				took = append(took, time.Since(start))
			}
			slices.Sort(took)
			b.ReportMetric(took[len(took)*95/100].Seconds()*1000, "p95-ms")
		})
	}
	b.Run("report", func(b *testing.B) {
		start := time.Now()
		must(l.Report(ctx, tenant, time.Time{}, time.Time{}, ""))
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(time.Since(start).Seconds(), "s")
	})
}
