package ledger

import (
	"cmp"
	"math"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
)

// saveUsage reserves what a write counts towards when it is claimed, and releases that if it was not applied.
func (tx *Tx) saveUsage(tenant string, o authorize.Operation) error {
	if o.Outcome == spec.NotApplied || len(o.Scopes) == 0 {
		return tx.exec(`DELETE FROM usage WHERE tenant = $1 AND operation_id = $2`, tenant, o.ID)
	}
	settled, amount := int64(math.MaxInt64), cmp.Or(o.Amount, &spec.Money{})
	if len(o.Holds()) == 0 {
		settled = o.SettledAt.UnixMicro()
	}
	arguments := args{tenant, o.ID, o.Capability, settled, amount.Currency, amount.MinorUnits}
	rows := make([]string, len(o.Scopes))
	for i, scope := range o.Scopes {
		rows[i] = `($1, $2, $3, $4, $5, $6, ` + arguments.add(scope) + `)`
	}
	return tx.exec(`INSERT INTO usage (tenant, operation_id, capability, settled_at, currency, minor_units, scope) VALUES `+strings.Join(rows, ", ")+`
		ON CONFLICT (tenant, operation_id, scope) DO UPDATE SET settled_at = excluded.settled_at`, arguments...)
}

func (tx *Tx) totals(tenant string, tallies []authorize.Tally) (map[string]authorize.Total, error) {
	totals := map[string]authorize.Total{}
	for _, tally := range tallies {
		var from int64
		if tally.Window > 0 {
			from = tx.Now.Add(-tally.Window).UnixMicro()
		}
		arguments := args{tenant, tally.Scope, from, tally.Currency}
		query := `SELECT count(*), CAST(coalesce(sum(CASE WHEN currency = $4 THEN minor_units ELSE 0 END), 0) AS BIGINT) FROM usage
			WHERE tenant = $1 AND scope = $2 AND settled_at > $3 AND capability IN ` + arguments.list(tally.Capabilities)
		var total authorize.Total
		if err := tx.get(query, arguments, &total.Calls, &total.MinorUnits); err != nil {
			return nil, err
		}
		totals[tally.Key()] = total
	}
	return totals, nil
}
