package store

import (
	"cmp"
	"slices"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
)

// Facts answers a decision's query. Evidence lacks its Content, and Gates come from the cluster.
func (t Runs) Facts(run *Run, query authorize.Query) (facts authorize.Facts, err error) {
	err = t.tx.Read(func(r Reader) { r.Facts(run, query, t.tx.Now, &facts) })
	return facts, err
}

// Facts reads the answer to a decision's query, as it stands at a given time.
func (r Reader) Facts(run *Run, query authorize.Query, now time.Time, facts *authorize.Facts) {
	tenant := run.Tenant
	*facts = authorize.Facts{}
	r.stops(tenant, query.Stops, &facts.Stops)
	r.closedRuns(tenant, query.Ancestors, &facts.Closed)
	r.Subjects(tenant, query.Subjects, &facts.Subjects)
	r.Totals(tenant, query.Tallies, now, &facts.Totals)
	r.tx.reads(tenant, query.Operation)
	r.Evidence(run, query.Evidence, &facts.Evidence)
	r.marks(run, query.Marks, &facts.Marks)
	r.unsettled(tenant, query, &facts.Unsettled)
	if query.Cited != "" {
		r.Operation(tenant, query.Cited, &facts.Cited)
	}
	if query.Compensated != "" {
		r.Operation(tenant, query.Compensated, &facts.Compensated)
		r.archivedUndo(tenant, query.Compensated, facts)
		r.one(`SELECT data FROM operations WHERE tenant = $1 AND compensates = $2 AND compensates <> ''
			AND outcome NOT IN ($3, $4) LIMIT 1`,
			args{tenant, query.Compensated, string(spec.NotApplied), string(spec.Failed)}, fromPacked(&facts.Compensation))
	}
	if query.ApprovalScope != "" {
		r.approvals(tenant, query, now, &facts.Approvals)
	}
	if query.Operation != "" {
		r.latestOperation(run, query, facts)
	}
}

func (r Reader) closedRuns(tenant string, ids []string, closed *[]string) {
	if len(ids) > 0 {
		r.tx.reads(tenant, ids...)
		arguments := args{tenant}
		// The sum keeps the planner from using the index by expiry.
		query := `SELECT id FROM runs WHERE tenant = $1 AND id IN ` + addList(&arguments, ids) + ` AND expires_at + 0 = 0 ORDER BY id`
		each(r, query, arguments, column[string], func(id string) { *closed = append(*closed, id) })
	}
}

var (
	selectEvidence = lookup(`chain bigint, found_by bytea`, `SELECT data FROM evidence WHERE chain = g.chain AND found_by = g.found_by`)
	upsertEvidence = insertInto(`evidence`, `chain bigint, found_by bytea, name text, claim_seq bigint, data bytea`,
		`ON CONFLICT (chain, found_by, name) DO UPDATE SET claim_seq = excluded.claim_seq, data = excluded.data
			WHERE excluded.claim_seq > evidence.claim_seq`)
	selectSubject = lookup(`id bytea`, `SELECT version, changed_at FROM subjects WHERE id = g.id`)
	upsertSubject = insertInto(`subjects`, `id bytea, version bigint, changed_at bigint`,
		`ON CONFLICT (id) DO UPDATE SET version = excluded.version, changed_at = excluded.changed_at`)
)

// Evidence reads a run's evidence under some keys, in order of name and then of age.
func (r Reader) Evidence(run *Run, keys []string, found *[]authorize.Evidence) {
	if len(keys) == 0 {
		return
	}
	add := func(e authorize.Evidence) {
		*found = insertSorted(*found, e, func(a, b authorize.Evidence) int {
			return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Claim, b.Claim), cmp.Compare(a.SourceKey, b.SourceKey))
		})
	}
	for _, foundBy := range slices.Compact(slices.Sorted(slices.Values(keys))) {
		eachOf(r, selectEvidence, args{run.ChainID, key(run.Tenant, foundBy)}, packedColumn[authorize.Evidence], add)
	}
}

func (tx *Tx) saveEvidence(run *Run, e authorize.Evidence, keys ...string) error {
	data, err := packJSON(e)
	for _, foundBy := range slices.Compact(slices.Sorted(slices.Values(keys))) {
		tx.queueRow(upsertEvidence, run.ChainID, key(run.Tenant, foundBy), e.Name, e.Claim, data)
	}
	return err
}

// DeleteEvidence removes a run's evidence.
func (t Runs) DeleteEvidence(run *Run) error {
	return t.tx.exec(`DELETE FROM evidence WHERE chain = $1`, run.ChainID)
}

// Subjects reads the states of those subjects that a write has ever changed. If there are none, the map is nil.
func (r Reader) Subjects(tenant string, ids []string, states *map[string]model.SubjectState) {
	*states = nil
	r.tx.reads(tenant, ids...)
	for _, id := range ids {
		eachOf(r, selectSubject, args{key(tenant, id)},
			func(s *model.SubjectState) []any { return []any{&s.Version, asTime{&s.ChangedAt}} },
			func(state model.SubjectState) {
				if *states == nil {
					*states = map[string]model.SubjectState{}
				}
				(*states)[id] = state
			})
	}
}

func (tx *Tx) saveSubject(tenant, id string, state model.SubjectState) {
	tx.changes(tenant, id)
	tx.queueRow(upsertSubject, key(tenant, id), state.Version, state.ChangedAt.UnixMicro())
}

// apply stores the changes that a decision or a settlement makes, apart from the run's progress.
func (tx *Tx) apply(run *Run, changes authorize.Changes) error {
	if changes.Operation != nil {
		if err := tx.Operations().Save(run.Tenant, *changes.Operation, changes.Replaced); err != nil {
			return err
		}
	}
	for id, state := range changes.Subjects {
		tx.saveSubject(run.Tenant, id, state)
	}
	for _, e := range changes.Evidence {
		if err := tx.saveEvidence(run, e, e.Keys()...); err != nil {
			return err
		}
	}
	return tx.Approvals().Save(run.Tenant, changes.Approvals...)
}
