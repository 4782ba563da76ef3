package replay

import (
	"slices"
	"testing"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
)

func TestACandidateIsComparedWithTheServingPin(t *testing.T) {
	t.Parallel()
	const gated = "needs FINANCE (finance)"
	for name, c := range map[string]struct {
		edits   []string
		prepare func(*fakeLedger, *Comparer, *Span)
		summary string
		pattern Pattern
	}{
		"the same": {summary: "4 calls are decided as before"},
		"looser": {
			edits: gateAbove("5000"), summary: "of 4 calls, 1 loosened, 0 tightened and 0 missing",
			pattern: Pattern{Loosened, "money.refund", gated, "allowed", "LARGE", "its result, since it was never sent"},
		},
		"stricter": {
			edits: gateAbove("1000"), summary: "of 4 calls, 0 loosened, 1 tightened and 0 missing",
			pattern: Pattern{Kind: Tightened, Capability: "money.refund", Before: "allowed", After: gated, Rule: "LARGE"},
		},
		"another approver": {
			edits:   []string{"required_approver_role: finance", "required_approver_role: clerk"},
			summary: "of 4 calls, 1 loosened, 0 tightened and 0 missing",
			pattern: Pattern{Loosened, "money.refund", gated, "needs FINANCE (clerk)", "LARGE", "its result, since it was never sent"},
		},
		"looser, as a correction asks": {
			edits: gateAbove("5000"), summary: "3 calls are decided as before, besides 1 loosened as corrected",
			prepare: func(l *fakeLedger, c *Comparer, _ *Span) {
				c.Excused = map[string]bool{authorize.DecisionID(l.run.run.ID, pendingRefund): true}
			},
		},
		"stricter than another Release": {
			edits: gateAbove("1000"), summary: "4 calls are decided as before",
			prepare: func(_ *fakeLedger, c *Comparer, _ *Span) { c.Foreign = true },
		},
		"evidence from before the span": {
			summary: "1 calls are decided as before",
			prepare: func(_ *fakeLedger, _ *Comparer, span *Span) { *span = Span{paidRefund, paidRefund} },
		},
		"an erased result": {
			summary: "of 4 calls, 0 loosened, 0 tightened and 1 missing",
			prepare: func(l *fakeLedger, _ *Comparer, _ *Span) { delete(l.payloads, 7) },
			pattern: Pattern{Kind: Missing, Capability: "money.refund", Lacks: "a payload of its run, which was erased"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := refundLedger(t)
			comparer, span := Comparer{Serving: l.pin, Candidate: packtest.Pin(t, c.edits...)}, Span{1, l.head.Seq}
			if c.prepare != nil {
				c.prepare(l, &comparer, &span)
			}
			if err := comparer.Run(t.Context(), l.recordedRun(), l.pin, span, l); err != nil {
				t.Fatal(err)
			}
			var want []Group
			if c.pattern.Kind != "" {
				want = []Group{{c.pattern, 1}}
			}
			if got := comparer.Comparison; got.Summary() != c.summary || !slices.Equal(got.Groups, want) {
				t.Errorf("got %q with %#v, want %q with %#v", got.Summary(), got.Groups, c.summary, want)
			}
		})
	}
}

func TestEditsNameListItemsByTheirIDs(t *testing.T) {
	t.Parallel()
	got := Edits(packtest.Pin(t), packtest.Pin(t, "ttl_seconds: 600", "ttl_seconds: 60"))
	want := []Difference{{Path: "document.policy_layer.approval_gates.FINANCE.ttl_seconds", Recorded: "600", Replayed: "60"}}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
