package store

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/writ-dev/writ/internal/core/record"
)

// ArchiveChain lists the objects that hold a tenant's archived runs.
const ArchiveChain = "archive"

// Archive is the tables that keep track of object storage.
type Archive struct{ tx *Tx }

// Archive returns them.
func (tx *Tx) Archive() Archive { return Archive{tx} }

// Relocate is Update for many rows at once. On PostgreSQL it conflicts only with a transaction that changes the same
// rows, since a serializable one would lose to the calls around it. So it must change every row that it relies on.
func (s *Store) Relocate(ctx context.Context, write func(*Tx) error) error {
	options := s.db.Writing
	options.Isolation = s.db.Reading.Isolation
	return s.retry(func() error { return s.transact(ctx, s.db.Writer, options, write) })
}

// Pause keeps a tenant's runs in the database for a while.
func (t Archive) Pause(tenant string, period time.Duration) error {
	return t.tx.exec(`INSERT INTO archive_pauses (tenant, ends_at) VALUES ($1, $2)
		ON CONFLICT (tenant) DO UPDATE SET ends_at = excluded.ends_at WHERE archive_pauses.ends_at < excluded.ends_at`,
		tenant, t.tx.Now.Add(period).UnixMicro())
}

// Paused reports whether a Pause is in force.
func (t Archive) Paused(tenant string) (bool, error) {
	return t.tx.exists(`SELECT ends_at FROM archive_pauses WHERE tenant = $1 AND ends_at > $2`, tenant, t.tx.Now.UnixMicro())
}

// ExcludePause returns ErrConflict if a Pause is in force. Otherwise, none begins until the transaction has ended.
func (t Archive) ExcludePause(tenant string) error {
	if paused, err := t.Paused(tenant); paused || err != nil {
		return cmp.Or(err, ErrConflict)
	}
	return t.tx.exec(`INSERT INTO archive_pauses (tenant, ends_at) VALUES ($1, 0) ON CONFLICT (tenant) DO UPDATE SET ends_at = 0`, tenant)
}

// AddNames stores the fingerprints of the names in an object.
func (t Archive) AddNames(tenant string, object int64, prints []byte) error {
	return t.tx.exec(`INSERT INTO archive_names (tenant, object, prints) VALUES ($1, $2, $3)`, tenant, object, prints)
}

// Names returns them by object.
func (t Archive) Names(tenant string) (map[int64][]byte, error) {
	type row struct {
		object int64
		prints []byte
	}
	names := map[int64][]byte{}
	return names, t.tx.Read(func(r Reader) {
		each(r, `SELECT object, prints FROM archive_names WHERE tenant = $1`, args{tenant},
			func(r *row) []any { return []any{&r.object, &r.prints} }, func(r row) { names[r.object] = r.prints })
	})
}

// DeleteNames removes those of the objects up to one.
func (t Archive) DeleteNames(tenant string, through int64) error {
	return t.tx.exec(`DELETE FROM archive_names WHERE tenant = $1 AND object <= $2`, tenant, through)
}

// Failure returns what SetFailure last stored.
func (t Archive) Failure() (string, error) {
	failure, err := one(t.tx, `SELECT value FROM meta WHERE name = 'archive failure'`, nil, column[string])
	return failure, IgnoreNotFound(err)
}

// SetFailure lets every manager tell why archiving fails. An empty text says that it works.
func (t Archive) SetFailure(failure string) error {
	return t.tx.exec(`INSERT INTO meta (name, value) VALUES ('archive failure', $1)
		ON CONFLICT (name) DO UPDATE SET value = excluded.value WHERE meta.value <> excluded.value`, failure)
}

// Tombstone says that a run left the database for an object. It is encrypted, so it cannot be forged or moved.
type Tombstone struct {
	// Object is the entry that stored the object, and Entries the length of the run's chain.
	Object  int64 `json:"o"`
	Entries int64 `json:"e"`
}

func tombstonePlace(tenant, run string) string { return "tombstone " + tenant + "/" + run }

func (t Archive) addTombstone(tenant, run string, stone Tombstone) {
	plain, _ := json.Marshal(stone) // Numbers always encode.
	t.tx.queue(`INSERT INTO archived_runs (id, created_at, proof) VALUES ($1, $2, $3)`,
		key(tenant, run), t.tx.Now.UnixMicro(), t.tx.store.sealer.Encrypt(plain, tombstonePlace(tenant, run)))
}

// Tombstone returns that of a run. It is zero if there is no genuine one.
func (t Archive) Tombstone(tenant, run string) (stone Tombstone, _ error) {
	proof, err := one(t.tx, `SELECT proof FROM archived_runs WHERE id = $1`, args{key(tenant, run)}, column[[]byte])
	if err != nil {
		return stone, IgnoreNotFound(err)
	}
	plain, genuine, err := t.tx.store.sealer.Decrypt(proof, tombstonePlace(tenant, run))
	if genuine {
		err = json.Unmarshal(plain, &stone)
	}
	return stone, err
}

// RestoredFrom returns the runs that came back from an object, and are still in the database.
func (t Archive) RestoredFrom(tenant string, object int64) ([]string, error) {
	return all(t.tx, `SELECT run_id FROM restored_runs WHERE tenant = $1 AND object = $2`, args{tenant, object}, column[string])
}

// LastTrim returns the anchor chain's last entry that removed earlier ones, or ErrNotFound.
func (t Anchors) LastTrim() (record.Entry, error) {
	head, err := t.tx.Entries().Head(NoTenant, AnchorChain)
	if err != nil {
		return record.Entry{}, err
	}
	return t.last(head.Seq, `e.kind = $4`, string(record.KindArchive))
}

// Trim deletes the anchor chain up to an entry, and the tombstones that only those entries needed.
func (t Anchors) Trim(through record.Entry) error {
	// An anchor can be written a moment after its run has left, and a clock can be set back.
	const margin = time.Hour
	t.tx.queue(`DELETE FROM entries WHERE chain = `+chainID+` AND seq <= $3`, NoTenant, AnchorChain, through.Seq)
	return t.tx.exec(`DELETE FROM archived_runs WHERE created_at < $1`, through.Time.Add(-margin).UnixMicro())
}
