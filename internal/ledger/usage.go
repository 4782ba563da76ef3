package ledger

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
)

// Tallied asks whether the tenant has ever had limits. A step that has asked, and writes an operation, keeps no usage if it has not.
func (r Reader) Tallied(tenant string) {
	r.tx.untallied = true
	each(r, `SELECT complete FROM tallied WHERE tenant = $1`, args{tenant},
		func(complete *int64) []any { return []any{complete} }, func(int64) { r.tx.untallied = false })
}

// startTallying keeps a tenant's usage from now on, and adds that of its earlier writes.
func (l *Ledger) startTallying(ctx context.Context, tenant string) error {
	const perTransaction = 100
	var complete int64
	err := l.Update(ctx, func(tx *Tx) error {
		return cmp.Or(tx.exec(`INSERT INTO tallied (tenant, complete) VALUES ($1, 0) ON CONFLICT DO NOTHING`, tenant),
			tx.get(`SELECT complete FROM tallied WHERE tenant = $1`, args{tenant}, &complete))
	})
	for after, more := "", complete == 0; more && err == nil; {
		var page []model.Operation
		err = l.Update(ctx, func(tx *Tx) (err error) {
			page, err = all(tx, `SELECT data FROM operations WHERE tenant = $1 AND id > $2 ORDER BY id LIMIT $3`,
				args{tenant, after, perTransaction}, dataColumn[model.Operation])
			for _, operation := range page {
				err = cmp.Or(err, tx.saveUsage(tenant, operation))
			}
			if err == nil && len(page) == 0 {
				err = tx.exec(`UPDATE tallied SET complete = 1 WHERE tenant = $1`, tenant)
			}
			return err
		})
		if more = len(page) > 0; more {
			after = page[len(page)-1].ID
		}
	}
	return err
}

// tallyOf is what steps call the writes that count towards a scope.
func tallyOf(scope string) string { return "tally/" + scope }

// saveUsage reserves what a write counts towards when it is claimed, and releases that if it was not applied.
func (tx *Tx) saveUsage(tenant string, o model.Operation) error {
	if tx.untallied {
		return nil
	}
	for _, scope := range o.Scopes {
		tx.changes(tenant, tallyOf(scope))
	}
	if o.Outcome == spec.NotApplied {
		return tx.exec(`DELETE FROM usage WHERE tenant = $1 AND operation_id = $2`, tenant, o.ID)
	}
	settled, amount := int64(math.MaxInt64), cmp.Or(o.Amount, &spec.Money{})
	if len(o.Holds()) == 0 {
		settled = o.SettledAt.UnixMicro()
	}
	for _, scope := range o.Scopes {
		if err := tx.exec(`INSERT INTO usage (tenant, operation_id, capability, settled_at, currency, minor_units, scope) VALUES ($1, $2, $3, $4, $5, $6, $7)
			ON CONFLICT (tenant, operation_id, scope) DO UPDATE SET settled_at = excluded.settled_at`,
			tenant, o.ID, o.Capability, settled, amount.Currency, amount.MinorUnits, scope); err != nil {
			return err
		}
	}
	return nil
}

func (r Reader) totals(tenant string, tallies []authorize.Tally, now time.Time, totals *map[string]authorize.Total) {
	if len(tallies) > 0 {
		*totals = map[string]authorize.Total{}
	}
	for _, tally := range tallies {
		var from int64
		if tally.Window > 0 {
			from = now.Add(-tally.Window).UnixMicro()
		}
		r.tx.reads(tenant, tallyOf(tally.Scope))
		arguments := args{tenant, tally.Scope, from, tally.Currency}
		query := `SELECT count(*), CAST(coalesce(sum(CASE WHEN currency = $4 THEN minor_units ELSE 0 END), 0) AS BIGINT) FROM usage
			WHERE tenant = $1 AND scope = $2 AND settled_at > $3 AND capability IN ` + arguments.list(tally.Capabilities)
		each(r, query, arguments, func(t *authorize.Total) []any { return []any{&t.Calls, &t.MinorUnits} },
			func(total authorize.Total) { (*totals)[tally.Key()] = total })
	}
}
