package store

import (
	"bytes"
	"time"

	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
)

// Scan is one page of a tenant's entries with their payloads, in order of chain. Its methods read the
// unsigned rows of the same runs, so that a verifier can compare the two in one snapshot.
type Scan struct {
	// From is where the page starts.
	From    record.Walk
	Entries []record.Stored
	// More is set if entries follow, and Cut if the next one is in the same chain as the last.
	More, Cut bool

	tx       *Tx
	oneChain bool
}

// Scan reads the page that follows a position. With oneChain, it stays in that position's chain.
func (t Entries) Scan(from record.Walk, oneChain bool) (*Scan, error) {
	const pageBytes = 2 << 20
	type stored struct {
		entryRow
		payload storedPayload
	}
	read := func(query string, arguments ...any) ([]stored, error) {
		return allWithBodies(t.tx, `SELECT `+entryColumns+`, `+payloadColumns+query, arguments,
			func(row *stored) []any { return append(entryFields(&row.entryRow), payloadFields(&row.payload)...) },
			func(row *stored) *entryRow { return &row.entryRow })
	}
	if err := t.tx.lookupsOnly(); err != nil {
		return nil, err
	}
	rows, err := read(fromChain+` AND e.seq > $3 ORDER BY e.seq LIMIT $4`, from.Tenant, from.Chain, from.Head.Seq, EntriesPerPage+1)
	if err == nil && !oneChain && len(rows) <= EntriesPerPage {
		var later []stored
		later, err = read(` FROM chains c CROSS JOIN entries e WHERE c.tenant = $1 AND c.name > $2 AND e.chain = c.id
			ORDER BY c.name, e.seq LIMIT $3`, from.Tenant, from.Chain, EntriesPerPage+1-len(rows))
		rows = append(rows, later...)
	}
	if err != nil {
		return nil, err
	}
	s := &Scan{From: from, tx: t.tx, oneChain: oneChain}
	var size int64
	for _, row := range rows {
		e := record.Stored{Entry: row.Entry}
		if size >= pageBytes || len(s.Entries) == EntriesPerPage {
			s.More, s.Cut = true, e.Chain == s.Last().Chain
			break
		}
		if row.payload.size > 0 {
			if e.Salted, err = t.tx.Payloads().open(row.payload); ignoreErased(err) != nil {
				return nil, err
			}
		}
		e.Gone = e.Salted == nil && e.PayloadHash != ""
		s.Entries = append(s.Entries, e)
		size += int64(len(e.Body)) + row.payload.size
	}
	return s, nil
}

// Last returns the last entry of a page that has some.
func (s *Scan) Last() record.Stored { return s.Entries[len(s.Entries)-1] }

// within is the condition that a column of a table names a chain in the range of the page.
func (s *Scan) within(table, name string) (string, args) {
	tenant, column := table+`.tenant = $1 AND `, table+`.`+name
	arguments := args{s.From.Tenant, s.From.Chain}
	switch {
	case s.oneChain:
		return tenant + column + ` = $2`, arguments
	case s.More:
		return tenant + column + ` BETWEEN $2 AND $3`, append(arguments, s.Last().Chain)
	}
	return tenant + column + ` >= $2`, arguments
}

// RunRow is a row of runs, with its JSON not yet decoded.
type RunRow struct {
	ID, Release, Data string
	CreatedAt         time.Time
	Head              record.Head
	// OwnChain is false if the row points at the chain of another run.
	OwnChain bool
}

// Runs returns the rows of the runs in the range of the page.
func (s *Scan) Runs() ([]RunRow, error) {
	condition, arguments := s.within("runs", "id")
	return all(s.tx, `SELECT id, release_name, data, created_at, head_seq, head_hash,
		EXISTS (SELECT 1 FROM chains c WHERE c.id = runs.chain AND c.tenant = runs.tenant AND c.name = runs.id)
		FROM runs WHERE `+condition, arguments,
		func(r *RunRow) []any {
			return []any{&r.ID, &r.Release, &r.Data, asTime{&r.CreatedAt}, &r.Head.Seq, &r.Head.Hash, &r.OwnChain}
		})
}

// Calls returns the calls that have an entry in the range of the page.
func (s *Scan) Calls() ([]Call, error) {
	condition, arguments := s.within("c", "name")
	condition += ` AND (c.name <> $2 OR last_seq > ` + arguments.add(s.From.Head.Seq) + `)`
	if s.Cut {
		condition += ` AND (c.name <> ` + arguments.add(s.Last().Chain) + ` OR first_seq <= ` + arguments.add(s.Last().Seq) + `)`
	}
	condition += ` AND d.tenant + 0 = ` + arguments.add(shortKey(s.From.Tenant))
	return all(s.tx, `SELECT `+callColumns+` FROM chains c CROSS JOIN calls d WHERE d.chain = c.id AND `+condition, arguments, callFields)
}

// OperationRow is an operation, and which of the rows that index it are there.
type OperationRow struct {
	model.Operation
	// Findable is false if a repeat would not find it by its key.
	Findable, HasHolds, HasUsage bool
}

var (
	selectFoundBy = lookup(`id bytea`, `SELECT data, found_by FROM operations WHERE id = g.id`)
	selectHold    = lookup(`held bytea, operation bytea`, `SELECT series FROM holds WHERE held = g.held AND operation = g.operation`)
	selectUsage   = lookup(`series bigint, at bigint, operation bigint`,
		`SELECT minor_units FROM usage WHERE series = g.series AND settled_at = g.at AND operation = g.operation`)
)

// Operations returns those of some operations that exist, by ID.
func (s *Scan) Operations(ids []string) (map[string]*OperationRow, error) {
	tenant, found := s.From.Tenant, make(map[string]*OperationRow, len(ids))
	type stored struct {
		operation model.Operation
		foundBy   []byte
	}
	err := s.tx.Read(func(r Reader) {
		for _, id := range ids {
			eachOf(r, selectFoundBy, args{key(tenant, id)}, func(o *stored) []any { return []any{fromPacked(&o.operation), &o.foundBy} },
				func(o stored) {
					findable := o.operation.ID == id && bytes.Equal(o.foundBy, key(tenant, o.operation.Key))
					found[id] = &OperationRow{Operation: o.operation, Findable: findable}
				})
		}
	})
	if err != nil {
		return nil, err
	}
	kept, err := s.tx.countersOf(tenant)
	if err != nil {
		return nil, err
	}
	return found, s.tx.Read(func(r Reader) {
		for _, row := range found {
			r.indexRows(tenant, kept, row)
		}
	})
}

// indexRows sets HasHolds and HasUsage.
func (r Reader) indexRows(tenant string, kept counters, row *OperationRow) {
	var usage []usageRow
	for counter, counted := range usageOf(tenant, row.Operation) {
		if kept.isFilled(tenant, counter) {
			usage = append(usage, counted)
		}
	}
	holds := heldBy(&row.Operation)
	lackingHolds, lackingUsage := len(holds), len(usage)
	row.HasHolds, row.HasUsage = lackingHolds == 0, lackingUsage == 0
	for _, held := range holds {
		eachOf(r, selectHold, args{key(tenant, held), key(tenant, row.ID)}, column[string], func(string) {
			lackingHolds--
			row.HasHolds = lackingHolds == 0
		})
	}
	for _, counted := range usage {
		eachOf(r, selectUsage, args{counted.series, counted.at, counted.operation}, column[int64], func(int64) {
			lackingUsage--
			row.HasUsage = lackingUsage == 0
		})
	}
}

// Mandate returns the row that a lookup for a granted mandate would find, or ErrNotFound.
func (s *Scan) Mandate(granted model.Mandate) (model.Mandate, error) {
	return one(s.tx, `SELECT data FROM mandates WHERE tenant = $1 AND id = $2 AND release_name = $3 AND cron_job = $4`,
		args{s.From.Tenant, granted.ID, granted.Release, granted.CronJob}, jsonColumn[model.Mandate])
}
