package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/inflight"
	"github.com/writ-dev/writ/internal/store/compress"
)

// Payloads are the encrypted, erasable parts of entries.
//
// A large payload is charged to the inflight lease of the transaction's context before it is read. That never waits,
// since a transaction is open, so the caller must be inside the lease's Retry.
type Payloads struct{ tx *Tx }

// Payloads returns them.
func (tx *Tx) Payloads() Payloads { return Payloads{tx} }

// GetPayloads is Get for a caller that holds no lock, and so can wait for memory and read again.
func GetPayloads[T any](ctx context.Context, s *Store, read func(*Tx) (T, error)) (found T, err error) {
	err = inflight.From(ctx).Retry(ctx, func() error {
		found, err = Get(ctx, s, read)
		return err
	})
	return found, err
}

// uncompressed is the payload_base of a payload that an earlier release stored.
const uncompressed = -1

// storedPayload is the payload of an entry e, of a chain c.
type storedPayload struct {
	tenant, chain string
	seq           int64
	// size is that of the payload with its salt, or 0 if there is none. back is how many entries earlier its base is.
	size, back int64
	// ciphertext is read with the rest only if it is small.
	ciphertext []byte
}

var payloadColumns = fmt.Sprintf(`c.tenant, c.name, e.seq, e.payload_size, e.payload_base,
	CASE WHEN e.payload_size <= %d THEN e.payload END`, inflight.SmallText)

func payloadFields(p *storedPayload) []any {
	return []any{&p.tenant, &p.chain, &p.seq, &p.size, &p.back, &p.ciphertext}
}

// place is what a ciphertext is bound to, so that it can neither be moved nor be read against another base.
func (p storedPayload) place() string {
	place := p.tenant + "/" + p.chain + "/" + strconv.FormatInt(p.seq, 10)
	if p.back == uncompressed {
		return place
	}
	return place + " " + strconv.FormatInt(p.back, 10) + " " + strconv.FormatInt(p.size, 10)
}

func (p storedPayload) tampered() error {
	return &record.TamperError{Chain: p.chain, Seq: p.seq, Problem: "has a payload that does not decrypt"}
}

func ignoreErased(err error) error {
	if errors.Is(err, replay.ErrMissing) {
		return nil
	}
	return err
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
	stored, err := one(t.tx, `SELECT `+payloadColumns+fromChain+` AND e.seq = $3`, args{tenant, chain, seq}, payloadFields)
	if IgnoreNotFound(err) != nil {
		return nil, err
	}
	if stored.size == 0 {
		return nil, fmt.Errorf("the payload of entry %d of %s, which erasure or retention removes: %w", seq, chain, replay.ErrMissing)
	}
	return t.open(stored)
}

// open returns a payload with its salt. It may query, so no rows may be open.
func (t Payloads) open(stored storedPayload) ([]byte, error) {
	if stored.size <= inflight.SmallText {
		return t.decrypt(stored)
	}
	lease := inflight.From(t.tx.ctx)
	if err := lease.TryGrow(stored.size * inflight.TextCost); err != nil {
		return nil, err
	}
	err := t.tx.get(`SELECT e.payload`+fromChain+` AND e.seq = $3`, args{stored.tenant, stored.chain, stored.seq}, &stored.ciphertext)
	if err != nil {
		return nil, err
	}
	salted, err := t.decrypt(stored)
	if err != nil {
		return nil, err
	}
	// The caller may decode the values in it, as a replay does.
	return salted, lease.TryGrow(authorize.DecodedSize(salted[record.SaltSize:]))
}

func (t Payloads) decrypt(stored storedPayload) ([]byte, error) {
	plain, genuine, err := t.tx.store.sealer.Decrypt(stored.ciphertext, stored.place())
	switch {
	case err != nil:
		return nil, err
	case !genuine || len(plain) < record.SaltSize:
		return nil, stored.tampered()
	case stored.back == uncompressed:
		return plain, nil
	}
	base, err := t.base(stored)
	if err != nil {
		return nil, err
	}
	salted, err := compress.Decode(plain[:record.SaltSize], plain[record.SaltSize:], base, int(stored.size)-record.SaltSize)
	if err != nil {
		return nil, stored.tampered()
	}
	return salted, nil
}

// base returns the payload that another was compressed against, if there is one. Many share a base, so it is kept.
func (t Payloads) base(of storedPayload) ([]byte, error) {
	if of.back == 0 {
		return nil, nil
	}
	at := payloadPlace{of.tenant, of.chain, of.seq - of.back}
	if base, kept := t.tx.bases[at]; kept {
		return base, nil
	}
	salted, err := t.Salted(at.tenant, at.chain, at.seq)
	if err != nil {
		return nil, err
	}
	if t.tx.bases == nil {
		t.tx.bases = map[payloadPlace][]byte{}
	}
	t.tx.bases[at] = salted[record.SaltSize:]
	return t.tx.bases[at], nil
}

type payloadPlace struct {
	tenant, chain string
	seq           int64
}

// Delete erases payloads of a run. Their entries stay. A payload that was compressed against one of them is stored whole.
func (t Payloads) Delete(run *Run, seqs ...int64) error {
	seqs = slices.Sorted(slices.Values(seqs))
	erased := func(seq int64) bool { _, found := slices.BinarySearch(seqs, seq); return found }
	based, err := all(t.tx, `SELECT seq, seq - payload_base FROM entries WHERE chain = $1 AND payload_base > 0`, args{run.ChainID},
		func(row *[2]int64) []any { return []any{&row[0], &row[1]} })
	if err != nil {
		return err
	}
	for _, row := range based {
		if !erased(row[0]) && erased(row[1]) {
			if err := t.storeWhole(run, row[0]); err != nil {
				return err
			}
		}
	}
	t.tx.bases = nil
	for _, seq := range seqs {
		t.tx.queue(setPayload, run.ChainID, seq, 0, []byte{})
	}
	return t.tx.flush()
}

const setPayload = `UPDATE entries SET payload_base = 0, payload_size = $3, payload = $4 WHERE chain = $1 AND seq = $2`

func (t Payloads) storeWhole(run *Run, seq int64) error {
	salted, err := t.Salted(run.Tenant, run.ID, seq)
	// One that cannot be read now has nothing to lose, and must not hold up an erasure.
	if _, tampered := errors.AsType[*record.TamperError](err); tampered {
		return nil
	} else if err != nil {
		return ignoreErased(err)
	}
	whole := storedPayload{tenant: run.Tenant, chain: run.ID, seq: seq, size: int64(len(salted))}
	packed, _ := packPayload(salted, nil)
	return t.tx.exec(setPayload, run.ChainID, seq, whole.size, t.tx.store.sealer.Encrypt(packed, whole.place()))
}

// Remaining returns each of a run's entries that still has its payload.
func (t Payloads) Remaining(run *Run) ([]record.Entry, error) {
	return allEntries(t.tx, selectChain+` AND e.payload_size > 0 ORDER BY e.seq`, args{run.Tenant, run.ID})
}

// Page returns the next payloads of a run, up to about 1 MiB. An erased one is listed with no Payload.
func (t Payloads) Page(run *Run, after int64) (page []replay.Recorded, err error) {
	const pageBytes = 1 << 20
	type stored struct {
		replay.Recorded
		payload storedPayload
	}
	rows, err := all(t.tx, `SELECT e.kind, e.created_at, `+payloadColumns+fromChain+`
		AND e.seq > $3 AND length(e.payload_hash) > 0 ORDER BY e.seq LIMIT $4`, args{run.Tenant, run.ID, after, EntriesPerPage},
		func(s *stored) []any { return append([]any{&s.Kind, asTime{&s.Time}}, payloadFields(&s.payload)...) })
	if err != nil {
		return nil, err
	}
	var size int64
	for _, row := range rows {
		if row.Seq = row.payload.seq; row.payload.size > 0 {
			salted, err := t.open(row.payload)
			if ignoreErased(err) != nil {
				return nil, err
			} else if err == nil {
				row.Payload = salted[record.SaltSize:]
			}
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
func (t Payloads) FirstOfUserRuns(tenant, afterRun string) (page []FirstPayload, _ error) {
	rows, err := all(t.tx, `SELECT r.tenant, r.id, e.seq, e.payload_size, e.payload_base, e.payload FROM runs r CROSS JOIN entries e
		WHERE r.tenant = $1 AND r.id > $2 AND r.data LIKE '%"user":%' AND e.chain = r.chain
		AND e.seq = (SELECT q.seq FROM entries q WHERE q.chain = r.chain AND q.payload_size > 0
			AND q.kind IN ('open', 'decision', 'claim', 'conclusion') ORDER BY q.seq LIMIT 1)
		ORDER BY r.id LIMIT 64`, args{tenant, afterRun}, payloadFields)
	for _, row := range rows {
		salted, err := t.decrypt(row)
		if err != nil {
			return nil, err
		}
		page = append(page, FirstPayload{row.chain, row.seq, salted[record.SaltSize:]})
	}
	return page, err
}
