package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/inflight"
)

// Payloads is the table of the encrypted, erasable parts of entries.
//
// A large payload is charged to the inflight lease of the transaction's context before it is read. That never waits,
// since a transaction is open, so the caller must be inside the lease's Retry.
type Payloads struct{ tx *Tx }

// Payloads returns the table.
func (tx *Tx) Payloads() Payloads { return Payloads{tx} }

// GetPayloads is Get for a caller that holds no lock, and so can wait for memory and read again.
func GetPayloads[T any](ctx context.Context, s *Store, read func(*Tx) (T, error)) (found T, err error) {
	err = inflight.From(ctx).Retry(ctx, func() error {
		found, err = Get(ctx, s, read)
		return err
	})
	return found, err
}

// payloadColumns selects a storedPayload from the payloads p. Neither database reads a value to find its length.
var payloadColumns = fmt.Sprintf(`coalesce(length(p.ciphertext), -1), CASE WHEN length(p.ciphertext) <= %d THEN p.ciphertext END`,
	inflight.SmallText)

const fromPayload = ` FROM payloads p WHERE tenant = $1 AND chain = $2 AND seq = $3`

// storedPayload is a payload's size, which is -1 if it is gone, and its ciphertext if that is small.
type storedPayload struct {
	size       int64
	ciphertext []byte
}

func payloadFields(p *storedPayload) []any { return []any{&p.size, &p.ciphertext} }
func place(tenant, chain string, seq int64) string {
	return fmt.Sprintf("%s/%s/%d", tenant, chain, seq)
}

// Decode reads the payload of an entry into a value. It wraps replay.ErrMissing for one that was erased.
func (t Payloads) Decode(tenant, chain string, seq int64, into any) error {
	salted, err := t.Salted(tenant, chain, seq)
	if err != nil {
		return err
	}
	return json.Unmarshal(salted[record.SaltSize:], into)
}

// Of returns Decode for the entries of one run.
func (t Payloads) Of(run *Run) func(seq int64, into any) error {
	return func(seq int64, into any) error { return t.Decode(run.Tenant, run.ID, seq, into) }
}

// Salted returns a payload with its salt in front.
func (t Payloads) Salted(tenant, chain string, seq int64) ([]byte, error) {
	stored, err := one(t.tx, `SELECT `+payloadColumns+fromPayload, args{tenant, chain, seq}, payloadFields)
	if errors.Is(err, ErrNotFound) {
		return nil, fmt.Errorf("the payload of entry %d of %s: %w", seq, chain, replay.ErrMissing)
	}
	if err != nil {
		return nil, err
	}
	return t.open(stored, tenant, chain, seq)
}

// open returns a payload with its salt. It may query, so no rows may be open.
func (t Payloads) open(stored storedPayload, tenant, chain string, seq int64) ([]byte, error) {
	if stored.size <= inflight.SmallText {
		return t.decrypt(stored.ciphertext, tenant, chain, seq)
	}
	lease := inflight.From(t.tx.ctx)
	if err := lease.TryGrow(stored.size * inflight.TextCost); err != nil {
		return nil, err
	}
	if err := t.tx.get(`SELECT ciphertext`+fromPayload, args{tenant, chain, seq}, &stored.ciphertext); err != nil {
		return nil, err
	}
	salted, err := t.decrypt(stored.ciphertext, tenant, chain, seq)
	if err != nil {
		return nil, err
	}
	// The caller may decode the values in it, as a replay does.
	return salted, lease.TryGrow(canon.Measure(salted[record.SaltSize:]).Bytes)
}

func (t Payloads) decrypt(ciphertext []byte, tenant, chain string, seq int64) ([]byte, error) {
	salted, genuine := t.tx.store.sealer.Decrypt(ciphertext, place(tenant, chain, seq))
	if !genuine || len(salted) < record.SaltSize {
		return nil, &record.TamperError{Chain: chain, Seq: seq, Problem: "has a payload that does not decrypt"}
	}
	return salted, nil
}

// Delete erases a payload. Its entry stays.
func (t Payloads) Delete(run *Run, seq int64) error {
	return t.tx.exec(`DELETE FROM payloads WHERE tenant = $1 AND chain = $2 AND seq = $3`, run.Tenant, run.ID, seq)
}

// Remaining returns the Seq, Kind and Body of each of a run's entries that still has its payload.
func (t Payloads) Remaining(run *Run) ([]record.Entry, error) {
	return all(t.tx, `SELECT e.seq, e.kind, e.body FROM payloads p CROSS JOIN entries e
		WHERE p.tenant = $1 AND p.chain = $2 AND e.tenant = p.tenant AND e.chain = p.chain AND e.seq = p.seq ORDER BY p.seq`,
		args{run.Tenant, run.ID}, func(e *record.Entry) []any { return []any{&e.Seq, &e.Kind, (*[]byte)(&e.Body)} })
}

// Page returns the next payloads of a run, up to about 1 MiB. An erased one is listed with no Payload.
func (t Payloads) Page(run *Run, after int64) (page []replay.Recorded, err error) {
	const pageBytes = 1 << 20
	type stored struct {
		replay.Recorded
		payload storedPayload
	}
	rows, err := all(t.tx, `SELECT e.seq, e.kind, e.created_at, `+payloadColumns+` FROM entries e
		LEFT JOIN payloads p ON p.tenant = e.tenant AND p.chain = e.chain AND p.seq = e.seq
		WHERE e.tenant = $1 AND e.chain = $2 AND e.seq > $3 AND e.payload_hash <> '' ORDER BY e.seq LIMIT $4`,
		args{run.Tenant, run.ID, after, EntriesPerPage},
		func(s *stored) []any {
			return append([]any{&s.Seq, &s.Kind, asTime{&s.Time}}, payloadFields(&s.payload)...)
		})
	if err != nil {
		return nil, err
	}
	var size int64
	for _, row := range rows {
		if row.payload.size >= 0 {
			salted, err := t.open(row.payload, run.Tenant, run.ID, row.Seq)
			if err != nil {
				return nil, err
			}
			row.Payload = salted[record.SaltSize:]
		}
		page = append(page, row.Recorded)
		if size += row.payload.size; size >= pageBytes {
			break
		}
	}
	return page, nil
}

// FirstPayload is a run's opening or, if that was erased, the first of its calls that was not.
type FirstPayload struct {
	Run     string
	Seq     int64
	Payload []byte
}

// FirstOfUserRuns returns the first payload of each of the next few runs that have a user.
func (t Payloads) FirstOfUserRuns(tenant, afterRun string) ([]FirstPayload, error) {
	page, err := all(t.tx, `SELECT r.id, p.seq, p.ciphertext FROM runs r CROSS JOIN payloads p
		WHERE r.tenant = $1 AND r.id > $2 AND r.data LIKE '%"user":%' AND p.tenant = r.tenant AND p.chain = r.id
		AND p.seq = (SELECT q.seq FROM payloads q CROSS JOIN entries e WHERE q.tenant = r.tenant AND q.chain = r.id
			AND e.tenant = q.tenant AND e.chain = q.chain AND e.seq = q.seq
			AND e.kind IN ('open', 'decision', 'claim', 'conclusion') ORDER BY q.seq LIMIT 1)
		ORDER BY r.id LIMIT 64`, args{tenant, afterRun}, func(p *FirstPayload) []any { return []any{&p.Run, &p.Seq, &p.Payload} })
	for i, first := range page {
		salted, err := t.decrypt(first.Payload, tenant, first.Run, first.Seq)
		if err != nil {
			return nil, err
		}
		page[i].Payload = salted[record.SaltSize:]
	}
	return page, err
}
