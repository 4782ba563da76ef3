package manager

import (
	"context"
	"os"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/sdk/trace"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/writ-dev/writ/internal/manager/chain/checkpoint"
	"github.com/writ-dev/writ/internal/manager/uplinkserver"
	"github.com/writ-dev/writ/internal/version"
)

// startTracing exports spans as OpenTelemetry's own variables say, if they name an endpoint.
func startTracing(ctx context.Context) (flush func(context.Context) error, err error) {
	if os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT") == "" && os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") == "" {
		return func(context.Context) error { return nil }, nil
	}
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, err
	}
	self, err := resource.New(ctx, resource.WithAttributes(
		attribute.String("service.name", "writ-manager"), attribute.String("service.version", version.String())), resource.WithFromEnv())
	if err != nil {
		return nil, err
	}
	provider := trace.NewTracerProvider(trace.WithBatcher(exporter), trace.WithResource(self))
	otel.SetTracerProvider(provider)
	return provider.Shutdown, nil
}

func registerMetrics(uplink *uplinkserver.Server, guard *checkpoint.Guard) {
	metrics.Registry.MustRegister(uplink.Metrics()...)
	metrics.Registry.MustRegister(
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "writ_build_info", Help: "The manager's version.", ConstLabels: prometheus.Labels{"version": version.String()},
		}, func() float64 { return 1 }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "writ_ledger_behind", Help: "1 while the ledger is behind its checkpoint, and every call is held.",
		}, func() float64 { return float64(min(len(guard.Gap()), 1)) }))
}
