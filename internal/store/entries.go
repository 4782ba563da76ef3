package store

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/record"
)

// The chains that are not runs. A run's chain has the run's ID as its name.
const (
	// AnchorChain belongs to NoTenant.
	AnchorChain   = "anchors"
	AdoptionChain = "adoptions"
	MandateChain  = "mandates"
	ReceiptChain  = "erasures"
	StopChain     = "stops"
	// HistoryPrefix, followed by a Release's name, names that Release's history.
	HistoryPrefix = "release/"
)

// EntriesPerPage limits the memory that reading a chain takes.
const EntriesPerPage = 256

// Content is the body and payload of an entry. It is encoded outside the transaction that appends it.
type Content struct {
	kind record.Kind
	body []byte
	// salted is the payload with its salt in front, or nil.
	salted      []byte
	payloadHash string
}

// NewContent encodes an entry's body, which is not encrypted, and its payload, which may be nil.
func NewContent(kind record.Kind, body, payload any) (Content, error) {
	content := Content{kind: kind}
	var err error
	if content.body, err = canon.Marshal(body); err != nil || payload == nil {
		return content, err
	}
	salt := make([]byte, record.SaltSize)
	_, _ = rand.Read(salt) // It never returns an error.
	// The payload is not made canonical, so that its numbers stay as they were written.
	salted := bytes.NewBuffer(salt)
	encoder := json.NewEncoder(salted)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(payload); err != nil {
		return content, err
	}
	content.salted = salted.Bytes()
	content.payloadHash = record.PayloadHash(content.salted)
	return content, nil
}

// Entries is the table of signed entries. They are only ever appended, and no method here checks a signature.
type Entries struct{ tx *Tx }

// Entries returns the table.
func (tx *Tx) Entries() Entries { return Entries{tx} }

const (
	entryColumns = `tenant, chain, seq, format, trace_id, kind, created_at, body, payload_hash, prev, key_id, hash, signature`
	selectChain  = `SELECT ` + entryColumns + ` FROM entries WHERE tenant = $1 AND chain = $2`
)

func entryFields(e *record.Entry) []any {
	return []any{
		&e.Tenant, &e.Chain, &e.Seq, &e.Format, &e.TraceID, &e.Kind, asTime{&e.Time}, (*[]byte)(&e.Body),
		&e.PayloadHash, &e.Prev, &e.KeyID, &e.Hash, &e.Signature,
	}
}

// insert signs content as the entry that follows head, and returns the new head.
func (t Entries) insert(tenant, chain, traceID string, head record.Head, content Content) (record.Head, error) {
	tx, sealer := t.tx, t.tx.store.sealer
	e, err := sealer.Seal(record.Entry{
		Tenant: tenant, Chain: chain, TraceID: traceID, Kind: content.kind, Time: tx.Now,
		Body: content.body, PayloadHash: content.payloadHash,
	}, head)
	if err != nil {
		return head, err
	}
	tx.queue(`INSERT INTO entries (`+entryColumns+`) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)`,
		e.Tenant, e.Chain, e.Seq, e.Format, e.TraceID, string(e.Kind), e.Time.UnixMicro(), string(e.Body),
		e.PayloadHash, e.Prev, e.KeyID, e.Hash, e.Signature)
	if tenant != NoTenant {
		tx.queue(`INSERT INTO unanchored (tenant, chain, seq) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, tenant, chain, e.Seq)
	}
	if content.salted != nil {
		tx.queue(`INSERT INTO payloads (tenant, chain, seq, key_id, ciphertext) VALUES ($1, $2, $3, $4, $5)`,
			tenant, chain, e.Seq, sealer.EncryptionID(), sealer.Encrypt(content.salted, place(tenant, chain, e.Seq)))
	}
	return e.Head(), tx.flush()
}

// Append adds an entry with no payload to a chain that is not a run's.
func (t Entries) Append(tenant, chain string, kind record.Kind, body any) error {
	content, err := NewContent(kind, body, nil)
	if err != nil {
		return err
	}
	head, err := t.Head(tenant, chain)
	if err == nil {
		_, err = t.insert(tenant, chain, "", head, content)
	}
	return err
}

// Head reads the end of a chain, which stays empty if the chain has no entry.
func (r Reader) Head(tenant, chain string, head *record.Head) {
	r.one(`SELECT seq, hash FROM entries WHERE tenant = $1 AND chain = $2 ORDER BY seq DESC LIMIT 1`,
		args{tenant, chain}, &head.Seq, &head.Hash)
}

// Head is Reader.Head for a transaction.
func (t Entries) Head(tenant, chain string) (head record.Head, err error) {
	err = t.tx.Read(func(r Reader) { r.Head(tenant, chain, &head) })
	return head, err
}

// Contains reads whether a chain has the entry that an anchor names. Every chain contains the empty head.
func (r Reader) Contains(anchor record.Anchor, contains *bool) {
	*contains = anchor.Hash == ""
	each(r, `SELECT hash FROM entries WHERE tenant = $1 AND chain = $2 AND seq = $3`, args{anchor.Tenant, anchor.Chain, anchor.Seq},
		column[string], func(hash string) { *contains = hash == anchor.Hash })
}

// Contains is Reader.Contains for a transaction.
func (t Entries) Contains(anchor record.Anchor) (contains bool, err error) {
	err = t.tx.Read(func(r Reader) { r.Contains(anchor, &contains) })
	return contains, err
}

// Range returns up to limit entries of a chain whose seq is above after, and at most last.
func (t Entries) Range(tenant, chain string, after, last int64, limit int) ([]record.Entry, error) {
	return all(t.tx, selectChain+` AND seq > $3 AND seq <= $4 ORDER BY seq LIMIT $5`, args{tenant, chain, after, last, limit}, entryFields)
}

// Chain yields the entries of a chain whose seq is above after, and at most last. Each page has its own transaction.
func (s *Store) Chain(ctx context.Context, tenant, chain string, after, last int64) iter.Seq2[record.Entry, error] {
	return pages(func(previous *record.Entry) ([]record.Entry, error) {
		from := cmp.Or(previous, &record.Entry{Seq: after}).Seq
		return Get(ctx, s, func(tx *Tx) ([]record.Entry, error) {
			return tx.Entries().Range(tenant, chain, from, last, EntriesPerPage)
		})
	})
}

// Backward yields the entries of a chain whose bodies contain a text, the newest first.
func (t Entries) Backward(tenant, chain, containing string) iter.Seq2[record.Entry, error] {
	return pages(func(previous *record.Entry) ([]record.Entry, error) {
		before := cmp.Or(previous, &record.Entry{Seq: math.MaxInt64}).Seq
		return all(t.tx, selectChain+` AND seq < $3 AND body LIKE $4 ORDER BY seq DESC LIMIT $5`,
			args{tenant, chain, before, "%" + containing + "%", EntriesPerPage}, entryFields)
	})
}

// pages yields entries until a page is not full. next is given the last entry of the page before, or nil.
func pages(next func(previous *record.Entry) ([]record.Entry, error)) iter.Seq2[record.Entry, error] {
	return func(yield func(record.Entry, error) bool) {
		for previous := (*record.Entry)(nil); ; {
			page, err := next(previous)
			if err != nil {
				yield(record.Entry{}, err)
				return
			}
			for _, entry := range page {
				if !yield(entry, nil) {
					return
				}
			}
			if len(page) < EntriesPerPage {
				return
			}
			previous = &page[len(page)-1]
		}
	}
}

// Openings returns the first entry of each of a tenant's next few chains.
func (t Entries) Openings(tenant, afterChain string) ([]record.Stored, error) {
	return all(t.tx, `SELECT `+entryColumns+` FROM entries WHERE tenant = $1 AND (chain, seq) IN
		(SELECT chain, min(seq) FROM entries WHERE tenant = $1 AND chain > $2 GROUP BY chain ORDER BY chain LIMIT $3) ORDER BY chain`,
		args{tenant, afterChain, EntriesPerPage}, func(s *record.Stored) []any { return entryFields(&s.Entry) })
}

// Heads returns every tenant that has an entry, in order, with the length of one of its chains as Seq.
func (t Entries) Heads(chain string) ([]record.Anchor, error) {
	// The recursion skips from tenant to tenant in the primary key, where GROUP BY would read every entry.
	return all(t.tx, `WITH RECURSIVE t (tenant) AS (SELECT min(tenant) FROM entries
			UNION ALL SELECT (SELECT min(e.tenant) FROM entries e WHERE e.tenant > t.tenant) FROM t WHERE t.tenant IS NOT NULL)
		SELECT t.tenant, coalesce((SELECT max(e.seq) FROM entries e WHERE e.tenant = t.tenant AND e.chain = $1), 0)
		FROM t WHERE t.tenant <> $2`, args{chain, NoTenant}, func(a *record.Anchor) []any { return []any{&a.Tenant, &a.Seq} })
}

// LastTime returns when the latest entry was made, or the zero time if there is none. It reads every entry.
func (t Entries) LastTime() (last time.Time, err error) {
	err = t.tx.get(`SELECT created_at FROM entries ORDER BY created_at DESC LIMIT 1`, nil, asTime{&last})
	return last, IgnoreNotFound(err)
}

// CheckSurvived returns ErrConflict if the database has crashed since these entries were read, and lost a claim
// that was not yet on the disk. After this check, a crash also ends the transaction, and its commit makes them durable.
func (t Entries) CheckSurvived(entries []record.Entry) error {
	claims := slices.DeleteFunc(slices.Clone(entries), func(e record.Entry) bool { return e.Kind != record.KindClaim })
	// A database in this process cannot crash without it.
	if len(claims) == 0 || t.tx.store.db.ClockQuery == "" {
		return nil
	}
	survived := make([]bool, len(claims))
	// Outside the transaction, which would otherwise conflict with every append.
	err := t.tx.store.Peek(t.tx.ctx, func(r Reader) {
		for i, claim := range claims {
			r.Contains(record.Anchor{Tenant: claim.Tenant, Chain: claim.Chain, Head: claim.Head()}, &survived[i])
		}
	})
	if err == nil && slices.Contains(survived, false) {
		return ErrConflict
	}
	return err
}
