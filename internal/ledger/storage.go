package ledger

import (
	"context"
	"database/sql"

	"github.com/pressly/goose/v3"
)

// storageMigration is the one that differs between the databases. It changes how rows are kept, and none of them.
func (db *database) storageMigration() *goose.Migration {
	const version = 10
	migrate := keepRowsByKey
	if db.dialect == goose.DialectPostgres {
		migrate = keepRowsInLine
	}
	return goose.NewGoMigration(version, &goose.GoFunc{RunTx: migrate}, nil)
}

// keepRowsInLine stops PostgreSQL from compressing every record and payload, and
// moving many out of line, which costs more than all else in a call.
func keepRowsInLine(ctx context.Context, tx *sql.Tx) error {
	_, err := tx.ExecContext(ctx, `ALTER TABLE entries SET (toast_tuple_target = 8160);
		ALTER TABLE payloads SET (toast_tuple_target = 8160), ALTER COLUMN ciphertext SET STORAGE EXTERNAL`)
	return err
}

// keepRowsByKey has SQLite keep the small rows that calls write in the tree of their key, rather than in a second one.
// It suits no table with an index that lacks some columns: the planner would scan the tenant's rows by key instead.
func keepRowsByKey(ctx context.Context, tx *sql.Tx) error {
	for _, table := range []string{"evidence", "subjects", "holds", "unanchored", "graph_edges"} {
		var create, indexes string
		err := tx.QueryRowContext(ctx, `SELECT sql, (SELECT coalesce(group_concat(sql, ';'), '') FROM sqlite_schema WHERE type = 'index' AND tbl_name = $1)
			FROM sqlite_schema WHERE name = $1`, table).Scan(&create, &indexes)
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `ALTER TABLE `+table+` RENAME TO by_rowid; `+create+` WITHOUT ROWID;
			INSERT INTO `+table+` SELECT * FROM by_rowid; DROP TABLE by_rowid; `+indexes)
		if err != nil {
			return err
		}
	}
	return nil
}
