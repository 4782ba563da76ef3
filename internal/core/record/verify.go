package record

import (
	"cmp"
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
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

// Next verifies that e is the next entry, and advances to it.
func (v *Verifier) Next(e Entry) error {
	return v.step(e, e.signatureProblem(v.Keys))
}

func (v *Verifier) step(e Entry, badSignature string) error {
	if problem := cmp.Or(v.positionProblem(e), badSignature); problem != "" {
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

func (v *Verifier) positionProblem(e Entry) string {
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

// signatureProblem says why e's hash or signature is wrong, or returns "".
func (e Entry) signatureProblem(keys PublicKeys) string {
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

// Stored is an entry with its stored payload.
type Stored struct {
	Entry
	// Salted is the payload with its salt in front.
	Salted []byte
	// Gone says that the entry had a payload, and has none now.
	Gone bool
}

// Walk verifies a tenant's chains one after another. It can be stored as JSON and resumed.
type Walk struct {
	Tenant string `json:"tenant"`
	// Chain and Head are the last entry verified.
	Chain string `json:"chain"`
	Head  Head   `json:"head"`
	// Unaccounted are the chain's entries whose payloads are gone, until an Erasure names them.
	Unaccounted []int64 `json:"unaccounted,omitempty"`
}

// Next verifies that the entries come next, and advances to the last one.
func (w *Walk) Next(keys PublicKeys, entries []Stored) error {
	for i, badSignature := range signatureProblems(keys, entries) {
		if err := w.step(entries[i], badSignature); err != nil {
			return err
		}
	}
	return nil
}

// signatureProblems checks signatures in parallel, because they are most of the work.
func signatureProblems(keys PublicKeys, entries []Stored) []string {
	const perWorker = 32
	found := make([]string, len(entries))
	var workers sync.WaitGroup
	for first := 0; first < len(entries); first += perWorker {
		workers.Go(func() {
			for i := first; i < min(first+perWorker, len(entries)); i++ {
				found[i] = entries[i].signatureProblem(keys)
			}
		})
	}
	workers.Wait()
	return found
}

func (w *Walk) step(e Stored, badSignature string) error {
	if e.Chain != w.Chain {
		if err := w.End(); err != nil {
			return err
		}
		w.Chain, w.Head = e.Chain, Head{}
	}
	verifier := Verifier{Tenant: w.Tenant, Chain: w.Chain, Head: w.Head}
	if err := verifier.step(e.Entry, badSignature); err != nil {
		return err
	}
	w.Head = verifier.Head
	if e.Kind == KindErasure {
		var erasure Erasure
		if err := json.Unmarshal(e.Body, &erasure); err != nil {
			return err
		}
		w.Unaccounted = slices.DeleteFunc(w.Unaccounted, func(seq int64) bool { return slices.Contains(erasure.Entries, seq) })
	}
	if e.Gone {
		w.Unaccounted = append(w.Unaccounted, e.Seq)
	}
	if e.Salted == nil {
		return nil
	}
	_, err := e.Payload(e.Salted)
	return err
}

// End checks that the current chain has no payload missing without an erasure.
func (w *Walk) End() error {
	if len(w.Unaccounted) > 0 {
		return &TamperError{Chain: w.Chain, Seq: w.Unaccounted[0], Problem: "has lost its payload, and no erasure accounts for that"}
	}
	return nil
}
