package uplinkserver_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/writ-dev/writ/internal/manager/services/servicestest"
)

func TestAWriteWhoseGatewayDiedIsCountedAsUnknown(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	server, registry := desk.Uplink(), prometheus.NewRegistry()
	registry.MustRegister(server.Metrics()...)
	agent := desk.Open("u1")
	agent.Look("o1")
	must(desk.Calls.Authorize(t.Context(), desk.Gateway, agent.Request("money.refund", servicestest.RefundArgs("o1", 1200, "k"))))
	desk.Clock.Advance(5 * time.Minute)
	must(0, server.Sweep(t.Context()))

	var series []string
	for _, family := range must(registry.Gather()) {
		for _, metric := range family.GetMetric() {
			text := family.GetName()
			for _, label := range metric.GetLabel() {
				text += " " + label.GetValue()
			}
			series = append(series, fmt.Sprint(text, " ", metric.GetCounter().GetValue()))
		}
	}
	if want := "writ_outcomes_total money.refund shop unknown desk 1"; !slices.Contains(series, want) {
		t.Errorf("got %q, want %q among them", series, want)
	}
}
