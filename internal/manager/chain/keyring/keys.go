// Package keyring holds the keys that sign the ledger's entries and encrypt its payloads, and rotates them.
package keyring

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"maps"
	"strings"
	"sync/atomic"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/writ-dev/writ/internal/core/record"
)

// The names of the keys in the Secret that holds them.
const (
	SigningKeyName    = "signing.key"
	EncryptionKeyName = "encryption.key"
)

// Keys are a ledger's secret keys. They implement store.Sealer.
type Keys struct {
	// Later finds the encryption keys that have followed the first. It may be nil, and is set before the keys are used.
	Later Source

	data  map[string][]byte
	first ed25519.PublicKey
	// signing starts as the private half of first. Ring.Use replaces it.
	signing atomic.Pointer[ed25519.PrivateKey]
	// decrypting has the oldest first, and only grows. encrypting starts as its first. Ring.EncryptWithNewest replaces it.
	decrypting atomic.Pointer[[]*encryptionKey]
	encrypting atomic.Pointer[encryptionKey]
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
	encryption, err := parseEncryptionKey(data)
	if err != nil {
		return nil, err
	}
	keys.decrypting.Store(&[]*encryptionKey{encryption})
	keys.encrypting.Store(encryption)
	return keys, nil
}

// Data returns the first keys as the data of a Secret.
func (k *Keys) Data() map[string][]byte { return maps.Clone(k.data) }

// First returns the public key that the ledger was made with.
func (k *Keys) First() ed25519.PublicKey { return k.first }

// Public returns First as a set. Ring.PublicKeys adds the keys that followed it.
func (k *Keys) Public() record.PublicKeys { return record.PublicKeys{record.KeyID(k.first): k.first} }

// SigningID names the key that signs now.
func (k *Keys) SigningID() string { return record.KeyID(k.signing.Load().Public().(ed25519.PublicKey)) }

// Seal signs an entry as the one that follows head.
func (k *Keys) Seal(entry record.Entry, head record.Head) (record.Entry, error) {
	return record.Seal(entry, head, *k.signing.Load())
}

// Sign signs a document that is kept outside the ledger.
func (k *Keys) Sign(purpose record.Purpose, document any) (record.Signed, error) {
	return record.Sign(purpose, document, *k.signing.Load())
}

// Alias is a keyed digest of a name, whatever its case. Without the keys, nobody can test a guess against it.
// It keeps to the first encryption key, since stored digests could not be made again: their names are gone.
func (k *Keys) Alias(tenant, name string) string {
	return hex.EncodeToString(k.mac("writ.alias.v1 " + tenant + " " + strings.ToLower(name)))
}

// Salt returns the salt for a digest of a call's arguments, given that digest without one. Like Alias, it keeps to the first key.
func (k *Keys) Salt(tenant, digest string) string {
	const size = 15
	return base64.StdEncoding.EncodeToString(k.mac("writ.salt.v1 " + tenant + " " + digest)[:size])
}

func (k *Keys) mac(text string) []byte {
	mac := hmac.New(sha256.New, k.data[EncryptionKeyName])
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

// Hash is a keyed hash of a name, which nobody without the keys can predict. It outlasts a rotation of the signing key.
func (k *Keys) Hash(name string) uint64 {
	return binary.BigEndian.Uint64(k.mac("writ.hash.v1 " + name))
}

func random(size int) []byte {
	bytes := make([]byte, size)
	_, _ = rand.Read(bytes) // It never returns an error.
	return bytes
}
