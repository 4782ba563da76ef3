package store

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
)

// Operation is a write as it is stored.
type Operation struct {
	Tenant string
	model.Operation
}

// Operations is the table of writes. Two more tables index it: holds, by what an unsettled write blocks,
// and usage, by what a write counts towards under limits.
type Operations struct{ tx *Tx }

// Operations returns the table.
func (tx *Tx) Operations() Operations    { return Operations{tx} }
func operationFields(o *Operation) []any { return []any{&o.Tenant, asJSON{&o.Operation}} }

const selectOperation = `SELECT data FROM operations WHERE tenant = $1 AND id = $2`

// Get returns an operation, or ErrNotFound.
func (t Operations) Get(tenant, id string) (*model.Operation, error) {
	return one(t.tx, selectOperation, args{tenant, id}, jsonColumn[*model.Operation])
}

// Operation reads an operation, which is nil if there is none.
func (r Reader) Operation(tenant, id string, operation **model.Operation) {
	*operation = nil
	r.tx.reads(tenant, id)
	r.one(selectOperation, args{tenant, id}, asJSON{operation})
}

// List implements Lister.
func (t Operations) List(q Query) (Page[Operation], error) {
	return listing[Operation]{
		query: `SELECT tenant, data FROM operations d`, runColumn: "run_id", stateColumn: "outcome", fields: operationFields,
		position: func(o Operation) cursor { return cursorAt(o.CreatedAt, o.ID) },
	}.list(t.tx, q)
}

// Unsettled returns the tenant's operations that are in flight or unknown.
func (t Operations) Unsettled(tenant string) ([]model.Operation, error) {
	return all(t.tx, `SELECT data FROM operations WHERE tenant = $1 AND id IN (SELECT operation_id FROM holds WHERE tenant = $1)
		ORDER BY created_at, id`, args{tenant}, jsonColumn[model.Operation])
}

// unsettled reads the unsettled operations that a query asks for, in order of ID.
func (r Reader) unsettled(tenant string, query authorize.Query, found *[]model.Operation) {
	const holder = ` FROM operations o WHERE o.tenant = h.tenant AND o.id = h.operation_id)`
	const selectHolders = `SELECT (SELECT data` + holder + ` FROM holds h WHERE tenant = $1 AND `
	add := func(o model.Operation) {
		if i, listed := slices.BinarySearchFunc(*found, o, func(a, b model.Operation) int { return cmp.Compare(a.ID, b.ID) }); !listed {
			*found = slices.Insert(*found, i, o)
		}
	}
	if len(query.Holds) > 0 {
		r.tx.reads(tenant, query.Holds...)
		arguments := args{tenant}
		text := selectHolders + `held IN ` + addList(&arguments, query.Holds)
		each(r, text, arguments, jsonColumn[model.Operation], add)
	}
	if query.OpenIn != "" {
		each(r, selectHolders+`(SELECT run_id`+holder+` = $2`, args{tenant, query.OpenIn}, jsonColumn[model.Operation], add)
	}
}

// latestOperation reads the latest operation with a query's key, and whether the run's owner has written since.
func (r Reader) latestOperation(run *Run, query authorize.Query, facts *authorize.Facts) {
	type found struct {
		operation model.Operation
		otherBy   time.Time
	}
	each(r, `SELECT data, coalesce((SELECT effect_by FROM operations other WHERE other.tenant = $1 AND other.owner = $3
			AND other.effect_by <> 0 AND other.id <> o.id ORDER BY other.effect_by DESC LIMIT 1), 0)
		FROM operations o WHERE tenant = $1 AND found_by = $2 AND ($4 = '' OR customer IN ('', $4)) ORDER BY created_at DESC LIMIT 1`,
		args{run.Tenant, query.Operation, run.Owner.Key(), query.Customer},
		func(f *found) []any { return []any{asJSON{&f.operation}, asTime{&f.otherBy}} },
		func(f found) { facts.Operation, facts.Overtaken = &f.operation, f.operation.OvertakenBy(f.otherBy) })
}

// NextStatusQuery reads the Release's operation whose status query has been due longest, if there is one.
func (r Reader) NextStatusQuery(tenant, release string, now time.Time, operation **model.Operation) {
	r.one(`SELECT data FROM operations WHERE tenant = $1 AND release_name = $2 AND inquire_at <> 0 AND inquire_at <= $3
		ORDER BY inquire_at LIMIT 1`, args{tenant, release, now.UnixMicro()}, asJSON{operation})
}

// Save stores an operation, or replaces the one with its ID.
func (t Operations) Save(tenant string, o model.Operation) error {
	t.tx.changes(tenant, append(o.About(), o.ID, o.Key, o.Action, o.Compensates)...)
	t.tx.queue(`INSERT INTO operations (tenant, id, release_name, run_id, created_at, found_by, outcome, data, inquire_at,
		compensates, owner, effect_by, customer) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)
		ON CONFLICT (tenant, id) DO UPDATE SET run_id = excluded.run_id, outcome = excluded.outcome, data = excluded.data,
			inquire_at = excluded.inquire_at, compensates = excluded.compensates, owner = excluded.owner,
			effect_by = excluded.effect_by, customer = excluded.customer`,
		tenant, o.ID, o.Release, o.Run, o.CreatedAt.UnixMicro(), o.Key, string(o.Outcome), asJSON{o}, microsOr(o.StatusQueries.Next, 0),
		o.Compensates, o.Owner, microsOr(o.EffectBy(), 0), o.Customer())
	t.saveUsage(tenant, o)
	holds := o.Holds()
	if len(holds) == 0 {
		t.tx.queue(`DELETE FROM holds WHERE tenant = $1 AND operation_id = $2`, tenant, o.ID)
	}
	for _, held := range holds {
		t.tx.queue(`INSERT INTO holds (tenant, held, operation_id) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, tenant, held, o.ID)
	}
	return t.tx.flush()
}

const usageTable = `usage (tenant, operation_id, capability, settled_at, currency, minor_units, scope)`

// usageRows returns a row for each scope that a write counts towards. An unsettled write is in every window.
func usageRows(tenant string, o model.Operation) (rows []args) {
	if o.Outcome == spec.NotApplied {
		return nil
	}
	settled, amount := int64(math.MaxInt64), cmp.Or(o.Amount, &spec.Money{})
	if len(o.Holds()) == 0 {
		settled = o.SettledAt.UnixMicro()
	}
	shared := args{tenant, o.ID, o.Capability, settled, amount.Currency, amount.MinorUnits}
	for _, scope := range o.Scopes {
		rows = append(rows, slices.Concat(shared, args{scope}))
	}
	return rows
}

// usageKey is the rowKey name of the writes that count towards a scope.
func usageKey(scope string) string { return "usage/" + scope }

func (t Operations) saveUsage(tenant string, o model.Operation) {
	for _, scope := range o.Scopes {
		t.tx.changes(tenant, usageKey(scope))
	}
	if o.Outcome == spec.NotApplied {
		t.tx.queue(`DELETE FROM usage WHERE tenant = $1 AND operation_id = $2`, tenant, o.ID)
	}
	for _, row := range usageRows(tenant, o) {
		t.tx.queue(`INSERT INTO `+usageTable+` VALUES ($1, $2, $3, $4, $5, $6, $7)
			ON CONFLICT (tenant, operation_id, scope) DO UPDATE SET settled_at = excluded.settled_at`, row...)
	}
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
		r.tx.reads(tenant, usageKey(tally.Scope))
		arguments := args{tenant, tally.Scope, from, tally.Currency}
		query := `SELECT count(*), CAST(coalesce(sum(CASE WHEN currency = $4 THEN minor_units ELSE 0 END), 0) AS BIGINT) FROM usage
			WHERE tenant = $1 AND scope = $2 AND settled_at > $3 AND capability IN ` + addList(&arguments, tally.Capabilities)
		each(r, query, arguments, func(t *authorize.Total) []any { return []any{&t.Calls, &t.MinorUnits} },
			func(total authorize.Total) { (*totals)[tally.Key()] = total })
	}
}
