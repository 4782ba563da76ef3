package ledger

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
)

// Facts answers a query in a run. Evidence lacks its Content, and Gates are not the ledger's to give.
func (tx *Tx) Facts(run *Run, query authorize.Query) (facts authorize.Facts, err error) {
	err = tx.Read(func(r Reader) { r.Facts(run, query, tx.Now, &facts) })
	return facts, err
}

// Facts asks for the answer to a query, as it stands at a given time.
func (r Reader) Facts(run *Run, query authorize.Query, now time.Time, facts *authorize.Facts) {
	tenant := run.Tenant
	*facts = authorize.Facts{}
	r.Stops(tenant, query.Stops, &facts.Stops)
	r.Closed(tenant, query.Ancestors, &facts.Closed)
	r.Subjects(tenant, query.Subjects, &facts.Subjects)
	r.totals(tenant, query.Tallies, now, &facts.Totals)
	r.tx.reads(tenant, query.Holds...)
	r.tx.reads(tenant, query.Operation)
	if len(query.Evidence) > 0 {
		arguments := args{tenant, run.ID}
		text := `SELECT DISTINCT name, claim_seq, data FROM evidence WHERE tenant = $1 AND run_id = $2 AND found_by IN ` +
			arguments.list(query.Evidence) + ` ORDER BY name, claim_seq`
		each(r, text, arguments, func(e *authorize.Evidence) []any { return []any{&e.Name, &e.Claim, asJSON{e}} },
			func(e authorize.Evidence) { facts.Evidence = append(facts.Evidence, e) })
	}
	const selectHolders = `SELECT (SELECT data FROM operations o WHERE o.tenant = h.tenant AND o.id = h.operation_id) FROM holds h WHERE tenant = $1 AND `
	addUnsettled := func(o model.Operation) {
		if i, found := slices.BinarySearchFunc(facts.Unsettled, o, func(a, b model.Operation) int { return cmp.Compare(a.ID, b.ID) }); !found {
			facts.Unsettled = slices.Insert(facts.Unsettled, i, o)
		}
	}
	if len(query.Holds) > 0 {
		arguments := args{tenant}
		text := selectHolders + `held IN ` + arguments.list(query.Holds)
		each(r, text, arguments, dataColumn[model.Operation], addUnsettled)
	}
	if query.OpenIn != "" {
		each(r, selectHolders+`(SELECT run_id FROM operations o WHERE o.tenant = h.tenant AND o.id = h.operation_id) = $2`,
			args{tenant, query.OpenIn}, dataColumn[model.Operation], addUnsettled)
	}
	if query.Cited != "" {
		r.Operation(tenant, query.Cited, &facts.Cited)
	}
	if query.Compensated != "" {
		r.Operation(tenant, query.Compensated, &facts.Compensated)
		r.one(`SELECT data FROM operations WHERE tenant = $1 AND compensates = $2 AND compensates <> '' AND outcome NOT IN ($3, $4) LIMIT 1`,
			args{tenant, query.Compensated, string(spec.NotApplied), string(spec.Failed)}, asJSON{&facts.Compensation})
	}
	if query.ApprovalScope != "" {
		r.approvals(tenant, query.ApprovalScope, query.ApprovalAction, now, &facts.Approvals)
	}
	if query.Operation != "" {
		r.latestOperation(run, query, facts)
	}
}

// latestOperation asks for the latest operation with a query's key, and whether the run's owner has written since.
func (r Reader) latestOperation(run *Run, query authorize.Query, facts *authorize.Facts) {
	type found struct {
		operation model.Operation
		otherBy   time.Time
	}
	each(r, `SELECT data, coalesce((SELECT effect_by FROM operations other
			WHERE other.tenant = $1 AND other.owner = $3 AND other.effect_by <> 0 AND other.id <> o.id ORDER BY other.effect_by DESC LIMIT 1), 0)
		FROM operations o WHERE tenant = $1 AND found_by = $2 AND ($4 = '' OR customer IN ('', $4)) ORDER BY created_at DESC LIMIT 1`,
		args{run.Tenant, query.Operation, run.Owner.Key(), query.Customer}, func(f *found) []any { return []any{asJSON{&f.operation}, asTime{&f.otherBy}} },
		func(f found) { facts.Operation, facts.Overtaken = &f.operation, f.operation.OvertakenBy(f.otherBy) })
}

func ignoreNotFound(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// Subjects asks for the states of those subjects that a write has ever changed. With none, the map is nil.
func (r Reader) Subjects(tenant string, ids []string, states *map[string]model.SubjectState) {
	if *states = nil; len(ids) == 0 {
		return
	}
	type subject struct {
		id string
		model.SubjectState
	}
	r.tx.reads(tenant, ids...)
	arguments := args{tenant}
	query := `SELECT id, version, changed_at FROM subjects WHERE tenant = $1 AND id IN ` + arguments.list(ids)
	each(r, query, arguments, func(s *subject) []any { return []any{&s.id, &s.Version, asTime{&s.ChangedAt}} }, func(s subject) {
		if *states == nil {
			*states = map[string]model.SubjectState{}
		}
		(*states)[s.id] = s.SubjectState
	})
}

// Operation asks for an operation, which is nil if there is none.
func (r Reader) Operation(tenant, id string, operation **model.Operation) {
	*operation = nil
	r.tx.reads(tenant, id)
	r.one(`SELECT data FROM operations WHERE tenant = $1 AND id = $2`, args{tenant, id}, asJSON{operation})
}

// Operation returns an operation, or ErrNotFound.
func (tx *Tx) Operation(tenant, id string) (operation *model.Operation, err error) {
	if err = tx.Read(func(r Reader) { r.Operation(tenant, id, &operation) }); err == nil && operation == nil {
		err = ErrNotFound
	}
	return operation, err
}

// Approval returns a request for approval, or ErrNotFound.
func (tx *Tx) Approval(tenant, id string) (approval model.Approval, err error) {
	err = tx.get(`SELECT data FROM approvals WHERE tenant = $1 AND id = $2`, args{tenant, id}, asJSON{&approval})
	return approval, err
}

// anyApproval is what steps call a tenant's requests as a whole.
const anyApproval = "approvals"

// PendingApprovals asks how many of the tenant's requests await an answer at a given time.
func (r Reader) PendingApprovals(tenant string, now time.Time, count *int) {
	r.tx.reads(tenant, anyApproval)
	r.one(`SELECT count(*) FROM approvals WHERE tenant = $1 AND state = $2 AND expires_at > $3`,
		args{tenant, string(model.ApprovalPending), now.UnixMicro()}, count)
}
