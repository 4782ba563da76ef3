package runs

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/writ-dev/writ/api/spec"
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
			Name: "writ_uplink_request_duration_seconds", Help: "Time taken over gateways' requests, waits for approvers included.",
			Buckets: prometheus.ExponentialBuckets(0.001, 3, 11),
		}, []string{"verb", "code"}),
	}
}

// Metrics returns what the Service counts.
func (s *Service) Metrics() []prometheus.Collector {
	waiting := prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "writ_requests_waiting_for_memory", Help: "Large requests and results that are queued for the manager's memory.",
	}, func() float64 { return float64(s.ledger.Memory().Waiting()) })
	return []prometheus.Collector{s.metrics.decisions, s.metrics.outcomes, s.metrics.requests, waiting}
}

// countOverdue counts a call that was settled because its gateway never reported.
func (m *metrics) countOverdue(account *CallDetails) {
	owner, capability := account.Run.Owner, account.Decided.Request.Call.Capability
	m.outcomes.WithLabelValues(owner.Namespace, owner.Release, capability, string(account.Settled.Settlement.Outcome)).Inc()
}

// observe times a request, in a span under the agent's. A gateway's own polling is not traced.
func (s *Service) observe(r *http.Request, verb string, gateway Gateway) (context.Context, func(error)) {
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
			code = uplink.CodeUnavailable
			if refused, ok := errors.AsType[*uplink.Error](err); ok {
				code = refused.Code
			}
			span.SetStatus(codes.Error, code)
		}
		span.End()
		s.metrics.requests.WithLabelValues(verb, code).Observe(time.Since(began).Seconds())
	}
}

func (s *Service) observedAuthorize(ctx context.Context, gateway Gateway, request uplink.AuthorizeRequest) (uplink.Authorization, error) {
	reply, err := s.Authorize(ctx, gateway, request)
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
		span.SetAttributes(attribute.String("writ.run", reply.Dispatch.RunID), attribute.String("writ.capability", reply.Dispatch.Capability))
		// A span that is not exported would be a hole in the agent's trace.
		if span.IsRecording() {
			propagation.TraceContext{}.Inject(ctx, propagation.MapCarrier(reply.Dispatch.Headers))
		}
	}
	span.SetAttributes(attribute.String("writ.verdict", string(verdict)), attribute.String("writ.code", code))
	s.metrics.decisions.WithLabelValues(gateway.Namespace, gateway.Release, string(verdict), code).Inc()
	return reply, nil
}

func (s *Service) observedSettle(ctx context.Context, gateway Gateway, request uplink.SettleRequest) (*uplink.Answer, error) {
	answer, err := s.Settle(ctx, gateway, request)
	if err == nil {
		trace.SpanFromContext(ctx).SetAttributes(attribute.String("writ.decision", answer.Decision), attribute.String("writ.outcome", string(answer.Outcome)))
		s.metrics.outcomes.WithLabelValues(gateway.Namespace, gateway.Release, answer.Capability, string(answer.Outcome)).Inc()
	}
	return answer, err
}
