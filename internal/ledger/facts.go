package ledger

import (
	"errors"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
)

// Facts answers a query in a run. Evidence lacks its Content, and Gates are not the ledger's to give.
func (tx *Tx) Facts(run *Run, query authorize.Query) (facts authorize.Facts, err error) {
	if facts.Stops, err = tx.Stops(run.Tenant, query.Stops); err != nil {
		return facts, err
	}
	if facts.Subjects, err = tx.Subjects(run.Tenant, query.Subjects); err != nil {
		return facts, err
	}
	if facts.Evidence, err = tx.evidence(run, query.Evidence); err != nil {
		return facts, err
	}
	if facts.Unsettled, err = tx.holders(run.Tenant, query.Holds); err != nil {
		return facts, err
	}
	if facts.Totals, err = tx.totals(run.Tenant, query.Tallies); err != nil {
		return facts, err
	}
	if query.Compensated != "" {
		if facts.Compensated, err = tx.Operation(run.Tenant, query.Compensated); err == nil {
			err = tx.get(`SELECT data FROM operations WHERE tenant = $1 AND compensates = $2 AND compensates <> '' AND outcome <> $3 LIMIT 1`,
				args{run.Tenant, query.Compensated, string(spec.NotApplied)}, asJSON{&facts.Compensation})
		}
		if err = ignoreNotFound(err); err != nil {
			return facts, err
		}
	}
	if query.ApprovalScope != "" {
		facts.Approvals, err = all(tx, `SELECT data FROM approvals WHERE tenant = $1 AND scope = $2 AND expires_at > $3 ORDER BY created_at, id`,
			args{run.Tenant, query.ApprovalScope, tx.Now.UnixMicro()}, dataColumn[authorize.Approval])
	}
	if err == nil && query.Operation != "" {
		err = tx.get(`SELECT data FROM operations WHERE tenant = $1 AND found_by = $2 ORDER BY created_at DESC LIMIT 1`,
			args{run.Tenant, query.Operation}, asJSON{&facts.Operation})
	}
	return facts, ignoreNotFound(err)
}

func ignoreNotFound(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// Subjects returns the states of those subjects that a write has ever changed.
func (tx *Tx) Subjects(tenant string, ids []string) (map[string]authorize.SubjectState, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	type subject struct {
		id string
		authorize.SubjectState
	}
	arguments := args{tenant}
	query := `SELECT id, version, changed_at FROM subjects WHERE tenant = $1 AND id IN ` + arguments.list(ids)
	rows, err := all(tx, query, arguments, func(s *subject) []any { return []any{&s.id, &s.Version, asTime{&s.ChangedAt}} })
	states := make(map[string]authorize.SubjectState, len(rows))
	for _, row := range rows {
		states[row.id] = row.SubjectState
	}
	return states, err
}

func (tx *Tx) evidence(run *Run, keys []string) ([]authorize.Evidence, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	arguments := args{run.Tenant, run.ID}
	query := `SELECT DISTINCT name, claim_seq, data FROM evidence WHERE tenant = $1 AND run_id = $2 AND found_by IN ` +
		arguments.list(keys) + ` ORDER BY name, claim_seq`
	return all(tx, query, arguments, func(e *authorize.Evidence) []any { return []any{&e.Name, &e.Claim, asJSON{e}} })
}

func (tx *Tx) holders(tenant string, held []string) ([]authorize.Operation, error) {
	if len(held) == 0 {
		return nil, nil
	}
	arguments := args{tenant}
	query := `SELECT data FROM operations WHERE tenant = $1 AND id IN (SELECT operation_id FROM holds WHERE tenant = $1 AND held IN ` +
		arguments.list(held) + `) ORDER BY id`
	return all(tx, query, arguments, dataColumn[authorize.Operation])
}

// Operation returns an operation, or ErrNotFound.
func (tx *Tx) Operation(tenant, id string) (operation *authorize.Operation, err error) {
	err = tx.get(`SELECT data FROM operations WHERE tenant = $1 AND id = $2`, args{tenant, id}, asJSON{&operation})
	return operation, err
}

// Approval returns a request for approval, or ErrNotFound.
func (tx *Tx) Approval(tenant, id string) (approval authorize.Approval, err error) {
	err = tx.get(`SELECT data FROM approvals WHERE tenant = $1 AND id = $2`, args{tenant, id}, asJSON{&approval})
	return approval, err
}

// PendingApprovals counts the tenant's requests that await an answer.
func (tx *Tx) PendingApprovals(tenant string) (count int, err error) {
	err = tx.get(`SELECT count(*) FROM approvals WHERE tenant = $1 AND state = $2 AND expires_at > $3`,
		args{tenant, string(authorize.ApprovalPending), tx.Now.UnixMicro()}, &count)
	return count, err
}
