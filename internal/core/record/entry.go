// Package record seals and verifies the ledger's entries: append-only, signed
// with Ed25519, and hash-chained.
package record

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/writ-dev/writ/internal/core/canon"
)

// Format is the version of what an entry's hash covers.
const Format = 1

// SaltSize is the length of the random salt that makes a payload's hash say
// nothing once the payload is erased.
const SaltSize = 16

// Entry is one link of a chain. Its body is kept in the clear and for ever;
// its payload is kept beside it, encrypted, and can be erased.
type Entry struct {
	Format  int       `json:"format"`
	Tenant  string    `json:"tenant"`
	Chain   string    `json:"chain"`
	Seq     int64     `json:"seq"`
	TraceID string    `json:"trace_id,omitempty"`
	Kind    Kind      `json:"kind"`
	Time    time.Time `json:"time"`
	// Body is canonical JSON.
	Body        json.RawMessage `json:"body"`
	PayloadHash string          `json:"payload_hash,omitempty"`
	Prev        string          `json:"prev,omitempty"`

	KeyID     string `json:"key_id"`
	Hash      string `json:"hash"`
	Signature []byte `json:"signature"`
}

// Head is the end of a chain. Its zero value is that of an empty chain.
type Head struct {
	Seq  int64  `json:"seq"`
	Hash string `json:"hash"`
}

// Head returns the end of a chain whose last entry is e.
func (e Entry) Head() Head { return Head{Seq: e.Seq, Hash: e.Hash} }

// RecordID returns the id of the DecisionRecord in e, or "" if it holds none.
func (e Entry) RecordID() string {
	var body struct {
		ID string `json:"record_id"`
	}
	if !e.Kind.IsRecord() || json.Unmarshal(e.Body, &body) != nil {
		return ""
	}
	return body.ID
}

// KeyID names a public key by its hash.
func KeyID(key ed25519.PublicKey) string {
	sum := sha256.Sum256(key)
	return "ed25519:" + hex.EncodeToString(sum[:8])
}

// PayloadHash binds a payload, with its salt in front, to an entry.
func PayloadHash(salted []byte) string { return canon.DigestBytes(salted) }

// Seal makes e the entry that follows head, and signs it.
func Seal(e Entry, head Head, key ed25519.PrivateKey) (Entry, error) {
	e.Format, e.Seq, e.Prev = Format, head.Seq+1, head.Hash
	e.KeyID = KeyID(key.Public().(ed25519.PublicKey))
	hash, err := e.digest()
	if err != nil {
		return Entry{}, fmt.Errorf("sealing entry %d of %s: %w", e.Seq, e.Chain, err)
	}
	e.Hash, e.Signature = hash, ed25519.Sign(key, []byte(hash))
	return e, nil
}

func (e Entry) digest() (string, error) {
	// A map is made canonical without being encoded first, as a struct would be.
	return canon.Digest(map[string]any{
		"domain": "writ.entry.v" + strconv.Itoa(e.Format), "tenant": e.Tenant, "chain": e.Chain,
		"seq": json.Number(strconv.FormatInt(e.Seq, 10)), "trace_id": e.TraceID, "kind": string(e.Kind),
		"time": e.Time.UTC().Format(time.RFC3339Nano), "body_hash": canon.DigestBytes(e.Body), "payload_hash": e.PayloadHash,
		"prev": e.Prev, "key_id": e.KeyID,
	})
}
