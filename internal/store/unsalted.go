package store

import (
	"context"
	"database/sql"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
)

// Earlier releases stored the digests of arguments without a salt. The table unsalted lists them, so that a later call with
// such a digest leaves it unsalted too, and finds its operations and requests. The table does not grow after the upgrade.

var (
	insertUnsalted = insertInto(`unsalted`, `id bytea`, `ON CONFLICT DO NOTHING`)
	selectUnsalted = lookup(`id bytea`, `SELECT true FROM unsalted WHERE id = g.id`)
)

// Unsalted reads which of a call's digests an earlier release stored.
func (r Reader) Unsalted(tenant string, digests authorize.PerDigest[string], stored *authorize.PerDigest[bool]) {
	if *stored = (authorize.PerDigest[bool]{}); r.tx.store.hasUnsalted && digests.Call != "" {
		r.oneOf(selectUnsalted, args{key(tenant, digests.Action)}, &stored.Action)
		r.oneOf(selectUnsalted, args{key(tenant, digests.Call)}, &stored.Call)
	}
}

// NoteUnsalted lists the Action that a request of an earlier release has been given.
func (t Approvals) NoteUnsalted(tenant, action string) error {
	t.tx.queueRow(insertUnsalted, key(tenant, action))
	return t.tx.flush()
}

// listUnsalted is a migration that makes and fills the table, a page at a time.
func (s *Store) listUnsalted(ctx context.Context, _ *sql.DB) error {
	step := func(work func(*Tx) error) error { return s.transact(ctx, s.db.Writer, sql.TxOptions{}, work) }
	err := step(func(tx *Tx) error {
		return s.execSchema(ctx, tx.sql, `CREATE TABLE IF NOT EXISTS unsalted (id BYTEA PRIMARY KEY) /* by key */`)
	})
	for after := []byte{}; err == nil && after != nil; {
		err = step(func(tx *Tx) (err error) {
			after, err = tx.listUnsaltedOperations(after)
			return err
		})
	}
	if err != nil {
		return err
	}
	return step(func(tx *Tx) error {
		return eachApproval(tx, func(a Approval) {
			tx.queueRow(insertUnsalted, key(a.Tenant, a.Action))
			tx.queueRow(insertUnsalted, key(a.Tenant, a.Call))
		})
	})
}

// listUnsaltedOperations returns the last id of its page, or nil if there was none.
func (tx *Tx) listUnsaltedOperations(after []byte) (last []byte, _ error) {
	type stored struct {
		id, foundBy, data []byte
		tenant            string
	}
	page, err := all(tx, `SELECT id, found_by, data, tenant FROM operations WHERE id > $1 ORDER BY id LIMIT $2`,
		args{after, 8 * rowsPerMove}, func(o *stored) []any { return []any{&o.id, &o.foundBy, &o.data, &o.tenant} })
	if err != nil {
		return nil, err
	}
	for _, row := range page {
		if last = row.id; isPointer(row.data) {
			// Of an archived write, only the key is known.
			tx.queueRow(insertUnsalted, row.foundBy)
			continue
		}
		var operation model.Operation
		if err := fromPacked(&operation)(row.data); err != nil {
			return nil, err
		}
		tx.queueRow(insertUnsalted, key(row.tenant, operation.Action))
		tx.queueRow(insertUnsalted, key(row.tenant, operation.Call))
	}
	return last, tx.sendBatched()
}
