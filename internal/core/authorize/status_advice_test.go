package authorize_test

import (
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
)

func TestAdviceSuggestsTheSameCallOnlyWhereThatCanHelp(t *testing.T) {
	const stored = "as stored"
	for status, want := range map[int]string{
		301: "redirect", 401: "credential", 404: "correct the call", 422: "correct the call", 429: "wait", 408: stored, 503: stored,
	} {
		var settled authorize.SettlementPayload
		settled.Result.Status, settled.Settlement.Reason, settled.Settlement.Outcome = status, &spec.Reason{Fix: stored}, spec.NotApplied
		if got := settled.Advice(true).Fix; !strings.Contains(got, want) {
			t.Errorf("after %d, the advice is %q", status, got)
		}
		if settled.Settlement.Outcome = spec.Unknown; settled.Advice(true).Fix != stored {
			t.Errorf("after %d, a write that may have happened gets other advice", status)
		}
	}
}
