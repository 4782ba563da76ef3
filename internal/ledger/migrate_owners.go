package ledger

import (
	"context"
	"database/sql"

	"github.com/pressly/goose/v3"
)

// ownersMigration lets a call find its owner's latest write. Of the operations that are stored
// already, only each owner's latest is marked, since no query looks past it.
func (db *database) ownersMigration() *goose.Migration {
	const version = 17
	owner := `data ->> 'owner'`
	if db.dialect == goose.DialectPostgres {
		owner = `CAST(data AS json) ->> 'owner'`
	}
	return goose.NewGoMigration(version, &goose.GoFunc{RunTx: func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `ALTER TABLE operations ADD COLUMN owner TEXT NOT NULL DEFAULT '';
			ALTER TABLE operations ADD COLUMN customer TEXT NOT NULL DEFAULT '';
			ALTER TABLE operations ADD COLUMN effect_by BIGINT NOT NULL DEFAULT 0;
			UPDATE operations SET owner = `+owner+`, effect_by = created_at WHERE outcome <> 'not_applied' AND (tenant, created_at) IN
				(SELECT tenant, max(created_at) FROM operations WHERE outcome <> 'not_applied' GROUP BY tenant, `+owner+`);
			CREATE INDEX operations_by_owner ON operations (tenant, owner, effect_by) WHERE effect_by <> 0`)
		return err
	}}, nil)
}
