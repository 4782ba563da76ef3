package idp_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rsa"
	"encoding/json"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/idp"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newKey(seed byte) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))
}

func jwks(keys ...jose.JSONWebKey) string {
	return string(must(json.Marshal(jose.JSONWebKeySet{Keys: keys})))
}

func TestCheck(t *testing.T) {
	t.Parallel()
	public := jose.JSONWebKey{Key: newKey(1).Public()}
	shortRSA := &rsa.PublicKey{N: new(big.Int).Lsh(big.NewInt(1), 1023), E: 65537}
	for name, test := range map[string]struct{ issuer, jwks, caBundle, want string }{
		"https":                    {issuer: "https://id.example"},
		"http on loopback":         {issuer: "http://127.0.0.1:8080"},
		"any issuer with its keys": {issuer: "shop", jwks: jwks(public)},
		"a byte order mark":        {issuer: "shop", jwks: "\ufeff" + jwks(public)},
		"no issuer":                {want: "issuer: is required"},
		"http elsewhere":           {issuer: "http://id.example", want: "issuer: must be an https URL"},
		"a user name":              {issuer: "https://me@id.example", want: "issuer: must be an https URL"},
		"a query":                  {issuer: "https://id.example?a", want: "issuer: must have no query"},
		"a bundle that is not PEM": {issuer: "https://id.example", caBundle: "LS0t", want: "caBundle: holds no PEM"},
		"keys that are not JSON":   {issuer: "shop", jwks: "keys", want: "jwks: must be a JSON Web Key Set"},
		"too many keys":            {issuer: "shop", jwks: jwks(slices.Repeat([]jose.JSONWebKey{public}, 101)...), want: "at most 100 keys"},
		"a private key":            {issuer: "shop", jwks: jwks(public, jose.JSONWebKey{Key: newKey(1)}), want: "jwks.keys[1]: is a private"},
		"a shared key":             {issuer: "shop", jwks: jwks(jose.JSONWebKey{Key: []byte("secret")}), want: "is a private or shared key"},
		"a short RSA key":          {issuer: "shop", jwks: jwks(jose.JSONWebKey{Key: shortRSA}), want: "RSA key of 1024 bits"},
		"only an encryption key":   {issuer: "shop", jwks: jwks(jose.JSONWebKey{Key: public.Key, Use: "enc"}), want: "holds no signing key"},
	} {
		faults := idp.Check(spec.Identity{Issuer: test.issuer, Audience: "desk", JWKS: test.jwks, CABundle: test.caBundle})
		if len(faults) != min(len(test.want), 1) || (test.want != "" && !strings.Contains(faults[0].String(), test.want)) {
			t.Errorf("%s: got %v, want %q", name, faults, test.want)
		}
	}
}

func TestVerify(t *testing.T) {
	t.Parallel()
	signer := must(jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: jose.JSONWebKey{Key: newKey(1), KeyID: "a"}}, nil))
	token := must(jose.ParseSignedCompact(must(must(signer.Sign([]byte("claims"))).CompactSerialize()), idp.Algorithms))
	right, wrong := newKey(1).Public(), newKey(2).Public()
	for name, test := range map[string]struct {
		keys idp.KeySet
		want bool
	}{
		"the key that it names":  {idp.KeySet{{Key: right, KeyID: "a"}}, true},
		"a later key with no id": {idp.KeySet{{Key: wrong}, {Key: right}}, true},
		"another key of that id": {idp.KeySet{{Key: wrong, KeyID: "a"}}, false},
		"another id":             {idp.KeySet{{Key: right, KeyID: "b"}}, false},
		"another algorithm":      {idp.KeySet{{Key: right, Algorithm: "ES256"}}, false},
	} {
		if payload, ok := test.keys.Verify(token); ok != test.want || ok != (string(payload) == "claims") {
			t.Errorf("%s: got %q, %t", name, payload, ok)
		}
	}
}
