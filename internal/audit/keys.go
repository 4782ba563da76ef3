package audit

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"maps"
	"slices"

	"github.com/writ-dev/writ/internal/core/record"
)

const publicKeyBlock = "PUBLIC KEY"

// EncodeKeys returns keys as PEM, each after a line with its id.
func EncodeKeys(keys record.PublicKeys) []byte {
	var text []byte
	for _, id := range slices.Sorted(maps.Keys(keys)) {
		der, _ := x509.MarshalPKIXPublicKey(keys[id]) // It fails only for other types of key.
		text = slices.Concat(text, []byte(id+"\n"), pem.EncodeToMemory(&pem.Block{Type: publicKeyBlock, Bytes: der}))
	}
	return text
}

// ParseKeys reads one or more Ed25519 public keys in PEM.
func ParseKeys(text []byte) (record.PublicKeys, error) {
	keys := record.PublicKeys{}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		parsed, _ := x509.ParsePKIXPublicKey(block.Bytes)
		key, ok := parsed.(ed25519.PublicKey)
		if !ok {
			return nil, errors.New("it holds something other than an Ed25519 public key; use what kubectl writ keys prints")
		}
		keys[record.KeyID(key)] = key
	}
	if len(keys) == 0 {
		return nil, errors.New("it holds no key in PEM; use what kubectl writ keys prints")
	}
	return keys, nil
}
