package runs_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/writ-dev/writ/internal/runs/runstest"
)

func TestAWriteWhoseGatewayDiedIsCountedAsUnknown(t *testing.T) {
	desk := runstest.New(t)
	registry := prometheus.NewRegistry()
	registry.MustRegister(desk.Service.Metrics()...)
	agent := desk.Open("u1")
	agent.Look("o1")
	must(desk.Service.Authorize(t.Context(), desk.Gateway, agent.Request("money.refund", runstest.RefundArgs("o1", 1200, "k"))))
	desk.Clock.Advance(5 * time.Minute)
	must(0, desk.Service.Sweep(t.Context()))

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
