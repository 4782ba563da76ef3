package ledger

import (
	"crypto/cipher"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"maps"
	"sync/atomic"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/writ-dev/writ/internal/core/record"
)

// The names of the keys in the Secret that holds them.
const (
	SigningKeyName    = "signing.key"
	EncryptionKeyName = "encryption.key"
)

// Keys sign a ledger's entries and encrypt its payloads.
type Keys struct {
	data  map[string][]byte
	first ed25519.PublicKey
	// signing starts as the private half of first, and Ledger.UseKey moves it on.
	signing      atomic.Pointer[ed25519.PrivateKey]
	encryption   cipher.AEAD
	encryptionID string
}

// NewKeys makes the keys of a new ledger.
func NewKeys() (*Keys, error) {
	signing, err := encodeSigningKey(newSigningKey())
	if err != nil {
		return nil, err
	}
	return ParseKeys(map[string][]byte{SigningKeyName: signing, EncryptionKeyName: random(chacha20poly1305.KeySize)})
}

func newSigningKey() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(random(ed25519.SeedSize)) }

func encodeSigningKey(key ed25519.PrivateKey) ([]byte, error) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err
}

func parseSigningKey(data map[string][]byte) (ed25519.PrivateKey, error) {
	if block, _ := pem.Decode(data[SigningKeyName]); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if key, ok := parsed.(ed25519.PrivateKey); ok {
			return key, nil
		}
	}
	return nil, fmt.Errorf("%s is not an Ed25519 private key in PKCS #8 PEM; restore it from a backup", SigningKeyName)
}

// ParseKeys reads what Data returned. Other names are ignored.
func ParseKeys(data map[string][]byte) (*Keys, error) {
	keys := &Keys{data: map[string][]byte{SigningKeyName: data[SigningKeyName], EncryptionKeyName: data[EncryptionKeyName]}}
	signing, err := parseSigningKey(data)
	if err != nil {
		return nil, err
	}
	keys.first = signing.Public().(ed25519.PublicKey)
	keys.signing.Store(&signing)
	// XChaCha's nonces are long enough to be random for any number of payloads.
	if keys.encryption, err = chacha20poly1305.NewX(data[EncryptionKeyName]); err != nil {
		return nil, fmt.Errorf("%s is not %d bytes; restore it from a backup", EncryptionKeyName, chacha20poly1305.KeySize)
	}
	sum := sha256.Sum256(append([]byte("writ.key-id:"), data[EncryptionKeyName]...))
	keys.encryptionID = "xchacha20poly1305:" + hex.EncodeToString(sum[:8])
	return keys, nil
}

// Data returns the keys as the data of a Secret.
func (k *Keys) Data() map[string][]byte { return maps.Clone(k.data) }

// Public returns the key that the ledger was made with. Ledger.PublicKeys adds those that followed it.
func (k *Keys) Public() record.PublicKeys {
	return record.PublicKeys{record.KeyID(k.First()): k.First()}
}

// Sign signs a document that is to be kept outside the ledger.
func (k *Keys) Sign(purpose record.Purpose, document any) (record.Signed, error) {
	return record.Sign(purpose, document, k.signer())
}

// Conceal makes a token that its holder can neither read nor change, and that is good for one use alone.
func (k *Keys) Conceal(plain []byte, use string) []byte { return k.encrypt(plain, "token "+use) }

// Reveal returns what Conceal was given, if the token is genuine.
func (k *Keys) Reveal(token []byte, use string) ([]byte, bool) { return k.decrypt(token, "token "+use) }

// First returns the public key that the ledger was made with.
func (k *Keys) First() ed25519.PublicKey { return k.first }

// SigningID names the key that signs now.
func (k *Keys) SigningID() string { return record.KeyID(k.signer().Public().(ed25519.PublicKey)) }

func (k *Keys) signer() ed25519.PrivateKey { return *k.signing.Load() }

// encrypt binds the ciphertext to its place, so that it cannot be moved to another.
func (k *Keys) encrypt(plain []byte, place string) []byte {
	nonce := random(k.encryption.NonceSize())
	return k.encryption.Seal(nonce, nonce, plain, []byte(place))
}

func (k *Keys) decrypt(ciphertext []byte, place string) ([]byte, bool) {
	size := k.encryption.NonceSize()
	if len(ciphertext) < size {
		return nil, false
	}
	plain, err := k.encryption.Open(nil, ciphertext[:size], ciphertext[size:], []byte(place))
	return plain, err == nil
}

func random(size int) []byte {
	bytes := make([]byte, size)
	_, _ = rand.Read(bytes) // It never returns an error.
	return bytes
}

// identify reads the ledger's id, and refuses keys other than those that it was made with, which could read and verify none of it.
func (l *Ledger) identify(tx *Tx) error {
	for _, meta := range []struct{ name, value, key string }{
		{"signing_key", record.KeyID(l.keys.First()), SigningKeyName},
		{"encryption_key", l.keys.encryptionID, EncryptionKeyName},
		{"id", rand.Text(), ""},
	} {
		var stored string
		if err := tx.exec(`INSERT INTO meta (name, value) VALUES ($1, $2) ON CONFLICT DO NOTHING`, meta.name, meta.value); err != nil {
			return err
		}
		if err := tx.get(`SELECT value FROM meta WHERE name = $1`, args{meta.name}, &stored); err != nil {
			return err
		}
		if meta.key == "" {
			l.id = stored
		} else if stored != meta.value {
			return fmt.Errorf("it was made with another %s (%s); restore the Secret that holds its keys", meta.key, stored)
		}
	}
	return nil
}
