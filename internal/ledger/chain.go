package ledger

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/record"
)

// Content is the body and payload of an entry, encoded outside the transaction that appends it.
type Content struct {
	kind record.Kind
	body []byte
	// salted is the payload with its salt in front, or nil.
	salted      []byte
	payloadHash string
}

// NewContent encodes an entry's body, which stays in the clear, and its payload, which may be nil.
func NewContent(kind record.Kind, body, payload any) (Content, error) {
	content := Content{kind: kind}
	var err error
	if content.body, err = canon.Marshal(body); err != nil || payload == nil {
		return content, err
	}
	// The payload is not made canonical, so that its numbers stay as they were written.
	salted := bytes.NewBuffer(random(record.SaltSize))
	encoder := json.NewEncoder(salted)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(payload); err != nil {
		return content, err
	}
	content.salted = salted.Bytes()
	content.payloadHash = record.PayloadHash(content.salted)
	return content, nil
}

func place(tenant, chain string, seq int64) string {
	return fmt.Sprintf("%s/%s/%d", tenant, chain, seq)
}

// appendEntry signs content as the entry that follows head, and returns the new head.
func (tx *Tx) appendEntry(tenant, chain, traceID string, head record.Head, content Content) (record.Head, error) {
	keys := tx.ledger.keys
	e, err := record.Seal(record.Entry{
		Tenant: tenant, Chain: chain, TraceID: traceID, Kind: content.kind, Time: tx.Now, Body: content.body, PayloadHash: content.payloadHash,
	}, head, keys.signer())
	if err != nil {
		return head, err
	}
	err = tx.exec(`INSERT INTO entries (`+entryColumns+`) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)`,
		e.Tenant, e.Chain, e.Seq, e.Format, e.TraceID, string(e.Kind), e.Time.UnixMicro(), string(e.Body),
		e.PayloadHash, e.Prev, e.KeyID, e.Hash, e.Signature)
	if err == nil && tenant != noTenant {
		err = tx.exec(`INSERT INTO unanchored (tenant, chain, seq) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, tenant, chain, e.Seq)
	}
	if err == nil && content.salted != nil {
		err = tx.exec(`INSERT INTO payloads (tenant, chain, seq, key_id, ciphertext) VALUES ($1, $2, $3, $4, $5)`,
			tenant, chain, e.Seq, keys.encryptionID, keys.encrypt(content.salted, place(tenant, chain, e.Seq)))
	}
	return e.Head(), err
}

const selectHead = `SELECT seq, hash FROM entries WHERE tenant = $1 AND chain = $2 ORDER BY seq DESC LIMIT 1`

// head returns the end of a chain that has no row of its own to say so.
func (tx *Tx) head(tenant, chain string) (head record.Head, err error) {
	err = tx.get(selectHead, args{tenant, chain}, &head.Seq, &head.Hash)
	if errors.Is(err, ErrNotFound) {
		return head, nil
	}
	return head, err
}

// appendTo adds an entry with no payload to such a chain.
func (tx *Tx) appendTo(tenant, chain string, kind record.Kind, body any) error {
	content, err := NewContent(kind, body, nil)
	if err != nil {
		return err
	}
	head, err := tx.head(tenant, chain)
	if err == nil {
		_, err = tx.appendEntry(tenant, chain, "", head, content)
	}
	return err
}

const entryColumns = `tenant, chain, seq, format, trace_id, kind, created_at, body, payload_hash, prev, key_id, hash, signature`

func entryFields(e *record.Entry) []any {
	return []any{
		&e.Tenant, &e.Chain, &e.Seq, &e.Format, &e.TraceID, &e.Kind, asTime{&e.Time}, (*[]byte)(&e.Body),
		&e.PayloadHash, &e.Prev, &e.KeyID, &e.Hash, &e.Signature,
	}
}

// entriesPerPage bounds the memory that reading a chain takes.
const entriesPerPage = 256

// entries returns the next page of a chain.
func (tx *Tx) entries(tenant, chain string, after int64) ([]record.Entry, error) {
	return all(tx, `SELECT `+entryColumns+` FROM entries WHERE tenant = $1 AND chain = $2 AND seq > $3 ORDER BY seq LIMIT $4`,
		args{tenant, chain, after, entriesPerPage}, entryFields)
}

func (tx *Tx) decrypt(ciphertext []byte, tenant, chain string, seq int64) ([]byte, error) {
	salted, genuine := tx.ledger.keys.decrypt(ciphertext, place(tenant, chain, seq))
	if !genuine || len(salted) < record.SaltSize {
		return nil, &record.TamperError{Chain: chain, Seq: seq, Problem: "has a payload that does not decrypt"}
	}
	return salted, nil
}

// Payload decodes the payload of an entry of a run. It wraps replay.ErrMissing for one that was erased.
func (tx *Tx) Payload(tenant, run string, seq int64, into any) error {
	salted, err := tx.saltedPayload(tenant, run, seq)
	if err != nil {
		return err
	}
	return json.Unmarshal(salted[record.SaltSize:], into)
}
