package record

import (
	"crypto/ed25519"
	"maps"
	"slices"
)

// Endorsement joins a signing key to the one before it. Both sign it, so whoever trusts either can trust the other.
type Endorsement struct {
	Previous   []byte `json:"previous"`
	Next       []byte `json:"next"`
	ByPrevious []byte `json:"by_previous"`
	ByNext     []byte `json:"by_next"`
}

// Endorse has one key hand over to another.
func Endorse(previous, next ed25519.PrivateKey) Endorsement {
	e := Endorsement{Previous: previous.Public().(ed25519.PublicKey), Next: next.Public().(ed25519.PublicKey)}
	e.ByPrevious, e.ByNext = ed25519.Sign(previous, e.text()), ed25519.Sign(next, e.text())
	return e
}

func (e Endorsement) text() []byte { return forEndorsement.text(slices.Concat(e.Previous, e.Next)) }

func (e Endorsement) genuine() bool {
	return len(e.Previous) == ed25519.PublicKeySize && len(e.Next) == ed25519.PublicKeySize &&
		ed25519.Verify(e.Previous, e.text(), e.ByPrevious) && ed25519.Verify(e.Next, e.text(), e.ByNext)
}

// With returns the keys, and all that genuine endorsements join to them.
func (keys PublicKeys) With(endorsements []Endorsement) PublicKeys {
	trusted := maps.Clone(keys)
	has := func(key ed25519.PublicKey) bool { return key.Equal(trusted[KeyID(key)]) }
	for known := -1; known != len(trusted); {
		known = len(trusted)
		for _, e := range endorsements {
			if has(e.Previous) != has(e.Next) && e.genuine() {
				trusted[KeyID(e.Previous)], trusted[KeyID(e.Next)] = e.Previous, e.Next
			}
		}
	}
	return trusted
}
