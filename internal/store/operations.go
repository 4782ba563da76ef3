package store

import (
	"cmp"
	"encoding/hex"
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
// and usage, by what a settled one counts towards under limits.
type Operations struct{ tx *Tx }

// Operations returns the table.
func (tx *Tx) Operations() Operations    { return Operations{tx} }
func operationFields(o *Operation) []any { return []any{&o.Tenant, fromPacked(&o.Operation)} }

// everyWrite is held by each of a tenant's unsettled writes, and blocks none. No subject or action has this name.
const everyWrite = ""

var (
	selectOperation = lookup(`id bytea`, `SELECT data FROM operations WHERE id = g.id`)
	selectHolders   = lookup(`held bytea`,
		`SELECT (SELECT data FROM operations o WHERE o.id = h.operation) FROM holds h WHERE held = g.held`)
	selectLatest = lookup(`found_by bytea, owner bigint, customer text`, `SELECT * FROM (
		SELECT data, coalesce((SELECT effect_by FROM operations other
			WHERE other.owner = g.owner AND other.effect_by <> 0 AND other.id <> o.id ORDER BY other.effect_by DESC LIMIT 1), 0)
		FROM operations o WHERE found_by = g.found_by AND (g.customer = '' OR customer IN ('', g.customer))
		ORDER BY created_at DESC LIMIT 1) latest UNION ALL SELECT * FROM (SELECT page, 0`+lastPage+`) archived`)

	upsertOperation = insertInto(`operations`, `id bytea, run bigint, effect_by bigint, inquire_at bigint, outcome text, data bytea,
		tenant_key bigint, release_name text, created_at bigint, owner bigint, tenant text, found_by bytea, customer text,
		compensates text`,
		`ON CONFLICT (id) DO UPDATE SET run = excluded.run, effect_by = excluded.effect_by, inquire_at = excluded.inquire_at,
			outcome = excluded.outcome, data = excluded.data, owner = excluded.owner, customer = excluded.customer,
			compensates = excluded.compensates`)
	updateOperation = batched{
		one: `UPDATE operations SET run = $2, effect_by = $3, inquire_at = $4, outcome = $5, data = $6 WHERE id = $1`,
		many: `UPDATE operations o SET run = g.run, effect_by = g.effect_by, inquire_at = g.inquire_at, outcome = g.outcome, data = g.data
			FROM unnest($1::bytea[], $2::bigint[], $3::bigint[], $4::bigint[], $5::text[], $6::bytea[])
			g (id, run, effect_by, inquire_at, outcome, data) WHERE o.id = g.id`,
	}
	insertHold = insertInto(`holds`, `held bytea, operation bytea, series text, currency text, minor_units bigint`,
		`ON CONFLICT DO NOTHING`)
	deleteHold = batched{
		one: `DELETE FROM holds WHERE held = $1 AND operation = $2`,
		many: `DELETE FROM holds h USING unnest($1::bytea[], $2::bytea[]) g (held, operation)
			WHERE h.held = g.held AND h.operation = g.operation`,
	}
)

// Get returns an operation, or ErrNotFound.
func (t Operations) Get(tenant, id string) (*model.Operation, error) {
	return one(t.tx, selectOperation.one, args{key(tenant, id)}, packedColumn[*model.Operation])
}

// Find returns those of some operations that exist and are not archived, by ID.
func (t Operations) Find(tenant string, ids ...string) (map[string]model.Operation, error) {
	found := map[string]model.Operation{}
	return found, t.tx.Read(func(r Reader) {
		for _, id := range ids {
			each(r, `SELECT data FROM operations WHERE id = $1 AND tenant <> ''`, args{key(tenant, id)}, packedColumn[model.Operation],
				func(o model.Operation) { found[o.ID] = o })
		}
	})
}

// Operation reads an operation, which is nil if there is none.
func (r Reader) Operation(tenant, id string, operation **model.Operation) {
	*operation = nil
	r.tx.reads(tenant, id)
	r.oneOf(selectOperation, args{key(tenant, id)}, fromPacked(operation))
}

// List implements Lister.
func (t Operations) List(q Query) (Page[Operation], error) {
	if q.Name == "" || q.Tenant != NoTenant {
		return t.list(q)
	}
	// A name's key includes its tenant.
	found := Page[Operation]{Now: t.tx.Now}
	tenants, err := t.tx.Entries().Heads("")
	for _, head := range tenants {
		q.Tenant = head.Tenant
		page, err := t.list(q)
		if err != nil {
			return found, err
		}
		found.Items = append(found.Items, page.Items...)
	}
	return found, err
}

func (t Operations) list(q Query) (Page[Operation], error) {
	l := listing[Operation]{
		// An archived write's stub has no tenant.
		query: `SELECT tenant, data FROM (SELECT * FROM operations WHERE tenant <> '') d`, filters: []filter{{"d.outcome", q.State}},
		fields:   operationFields,
		position: func(o Operation) cursor { return cursorAt(o.CreatedAt, hex.EncodeToString(key(o.Tenant, o.ID))) },
		idColumn: func(id string) (any, error) { return hex.DecodeString(id) },
	}
	// One that is overdue is unknown, though it is stored as in flight.
	if state := spec.Outcome(q.State); q.Tenant != NoTenant && (state == spec.InFlight || state == spec.Unknown) {
		l.query, l.conditions, l.few = `SELECT tenant, data FROM holds h CROSS JOIN operations d`, ` AND d.id = h.operation`, true
		l.filters = []filter{{"h.held", key(q.Tenant, everyWrite)}}
	}
	for _, f := range []struct {
		given string
		filter
	}{
		{q.Tenant, filter{"d.tenant_key", shortKey(q.Tenant)}}, {q.Name, filter{"d.id", key(q.Tenant, q.Name)}},
		{q.Release, filter{"d.release_name", q.Release}}, {q.Run, filter{"d.run", shortKey(q.Run)}},
	} {
		if f.given != "" {
			l.filters = append(l.filters, f.filter)
		}
	}
	return l.list(t.tx, q)
}

// Unsettled returns the tenant's operations that are in flight or unknown.
func (t Operations) Unsettled(tenant string) ([]model.Operation, error) {
	found, err := all(t.tx, selectHolders.one, args{key(tenant, everyWrite)}, packedColumn[model.Operation])
	slices.SortFunc(found, func(a, b model.Operation) int {
		return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID))
	})
	return found, err
}

// unsettled reads the unsettled operations that a query asks for, in order of ID.
func (r Reader) unsettled(tenant string, query authorize.Query, found *[]model.Operation) {
	add := func(o model.Operation) {
		*found = insertSorted(*found, o, func(a, b model.Operation) int { return cmp.Compare(a.ID, b.ID) })
	}
	r.tx.reads(tenant, query.Holds...)
	for _, held := range query.Holds {
		eachOf(r, selectHolders, args{key(tenant, held)}, packedColumn[model.Operation], add)
	}
	if query.OpenIn != "" {
		each(r, `SELECT data FROM holds h CROSS JOIN operations o WHERE h.held = $1 AND o.id = h.operation AND o.run = $2`,
			args{key(tenant, everyWrite), shortKey(query.OpenIn)}, packedColumn[model.Operation], add)
	}
}

// latestOperation reads the latest operation with a query's key, and whether the run's owner has written since.
func (r Reader) latestOperation(run *Run, query authorize.Query, facts *authorize.Facts) {
	type found struct {
		operation model.Operation
		otherBy   time.Time
	}
	foundBy := key(run.Tenant, query.Operation)
	eachOf(r, selectLatest, args{foundBy, shortKey(run.Tenant, run.Owner.Key()), query.Customer},
		func(f *found) []any {
			return []any{scanBytes(func(data []byte) error {
				if isPointer(data) {
					return r.follow(run.Tenant, foundBy, data, facts)
				}
				return fromPacked(&f.operation)(data)
			}), asTime{&f.otherBy}}
		},
		func(f found) {
			if f.operation.ID != "" && facts.Operation == nil {
				facts.Operation, facts.Overtaken = &f.operation, f.operation.OvertakenBy(f.otherBy)
			}
		})
}

// NextStatusQuery reads the Release's operation whose status query has been due longest, if there is one.
func (r Reader) NextStatusQuery(tenant, release string, now time.Time, operation **model.Operation) {
	r.one(`SELECT data FROM operations WHERE tenant = $1 AND release_name = $2 AND inquire_at <> 0 AND inquire_at <= $3
		ORDER BY inquire_at LIMIT 1`, args{tenant, release, now.UnixMicro()}, fromPacked(operation))
}

// saveRow queues the change to the table of operations alone.
func (t Operations) saveRow(tenant string, o model.Operation, isNew bool) error {
	data, err := packJSON(o)
	if err != nil {
		return err
	}
	t.tx.changes(tenant, append(o.About(), o.ID, o.Key, o.Action, o.Compensates)...)
	id := key(tenant, o.ID)
	changing := args{id, shortKey(o.Run), microsOr(o.EffectBy(), 0), microsOr(o.StatusQueries.Next, 0), string(o.Outcome), data}
	if isNew {
		t.tx.queueRow(upsertOperation, append(changing, shortKey(tenant), o.Release, o.CreatedAt.UnixMicro(),
			shortKey(tenant, o.Owner), tenant, key(tenant, o.Key), o.Customer(), o.Compensates)...)
	} else {
		t.tx.queueRow(updateOperation, changing...)
	}
	return nil
}

// Save stores an operation. before is how this transaction read it, or nil for a new attempt.
func (t Operations) Save(tenant string, o model.Operation, before *model.Operation) error {
	if err := t.saveRow(tenant, o, before == nil); err != nil {
		return err
	}
	t.moveHolds(tenant, before, o)
	if err := t.tx.moveUsage(tenant, before, o); err != nil {
		return err
	}
	return t.tx.flush()
}

func (t Operations) moveHolds(tenant string, before *model.Operation, o model.Operation) {
	id, had, has := key(tenant, o.ID), heldBy(before), heldBy(&o)
	for _, held := range had {
		if !slices.Contains(has, held) {
			t.tx.queueRow(deleteHold, key(tenant, held), id)
		}
	}
	for _, held := range has {
		if !slices.Contains(had, held) {
			t.tx.queueRow(insertHold, append(args{key(tenant, held), id}, unsettledUsage(tenant, o, held)...)...)
		}
	}
}

// heldBy returns the names of an operation's rows in holds.
func heldBy(o *model.Operation) []string {
	if o == nil || len(o.Holds()) == 0 {
		return nil
	}
	return slices.Compact(slices.Sorted(slices.Values(append(o.Holds(), everyWrite))))
}
