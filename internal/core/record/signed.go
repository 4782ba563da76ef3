package record

import (
	"crypto/ed25519"
	"encoding/json"
	"maps"
	"slices"

	"github.com/writ-dev/writ/internal/core/canon"
)

// Signed is a document that is kept outside the ledger, with its signature.
type Signed struct {
	// Document is canonical JSON.
	Document  json.RawMessage `json:"document"`
	KeyID     string          `json:"key_id"`
	Signature []byte          `json:"signature"`
}

// Purpose is signed with a document, so that the signature is not valid for another kind of document, or for an entry.
type Purpose string

// What documents are signed for.
const (
	ForCheckpoint  Purpose = "writ.checkpoint.v1"
	ForAuditPack   Purpose = "writ.audit.v1"
	forEndorsement Purpose = "writ.endorsement.v1"
)

func (p Purpose) text(document []byte) []byte {
	return []byte(string(p) + " " + canon.DigestText(string(document)))
}

// Sign signs a document.
func Sign(purpose Purpose, document any, key ed25519.PrivateKey) (Signed, error) {
	encoded, err := canon.Marshal(document)
	id := KeyID(key.Public().(ed25519.PublicKey))
	return Signed{Document: encoded, KeyID: id, Signature: ed25519.Sign(key, purpose.text(encoded))}, err
}

// Verify reports whether one of the keys signed the document. The layout of its JSON does not matter.
func (s Signed) Verify(purpose Purpose, keys PublicKeys) bool {
	key, trusted := keys[s.KeyID]
	encoded, err := canon.Marshal(s.Document)
	return trusted && err == nil && ed25519.Verify(key, purpose.text(encoded), s.Signature)
}

// Endorsement joins a signing key to the one before it. Both sign it, so whoever trusts either can trust the other.
type Endorsement struct {
	Previous   []byte `json:"previous"`
	Next       []byte `json:"next"`
	ByPrevious []byte `json:"by_previous"`
	ByNext     []byte `json:"by_next"`
}

// Endorse links a new signing key to the previous one.
func Endorse(previous, next ed25519.PrivateKey) Endorsement {
	e := Endorsement{Previous: previous.Public().(ed25519.PublicKey), Next: next.Public().(ed25519.PublicKey)}
	e.ByPrevious, e.ByNext = ed25519.Sign(previous, e.text()), ed25519.Sign(next, e.text())
	return e
}

func (e Endorsement) text() []byte { return forEndorsement.text(slices.Concat(e.Previous, e.Next)) }

func (e Endorsement) valid() bool {
	return len(e.Previous) == ed25519.PublicKeySize && len(e.Next) == ed25519.PublicKeySize &&
		ed25519.Verify(e.Previous, e.text(), e.ByPrevious) && ed25519.Verify(e.Next, e.text(), e.ByNext)
}

// With returns the keys, and every key that a chain of valid endorsements links to them.
func (keys PublicKeys) With(endorsements []Endorsement) PublicKeys {
	trusted := maps.Clone(keys)
	has := func(key ed25519.PublicKey) bool { return key.Equal(trusted[KeyID(key)]) }
	for known := -1; known != len(trusted); {
		known = len(trusted)
		for _, e := range endorsements {
			if has(e.Previous) != has(e.Next) && e.valid() {
				trusted[KeyID(e.Previous)], trusted[KeyID(e.Next)] = e.Previous, e.Next
			}
		}
	}
	return trusted
}
