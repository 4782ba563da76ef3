package integration

import (
	"testing"

	"github.com/writ-dev/writ/api/spec"
	writv1 "github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/test/harness"
)

// writ runs a verb of the plugin as the admin, and logs what a person would see.
func (f fixture) writ(args ...string) string {
	f.t.Helper()
	out := f.kubectl(f.Admin, append([]string{"writ"}, args...)...)
	f.t.Logf("kubectl writ %s\n%s", args, out)
	return out
}

func (f fixture) wantVerbRefused(words string, args ...string) {
	f.t.Helper()
	_, err := f.Admin.Kubectl(f.t.Context(), append([]string{"writ"}, args...)...)
	wantError(f.t, err, words)
}

func TestScoresPassAFirstPinAndAnOverrideAFailedOne(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.Release.Spec.Gates.Scorecard = &spec.ScorecardGate{}
	must(t, f.tryApply(f.Objects...))
	f.awaitReason(writv1.ReasonGatesPending)
	wantText(t, f.writ("status", "refunds"), "scorecard", "inconclusive")
	f.writ("score", "refunds", firstPack, "--intent=support.refund", "policy=1", "safety=1", "utility=0.9")
	f.awaitReason(writv1.ReasonServing)

	pin := f.publish(f.looserPack("1.1.0"))
	f.writ("propose", "refunds", string(pin.Pack))
	f.wantVerbRefused("fails", "status", "refunds", "--wait", "--timeout="+harness.Timeout.String())
	f.wantVerbRefused("reason", "promote", "refunds", "--override")
	f.writ("promote", "refunds", "--override", "--reason=finance agreed")
	f.awaitRelease("the overridden pin to serve", func(live *writv1.Release) bool { return live.Status.Serving.Pack == pin.Pack })
	wantText(t, f.writ("history", "refunds"), "overridden", "finance agreed")
}
