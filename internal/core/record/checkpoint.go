package record

import (
	"crypto/ed25519"
	"encoding/json"

	"github.com/writ-dev/writ/internal/core/canon"
)

// Signed is a document that is kept outside the ledger, with its signature.
type Signed struct {
	// Document is canonical JSON.
	Document  json.RawMessage `json:"document"`
	KeyID     string          `json:"key_id"`
	Signature []byte          `json:"signature"`
}

// signedText cannot be taken for an entry's hash, which the same key signs.
func signedText(document []byte) []byte {
	return []byte("writ.checkpoint.v1 " + canon.DigestText(string(document)))
}

// Sign signs a document.
func Sign(document any, key ed25519.PrivateKey) (Signed, error) {
	encoded, err := canon.Marshal(document)
	return Signed{Document: encoded, KeyID: KeyID(key.Public().(ed25519.PublicKey)), Signature: ed25519.Sign(key, signedText(encoded))}, err
}

// Genuine reports whether one of the keys signed the document, however it has been laid out since.
func (s Signed) Genuine(keys PublicKeys) bool {
	key, trusted := keys[s.KeyID]
	encoded, err := canon.Marshal(s.Document)
	return trusted && err == nil && ed25519.Verify(key, signedText(encoded), s.Signature)
}
