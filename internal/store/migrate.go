package store

import (
	"context"
	"database/sql"
	"embed"
	"io/fs"
	"math"
	"time"

	"github.com/pressly/goose/v3"

	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/store/engine"
)

//go:embed migrations/*.sql
var migrations embed.FS

const schemaTable = "schema_versions"

func (s *Store) migrate(ctx context.Context) error {
	if err := s.migrateTo(ctx, math.MaxInt64); err != nil {
		return err
	}
	return s.CheckSchema(ctx)
}

// migrateTo applies the migrations up to a version, as far as this release has them.
func (s *Store) migrateTo(ctx context.Context, version int64) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	options := append([]goose.ProviderOption{
		goose.WithTableName(schemaTable),
		engine.Migration(17, s.indexOperationsByOwner), engine.Migration(18, clearErasedRequests), engine.Migration(19, dropTallied),
		engine.Migration(20, s.createFormat2), engine.LongMigration(21, s.moveToFormat2), engine.Migration(22, dropFormat1),
		engine.Migration(23, s.compactGraph), engine.Migration(24, s.indexBindings), engine.Migration(25, s.keepCounts),
		engine.Migration(30, indexAnswers), engine.LongMigration(32, s.listUnsalted),
	}, s.db.MigrationOptions...)
	// The provider holds one connection, and a long migration needs another for its transactions.
	writers := s.db.Writer.Stats().MaxOpenConnections
	engine.Pool(s.db.Writer, writers+1)
	defer engine.Pool(s.db.Writer, writers)
	provider, err := goose.NewProvider(s.db.Dialect, s.db.Writer, files, options...)
	if err != nil {
		return err
	}
	// Replicas of the earlier release may still be writing, and a migration can lose a deadlock to them.
	err = s.retry(func() error {
		applied, err := provider.UpTo(ctx, version)
		s.migrated = len(applied) > 0
		return err
	})
	if err != nil {
		return err
	}
	_, s.schema, err = provider.GetVersions(ctx)
	return err
}

// Migrated reports whether opening the store changed its schema.
func (s *Store) Migrated() bool { return s.migrated }

// indexOperationsByOwner lets a call find its owner's latest write. Of the stored operations, it marks only
// each owner's latest, since no query looks further back.
func (s *Store) indexOperationsByOwner(ctx context.Context, tx *sql.Tx) error {
	owner := `data ->> 'owner'`
	if s.db.Dialect == goose.DialectPostgres {
		owner = `CAST(data AS json) ->> 'owner'`
	}
	_, err := tx.ExecContext(ctx, `ALTER TABLE operations ADD COLUMN owner TEXT NOT NULL DEFAULT '';
		ALTER TABLE operations ADD COLUMN customer TEXT NOT NULL DEFAULT '';
		ALTER TABLE operations ADD COLUMN effect_by BIGINT NOT NULL DEFAULT 0;
		UPDATE operations SET owner = `+owner+`, effect_by = created_at WHERE outcome <> 'not_applied' AND (tenant, created_at) IN
			(SELECT tenant, max(created_at) FROM operations WHERE outcome <> 'not_applied' GROUP BY tenant, `+owner+`);
		CREATE INDEX operations_by_owner ON operations (tenant, owner, effect_by) WHERE effect_by <> 0`)
	return err
}

// clearErasedRequests removes the names that earlier releases left in the approvals of erased calls.
func clearErasedRequests(ctx context.Context, begun *sql.Tx) error {
	tx := &Tx{ctx: ctx, sql: begun}
	requests, err := all(tx, `SELECT tenant, data FROM approvals a
		WHERE EXISTS (SELECT 1 FROM entries e WHERE e.tenant = a.tenant AND e.chain = a.run_id AND e.kind = 'erasure')`,
		nil, approvalFields)
	if err != nil {
		return err
	}
	for _, request := range requests {
		tx.queue(`UPDATE approvals SET data = $3 WHERE tenant = $1 AND id = $2
			AND NOT EXISTS (SELECT 1 FROM payloads WHERE tenant = $1 AND chain = $4 AND seq = $5)`,
			request.Tenant, request.ID, asJSON{request.WithoutPersonalData()}, request.Run, request.Entry)
	}
	return tx.flush()
}

// dropTallied drops the list of tenants whose usage was kept. Counters now say that.
func dropTallied(ctx context.Context, tx *sql.Tx) error {
	_, err := tx.ExecContext(ctx, `DROP TABLE tallied`)
	return err
}

// indexBindings lets a call find the requests that concern it without reading the others in its scope.
func (s *Store) indexBindings(ctx context.Context, begun *sql.Tx) error {
	tx := &Tx{ctx: ctx, sql: begun}
	err := tx.exec(`ALTER TABLE approvals ADD COLUMN call_key TEXT NOT NULL DEFAULT '';
		ALTER TABLE approvals ADD COLUMN binding TEXT NOT NULL DEFAULT '';
		ALTER TABLE approvals ADD COLUMN binds_until BIGINT NOT NULL DEFAULT 0;
		CREATE INDEX approvals_by_call ON approvals (call_key, tenant, expires_at);
		CREATE INDEX approvals_by_binding ON approvals (scope, tenant, binding, binds_until, id)`)
	if err != nil {
		return err
	}
	// The database's clock may be behind this one.
	since := s.observe(time.Now()).Add(-24 * time.Hour)
	requests, err := all(tx, `SELECT tenant, data FROM approvals WHERE expires_at > $1`, args{since.UnixMicro()}, approvalFields)
	if err != nil {
		return err
	}
	for _, a := range requests {
		tx.queue(`UPDATE approvals SET call_key = $3, binding = $4, binds_until = $5 WHERE tenant = $1 AND id = $2`,
			a.Tenant, a.ID, a.Call, a.Binding(), a.ExpiresAt.UnixMicro())
	}
	return tx.flush()
}

// indexAnswers lets requests be listed by when they were answered.
func indexAnswers(ctx context.Context, begun *sql.Tx) error {
	tx := &Tx{ctx: ctx, sql: begun}
	if err := tx.exec(`ALTER TABLE approvals ADD COLUMN answered_at BIGINT NOT NULL DEFAULT 0`); err != nil {
		return err
	}
	if err := fillApprovals(tx, `answered_at`, func(a model.Approval) int64 { return answeredAt(a).UnixMicro() }); err != nil {
		return err
	}
	return tx.exec(`CREATE INDEX approvals_by_answer ON approvals (tenant, answered_at);
		CREATE INDEX approvals_by_denial ON approvals (tenant, answered_at) WHERE state = 'denied'`)
}

// fillApprovals sets a new column of every request. A negative value leaves the column's default.
func fillApprovals(tx *Tx, column string, value func(model.Approval) int64) error {
	return eachApproval(tx, func(a Approval) {
		if filled := value(a.Approval); filled >= 0 {
			tx.queue(`UPDATE approvals SET `+column+` = $3 WHERE tenant = $1 AND id = $2`, a.Tenant, a.ID, filled)
		}
	})
}

// eachApproval visits every request, and flushes after each page.
func eachApproval(tx *Tx, visit func(Approval)) error {
	for last := (Approval{}); ; {
		page, err := all(tx, `SELECT tenant, data FROM approvals WHERE (tenant, id) > ($1, $2) ORDER BY tenant, id LIMIT $3`,
			args{last.Tenant, last.ID, MaxPage}, approvalFields)
		if err != nil || len(page) == 0 {
			return err
		}
		for _, last = range page {
			visit(last)
		}
		if err := tx.flush(); err != nil {
			return err
		}
	}
}
