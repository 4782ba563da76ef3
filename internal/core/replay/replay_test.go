package replay

import (
	"bytes"
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
)

func TestACallThatAStallCutShortReplaysEqual(t *testing.T) {
	pin, now := packtest.Pin(t), time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC)
	user := &spec.User{ID: "u1", Claims: map[string]json.RawMessage{"verified": []byte(`true`), "customer": []byte(`"c1"`)}}
	run, opening, _, reason := authorize.Open(pin, model.Run{ID: "run-1", OpenedAt: now}, user, authorize.Proposal{})
	if reason != nil {
		t.Fatal(reason)
	}
	stalled, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	for ctx, want := range map[context.Context]spec.Verdict{stalled: spec.Fail, t.Context(): spec.Allow} {
		decided := new(World).Join(pin, run, opening).Call(ctx, authorize.Call{Capability: "orders.get", Args: []byte(`{"order":"o1"}`)}, now)
		if decided.Decision.Verdict != want {
			t.Fatalf("got %s (%v), want %s", decided.Decision.Verdict, decided.Decision.Reason, want)
		}
		if recorded, replayed := authorize.Record(pin, decided, nil), redecide(t.Context(), pin, decided, nil); !reflect.DeepEqual(recorded, replayed) {
			t.Errorf("recorded %s, and replayed %s", recorded.Outputs, replayed.Outputs)
		}
	}
}

func TestATimeoutStoredByAnEarlierReleaseIsRecognized(t *testing.T) {
	const prefix = `{"reason":{"code":"policy_eval_error","rule":"rego","message":"The policy could not be evaluated: `
	for message, want := range map[string]bool{
		"the Rego modules did not finish in time: context deadline exceeded.": true,
		"divide by zero.": false,
	} {
		var decision authorize.Decision
		if err := json.Unmarshal([]byte(prefix+message+`"}}`), &decision); err != nil {
			t.Fatal(err)
		}
		if decision.TimedOut() != want {
			t.Errorf("%s: TimedOut is %t", message, !want)
		}
	}
}

func TestEveryRecordOfARunReplaysEqual(t *testing.T) {
	t.Parallel()
	l := refundLedger(t)
	var replayed []int64
	for report, err := range Records(t.Context(), l, l.target(1)) {
		if err != nil || report.Status != Equal || report.Packet.LatestResult.Status != "replay_equal" {
			t.Fatalf("got %+v, %v", report, err)
		}
		replayed = append(replayed, report.Seq)
	}
	if want := []int64{2, 3, 4, 5, 6, 7, 8}; !slices.Equal(replayed, want) {
		t.Errorf("replayed the entries %v, want %v", replayed, want)
	}
}

func TestReplayFindsWhatWasChangedOrLost(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		damage func(*fakeLedger, *Target)
		want   Status
	}{
		"nothing": {func(*fakeLedger, *Target) {}, Equal},
		"an edited body": {func(l *fakeLedger, _ *Target) {
			l.entries[1].Body = bytes.ReplaceAll(l.entries[1].Body, []byte("o1"), []byte("o9"))
		}, TamperDetected},
		"edited evidence": {func(l *fakeLedger, _ *Target) {
			l.payloads[3] = bytes.ReplaceAll(l.payloads[3], []byte("9000"), []byte("9999"))
		}, TamperDetected},
		"a removed entry":      {func(l *fakeLedger, _ *Target) { l.entries = slices.Delete(l.entries, 1, 2) }, TamperDetected},
		"a shortened chain":    {func(l *fakeLedger, _ *Target) { l.entries = l.entries[:7] }, TamperDetected},
		"an untrusted key":     {func(_ *fakeLedger, target *Target) { target.Keys = nil }, TamperDetected},
		"another entry's id":   {func(_ *fakeLedger, target *Target) { target.Seq = pendingRefund }, TamperDetected},
		"an erased call":       {func(l *fakeLedger, _ *Target) { delete(l.payloads, paidRefund) }, Incomplete},
		"erased evidence":      {func(l *fakeLedger, _ *Target) { delete(l.payloads, 3) }, Incomplete},
		"an erased later call": {func(l *fakeLedger, _ *Target) { delete(l.payloads, pendingRefund) }, Equal},
		"a lost pin":           {func(l *fakeLedger, _ *Target) { l.pin = nil }, Incomplete},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := refundLedger(t)
			target := l.target(paidRefund)
			c.damage(l, &target)
			report, err := Decision(t.Context(), l, target)
			if err != nil || report.Status != c.want || (report.Problem == "") != (c.want == Equal) {
				t.Errorf("got %+v, %v; want %s", report, err, c.want)
			}
		})
	}
}

func TestReplayUnderOtherRulesShowsTheDifference(t *testing.T) {
	t.Parallel()
	l := refundLedger(t)
	l.pin = packtest.Pin(t, "max: 50000", "max: 1000")
	report, err := Decision(t.Context(), l, l.target(paidRefund))
	want := Difference{Path: "outputs.verdict", Recorded: `"allow"`, Replayed: `"refuse"`}
	if err != nil || report.Status != Mismatch || !slices.Contains(report.Differences, want) {
		t.Errorf("got %+v, %v; want a mismatch with %+v", report, err, want)
	}
}
