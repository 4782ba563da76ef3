package ledger

import (
	"context"
	"database/sql"

	"github.com/pressly/goose/v3"

	"github.com/writ-dev/writ/internal/core/model"
)

// erasureMigration clears the names that earlier releases left in the requests of erased calls.
func erasureMigration() *goose.Migration {
	const version = 18
	return goose.NewGoMigration(version, &goose.GoFunc{RunTx: func(ctx context.Context, begun *sql.Tx) error {
		return (&Tx{ctx: ctx, sql: begun}).clearErasedRequests()
	}}, nil)
}

func (tx *Tx) clearErasedRequests() error {
	requests, err := all(tx, `SELECT tenant, data FROM approvals a
		WHERE EXISTS (SELECT 1 FROM entries e WHERE e.tenant = a.tenant AND e.chain = a.run_id AND e.kind = 'erasure')`,
		nil, func(a *Approval) []any { return []any{&a.Tenant, asJSON{&a.Approval}} })
	for _, request := range requests {
		if err == nil {
			err = tx.clearIfErased(request.Tenant, request.Approval)
		}
	}
	return err
}

func (tx *Tx) clearIfErased(tenant string, request model.Approval) error {
	return tx.exec(`UPDATE approvals SET data = $3 WHERE tenant = $1 AND id = $2
		AND NOT EXISTS (SELECT 1 FROM payloads WHERE tenant = $1 AND chain = $4 AND seq = $5)`,
		tenant, request.ID, asJSON{request.WithoutPersonalData()}, request.Run, request.Entry)
}
