package console

import (
	"bytes"
	"net/http"
	"testing"

	"github.com/writ-dev/writ/test/harness"
)

func TestAReleaseNamesTheControlThatItLacks(t *testing.T) {
	t.Parallel()
	// With no sensitive data, the core profile asks only for what the example has.
	f, b := newFixture(t, "profile", 1, func(r *harness.Refund) {
		r.Pack.Spec.Profiles = []string{"contextos.core@1"}
		r.Pack.Spec.Document = bytes.ReplaceAll(r.Pack.Spec.Document, []byte("CONFIDENTIAL"), []byte("INTERNAL"))
		for _, capability := range r.Capabilities {
			capability.Spec.Risk.DataScope = "INTERNAL"
		}
	}), newBrowser(t)
	page := f.url("releases/refunds")
	b.signIn("auditor", page).want(http.StatusOK, "Profiles contextos.core@1").wantNo("#unmet")
	_, err := f.Admin.Kubectl(t.Context(), "delete", "approvalgate", f.Gate.Name)
	must(t, err)
	b.await(page, "Refusing calls")
	b.look("release-unmet", "can make no calls", "needs approval.bound@1")
}
