package services_test

import (
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
)

func TestAWriteHeldBehindAnUnknownOneHasNoOutcome(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	desk.LoseRefund()
	agent := desk.Open("u1")
	agent.Look("o1")
	other := agent.Refund("o1", 300, "other", spec.Hold)
	if servicestest.WantCode(t, other, authorize.CodeOutcomeUnknown); other.Outcome != "" ||
		!strings.Contains(other.Reason.Message, "was not sent") || strings.Contains(other.Reason.Fix, "Do not retry") {
		t.Errorf("a different write has the outcome %q, and %+v", other.Outcome, other.Reason)
	}
	for _, key := range []string{"k", "new"} {
		if same := agent.Refund("o1", 1200, key, spec.Hold); same.Outcome != spec.Unknown || !strings.Contains(same.Reason.Fix, "Do not retry") {
			t.Errorf("the same write under the key %s has the outcome %q, and %+v", key, same.Outcome, same.Reason)
		}
	}
	desk.ReplayAll()
}
