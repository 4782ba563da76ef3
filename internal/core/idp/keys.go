package idp

import (
	"bytes"
	"crypto/rsa"
	"encoding/json"
	"fmt"

	"github.com/go-jose/go-jose/v4"

	"github.com/writ-dev/writ/internal/core/contract"
)

const (
	minRSABits = 2048
	// maxKeys bounds the work of a token that names no key.
	maxKeys = 100
)

// Algorithms lists the accepted signature algorithms. All are asymmetric, because with HMAC
// anyone who can read a Release could sign tokens.
var Algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512,
	jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// KeySet holds an issuer's public signing keys.
type KeySet []jose.JSONWebKey

func trimBOM(text []byte) []byte { return bytes.TrimPrefix(text, []byte("\ufeff")) }

// ParseKeys returns the keys that can verify a token, and what is wrong with the others.
func ParseKeys(jwks []byte) (KeySet, contract.Faults) {
	var faults contract.Faults
	var document struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if err := json.Unmarshal(trimBOM(jwks), &document); err != nil || len(document.Keys) > maxKeys {
		faults.Addf("", `must be a JSON Web Key Set, {"keys": [...]}, of at most %d keys`, maxKeys)
		return nil, faults
	}
	var keys KeySet
	for i, raw := range document.Keys {
		path := fmt.Sprintf("keys[%d]", i)
		var key jose.JSONWebKey
		err := key.UnmarshalJSON(raw)
		switch rsaKey, isRSA := key.Key.(*rsa.PublicKey); {
		case err != nil:
			faults.Addf(path, "is not a JSON Web Key: %v", err)
		case !key.IsPublic():
			faults.Addf(path, "is a private or shared key; give only the public key, and replace this one, which is now exposed")
		case isRSA && rsaKey.N.BitLen() < minRSABits:
			faults.Addf(path, "is an RSA key of %d bits; use at least %d", rsaKey.N.BitLen(), minRSABits)
		case key.Use == "" || key.Use == "sig":
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 && len(faults) == 0 {
		faults.Addf("", `holds no signing key; give the issuer's JSON Web Key Set, {"keys": [...]}`)
	}
	return keys, faults
}

// Verify returns a token's payload if one of the keys signed it.
func (keys KeySet) Verify(token *jose.JSONWebSignature) ([]byte, bool) {
	header := token.Signatures[0].Header
	for _, key := range keys {
		if agree(key.KeyID, header.KeyID) && agree(key.Algorithm, header.Algorithm) {
			if payload, err := token.Verify(key); err == nil {
				return payload, true
			}
		}
	}
	return nil, false
}

func agree(a, b string) bool { return a == "" || b == "" || a == b }
