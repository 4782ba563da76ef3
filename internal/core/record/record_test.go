package record_test

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/writ-dev/writ/internal/core/record"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func key(seed byte) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))
}

func seal(head record.Head, signer ed25519.PrivateKey) record.Entry {
	entry, _ := record.Seal(record.Entry{
		Tenant: "t", Chain: "run-1", TraceID: "trace", Kind: record.KindClaim, Time: time.Unix(head.Seq, 0),
		Body: fmt.Appendf(nil, `{"n":%d}`, head.Seq), PayloadHash: "sha256:00",
	}, head, signer)
	return entry
}

func verify(chain []record.Entry, head record.Head) error {
	public := key(1).Public().(ed25519.PublicKey)
	verifier := record.Verifier{Keys: record.PublicKeys{record.KeyID(public): public}, Tenant: "t", Chain: "run-1"}
	for _, entry := range chain {
		if err := verifier.Next(entry); err != nil {
			return err
		}
	}
	return verifier.End(head)
}

func TestAnyChangeToAChainIsDetected(t *testing.T) {
	var genuine []record.Entry
	var head record.Head
	for range 5 {
		genuine = append(genuine, seal(head, key(1)))
		head = genuine[len(genuine)-1].Head()
	}
	if err := verify(genuine, head); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		chain, end := slices.Clone(genuine), head
		i := rapid.IntRange(0, len(chain)-1).Draw(t, "entry")
		e := &chain[i]
		edits := []func(){
			func() { e.Body = []byte(`{"n":-1}`) },
			func() { e.Time = e.Time.Add(time.Microsecond) },
			func() { e.Kind = record.KindSettle },
			func() { e.PayloadHash = "" },
			func() { e.TraceID = "other" },
			func() { e.Tenant = "other" },
			func() { e.Format++ },
			func() { e.Signature = chain[(i+1)%5].Signature },
			func() { chain[i], chain[(i+1)%5] = chain[(i+1)%5], chain[i] },
			func() { chain = slices.Delete(chain, i, i+1) },
			func() { chain = chain[:i] },
			func() { chain = append(chain, seal(head, key(2))); end = chain[5].Head() },
		}
		edits[rapid.IntRange(0, len(edits)-1).Draw(t, "edit")]()
		if _, detected := errors.AsType[*record.TamperError](verify(chain, end)); !detected {
			t.Fatal("the change went unnoticed")
		}
	})
}

func TestAPayloadMustBeTheOneSigned(t *testing.T) {
	salted := append(make([]byte, record.SaltSize), "secret"...)
	entry := record.Entry{PayloadHash: record.PayloadHash(salted)}
	if payload, err := entry.Payload(salted); string(payload) != "secret" || err != nil {
		t.Errorf("got %q, %v", payload, err)
	}
	if _, err := entry.Payload(append(salted, '!')); err == nil {
		t.Error("another payload passed")
	}
}
