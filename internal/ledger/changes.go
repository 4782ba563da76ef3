package ledger

import (
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
)

func (tx *Tx) apply(run *Run, changes authorize.Changes) error {
	if changes.Operation != nil {
		if err := tx.SaveOperation(run.Tenant, *changes.Operation); err != nil {
			return err
		}
	}
	for _, approval := range changes.Approvals {
		if err := tx.SaveApproval(run.Tenant, approval); err != nil {
			return err
		}
	}
	for id, state := range changes.Subjects {
		tx.changes(run.Tenant, id)
		if err := tx.exec(`INSERT INTO subjects (tenant, id, version, changed_at) VALUES ($1, $2, $3, $4)
			ON CONFLICT (tenant, id) DO UPDATE SET version = excluded.version, changed_at = excluded.changed_at`,
			run.Tenant, id, state.Version, state.ChangedAt.UnixMicro()); err != nil {
			return err
		}
	}
	for _, e := range changes.Evidence {
		for _, key := range e.Keys() {
			if err := tx.exec(`INSERT INTO evidence (tenant, run_id, found_by, name, claim_seq, data) VALUES ($1, $2, $3, $4, $5, $6)
				ON CONFLICT (tenant, run_id, found_by, name) DO UPDATE SET claim_seq = excluded.claim_seq, data = excluded.data
				WHERE excluded.claim_seq > evidence.claim_seq`,
				run.Tenant, run.ID, key, e.Name, e.Claim, asJSON{e}); err != nil {
				return err
			}
		}
	}
	return nil
}

// SaveOperation stores an operation, with what it holds and counts towards.
func (tx *Tx) SaveOperation(tenant string, o model.Operation) error {
	tx.changes(tenant, append(o.Subjects.IDs(), o.ID, o.Key, o.Action, o.Compensates)...)
	if err := tx.exec(`INSERT INTO operations (tenant, id, release_name, run_id, created_at, found_by, outcome, data, inquire_at, compensates, owner, effect_by, customer)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)
		ON CONFLICT (tenant, id) DO UPDATE SET run_id = excluded.run_id, outcome = excluded.outcome, data = excluded.data,
			inquire_at = excluded.inquire_at, compensates = excluded.compensates, owner = excluded.owner, effect_by = excluded.effect_by,
			customer = excluded.customer`,
		tenant, o.ID, o.Release, o.Run, o.CreatedAt.UnixMicro(), o.Key, string(o.Outcome), asJSON{o}, microsOrZero(o.StatusQueries.Next), o.Compensates,
		o.Owner, microsOrZero(o.EffectBy()), authorize.Customer(o.Ties)); err != nil {
		return err
	}
	if err := tx.saveUsage(tenant, o); err != nil {
		return err
	}
	holds := o.Holds()
	if len(holds) == 0 {
		return tx.exec(`DELETE FROM holds WHERE tenant = $1 AND operation_id = $2`, tenant, o.ID)
	}
	for _, held := range holds {
		if err := tx.exec(`INSERT INTO holds (tenant, held, operation_id) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, tenant, held, o.ID); err != nil {
			return err
		}
	}
	return nil
}
