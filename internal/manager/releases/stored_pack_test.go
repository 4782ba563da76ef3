package releases_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
)

func TestAPublishedPackWithAnUnknownKeyServesButANewOneMayNot(t *testing.T) {
	t.Parallel()
	misspelt := []string{
		"decision_binding: refund", "decision_bindng: refund",
		// The schema must have the fields that rules read, so that the key is the pack's only fault.
		"properties: {total: {type: number}}", "properties: {total: {type: number}, risk: {}, frozen: {}}",
	}
	r := newRelease(t, spec.Gates{}, misspelt...)
	r.wantServing("desk@1.0.0")
	r.traffic("o1")
	if problems := r.preview(spec.ReplayGate{}, misspelt...).Problems; len(problems) > 0 {
		t.Errorf("the serving pack has the problems %q", problems)
	}
	problems := r.preview(spec.ReplayGate{}, slices.Concat(misspelt, []string{"pack_version: 1.0.0", "pack_version: 1.1.0"})...).Problems
	if len(problems) != 1 || !strings.Contains(problems[0], `did you mean "decision_binding"?`) {
		t.Errorf("a new version has the problems %q", problems)
	}
}
