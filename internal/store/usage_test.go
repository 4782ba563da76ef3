package store_test

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/store/storetest"
)

func TestRunningTotalsEqualTheSumOfTheWrites(t *testing.T) {
	f, saved := newFixture(t), map[string]*model.Operation{}
	// These are enough for totals to be stored. Each case goes on from the one before.
	f.update(func(tx *store.Tx) {
		for n := range 100 {
			o := operation(fmt.Sprint("o", n), spec.Confirmed)
			saved[o.ID] = &o
			must(0, tx.Operations().Save(tenant, o, nil))
		}
	})
	must(0, f.KeepCounters(t.Context(), tenant, refunds))
	rapid.Check(t, func(t *rapid.T) {
		f.now = f.now.Add(time.Duration(rapid.IntRange(-20, 90).Draw(t, "seconds")) * time.Second)
		writes := rapid.SliceOfNDistinct(rapid.IntRange(0, 400), 0, 20, rapid.ID).Draw(t, "writes")
		var changed []model.Operation
		for _, n := range writes {
			o := operation(fmt.Sprint("o", n), rapid.SampledFrom([]spec.Outcome{
				spec.Confirmed, spec.Confirmed, spec.Confirmed, spec.Failed, spec.InFlight, spec.Unknown, spec.NotApplied,
			}).Draw(t, "outcome"))
			o.Amount, o.SettledAt = &spec.Money{MinorUnits: int64(n), Currency: []string{"INR", "INR", "USD"}[n%3]}, f.now
			changed = append(changed, o)
		}
		must(0, f.Commit(t.Context(), store.WriteStep(func(tx *store.Tx) error {
			for _, o := range changed {
				if err := tx.Operations().Save(tenant, o, saved[o.ID]); err != nil {
					return err
				}
			}
			return nil
		})))
		for _, o := range changed {
			saved[o.ID] = &o
		}
		for _, window := range []time.Duration{0, time.Minute, 10 * time.Minute} {
			var want authorize.Total
			for _, o := range saved {
				if refundsIn(window).Counts(*o, f.now) {
					if want.Calls++; o.Amount.Currency == "INR" {
						want.MinorUnits += o.Amount.MinorUnits
					}
				}
			}
			got := must(store.Get(t.Context(), f.Store, func(tx *store.Tx) (authorize.Total, error) { return total(tx, window), nil }))
			if got != want {
				t.Fatalf("in %s: got %+v, want %+v", window, got, want)
			}
		}
		must(0, f.AdvanceTotals(t.Context()))
	})
	// This fails unless totals were stored.
	storetest.Alter(t, f.options, `DELETE FROM totals WHERE span > 0`)
}

// BenchmarkTotal times the check of a limit whose window holds many writes.
func BenchmarkTotal(b *testing.B) {
	for _, writes := range []int{0, 1_000_000} {
		b.Run(fmt.Sprint(writes), func(b *testing.B) {
			options := storetest.Empty(b)
			s := must(store.Open(b.Context(), options, nil))
			defer s.Close()
			o := operation("o", spec.Confirmed)
			o.SettledAt = time.Now()
			must(0, s.KeepCounters(b.Context(), tenant, refunds))
			must(0, s.Update(b.Context(), func(tx *store.Tx) error { return tx.Operations().Save(tenant, o, nil) }))
			storetest.Alter(b, options, fmt.Sprintf(`WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)
				INSERT INTO usage (series, settled_at, operation, minor_units, currency)
				SELECT series, settled_at + i, operation, minor_units, currency FROM usage, n`, writes))
			check := func() {
				must(0, s.View(b.Context(), func(tx *store.Tx) error { total(tx, time.Hour); return nil }))
				must(0, s.AdvanceTotals(b.Context()))
			}
			check()
			for b.Loop() {
				check()
			}
		})
	}
}
