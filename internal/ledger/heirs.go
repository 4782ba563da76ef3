package ledger

import (
	"errors"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/core/replay"
)

// Heirs returns the descendants of a run whose openings still hold a copy of the context that it stated.
func (tx *Tx) Heirs(tenant, id string) (heirs []string, err error) {
	offspring, err := tx.offspring(tenant, id)
	if err != nil {
		return nil, err
	}
	for _, run := range offspring {
		var opening authorize.Opening
		if err := tx.Payload(tenant, run, 1, &opening); err != nil && !errors.Is(err, replay.ErrMissing) {
			return nil, err
		}
		if len(opening.Stated) > 0 {
			heirs = append(heirs, run)
		}
		below, err := tx.Heirs(tenant, run)
		if err != nil {
			return nil, err
		}
		heirs = append(heirs, below...)
	}
	return heirs, nil
}

// offspring returns a run's children, and the runs that carried out its approvals.
func (tx *Tx) offspring(tenant, id string) (runs []string, err error) {
	type delegation struct {
		Child string `json:"child"`
	}
	children, err := all(tx, `SELECT body FROM entries WHERE tenant = $1 AND chain = $2 AND kind = $3 ORDER BY seq`,
		args{tenant, id, string(record.KindDelegation)}, dataColumn[delegation])
	if err != nil {
		return nil, err
	}
	for _, made := range children {
		runs = append(runs, made.Child)
	}
	// Approvals are indexed by time, not by run.
	asked, err := all(tx, `SELECT data FROM approvals WHERE tenant = $1 AND run_id = $2
		AND created_at >= (SELECT created_at FROM runs WHERE tenant = $1 AND id = $2)
		AND created_at <= (SELECT created_at FROM entries WHERE tenant = $1 AND chain = $2 ORDER BY seq DESC LIMIT 1)`,
		args{tenant, id}, dataColumn[model.Approval])
	for _, approval := range asked {
		if approval.Execution != nil {
			runs = append(runs, approval.Execution.Runs...)
		}
	}
	return runs, err
}
