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

// Purpose keeps a signature from being taken for that of another kind of document, or of an entry.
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
	return Signed{Document: encoded, KeyID: KeyID(key.Public().(ed25519.PublicKey)), Signature: ed25519.Sign(key, purpose.text(encoded))}, err
}

// Genuine reports whether one of the keys signed the document, however it has been laid out since.
func (s Signed) Genuine(purpose Purpose, keys PublicKeys) bool {
	key, trusted := keys[s.KeyID]
	encoded, err := canon.Marshal(s.Document)
	return trusted && err == nil && ed25519.Verify(key, purpose.text(encoded), s.Signature)
}
