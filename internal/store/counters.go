package store

import (
	"context"
	"math"
	"slices"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
)

// A write could count towards a limit on its Release, its user or any of its subjects, and most of those never exist.
// So usage is an index that is made on demand: the table counters lists the parts of it that are kept. A new counter is
// filled from the operations, so a limit also counts the writes that came before it.

// filled is the unfilled_before of a counter that has all its rows.
const filled = math.MinInt64

// counters maps the key of each of a tenant's counters to its unfilled_before.
type counters map[int64]int64

func counterKey(tenant string, c authorize.Counter) int64 {
	return shortKey(tenant, c.Capability, c.Per)
}

func (c counters) has(tenant string, counter authorize.Counter) bool {
	_, isKept := c[counterKey(tenant, counter)]
	return isKept
}

func (c counters) isFilled(tenant string, counter authorize.Counter) bool {
	return c[counterKey(tenant, counter)] == filled
}

// Counters reads what a step needs to save a write that has settled. The transaction keeps it.
func (r Reader) Counters(tenant string) {
	if r.tx.counters == nil {
		r.tx.counters = map[string]counters{}
	}
	found := counters{}
	r.tx.counters[tenant] = found
	each(r, `SELECT id, unfilled_before FROM counters WHERE tenant = $1`, args{shortKey(tenant)},
		func(row *[2]int64) []any { return []any{&row[0], &row[1]} }, func(row [2]int64) { found[row[0]] = row[1] })
}

func (tx *Tx) countersOf(tenant string) (counters, error) {
	if found, read := tx.counters[tenant]; read {
		return found, nil
	}
	if err := tx.Alone(); err != nil {
		return nil, err
	}
	if err := tx.Read(func(r Reader) { r.Counters(tenant) }); err != nil {
		delete(tx.counters, tenant)
		return nil, err
	}
	return tx.counters[tenant], nil
}

// unfilledError ends a transaction that needs a counter. View and Update fill that, and run the transaction again.
type unfilledError struct {
	tenant string
	// needed are all that the transaction needs, so that one pass over the operations fills them.
	needed []authorize.Counter
}

func (*unfilledError) Error() string {
	return "earlier writes have not been counted towards a limit yet"
}

// Scan reads a column of unfilled_before, and fails unless that counter is filled.
func (e *unfilledError) Scan(column any) error {
	if column != int64(filled) {
		return e
	}
	return nil
}

// KeepCounters returns once some counters have the rows of all a tenant's writes. If it is interrupted, the next call goes on.
func (s *Store) KeepCounters(ctx context.Context, tenant string, needed ...authorize.Counter) error {
	for len(needed) > 0 {
		kept, err := Get(ctx, s, func(tx *Tx) (counters, error) { return tx.countersOf(tenant) })
		if err != nil {
			return err
		}
		needed = slices.DeleteFunc(slices.Clone(needed), func(c authorize.Counter) bool { return kept.isFilled(tenant, c) })
		if slices.ContainsFunc(needed, func(c authorize.Counter) bool { return !kept.has(tenant, c) }) {
			err = s.Commit(ctx, addCounters{tenant, needed})
		} else if len(needed) > 0 {
			err = s.fillSome(ctx, tenant)
		}
		// If every try lost a race, another replica is filling them meanwhile.
		if lostRace, _ := s.db.Conflict(err); err != nil && !lostRace {
			return err
		}
	}
	return nil
}

// addCounters is the Step that makes every later settlement keep some counters.
type addCounters struct {
	tenant string
	needed []authorize.Counter
}

func (addCounters) Durable() bool { return true }

// Read conflicts with every settlement that is under way, since each adds to unanchored. So one that has missed the
// new counters cannot commit after them, when its write might already have been passed over.
func (addCounters) Read(r Reader) { r.one(`SELECT count(*) FROM unanchored`, nil, new(int64)) }

func (s addCounters) Write(tx *Tx) error {
	for _, counter := range s.needed {
		tx.queue(`INSERT INTO counters (tenant, id, unfilled_before) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
			shortKey(s.tenant), counterKey(s.tenant, counter), int64(math.MaxInt64))
	}
	return nil
}

func (s *Store) fillSome(ctx context.Context, tenant string) error {
	// The calls that wait for a counter take turns, since their transactions would only conflict.
	select {
	case s.filling <- struct{}{}:
		defer func() { <-s.filling }()
	case <-ctx.Done():
		return ctx.Err()
	}
	return s.Relocate(ctx, func(tx *Tx) error { return tx.fillCounters(tenant) })
}

// interruptFilling makes a concurrent fillCounters start again. That could otherwise add the rows of an outcome that has changed.
func (tx *Tx) interruptFilling(tenant string) {
	tx.queue(`UPDATE counters SET unfilled_before = unfilled_before WHERE tenant = $1 AND unfilled_before <> $2`,
		shortKey(tenant), int64(filled))
}

// fillCounters adds the rows of a few more operations to the counters that are not filled.
func (tx *Tx) fillCounters(tenant string) error {
	if err := tx.lookupsOnly(); err != nil {
		return err
	}
	kept, err := tx.countersOf(tenant)
	if err != nil {
		return err
	}
	until := int64(filled)
	for _, before := range kept {
		until = max(until, before)
	}
	// A page takes all the operations that share the time of its last.
	const ofTenant = ` FROM operations WHERE tenant_key = $1 AND created_at < $2`
	from := int64(filled)
	err = tx.get(`SELECT created_at`+ofTenant+` ORDER BY created_at DESC LIMIT 1 OFFSET $3`,
		args{shortKey(tenant), until, rowsPerMove}, &from)
	if IgnoreNotFound(err) != nil {
		return err
	}
	page, err := all(tx, `SELECT data`+ofTenant+` AND created_at >= $3`, args{shortKey(tenant), until, from}, packedColumn[model.Operation])
	if err != nil {
		return err
	}
	for _, o := range page {
		for counter, row := range usageOf(tenant, o) {
			if kept.has(tenant, counter) && !kept.isFilled(tenant, counter) {
				tx.insertUsage(row)
			}
		}
	}
	tx.queue(`UPDATE counters SET unfilled_before = $2 WHERE tenant = $1 AND unfilled_before > $2`, shortKey(tenant), from)
	return tx.sendBatched()
}
