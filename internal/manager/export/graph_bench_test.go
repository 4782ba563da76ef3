package export_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/writ-dev/writ/internal/core/graph"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/manager/services"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/store"
)

func term(field graph.Field, value string) graph.Term { return graph.Term{Field: field, Value: value} }

// benchmarkQueries reports each query's median and 95th percentile.
func benchmarkQueries(b *testing.B, l *services.Ledger, bulk servicestest.Bulk) {
	const samples = 100
	ctx, tenant := b.Context(), bulk.Tenant
	newest := store.Query{Tenant: tenant, NewestFirst: true, Limit: 100}
	search := func(run int, terms ...graph.Term) int {
		from := servicestest.BulkStart.Add(time.Duration(run/2) * time.Minute)
		return len(must(l.Graph.Decisions(ctx, store.Query{Tenant: tenant, Terms: terms, From: from, Limit: 100})).Items)
	}
	precedents := func(run int, subjects ...string) int {
		candidate := must(l.Graph.Get(ctx, tenant, bulk.Refund(run))).Candidate()
		candidate.Subjects = append(subjects, candidate.Subjects...)
		return len(must(l.Graph.Precedents(ctx, tenant, candidate, 10)))
	}
	for _, query := range []struct {
		name string
		find func(run int) int
	}{
		{"subject", func(run int) int { return search(run, term(graph.BySubject, bulk.Order(run))) }},
		{"hot-subject", func(run int) int { return search(run, term(graph.BySubject, servicestest.HotSubject)) }},
		{"rule", func(run int) int { return search(run, term(graph.ByRule, "FINAL_SALE")) }},
		{"approver-and-bundle", func(run int) int {
			return search(run, term(graph.ByApprover, "finance-lead-1"), term(graph.ByBundle, "returns"))
		}},
		{"lineage", func(run int) int { return len(must(l.Graph.Lineage(ctx, tenant, bulk.Refund(run))).Decisions) }},
		{"precedent", func(run int) int { return precedents(run) }},
		{"hot-precedent", func(run int) int { return precedents(run, servicestest.HotSubject) }},
		// What the console's pages and explain read.
		{"runs", func(int) int { return len(must(store.List(ctx, l.DB, (*store.Tx).Runs, newest)).Items) }},
		{"decisions", func(int) int { return len(must(l.Graph.Decisions(ctx, newest)).Items) }},
		{"decision", func(run int) int {
			return len(must(l.Graph.Decisions(ctx, store.Query{Tenant: tenant, Name: bulk.Refund(run)})).Items)
		}},
		{"run", func(run int) int {
			id := must(l.Graph.Get(ctx, tenant, bulk.Refund(run))).Run
			return len(must(l.Graph.Decisions(ctx, store.Query{Tenant: tenant, Run: id})).Items)
		}},
		{"inbox", func(int) int {
			pending := newest
			pending.State = string(model.ApprovalPending)
			// The history has no pending request, which is the slowest case.
			return 1 + len(must(store.List(ctx, l.DB, (*store.Tx).Approvals, pending)).Items)
		}},
		{"overview", func(run int) int {
			from := servicestest.BulkStart.Add(time.Duration(run/2) * time.Minute)
			return len(must(l.Graph.Activity(ctx, tenant, store.Period{From: from, Until: from.AddDate(0, 0, 1)}, time.Hour)).Verdicts)
		}},
	} {
		b.Run(query.name, func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 2))
			var took []time.Duration
			for range samples {
				run, start := bulk.Runs/100+random.IntN(bulk.Runs*99/100), time.Now()
				if query.find(run) == 0 {
					b.Fatalf("nothing was found for run %d", run)
				}
				took = append(took, time.Since(start))
			}
			slices.Sort(took)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(took[len(took)/2].Seconds()*1000, "p50-ms")
			b.ReportMetric(took[len(took)*95/100].Seconds()*1000, "p95-ms")
		})
	}
	b.Run("report", func(b *testing.B) {
		start := time.Now()
		must(l.Graph.Report(ctx, tenant, store.Period{}, ""))
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(time.Since(start).Seconds(), "s")
	})
}
