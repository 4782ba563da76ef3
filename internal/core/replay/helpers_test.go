package replay

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"iter"
	"slices"
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/core/record"
)

const (
	buyerClaims = `{"verified":true,"customer":"c1"}`
	openOrder   = `{"customer":"c1","total":9000}`
)

var signingKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

// gateAbove returns the edits that change the amount above which the desk pack's refunds need approval.
func gateAbove(amount string) []string {
	return []string{"amount}, 3000]", "amount}, " + amount + "]", "amount}, 3000]", "amount}, " + amount + "]"}
}

// fakeLedger makes calls in one run and signs them into a chain, as a manager does. It is a Source and a Recording.
type fakeLedger struct {
	t        *testing.T
	pin      *pack.Pin
	run      *Run
	now      time.Time
	head     record.Head
	entries  []record.Entry
	payloads map[int64][]byte
}

func newLedger(t *testing.T, edits ...string) *fakeLedger {
	t.Helper()
	l := &fakeLedger{t: t, pin: packtest.Pin(t, edits...), payloads: map[int64][]byte{}}
	l.now = time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC)
	var reason *spec.Reason
	if l.run, reason = Open(l.pin, caseAgent, spec.Case{User: buyer()}, l.now); reason != nil {
		t.Fatal(reason)
	}
	l.append(record.KindOpen, l.run.run, l.run.opening)
	return l
}

// refundLedger holds the opening, a look-up (entries 2 and 3), a refund of 2,000 that was paid (4 and 5),
// another look-up (6 and 7), and a refund of 4,000 that waits for approval (8).
func refundLedger(t *testing.T) *fakeLedger {
	t.Helper()
	l := newLedger(t)
	l.call("orders.get", `{"order":"o1"}`, openOrder, spec.Allow)
	l.call("money.refund", `{"order":"o1","amount":2000}`, `{}`, spec.Allow)
	l.call("orders.get", `{"order":"o2"}`, openOrder, spec.Allow)
	l.call("money.refund", `{"order":"o2","amount":4000}`, `{}`, spec.Pending)
	return l
}

const paidRefund, pendingRefund = 4, 8

func buyer() *spec.CaseUser {
	return &spec.CaseUser{ID: "u1", Scopes: []string{"refund"}, Claims: []byte(buyerClaims)}
}

func (l *fakeLedger) call(capability, args, result string, want spec.Verdict) {
	l.t.Helper()
	l.now = l.now.Add(time.Second)
	decided := l.run.Call(l.t.Context(), authorize.Call{Capability: capability, Args: []byte(args)}, l.now)
	if decided.Decision.Verdict != want {
		l.t.Fatalf("%s %s: got %s (%v), want %s", capability, args, decided.Decision.Verdict, decided.Decision.Reason, want)
	}
	if want != spec.Allow {
		l.append(record.KindDecision, authorize.Record(l.pin, decided, nil), decided.ForStorage())
		return
	}
	l.append(record.KindClaim, authorize.Record(l.pin, decided, nil), decided.ForStorage())
	settled := l.run.Settle(decided, spec.Result{Delivery: spec.Answered, Status: 200, Value: []byte(result)}, l.now)
	l.append(record.KindSettle, authorize.Record(l.pin, decided, &settled), settled)
}

func (l *fakeLedger) append(kind record.Kind, body, payload any) {
	l.t.Helper()
	salted := append(make([]byte, record.SaltSize), l.encode(payload)...)
	entry, err := record.Seal(record.Entry{
		Tenant: "default", Chain: l.run.run.ID, Kind: kind, Time: l.now,
		Body: l.encode(body), PayloadHash: record.PayloadHash(salted),
	}, l.head, signingKey)
	if err != nil {
		l.t.Fatal(err)
	}
	l.entries = append(l.entries, entry)
	l.head, l.payloads[entry.Seq] = entry.Head(), salted
}

func (l *fakeLedger) encode(value any) []byte {
	l.t.Helper()
	encoded, err := canon.Marshal(value)
	if err != nil {
		l.t.Fatal(err)
	}
	return encoded
}

func (l *fakeLedger) target(seq int64) Target {
	public := signingKey.Public().(ed25519.PublicKey)
	return Target{
		Keys: record.PublicKeys{record.KeyID(public): public}, Tenant: "default", Run: l.run.run.ID, Head: l.head,
		Seq: seq, Decision: l.entries[seq-1].RecordID(),
	}
}

func (l *fakeLedger) recordedRun() model.Run { return *l.run.run }

func (l *fakeLedger) Entries(context.Context) iter.Seq2[record.Entry, error] {
	return func(yield func(record.Entry, error) bool) {
		for _, entry := range l.entries {
			if !yield(entry, nil) {
				return
			}
		}
	}
}

func (l *fakeLedger) Payload(_ context.Context, seq int64) ([]byte, error) {
	if l.payloads[seq] == nil {
		return nil, ErrMissing
	}
	return slices.Clone(l.payloads[seq]), nil
}

func (l *fakeLedger) Pin(context.Context, string) (*pack.Pin, error) {
	if l.pin == nil {
		return nil, ErrMissing
	}
	return l.pin, nil
}

func (l *fakeLedger) Calls(context.Context) iter.Seq2[Recorded, error] {
	return func(yield func(Recorded, error) bool) {
		for _, entry := range l.entries {
			recorded := Recorded{Seq: entry.Seq, Kind: entry.Kind, Time: entry.Time}
			if salted := l.payloads[entry.Seq]; salted != nil {
				recorded.Payload = salted[record.SaltSize:]
			}
			if !yield(recorded, nil) {
				return
			}
		}
	}
}

func (l *fakeLedger) Decode(ctx context.Context, seq int64, into any) error {
	salted, err := l.Payload(ctx, seq)
	if err != nil {
		return err
	}
	return json.Unmarshal(salted[record.SaltSize:], into)
}
