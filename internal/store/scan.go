package store

import (
	"time"

	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
)

// Scan is one page of a tenant's entries with their payloads, in order of chain. Its methods read the
// unsigned rows of the same runs, so that a verifier can compare the two in one snapshot.
type Scan struct {
	// From is where the page starts.
	From    record.Walk
	Entries []record.Stored
	// More is set if entries follow, and Cut if the next one is in the same chain as the last.
	More, Cut bool

	tx       *Tx
	oneChain bool
}

// Scan reads the page that follows a position. With oneChain, it stays in that position's chain.
func (t Entries) Scan(from record.Walk, oneChain bool) (*Scan, error) {
	const pageBytes = 2 << 20
	after := `(chain, seq) > ($2, $3)`
	if oneChain {
		after = `chain = $2 AND seq > $3`
	}
	type stored struct {
		record.Stored
		payload storedPayload
	}
	rows, err := all(t.tx, `SELECT `+entryColumns+`, `+payloadColumns+` FROM entries
		LEFT JOIN (SELECT tenant, chain, seq, ciphertext FROM payloads) p USING (tenant, chain, seq)
		WHERE tenant = $1 AND `+after+` ORDER BY chain, seq LIMIT $4`,
		args{from.Tenant, from.Chain, from.Head.Seq, EntriesPerPage + 1},
		func(row *stored) []any { return append(entryFields(&row.Entry), payloadFields(&row.payload)...) })
	if err != nil {
		return nil, err
	}
	s := &Scan{From: from, tx: t.tx, oneChain: oneChain}
	var size int64
	for _, row := range rows {
		e := row.Stored
		if size >= pageBytes || len(s.Entries) == EntriesPerPage {
			s.More, s.Cut = true, e.Chain == s.Last().Chain
			break
		}
		if row.payload.size < 0 {
			e.Gone = e.PayloadHash != ""
		} else if e.Salted, err = t.tx.Payloads().open(row.payload, e.Tenant, e.Chain, e.Seq); err != nil {
			return nil, err
		}
		s.Entries = append(s.Entries, e)
		size += int64(len(e.Body)) + row.payload.size
	}
	return s, nil
}

// Last returns the last entry of a page that has some.
func (s *Scan) Last() record.Stored { return s.Entries[len(s.Entries)-1] }

// within is the condition that a column names a chain in the range of the page.
func (s *Scan) within(column string) (string, args) {
	arguments := args{s.From.Tenant, s.From.Chain}
	switch {
	case s.oneChain:
		return `tenant = $1 AND ` + column + ` = $2`, arguments
	case s.More:
		return `tenant = $1 AND ` + column + ` BETWEEN $2 AND $3`, append(arguments, s.Last().Chain)
	}
	return `tenant = $1 AND ` + column + ` >= $2`, arguments
}

// RunRow is a row of runs, with its JSON not yet decoded.
type RunRow struct {
	ID, Release, Data string
	CreatedAt         time.Time
	Head              record.Head
}

// Runs returns the rows of the runs in the range of the page.
func (s *Scan) Runs() ([]RunRow, error) {
	condition, arguments := s.within("id")
	return all(s.tx, `SELECT id, release_name, data, created_at, head_seq, head_hash FROM runs WHERE `+condition, arguments,
		func(r *RunRow) []any {
			return []any{&r.ID, &r.Release, &r.Data, asTime{&r.CreatedAt}, &r.Head.Seq, &r.Head.Hash}
		})
}

// Calls returns the calls that have an entry in the range of the page.
func (s *Scan) Calls() ([]Call, error) {
	condition, arguments := s.within("run_id")
	condition += ` AND (run_id <> $2 OR last_seq > ` + arguments.add(s.From.Head.Seq) + `)`
	if s.Cut {
		condition += ` AND (run_id <> ` + arguments.add(s.Last().Chain) + ` OR first_seq <= ` + arguments.add(s.Last().Seq) + `)`
	}
	return all(s.tx, selectCalls+` WHERE `+condition, arguments, callFields)
}

// OperationRow is an operation with the key that finds it, and the number of its rows in holds and in usage.
type OperationRow struct {
	model.Operation
	FoundBy             string
	HoldRows, UsageRows int
}

// Operations returns those of some operations that exist.
func (s *Scan) Operations(ids []string) ([]OperationRow, error) {
	return allIn(s.tx, `SELECT data, found_by,
		(SELECT count(*) FROM holds h WHERE h.tenant = o.tenant AND h.operation_id = o.id),
		(SELECT count(*) FROM usage u WHERE u.tenant = o.tenant AND u.operation_id = o.id)
		FROM operations o WHERE tenant = $1 AND id IN`, s.From.Tenant, ids,
		func(r *OperationRow) []any { return []any{asJSON{&r.Operation}, &r.FoundBy, &r.HoldRows, &r.UsageRows} })
}

// Mandate returns the row that a lookup for a granted mandate would find, or ErrNotFound.
func (s *Scan) Mandate(granted model.Mandate) (model.Mandate, error) {
	return one(s.tx, `SELECT data FROM mandates WHERE tenant = $1 AND id = $2 AND release_name = $3 AND cron_job = $4`,
		args{s.From.Tenant, granted.ID, granted.Release, granted.CronJob}, jsonColumn[model.Mandate])
}
