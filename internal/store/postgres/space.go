package postgres

import (
	"context"
	"database/sql"

	"github.com/writ-dev/writ/internal/store/engine"
)

// Space has only the size of the ledger's tables. Without an extension, the server tells nobody what is free.
func (*pipeline) Space(ctx context.Context, readers *sql.DB) (space engine.Space, err error) {
	err = readers.QueryRowContext(ctx, `SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class
		WHERE relkind = 'r' AND relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = 'entries'::regclass)`).Scan(&space.Files)
	return space, err
}

func (*pipeline) KeepReserve(context.Context, *sql.DB) error { return nil }

func (*pipeline) DrawOnReserve(error) bool { return false }
