package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"maps"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
)

// openPostgres returns a database whose writers run at once, and are serializable.
func openPostgres(url string) (*database, error) {
	const writers, readers = 8, 8
	config, err := pgx.ParseConfig(url)
	if err != nil {
		// The driver's message would quote the URL.
		return nil, errors.New("the database's URL cannot be read; write it like postgres://USER:PASSWORD@HOST/DATABASE")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 5*time.Second)
	maps.Copy(config.RuntimeParams, map[string]string{
		"application_name": "writ-manager",
		// A manager that is paused must not keep its locks.
		"idle_in_transaction_session_timeout": "10s",
		// A scan would make a transaction conflict with every write to its table.
		"enable_seqscan": "off",
		// With that, a cost can look high enough to be worth compiling for, which takes longer than any query here.
		"jit": "off",
	})
	// A claim must be on the disk before its call is sent, whatever the server's default. Stronger settings stay.
	durable := stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`)
		return err
	})
	// A step's statements all look up keys, so they are planned once, and in no other way.
	steps := config.Copy()
	maps.Copy(steps.RuntimeParams, map[string]string{
		"plan_cache_mode": "force_generic_plan", "enable_hashjoin": "off", "enable_mergejoin": "off", "enable_bitmapscan": "off", "enable_material": "off",
	})
	return &database{
		dialect: goose.DialectPostgres, engine: &postgresEngine{},
		writer: pool(stdlib.OpenDB(*config, durable), writers), batches: pool(stdlib.OpenDB(*steps, durable), 1), readers: pool(stdlib.OpenDB(*config), readers),
		writing: sql.TxOptions{Isolation: sql.LevelSerializable}, reading: sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true},
		clockQuery: postgresClock,
	}, nil
}

// lostRace reports whether a transaction failed only because another ran beside it.
func lostRace(err error) bool {
	const serializationFailure, deadlock = "40001", "40P01"
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (failure.Code == serializationFailure || failure.Code == deadlock)
}

// duplicateKey names the unique key that a transaction broke, or returns "". Another transaction may have just taken it.
func duplicateKey(err error) string {
	const uniqueViolation = "23505"
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.Code == uniqueViolation {
		return failure.ConstraintName + " " + failure.Detail
	}
	return ""
}

// Analyze has PostgreSQL measure the small tables that have doubled. Until it does, which on its own takes
// a minute or more, it cannot tell a key's index from any other that starts with the tenant, and may scan.
func (l *Ledger) Analyze(ctx context.Context) error {
	if l.db.dialect != goose.DialectPostgres {
		return nil
	}
	grown, err := view(ctx, l, func(tx *Tx) ([]string, error) {
		return all(tx, `SELECT relname::text FROM pg_class WHERE relkind = 'r' AND relpages < 256
			AND relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = 'entries'::regclass) AND pg_has_role(relowner, 'USAGE')
			AND pg_relation_size(oid) > 2 * relpages * current_setting('block_size')::bigint`, nil, func(name *string) []any { return []any{name} })
	})
	for _, table := range grown {
		if err == nil {
			_, err = l.db.writer.ExecContext(ctx, `ANALYZE (SKIP_LOCKED) `+pgx.Identifier{table}.Sanitize())
		}
	}
	return err
}
