package record

import (
	"cmp"
	"crypto/ed25519"
	"fmt"
)

// PublicKeys are the keys that a verifier trusts, by KeyID.
type PublicKeys map[string]ed25519.PublicKey

// TamperError says that what is stored is not what was signed.
type TamperError struct {
	// Chain is empty for something outside the chains, such as a pin.
	Chain   string
	Seq     int64
	Problem string
}

func (e *TamperError) Error() string {
	if e.Chain == "" {
		return e.Problem
	}
	return fmt.Sprintf("entry %d of %s %s", e.Seq, e.Chain, e.Problem)
}

// Verifier checks one chain an entry at a time, so a chain need not fit in memory.
type Verifier struct {
	Keys   PublicKeys
	Tenant string
	Chain  string
	// Head is the last entry verified.
	Head Head
}

// Next checks that e is the genuine next entry, and moves on to it.
func (v *Verifier) Next(e Entry) error {
	return v.step(e, e.forgery(v.Keys))
}

func (v *Verifier) step(e Entry, forgery string) error {
	if problem := cmp.Or(v.misplacement(e), forgery); problem != "" {
		return &TamperError{Chain: v.Chain, Seq: v.Head.Seq + 1, Problem: problem}
	}
	v.Head = e.Head()
	return nil
}

// End checks that the entries verified reach the head that was expected.
func (v *Verifier) End(want Head) error {
	if v.Head != want {
		return &TamperError{Chain: v.Chain, Seq: want.Seq, Problem: fmt.Sprintf(
			"should end the chain, which ends at another entry %d", v.Head.Seq)}
	}
	return nil
}

func (v *Verifier) misplacement(e Entry) string {
	switch {
	case e.Tenant != v.Tenant || e.Chain != v.Chain:
		return "belongs to another chain"
	case e.Seq != v.Head.Seq+1:
		return "is missing or out of order"
	case e.Prev != v.Head.Hash:
		return "does not follow the entry before it"
	}
	return ""
}

// forgery says why e is not what one of the keys signed, or returns "".
func (e Entry) forgery(keys PublicKeys) string {
	key, trusted := keys[e.KeyID]
	hash, err := e.digest()
	switch {
	case err != nil || hash != e.Hash:
		return "does not match its hash"
	case !trusted:
		return "is signed by a key that is not trusted"
	case !ed25519.Verify(key, []byte(e.Hash), e.Signature):
		return "has a bad signature"
	}
	return ""
}

// Payload checks a salted payload against its entry, and returns it without the salt.
func (e Entry) Payload(salted []byte) ([]byte, error) {
	if len(salted) < SaltSize || PayloadHash(salted) != e.PayloadHash {
		return nil, &TamperError{Chain: e.Chain, Seq: e.Seq, Problem: "has another payload than the one signed"}
	}
	return salted[SaltSize:], nil
}
