package store

import (
	"context"
	"database/sql"
	_ "embed" // For the schema.
	"slices"
	"strings"

	"github.com/pressly/goose/v3"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/store/compress"
)

//go:embed format2.sql
var format2Schema string

func (s *Store) createFormat2(ctx context.Context, tx *sql.Tx) error {
	schema := strings.ReplaceAll(format2Schema, "/* by key */", "WITHOUT ROWID")
	if s.db.Dialect == goose.DialectPostgres {
		// What is compressed or encrypted already is not compressed again, and stays in its row if it can.
		schema = format2Schema + `ALTER TABLE entries SET (toast_tuple_target = 8160),
			ALTER COLUMN body SET STORAGE EXTERNAL, ALTER COLUMN payload SET STORAGE EXTERNAL;
			ALTER TABLE calls SET (fillfactor = 95); ALTER TABLE runs SET (fillfactor = 80);`
	}
	_, err := tx.ExecContext(ctx, schema+`
		INSERT INTO chains (id, tenant, name, trace_id, release_name)
		SELECT row_number() OVER (ORDER BY f.tenant, f.chain), f.tenant, f.chain, f.trace_id, coalesce(r.release_name, '')
		FROM (SELECT tenant, chain, min(seq) AS seq FROM old_entries GROUP BY tenant, chain) opening
		JOIN old_entries f ON f.tenant = opening.tenant AND f.chain = opening.chain AND f.seq = opening.seq
		LEFT JOIN runs r ON r.tenant = f.tenant AND r.id = f.chain;
		INSERT INTO chains (id, tenant, name, trace_id, release_name)
		SELECT -row_number() OVER (ORDER BY tenant, id), tenant, id, '', release_name FROM runs r
		WHERE NOT EXISTS (SELECT 1 FROM chains c WHERE c.tenant = r.tenant AND c.name = r.id);
		UPDATE runs SET chain = (SELECT c.id FROM chains c WHERE c.tenant = runs.tenant AND c.name = runs.id);
		INSERT INTO unanchored (chain, seq) SELECT c.id, u.seq FROM old_unanchored u
		JOIN chains c ON c.tenant = u.tenant AND c.name = u.chain;
		DROP TABLE old_unanchored`)
	return err
}

// MigrationProgress says how many of the rows that a table had when the store was opened have been moved.
type MigrationProgress struct {
	Table       string
	Moved, Rows int64
}

// moveToFormat2 empties the old tables into the new ones, a few rows a transaction, so that it can be interrupted and needs
// no room for a second copy. Entries keep their hashes and signatures, and payloads their ciphertext.
func (s *Store) moveToFormat2(ctx context.Context, _ *sql.DB) error {
	for _, table := range []struct {
		name string
		// move reads the first few rows of the old table, queues their new form and their deletion, and counts them.
		move func(from, to *Tx) (int, error)
	}{
		{"entries", moveEntries}, {"decisions", moveCalls}, {"evidence", moveEvidence}, {"subjects", moveSubjects},
		{"operations", moveOperations},
	} {
		progress := MigrationProgress{Table: table.name}
		err := s.View(ctx, func(tx *Tx) error { return tx.get(`SELECT count(*) FROM old_`+table.name, nil, &progress.Rows) })
		for moved := 1; err == nil && moved > 0 && progress.Rows > 0; {
			err = s.transact(ctx, s.db.Writer, sql.TxOptions{}, func(tx *Tx) (err error) {
				queue := &Tx{store: s}
				if moved, err = table.move(tx, queue); err != nil {
					return err
				}
				tx.queued = queue.queued
				return tx.sendBatched()
			})
			if progress.Moved += int64(moved); err == nil && moved > 0 && s.migrating != nil {
				s.migrating(progress)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func dropFormat1(ctx context.Context, tx *sql.Tx) error {
	_, err := tx.ExecContext(ctx, `DROP TABLE old_entries; DROP TABLE old_payloads; DROP TABLE old_decisions; DROP TABLE old_evidence;
		DROP TABLE old_subjects; DROP TABLE old_operations`)
	return err
}

const rowsPerMove = 500

// chainOfOld is the id of the chain that a column of an old row o names, or 0 if that is gone.
func chainOfOld(column string) string {
	return `coalesce((SELECT c.id FROM chains c WHERE c.tenant = o.tenant AND c.name = o.` + column + `), 0)`
}

func moveEntries(from, to *Tx) (int, error) {
	const maxBytes = 16 << 20
	type old struct {
		record.Entry
		chain, size int64
	}
	rows, err := all(from, `SELECT `+chainOfOld("chain")+`, tenant, chain, seq, format, kind, created_at, body, payload_hash, prev, key_id,
			hash, signature,
			coalesce((SELECT length(ciphertext) FROM old_payloads p WHERE p.tenant = o.tenant AND p.chain = o.chain AND p.seq = o.seq), 0)
		FROM old_entries o ORDER BY tenant, chain, seq LIMIT $1`, args{rowsPerMove}, func(e *old) []any {
		return []any{
			&e.chain, &e.Tenant, &e.Chain, &e.Seq, &e.Format, &e.Kind, asTime{&e.Time}, (*[]byte)(&e.Body), &e.PayloadHash, &e.Prev,
			&e.KeyID, &e.Hash, &e.Signature, &e.size,
		}
	})
	if len(rows) == 0 || err != nil {
		return 0, err
	}
	var total int64
	if end := slices.IndexFunc(rows, func(e old) bool { total += e.size; return total > maxBytes }); end >= 0 {
		rows = rows[:end+1]
	}
	// The lower bound skips the index entries of what has been deleted.
	const moving = ` WHERE (tenant, chain, seq) >= ($1, $2, $3) AND (tenant, chain, seq) <= ($4, $5, $6)`
	first, last, ciphertexts := rows[0], rows[len(rows)-1], map[payloadPlace][]byte{}
	bounds := args{first.Tenant, first.Chain, first.Seq, last.Tenant, last.Chain, last.Seq}
	err = from.Read(func(r Reader) {
		each(r, `SELECT tenant, chain, seq, ciphertext FROM old_payloads`+moving, bounds,
			func(p *storedPayload) []any { return []any{&p.tenant, &p.chain, &p.seq, &p.ciphertext} },
			func(p storedPayload) { ciphertexts[payloadPlace{p.tenant, p.chain, p.seq}] = p.ciphertext })
	})
	// The old rows go first, so that SQLite reuses their pages.
	to.queue(`DELETE FROM old_entries`+moving, bounds...)
	to.queue(`DELETE FROM old_payloads`+moving, bounds...)
	var base old
	for _, e := range rows {
		if base.chain != e.chain {
			base = old{}
		}
		packed, based := compress.Pack(e.Body, base.Body)
		body, payload := storedBody{packed: packed}, storedPayload{ciphertext: []byte{}}
		if based {
			body.back = e.Seq - base.Seq
		} else if e.Kind.IsRecord() {
			// A chain's records have much in common with its first.
			base = e
		}
		if e.size > 0 {
			payload = storedPayload{size: e.size, back: uncompressed, ciphertext: ciphertexts[payloadPlace{e.Tenant, e.Chain, e.Seq}]}
		}
		to.queueEntry(e.chain, e.Entry, body, payload)
	}
	return len(rows), err
}

func moveCalls(from, to *Tx) (int, error) {
	type old struct {
		Call
		attempt string
		due     int64
	}
	const order = `tenant, run_id, created_at, id`
	rows, err := all(from, `SELECT `+chainOfOld("run_id")+`, tenant, id, created_at, first_seq, last_seq, report_seq, attempt, due_at
		FROM old_decisions o ORDER BY `+order+` LIMIT $1`, args{rowsPerMove}, func(c *old) []any {
		return []any{&c.ChainID, &c.Tenant, &c.ID, asTime{&c.CreatedAt}, &c.First, &c.Last, &c.Report, &c.attempt, &c.due}
	})
	for _, c := range rows {
		if c.AttemptKey = []byte{}; c.attempt != "" {
			c.AttemptKey = attemptKey(c.Tenant, c.attempt)
		}
		// Without its run, nothing could read it.
		if c.ChainID != 0 {
			to.Calls().insert(c.Call, c.due)
		}
	}
	return deleteFirst(to, `old_decisions`, order, len(rows)), err
}

func moveEvidence(from, to *Tx) (int, error) {
	type old struct {
		run      Run
		foundBy  string
		evidence authorize.Evidence
	}
	const order = `tenant, run_id, found_by, name`
	rows, err := all(from, `SELECT `+chainOfOld("run_id")+`, tenant, found_by, data FROM old_evidence o ORDER BY `+order+` LIMIT $1`,
		args{rowsPerMove}, func(e *old) []any { return []any{&e.run.ChainID, &e.run.Tenant, &e.foundBy, asJSON{&e.evidence}} })
	for _, e := range rows {
		if e.run.ChainID != 0 {
			if err := to.saveEvidence(&e.run, e.evidence, e.foundBy); err != nil {
				return 0, err
			}
		}
	}
	return deleteFirst(to, `old_evidence`, order, len(rows)), err
}

func moveSubjects(from, to *Tx) (int, error) {
	type old struct {
		tenant, id string
		model.SubjectState
	}
	rows, err := all(from, `SELECT tenant, id, version, changed_at FROM old_subjects ORDER BY tenant, id LIMIT $1`, args{rowsPerMove},
		func(s *old) []any { return []any{&s.tenant, &s.id, &s.Version, asTime{&s.ChangedAt}} })
	for _, s := range rows {
		to.saveSubject(s.tenant, s.id, s.SubjectState)
	}
	return deleteFirst(to, `old_subjects`, `tenant, id`, len(rows)), err
}

// moveOperations also makes holds again.
func moveOperations(from, to *Tx) (int, error) {
	rows, err := all(from, `SELECT tenant, data FROM old_operations ORDER BY tenant, id LIMIT $1`, args{rowsPerMove},
		func(o *Operation) []any { return []any{&o.Tenant, asJSON{&o.Operation}} })
	for _, o := range rows {
		if err := to.Operations().saveRow(o.Tenant, o.Operation, true); err != nil {
			return 0, err
		}
		to.Operations().moveHolds(o.Tenant, nil, o.Operation)
	}
	return deleteFirst(to, `old_operations`, `tenant, id`, len(rows)), err
}

// deleteFirst queues the deletion of the first rows of a table, in the order of a unique key.
func deleteFirst(tx *Tx, table, order string, count int) int {
	tx.queue(`DELETE FROM `+table+` WHERE (`+order+`) IN (SELECT `+order+` FROM `+table+` ORDER BY `+order+` LIMIT $1)`, count)
	return count
}
