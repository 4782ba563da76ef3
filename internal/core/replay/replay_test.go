package replay

import (
	"context"
	"encoding/json"
	"reflect"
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
		judgement := new(World).Join(pin, run, opening).Call(ctx, authorize.Call{Capability: "orders.get", Args: []byte(`{"order":"o1"}`)}, now)
		if judgement.Decision.Verdict != want {
			t.Fatalf("got %s (%v), want %s", judgement.Decision.Verdict, judgement.Decision.Reason, want)
		}
		if recorded, replayed := authorize.Record(pin, judgement, nil), redecide(t.Context(), pin, judgement, nil); !reflect.DeepEqual(recorded, replayed) {
			t.Errorf("recorded %s, and replayed %s", recorded.Outputs, replayed.Outputs)
		}
	}
}
