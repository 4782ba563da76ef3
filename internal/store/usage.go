package store

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
)

// A limit adds up the writes of some series, each of which is one capability in one scope. A settled write has a row in
// usage for each of its series whose counter is kept. One that is unsettled counts however old it is, so it is found through holds.
//
// Once a window holds many writes, their sum is kept in totals, and every settlement adds to it. A check then reads only
// the rows that have left the window since the total was last moved on.

// maxRowsToAdd is how many rows of usage a check may read before its total is stored or moved on.
const maxRowsToAdd = 64

var (
	insertUsage = insertInto(`usage`, `series bigint, settled_at bigint, operation bigint, minor_units bigint, currency text`,
		`ON CONFLICT DO NOTHING`)
	addToTotals = batched{
		one: `UPDATE totals SET calls = calls + $3, minor_units = minor_units + CASE WHEN currency = $5 THEN CAST($4 AS BIGINT) ELSE 0 END
			WHERE series = $1 AND since < $2`,
		many: `UPDATE totals t SET calls = t.calls + added.calls, minor_units = t.minor_units + added.minor_units
			FROM (SELECT s.series, s.span, s.currency, sum(g.calls) AS calls,
					sum(CASE WHEN g.currency = s.currency THEN g.minor_units ELSE 0 END) AS minor_units
				FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::bigint[], $5::text[]) g (series, at, calls, minor_units, currency)
				JOIN totals s ON s.series = g.series AND s.since < g.at GROUP BY 1, 2, 3) added
			WHERE t.series = added.series AND t.span = added.span AND t.currency = added.currency`,
	}
	// selectSettled gives the stored total, if there is one, and the sum of the rows between its start and the window's.
	selectSettled = lookup(`series bigint, span bigint, currency text, start bigint`, `SELECT coalesce(t.since, 9223372036854775807),
			coalesce(t.calls, 0), coalesce(t.minor_units, 0),
			CAST(coalesce(sum(u.calls), 0) AS BIGINT),
			CAST(coalesce(sum(CASE WHEN u.currency = g.currency THEN u.minor_units ELSE 0 END), 0) AS BIGINT)
		FROM (SELECT 1) one LEFT JOIN totals t ON t.series = g.series AND t.span = g.span AND t.currency = g.currency
		LEFT JOIN usage u ON u.series = g.series AND u.settled_at > CASE WHEN t.since < g.start THEN t.since ELSE g.start END
			AND u.settled_at <= CASE WHEN t.since < g.start THEN g.start ELSE coalesce(t.since, 9223372036854775807) END
		GROUP BY 1, 2, 3`)
	// selectUnsettled also gives the counter's unfilled_before.
	selectUnsettled = lookup(`held bytea, pattern text, currency text, tenant bigint, counter bigint`, `SELECT count(*),
			CAST(coalesce(sum(CASE WHEN currency = g.currency THEN minor_units ELSE 0 END), 0) AS BIGINT),
			coalesce((SELECT unfilled_before FROM counters WHERE tenant = g.tenant AND id = g.counter), 0)
		FROM holds WHERE held = g.held AND series LIKE g.pattern`)
)

func seriesKey(tenant, scope, capability string) int64 { return shortKey(tenant, scope, capability) }

func seriesOf(tenant string, o model.Operation) []int64 {
	series := make([]int64, len(o.Scopes))
	for i, scope := range o.Scopes {
		series[i] = seriesKey(tenant, scope, o.Capability)
	}
	slices.Sort(series)
	return slices.Compact(series)
}

// seriesText is how a series appears in the column of holds that lists them.
func seriesText(series int64) string { return "<" + strconv.FormatInt(series, 36) + ">" }

// unsettledUsage returns the last columns of a row of holds. Only that of everyWrite says what the write counts towards.
func unsettledUsage(tenant string, o model.Operation, held string) args {
	list, amount := "", &spec.Money{}
	if held == everyWrite {
		amount = cmp.Or(o.Amount, amount)
		for _, series := range seriesOf(tenant, o) {
			list += seriesText(series)
		}
	}
	return args{list, amount.Currency, amount.MinorUnits}
}

// countedAt returns when a write settled, or 0 if it has no rows in usage.
func countedAt(o *model.Operation) int64 {
	if o == nil || o.Outcome == spec.NotApplied || len(o.Holds()) > 0 {
		return 0
	}
	return o.SettledAt.UnixMicro()
}

// usageKey is the rowKey name of the writes that count towards a scope.
func usageKey(scope string) string { return "usage/" + scope }

// usageRow is a row of usage.
type usageRow struct {
	series, at, operation int64
	spec.Money
}

const whereUsage = ` WHERE series = $1 AND settled_at = $2 AND operation = $3`

// usageOf yields a write's row under each counter, whether or not that counter is kept.
func usageOf(tenant string, o model.Operation) iter.Seq2[authorize.Counter, usageRow] {
	return func(yield func(authorize.Counter, usageRow) bool) {
		for i, counter := range authorize.CountersOf(o) {
			row := usageRow{seriesKey(tenant, o.Scopes[i], o.Capability), countedAt(&o),
				shortKey(tenant, o.ID), *cmp.Or(o.Amount, &spec.Money{})}
			if row.at != 0 && slices.Index(o.Scopes, o.Scopes[i]) == i && !yield(counter, row) {
				return
			}
		}
	}
}

func (tx *Tx) insertUsage(row usageRow) {
	tx.queueRow(insertUsage, row.series, row.at, row.operation, row.MinorUnits, row.Currency)
}

// moveUsage updates usage and totals for a write whose outcome may have changed.
func (tx *Tx) moveUsage(tenant string, before *model.Operation, o model.Operation) error {
	for _, scope := range o.Scopes {
		tx.changes(tenant, usageKey(scope))
	}
	was, is := countedAt(before), countedAt(&o)
	if was == is {
		return nil
	}
	if was != 0 {
		tx.interruptFilling(tenant)
		for _, row := range usageOf(tenant, *before) {
			tx.queue(`DELETE FROM usage`+whereUsage, row.series, row.at, row.operation)
			tx.queueRow(addToTotals, row.series, row.at, int64(-1), -row.MinorUnits, row.Currency)
		}
	}
	if is == 0 {
		return nil
	}
	kept, err := tx.countersOf(tenant)
	if err != nil || len(kept) == 0 {
		return err
	}
	for counter, row := range usageOf(tenant, o) {
		if kept.has(tenant, counter) {
			tx.insertUsage(row)
			tx.queueRow(addToTotals, row.series, row.at, int64(1), row.MinorUnits, row.Currency)
		}
	}
	return nil
}

// window is the key of a row of totals. A span of 0 has no start.
type window struct {
	series   int64
	span     time.Duration
	currency string
}

func (w window) start(now time.Time) int64 {
	if w.span == 0 {
		return 0
	}
	return now.Add(-w.span).UnixMicro()
}

// settled reads the total of the settled writes in a window, and how many rows that took.
func (r Reader) settled(w window, now time.Time, take func(total authorize.Total, rows int64)) {
	type found struct {
		since           int64
		stored, between authorize.Total
	}
	start := w.start(now)
	eachOf(r, selectSettled, args{w.series, w.span.Microseconds(), w.currency, start},
		func(f *found) []any {
			return []any{&f.since, &f.stored.Calls, &f.stored.MinorUnits, &f.between.Calls, &f.between.MinorUnits}
		},
		func(f found) {
			sign := int64(1)
			if f.since < start {
				sign = -1
			}
			take(authorize.Total{
				Calls: f.stored.Calls + sign*f.between.Calls, MinorUnits: f.stored.MinorUnits + sign*f.between.MinorUnits,
			}, f.between.Calls)
		})
}

// Totals reads the totals of some tallies, by their keys.
func (r Reader) Totals(tenant string, tallies []authorize.Tally, now time.Time, totals *map[string]authorize.Total) {
	if len(tallies) == 0 {
		return
	}
	*totals = map[string]authorize.Total{}
	unfilled := &unfilledError{tenant: tenant}
	for _, tally := range tallies {
		name := tally.Key()
		if _, asked := (*totals)[name]; asked {
			continue
		}
		(*totals)[name] = authorize.Total{}
		add := func(more authorize.Total) {
			sum := (*totals)[name]
			(*totals)[name] = authorize.Total{Calls: sum.Calls + more.Calls, MinorUnits: sum.MinorUnits + more.MinorUnits}
		}
		r.tx.reads(tenant, usageKey(tally.Scope))
		for _, capability := range slices.Compact(slices.Sorted(slices.Values(tally.Capabilities))) {
			w := window{seriesKey(tenant, tally.Scope, capability), tally.Window, tally.Currency}
			counter := authorize.Counter{Capability: capability, Per: tally.Per}
			unfilled.needed = append(unfilled.needed, counter)
			eachOf(r, selectUnsettled,
				args{key(tenant, everyWrite), "%" + seriesText(w.series) + "%", w.currency, shortKey(tenant), counterKey(tenant, counter)},
				func(t *authorize.Total) []any { return []any{&t.Calls, &t.MinorUnits, unfilled} }, add)
			r.settled(w, now, func(total authorize.Total, rows int64) {
				if add(total); rows > maxRowsToAdd {
					r.tx.store.staleTotals.add(w)
				}
			})
		}
	}
}

// windowSet is safe for concurrent use.
type windowSet struct {
	mutex   sync.Mutex
	windows map[window]bool
}

func (s *windowSet) add(w window) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.windows == nil {
		s.windows = map[window]bool{}
	}
	s.windows[w] = true
}

func (s *windowSet) take() []window {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	taken := s.windows
	s.windows = nil
	return slices.Collect(maps.Keys(taken))
}

// AdvanceTotals stores the totals that checks have found slow to add up. No check depends on it for its result.
func (s *Store) AdvanceTotals(ctx context.Context) error {
	for _, w := range s.staleTotals.take() {
		err := s.Update(ctx, func(tx *Tx) error {
			var total authorize.Total
			if err := tx.Read(func(r Reader) { r.settled(w, tx.Now, func(t authorize.Total, _ int64) { total = t }) }); err != nil {
				return err
			}
			return tx.exec(`INSERT INTO totals (series, span, currency, since, calls, minor_units) VALUES ($1, $2, $3, $4, $5, $6)
				ON CONFLICT (series, span, currency) DO UPDATE SET since = excluded.since, calls = excluded.calls,
					minor_units = excluded.minor_units`,
				w.series, w.span.Microseconds(), w.currency, w.start(tx.Now), total.Calls, total.MinorUnits)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
