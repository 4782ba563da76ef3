package store

import (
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
	r.totals(tenant, query.Tallies, now, &facts.Totals)
	r.tx.reads(tenant, query.Operation)
	r.evidence(run, query.Evidence, &facts.Evidence)
	r.unsettled(tenant, query, &facts.Unsettled)
	if query.Cited != "" {
		r.Operation(tenant, query.Cited, &facts.Cited)
	}
	if query.Compensated != "" {
		r.Operation(tenant, query.Compensated, &facts.Compensated)
		r.one(`SELECT data FROM operations WHERE tenant = $1 AND compensates = $2 AND compensates <> ''
			AND outcome NOT IN ($3, $4) LIMIT 1`,
			args{tenant, query.Compensated, string(spec.NotApplied), string(spec.Failed)}, asJSON{&facts.Compensation})
	}
	if query.ApprovalScope != "" {
		r.approvals(tenant, query.ApprovalScope, query.ApprovalAction, now, &facts.Approvals)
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

func (r Reader) evidence(run *Run, keys []string, found *[]authorize.Evidence) {
	if len(keys) > 0 {
		arguments := args{run.Tenant, run.ID}
		query := `SELECT DISTINCT name, claim_seq, data FROM evidence WHERE tenant = $1 AND run_id = $2 AND found_by IN ` +
			addList(&arguments, keys) + ` ORDER BY name, claim_seq`
		each(r, query, arguments, func(e *authorize.Evidence) []any { return []any{&e.Name, &e.Claim, asJSON{e}} },
			func(e authorize.Evidence) { *found = append(*found, e) })
	}
}

// DeleteEvidence removes a run's evidence.
func (t Runs) DeleteEvidence(run *Run) error {
	return t.tx.exec(`DELETE FROM evidence WHERE tenant = $1 AND run_id = $2`, run.Tenant, run.ID)
}

// Subjects reads the states of those subjects that a write has ever changed. If there are none, the map is nil.
func (r Reader) Subjects(tenant string, ids []string, states *map[string]model.SubjectState) {
	*states = nil
	if len(ids) == 0 {
		return
	}
	type subject struct {
		id string
		model.SubjectState
	}
	r.tx.reads(tenant, ids...)
	arguments := args{tenant}
	query := `SELECT id, version, changed_at FROM subjects WHERE tenant = $1 AND id IN ` + addList(&arguments, ids)
	each(r, query, arguments, func(s *subject) []any { return []any{&s.id, &s.Version, asTime{&s.ChangedAt}} }, func(s subject) {
		if *states == nil {
			*states = map[string]model.SubjectState{}
		}
		(*states)[s.id] = s.SubjectState
	})
}

// apply stores the changes that a decision or a settlement makes, apart from the run's progress.
func (tx *Tx) apply(run *Run, changes authorize.Changes) error {
	if changes.Operation != nil {
		if err := tx.Operations().Save(run.Tenant, *changes.Operation); err != nil {
			return err
		}
	}
	for id, state := range changes.Subjects {
		tx.changes(run.Tenant, id)
		tx.queue(`INSERT INTO subjects (tenant, id, version, changed_at) VALUES ($1, $2, $3, $4)
			ON CONFLICT (tenant, id) DO UPDATE SET version = excluded.version, changed_at = excluded.changed_at`,
			run.Tenant, id, state.Version, state.ChangedAt.UnixMicro())
	}
	for _, e := range changes.Evidence {
		for _, key := range e.Keys() {
			tx.queue(`INSERT INTO evidence (tenant, run_id, found_by, name, claim_seq, data) VALUES ($1, $2, $3, $4, $5, $6)
				ON CONFLICT (tenant, run_id, found_by, name) DO UPDATE SET claim_seq = excluded.claim_seq, data = excluded.data
				WHERE excluded.claim_seq > evidence.claim_seq`,
				run.Tenant, run.ID, key, e.Name, e.Claim, asJSON{e})
		}
	}
	return tx.Approvals().Save(run.Tenant, changes.Approvals...)
}
