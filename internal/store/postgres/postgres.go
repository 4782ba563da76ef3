// Package postgres runs the store on a PostgreSQL server.
package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"maps"
	"math"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"github.com/writ-dev/writ/internal/store/engine"
)

// Open returns a database whose writers run concurrently, in serializable transactions.
func Open(url string) (*engine.Database, error) {
	const writers, readers = 8, 8
	config, err := pgx.ParseConfig(url)
	if err != nil {
		// The driver's message would quote the URL, with its password.
		return nil, errors.New("the database's URL cannot be read; write it like postgres://USER:PASSWORD@HOST/DATABASE")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 5*time.Second)
	maps.Copy(config.RuntimeParams, map[string]string{
		"application_name": "writ-manager",
		// A manager that is paused must not keep its locks.
		"idle_in_transaction_session_timeout": "10s",
		// A scan would make a transaction conflict with every write to its table.
		"enable_seqscan": "off",
		// Without scans, an estimated cost can be high enough to start the JIT, which takes longer than any query here.
		"jit": "off",
	})
	// A claim must be on the disk before its call is sent, whatever the server's default. Stronger settings stay.
	durable := stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`)
		return err
	})
	// The statements of a batch all look up keys, so each is planned once, and only as a lookup.
	batches, joins := config.Copy(), []string{"enable_hashjoin", "enable_mergejoin", "enable_bitmapscan", "enable_material"}
	batches.RuntimeParams["plan_cache_mode"] = "force_generic_plan"
	for _, setting := range joins {
		batches.RuntimeParams[setting] = "off"
	}
	// Replicas start together, and only one may migrate. The others wait however long that takes.
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, math.MaxInt32))
	if err != nil {
		return nil, err
	}
	return &engine.Database{
		Driver: &pipeline{}, Dialect: goose.DialectPostgres, ClockQuery: clockQuery,
		Writer:           engine.Pool(stdlib.OpenDB(*config, durable), writers),
		Batches:          engine.Pool(stdlib.OpenDB(*batches, durable), 1),
		Readers:          engine.Pool(stdlib.OpenDB(*config), readers),
		Writing:          sql.TxOptions{Isolation: sql.LevelSerializable},
		Reading:          sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true},
		KeyLookupsOnly:   `SELECT set_config(name, 'off', true) FROM unnest(ARRAY['` + strings.Join(joins, `', '`) + `']) name`,
		MigrationOptions: []goose.ProviderOption{goose.WithSessionLocker(locker), engine.Migration(10, keepRowsInLine)},
	}, nil
}

func (*pipeline) Conflict(err error) (lostRace bool, duplicateKey string) {
	const serializationFailure, deadlock, uniqueViolation = "40001", "40P01", "23505"
	failure, ok := errors.AsType[*pgconn.PgError](err)
	if ok && failure.Code == uniqueViolation {
		return false, failure.ConstraintName + " " + failure.Detail
	}
	return ok && (failure.Code == serializationFailure || failure.Code == deadlock), ""
}

// Scrub leaves deleted rows to the server's own vacuum.
func (*pipeline) Scrub(context.Context, *sql.DB) error { return nil }

// Analyze measures the small tables that have doubled. Autovacuum takes a minute or more to do so, and until then
// the planner cannot tell a key's index from any other index that starts with the tenant.
func (*pipeline) Analyze(ctx context.Context, writer *sql.DB) error {
	var grown sql.NullString
	err := writer.QueryRowContext(ctx, `SELECT string_agg(quote_ident(relname), ', ') FROM pg_class WHERE relkind = 'r' AND relpages < 256
		AND relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = 'entries'::regclass) AND pg_has_role(relowner, 'USAGE')
		AND pg_relation_size(oid) > 2 * relpages * current_setting('block_size')::bigint`).Scan(&grown)
	if err == nil && grown.Valid {
		_, err = writer.ExecContext(ctx, `ANALYZE (SKIP_LOCKED) `+grown.String)
	}
	return err
}

// keepRowsInLine stops PostgreSQL from compressing every record and payload, and from
// moving many out of line, which would cost more than all else in a call.
func keepRowsInLine(ctx context.Context, tx *sql.Tx) error {
	_, err := tx.ExecContext(ctx, `ALTER TABLE entries SET (toast_tuple_target = 8160);
		ALTER TABLE payloads SET (toast_tuple_target = 8160), ALTER COLUMN ciphertext SET STORAGE EXTERNAL`)
	return err
}
