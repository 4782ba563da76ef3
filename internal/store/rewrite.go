package store

import "github.com/writ-dev/writ/internal/core/authorize"

// These change what a manager never changes. They are for the temporary ledger of kubectl writ dev, since earlier
// records no longer replay after them.

// DeleteAll forgets every published version, so that each can be published again with other content.
func (t Versions) DeleteAll() error {
	return t.tx.exec(`DELETE FROM versions WHERE tenant = $1`, t.tenant)
}

// Rewrite replaces a run's fixed properties, its progress and all its evidence. It adds no entry.
func (t Runs) Rewrite(run *Run, evidence []authorize.Evidence) error {
	if err := t.DeleteEvidence(run); err != nil {
		return err
	}
	err := t.tx.exec(`UPDATE runs SET expires_at = $3, progress = $4, data = $5 WHERE tenant = $1 AND id = $2`,
		run.Tenant, run.ID, run.Deadline(run.Progress).UnixMicro(), asJSON{run.Progress}, asJSON{run.Run})
	if err != nil {
		return err
	}
	if err := t.tx.apply(run, authorize.Changes{Evidence: evidence}); err != nil {
		return err
	}
	return t.tx.flush()
}
