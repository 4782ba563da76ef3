package releases_test

import (
	"slices"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/core/replay"
)

func TestAWriteThatWaitedOnAnUnblockedReadIsMissing(t *testing.T) {
	t.Parallel()
	r := newRelease(t, spec.Gates{Approval: "signoff"}, "capability: get, allow: true", "capability: get, allow: true, arg_constraints: {order: {pattern: ^o}}")
	agent := r.Open("u1")
	agent.Call("orders.get", `{"order":"x1"}`, `{}`, spec.Refuse)
	waited := agent.Refund("x1", 100, "a", spec.Refuse)
	// The read would change neither of these.
	agent.Refund("x2", 100, "b", spec.Refuse)
	agent.Refund("x1", 99999, "c", spec.Refuse)

	r.propose()
	shown, _, err := r.Shown(t.Context(), r.key, r.state.Evaluation.Request.ID)
	must(0, err)
	for name, found := range map[string]*replay.Comparison{"diff": r.preview(spec.ReplayGate{}).Findings.Replay, "the sign-off": shown.Findings.Replay} {
		if found.Loosened != 1 || found.Missing != 1 || !slices.ContainsFunc(found.Examples, func(change replay.Change) bool {
			return change.Kind == replay.Missing && change.Decision == waited.Decision && change.Lacks == "the result of orders.get, which was never sent"
		}) {
			t.Errorf("%s shows %+v", name, found)
		}
	}
	r.wantGate(promotion.ReplayGate, promotion.GateFailed, "1 missing")

	if found := r.preview(spec.ReplayGate{MaxCalls: 3}).Findings.Replay; found.Loosened != 0 || found.Missing != 1 {
		t.Errorf("with the read before the sample, diff shows %+v", found)
	}
}
