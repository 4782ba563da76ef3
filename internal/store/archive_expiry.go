package store

import (
	"context"
	"slices"
	"time"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
)

// An archived write leaves rows behind for as long as they can change a decision. This file makes them, and removes them.

// rowsPerExpiry keeps each transaction short.
const rowsPerExpiry = 256

// stubsOf is the tenant_key of a tenant's stubs, which no list then shows. Their created_at is when they settled.
func stubsOf(tenant string) int64 { return -shortKey(tenant) }

func stubID(tenant, name string) []byte { return key(tenant, "stub "+name) }

// leaveStub stands in for a write that may still be repeated, or have overtaken one that may.
func (t Archive) leaveStub(tenant string, o model.Operation, object int64) {
	id, foundBy := stubID(tenant, o.ID), key(tenant, o.Key)
	if o.HasKey() {
		// It is found in archived_keys. All that matters here is when its owner last wrote.
		id = stubID(tenant, o.Owner)
		foundBy = id
	}
	t.tx.queue(`INSERT INTO operations (id, found_by, created_at, owner, effect_by, customer, data, tenant_key,
			run, inquire_at, tenant, release_name, outcome, compensates) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 0, 0, '', '', '', '')
		ON CONFLICT (id) DO UPDATE SET created_at = excluded.created_at, effect_by = excluded.effect_by, data = excluded.data
			WHERE operations.effect_by <= excluded.effect_by`,
		id, foundBy, o.SettledAt.UnixMicro(), shortKey(tenant, o.Owner), microsOr(o.EffectBy(), 0), o.Customer(), newStub(object),
		stubsOf(tenant))
}

// leaveUsage keeps the rows of a write that a limit counts, and deletes the others.
func (t Archive) leaveUsage(tenant string, o model.Operation, windows authorize.Windows) {
	for counter, row := range usageOf(tenant, o) {
		if _, counted := windows.Limits[counter]; !counted {
			t.moveRow(row, -1, false)
			continue
		}
		t.tx.queue(`INSERT INTO archived_usage (counter, settled_at, series, operation, for_ever) VALUES ($1, $2, $3, $4, $5)`,
			counterKey(tenant, counter), row.at, row.series, row.operation, boolToInt(slices.Contains(windows.ForEver, counter)))
	}
}

// restoreUsage undoes leaveUsage, and the expiry that may have followed.
func (t Archive) restoreUsage(tenant string, o model.Operation, forEver []authorize.Counter) error {
	for counter, row := range usageOf(tenant, o) {
		if kept, err := t.tx.exists(`SELECT calls FROM usage`+whereUsage, row.series, row.at, row.operation); err != nil {
			return err
		} else if !kept {
			t.moveRow(row, 1, slices.Contains(forEver, counter))
		}
		t.tx.queue(deleteArchivedUsage, row.series, row.at, row.operation, counterKey(tenant, counter))
	}
	return nil
}

const deleteArchivedUsage = `DELETE FROM archived_usage` + whereUsage + ` AND counter = $4`

// moveRow deletes a row of usage, with a sign of -1, or puts it back. With forEver, it moves to or from the sum of its
// series and currency, a row so old that no window reaches it. So a total without a window stays as it is.
func (t Archive) moveRow(row usageRow, sign int64, forEver bool) {
	if sign < 0 {
		t.tx.queue(`DELETE FROM usage`+whereUsage, row.series, row.at, row.operation)
	} else {
		t.tx.insertUsage(row)
	}
	t.tx.queue(addToTotals.one+` AND span <> 0`, row.series, row.at, sign, sign*row.MinorUnits, row.Currency)
	if forEver {
		t.tx.queue(`INSERT INTO usage (series, settled_at, operation, calls, minor_units, currency) VALUES ($1, 1, $2, $3, $4, $5)
			ON CONFLICT (series, settled_at, operation)
			DO UPDATE SET calls = usage.calls + excluded.calls, minor_units = usage.minor_units + excluded.minor_units`,
			row.series, shortKey(row.Currency), -sign, -sign*row.MinorUnits, row.Currency)
	}
}

// inSteps repeats a transaction until it handles fewer than rowsPerExpiry rows.
func (s *Store) inSteps(ctx context.Context, step func(*Tx) (rows int, _ error)) (err error) {
	for rows := rowsPerExpiry; err == nil && rows == rowsPerExpiry; {
		err = s.Relocate(ctx, func(tx *Tx) (err error) {
			if rows, err = step(tx); err != nil {
				return err
			}
			return tx.flush()
		})
	}
	return err
}

// ExpireWrites removes what a tenant's archived writes left behind, once no window reaches it.
func (s *Store) ExpireWrites(ctx context.Context, tenant string, windows authorize.Windows) error {
	for counter, window := range windows.Limits {
		err := s.inSteps(ctx, func(tx *Tx) (int, error) { return tx.Archive().expireUsage(counterKey(tenant, counter), window) })
		if err != nil {
			return err
		}
	}
	return s.inSteps(ctx, func(tx *Tx) (int, error) {
		ids, err := all(tx, `SELECT id FROM operations WHERE tenant_key = $1 AND created_at < $2 LIMIT $3`,
			args{stubsOf(tenant), tx.Now.Add(-windows.Repeats).UnixMicro(), rowsPerExpiry}, column[[]byte])
		for _, id := range ids {
			tx.queue(`DELETE FROM operations WHERE id = $1`, id)
		}
		return len(ids), err
	})
}

func (t Archive) expireUsage(counter int64, window time.Duration) (int, error) {
	type expired struct {
		usageRow
		forEver bool
	}
	if err := t.tx.lookupsOnly(); err != nil {
		return 0, err
	}
	rows, err := all(t.tx, `SELECT a.series, a.settled_at, a.operation, u.minor_units, u.currency, a.for_ever <> 0
		FROM archived_usage a CROSS JOIN usage u WHERE a.counter = $1 AND a.settled_at < $2
		AND u.series = a.series AND u.settled_at = a.settled_at AND u.operation = a.operation LIMIT $3`,
		args{counter, t.tx.Now.Add(-window).UnixMicro(), rowsPerExpiry},
		func(e *expired) []any {
			return []any{&e.series, &e.at, &e.operation, &e.MinorUnits, &e.Currency, &e.forEver}
		})
	for _, row := range rows {
		t.moveRow(row.usageRow, -1, row.forEver)
		t.tx.queue(deleteArchivedUsage, row.series, row.at, row.operation, counter)
	}
	return len(rows), err
}

// ExpireSubjects forgets the versions of the subjects that no write has changed since a time.
//
// A subject that is forgotten counts from 0 again, so old evidence could seem current. It therefore first gets a version
// that no evidence has, the time, and goes only when the runs that were open then have ended.
func (s *Store) ExpireSubjects(ctx context.Context, before time.Time) error {
	type subject struct {
		id     []byte
		marked bool
	}
	oldest, err := Get(ctx, s, func(tx *Tx) (int64, error) {
		return one(tx, `SELECT coalesce(min(created_at), $1) FROM runs WHERE expires_at > $1`, args{tx.Now.UnixMicro()}, column[int64])
	})
	for after, more := []byte{}, true; err == nil && more; {
		var page []subject
		// A subject that an open run has just read is left for later, or the run would have to read it again.
		page, err = Get(ctx, s, func(tx *Tx) ([]subject, error) {
			return all(tx, `SELECT id, version = changed_at FROM subjects WHERE id > $1
				AND changed_at < CASE WHEN version = changed_at THEN CAST($2 AS BIGINT) ELSE $3 END
				AND id NOT IN (SELECT found_by FROM runs r CROSS JOIN evidence e WHERE r.expires_at > $4 AND e.chain = r.chain)
				ORDER BY id LIMIT $5`, args{after, oldest, before.UnixMicro(), tx.Now.UnixMicro(), 4 * rowsPerExpiry},
				func(s *subject) []any { return []any{&s.id, &s.marked} })
		})
		if more = len(page) > 0; !more {
			break
		}
		after = page[len(page)-1].id
		err = s.Relocate(ctx, func(tx *Tx) error {
			for _, subject := range page {
				if subject.marked {
					tx.queue(`DELETE FROM subjects WHERE id = $1 AND version = changed_at`, subject.id)
				} else {
					tx.queue(`UPDATE subjects SET version = $2, changed_at = $2 WHERE id = $1 AND changed_at < $3`,
						subject.id, tx.Now.UnixMicro(), before.UnixMicro())
				}
			}
			return tx.flush()
		})
	}
	return err
}

// Expire forgets the commands from before a time. What they did is in the chains.
func (t Commands) Expire(before time.Time) error {
	return t.tx.exec(`DELETE FROM commands WHERE created_at < $1`, before.UnixMicro())
}
