package store_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/store/storetest"
)

// saveRefunds saves enough for a counter to take three transactions to fill. Every seventh was not applied.
func (f *fixture) saveRefunds() (counted int64) {
	f.update(func(tx *store.Tx) {
		counted = 0
		for n := range 1300 {
			o := operation(fmt.Sprint("o", n), spec.NotApplied)
			if n%7 != 0 {
				o.Outcome, counted = spec.Confirmed, counted+1
			}
			// Several share each time, so that a page ends among equals.
			o.CreatedAt = start.Add(time.Duration(n/9) * time.Second)
			must(0, tx.Operations().Save(tenant, o, nil))
		}
		must(0, tx.Operations().Save(otherTenant, operation("theirs", spec.Confirmed), nil))
	})
	return counted
}

func TestAReadFillsTheCounterThatItNeeds(t *testing.T) {
	f := newFixture(t)
	counted := f.saveRefunds()
	query := authorize.Query{Tallies: []authorize.Tally{refundsIn(0)}}
	facts := must(store.Get(t.Context(), f.Store, func(tx *store.Tx) (authorize.Facts, error) {
		return tx.Runs().Facts(&store.Run{Tenant: tenant}, query)
	}))
	f.equal("the total", facts.Totals[refundsIn(0).Key()], authorize.Total{Calls: counted, MinorUnits: 100 * counted})
}

// interruptingClock cancels a context at one of its readings. Each transaction makes one.
type interruptingClock struct {
	readings int
	cancel   context.CancelFunc
}

func (c *interruptingClock) Now() time.Time {
	if c.readings--; c.readings == 0 {
		c.cancel()
	}
	return start
}

func TestACounterThatIsHalfFilledGivesNoTotalAndGoesOn(t *testing.T) {
	f, clock := newFixture(t), &interruptingClock{}
	counted, options := f.saveRefunds(), f.options
	options.Clock = clock
	interrupted, interruptions := f.open(options), 0
	for ; ; interruptions++ {
		var ctx context.Context
		ctx, clock.cancel = context.WithCancel(t.Context())
		// This lets one step through, and interrupts the next.
		clock.readings = 4
		err := interrupted.KeepCounters(ctx, tenant, refunds)
		var totals map[string]authorize.Total
		early := f.Peek(t.Context(), func(r store.Reader) { r.Totals(tenant, []authorize.Tally{refundsIn(0)}, start, &totals) })
		if clock.cancel(); early == nil {
			f.equal("the total", totals[refundsIn(0).Key()].Calls, counted)
			break
		}
		f.fails("an interrupted fill", err, context.Canceled)

		// Meanwhile one write is added, and one that may have been counted turns out not to have happened.
		undone := operation(fmt.Sprint("o", 1299-7*interruptions), spec.NotApplied)
		f.update(func(tx *store.Tx) {
			before := must(tx.Operations().Get(tenant, undone.ID))
			undone.CreatedAt = before.CreatedAt
			must(0, tx.Operations().Save(tenant, undone, before))
			must(0, tx.Operations().Save(tenant, operation(fmt.Sprint("new", interruptions), spec.Confirmed), nil))
		})
	}
	if interruptions < 2 {
		t.Errorf("it was interrupted %d times, which tests too little", interruptions)
	}
	// This fails if the other tenant's write was counted too.
	storetest.Alter(t, f.options, fmt.Sprintf(`DELETE FROM usage WHERE (SELECT count(*) FROM usage) = %d`, counted))
}
