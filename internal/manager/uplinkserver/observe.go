package uplinkserver

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/manager/sessions"
	"github.com/writ-dev/writ/internal/uplink"
)

// metrics have no label whose value an agent chooses.
type metrics struct {
	decisions, outcomes *prometheus.CounterVec
	requests            *prometheus.HistogramVec
}

func newMetrics() *metrics {
	return &metrics{
		decisions: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "writ_decisions_total", Help: "Calls that were judged, by verdict and the code of its reason.",
		}, []string{"namespace", "release", "verdict", "code"}),
		outcomes: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "writ_outcomes_total", Help: "Calls that were claimed and have settled, by outcome.",
		}, []string{"namespace", "release", "capability", "outcome"}),
		requests: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "writ_uplink_request_duration_seconds", Help: "Time taken over gateways' requests, their waits included.",
			Buckets: prometheus.ExponentialBuckets(0.001, 3, 11),
		}, []string{"verb", "code"}),
	}
}

// Metrics returns what the Server counts.
func (s *Server) Metrics() []prometheus.Collector {
	waiting := prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "writ_requests_waiting_for_memory", Help: "Large requests and results that are queued for the manager's memory.",
	}, func() float64 { return float64(s.services.Memory.Waiting()) })
	return []prometheus.Collector{s.metrics.decisions, s.metrics.outcomes, s.metrics.requests, waiting}
}

// Sweep settles and counts the calls whose gateways never reported.
func (s *Server) Sweep(ctx context.Context) error {
	swept, err := s.services.Outcomes.Sweep(ctx)
	for _, call := range swept {
		owner := call.Run.Owner
		s.metrics.outcomes.WithLabelValues(owner.Namespace, owner.Release, call.Capability(), string(call.Settled.Settlement.Outcome)).Inc()
	}
	return err
}

// observe times a request, in a span under the agent's. A gateway's own waiting and polling are not traced.
func (s *Server) observe(r *http.Request, verb string, gateway sessions.Gateway) (context.Context, func(error)) {
	ctx, began := r.Context(), time.Now()
	if verb != uplink.VerbHello && verb != uplink.VerbNextTask {
		ctx, _ = otel.Tracer("writ").Start(propagation.TraceContext{}.Extract(ctx, propagation.HeaderCarrier(r.Header)), "writ "+verb,
			trace.WithSpanKind(trace.SpanKindServer), trace.WithAttributes(
				attribute.String("k8s.namespace.name", gateway.Namespace), attribute.String("k8s.pod.name", gateway.Pod),
				attribute.String("writ.release", gateway.Release)))
	}
	return ctx, func(err error) {
		span, code := trace.SpanFromContext(ctx), "ok"
		if err != nil {
			code = model.CodeUnavailable
			if refused := model.AsError(err); refused != nil {
				code = refused.Code
			}
			span.SetStatus(codes.Error, code)
		}
		span.End()
		s.metrics.requests.WithLabelValues(verb, code).Observe(time.Since(began).Seconds())
	}
}

func (s *Server) authorize(ctx context.Context, gateway sessions.Gateway, request uplink.AuthorizeRequest) (uplink.Authorization, error) {
	reply, err := s.services.Calls.Authorize(ctx, gateway, request)
	if err != nil {
		return reply, err
	}
	span, verdict, code := trace.SpanFromContext(ctx), spec.Allow, ""
	if answer := reply.Answer; answer != nil {
		if verdict = answer.Verdict; answer.Reason != nil {
			code = answer.Reason.Code
		}
		span.SetAttributes(attribute.String("writ.run", answer.RunID), attribute.String("writ.decision", answer.Decision))
	} else {
		order := reply.Dispatch
		span.SetAttributes(attribute.String("writ.run", order.RunID), attribute.String("writ.capability", order.Capability))
		// A span that is not exported would be a hole in the agent's trace.
		if span.IsRecording() {
			propagation.TraceContext{}.Inject(ctx, propagation.MapCarrier(order.Headers))
		}
	}
	span.SetAttributes(attribute.String("writ.verdict", string(verdict)), attribute.String("writ.code", code))
	s.metrics.decisions.WithLabelValues(gateway.Namespace, gateway.Release, string(verdict), code).Inc()
	return reply, nil
}

func (s *Server) settle(ctx context.Context, gateway sessions.Gateway, request uplink.SettleRequest) (*uplink.Answer, error) {
	answer, err := s.services.Calls.Settle(ctx, gateway, request)
	if err == nil {
		trace.SpanFromContext(ctx).SetAttributes(
			attribute.String("writ.decision", answer.Decision), attribute.String("writ.outcome", string(answer.Outcome)))
		s.metrics.outcomes.WithLabelValues(gateway.Namespace, gateway.Release, answer.Capability, string(answer.Outcome)).Inc()
	}
	return answer, err
}
