package store

import (
	"bytes"
	"cmp"
	"context"
	"iter"
	"math"
	"slices"
	"time"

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

// Entries is the table of signed entries. They are only ever appended, and no method here checks a signature.
type Entries struct{ tx *Tx }

// Entries returns the table.
func (tx *Tx) Entries() Entries { return Entries{tx} }

const (
	// entryColumns selects an entryRow from an entry e of a chain c.
	entryColumns = `c.tenant, c.name, c.trace_id, e.format, e.kind, e.created_at, e.payload_hash, ` + prevColumn +
		`, e.key_id, e.hash, e.signature, ` + bodyColumns
	// An entry of a run does not store the hash of the one before it. Other entries are verified alone, so they do.
	prevColumn = `CASE WHEN length(e.prev) > 0 THEN e.prev
		ELSE (SELECT hash FROM entries p WHERE p.chain = e.chain AND p.seq = e.seq - 1) END`
	fromChain   = ` FROM entries e CROSS JOIN chains c WHERE e.chain = ` + chainID + ` AND c.tenant = $1 AND c.name = $2`
	selectChain = `SELECT ` + entryColumns + fromChain
	// chainID is a constant to the planner, which then reads a chain's entries in the order of their index.
	chainID = `(SELECT id FROM chains WHERE tenant = $1 AND name = $2)`
)

func entryFields(e *entryRow) []any {
	return append([]any{
		&e.Tenant, &e.Chain, &e.TraceID, &e.Format, &e.Kind, asTime{&e.Time}, hashColumn.into(&e.PayloadHash), hashColumn.into(&e.Prev),
		keyIDColumn.into(&e.KeyID), hashColumn.into(&e.Hash), &e.Signature,
	}, bodyFields(&e.body)...)
}

var (
	insertChain = insertInto(`chains`, `id bigint, tenant text, name text, trace_id text, release_name text`, ``)
	insertEntry = insertInto(`entries`, `chain bigint, seq bigint, created_at bigint, body_base bigint, payload_base bigint,
		payload_size bigint, format bigint, kind text, key_id bytea, prev bytea, hash bytea, payload_hash bytea, signature bytea,
		body bytea, payload bytea`, ``)
	insertUnanchored = insertInto(`unanchored`, `chain bigint, seq bigint`, `ON CONFLICT DO NOTHING`)
	selectHash       = lookup(`tenant text, name text, seq bigint`,
		`SELECT hash FROM entries WHERE chain = (SELECT id FROM chains WHERE tenant = g.tenant AND name = g.name) AND seq = g.seq`)
)

// chain is a row of chains.
type chain struct {
	id                    int64
	tenant, name, traceID string
}

func (tx *Tx) createChain(tenant, name, traceID, release string) int64 {
	id := newChainID()
	tx.queueRow(insertChain, id, tenant, name, traceID, release)
	return id
}

// insert signs content as the entry that follows head, and returns the new head.
func (t Entries) insert(c chain, head record.Head, content Content) (record.Head, error) {
	tx, sealer := t.tx, t.tx.store.sealer
	e, err := sealer.Seal(record.Entry{
		Tenant: c.tenant, Chain: c.name, TraceID: c.traceID, Kind: content.kind, Time: tx.Now,
		Body: content.body, PayloadHash: content.payloadHash,
	}, head)
	if err != nil {
		return head, err
	}
	back := func(base int64) int64 {
		if base == 0 {
			return 0
		}
		return e.Seq - base
	}
	payload := storedPayload{
		tenant: c.tenant, chain: c.name, seq: e.Seq, size: int64(len(content.salted)),
		back: back(content.payloadBase), ciphertext: []byte{},
	}
	if payload.size > 0 {
		payload.ciphertext = sealer.Encrypt(content.packedPayload, payload.place())
	}
	if e.Kind.InRun() {
		e.Prev = ""
	}
	tx.queueEntry(c.id, e, storedBody{back: back(content.bodyBase), packed: content.packedBody}, payload)
	if c.tenant != NoTenant {
		tx.queueRow(insertUnanchored, c.id, e.Seq)
	}
	return e.Head(), tx.flush()
}

func (tx *Tx) queueEntry(chain int64, e record.Entry, body storedBody, payload storedPayload) {
	tx.queueRow(insertEntry, chain, e.Seq, e.Time.UnixMicro(), body.back, payload.back, payload.size, int64(e.Format), string(e.Kind),
		keyIDColumn.value(e.KeyID), hashColumn.value(e.Prev), hashColumn.value(e.Hash), hashColumn.value(e.PayloadHash),
		append([]byte{}, e.Signature...), body.packed, payload.ciphertext)
}

// Append adds an entry with no payload to a chain that is not a run's.
func (t Entries) Append(tenant, name string, kind record.Kind, body any) error {
	content, err := NewContent(kind, body, nil)
	if err != nil {
		return err
	}
	c, head := chain{tenant: tenant, name: name}, record.Head{}
	err = t.tx.Read(func(r Reader) {
		r.one(`SELECT id FROM chains WHERE tenant = $1 AND name = $2`, args{tenant, name}, &c.id)
		r.Head(tenant, name, &head)
	})
	if err != nil {
		return err
	}
	if c.id == 0 {
		c.id = t.tx.createChain(tenant, name, "", "")
	}
	_, err = t.insert(c, head, content)
	return err
}

// Head reads the end of a chain, which stays empty if the chain has no entry.
func (r Reader) Head(tenant, chain string, head *record.Head) {
	r.one(`SELECT seq, hash FROM entries WHERE chain = `+chainID+` ORDER BY seq DESC LIMIT 1`,
		args{tenant, chain}, &head.Seq, hashColumn.into(&head.Hash))
}

// Head is Reader.Head for a transaction.
func (t Entries) Head(tenant, chain string) (head record.Head, err error) {
	err = t.tx.Read(func(r Reader) { r.Head(tenant, chain, &head) })
	return head, err
}

// Contains reads whether a chain has the entry that an anchor names. Every chain contains the empty head.
func (r Reader) Contains(anchor record.Anchor, contains *bool) {
	*contains = anchor.Hash == ""
	eachOf(r, selectHash, args{anchor.Tenant, anchor.Chain, anchor.Seq},
		func(hash *string) []any { return []any{hashColumn.into(hash)} }, func(hash string) { *contains = hash == anchor.Hash })
}

// Contains is Reader.Contains for a transaction.
func (t Entries) Contains(anchor record.Anchor) (contains bool, err error) {
	err = t.tx.Read(func(r Reader) { r.Contains(anchor, &contains) })
	return contains, err
}

// Range returns up to limit entries of a chain whose seq is above after, and at most last.
func (t Entries) Range(tenant, chain string, after, last int64, limit int) ([]record.Entry, error) {
	return allEntries(t.tx, selectChain+` AND e.seq > $3 AND e.seq <= $4 ORDER BY e.seq LIMIT $5`, args{tenant, chain, after, last, limit})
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
	entries := pages(func(previous *record.Entry) ([]record.Entry, error) {
		before := cmp.Or(previous, &record.Entry{Seq: math.MaxInt64}).Seq
		return allEntries(t.tx, selectChain+` AND e.seq < $3 ORDER BY e.seq DESC LIMIT $4`, args{tenant, chain, before, EntriesPerPage})
	})
	return func(yield func(record.Entry, error) bool) {
		for entry, err := range entries {
			if (err != nil || bytes.Contains(entry.Body, []byte(containing))) && !yield(entry, err) {
				return
			}
		}
	}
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
	entries, err := allEntries(t.tx, `SELECT `+entryColumns+` FROM chains c CROSS JOIN entries e WHERE c.tenant = $1 AND c.name > $2
		AND e.chain = c.id AND e.seq = (SELECT min(seq) FROM entries WHERE chain = c.id) ORDER BY c.name LIMIT $3`,
		args{tenant, afterChain, EntriesPerPage})
	openings := make([]record.Stored, len(entries))
	for i, entry := range entries {
		openings[i].Entry = entry
	}
	return openings, err
}

// Heads returns every tenant that has a chain, in order, with the length of one of its chains as Seq.
func (t Entries) Heads(chain string) ([]record.Anchor, error) {
	// The recursion skips from tenant to tenant in the index, where GROUP BY would read every chain.
	return all(t.tx, `WITH RECURSIVE t (tenant) AS (SELECT min(tenant) FROM chains
			UNION ALL SELECT (SELECT min(c.tenant) FROM chains c WHERE c.tenant > t.tenant) FROM t WHERE t.tenant IS NOT NULL)
		SELECT t.tenant,
			coalesce((SELECT max(seq) FROM entries WHERE chain = (SELECT id FROM chains c WHERE c.tenant = t.tenant AND c.name = $1)), 0)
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
