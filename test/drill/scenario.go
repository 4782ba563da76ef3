package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/examples/refund/shop"
	"github.com/writ-dev/writ/test/harness"
)

// The pack lets an order's refunds come to its total, and has finance approve one above the threshold.
const (
	orderTotal        = 10000
	approvalThreshold = 3000
	refundsPerOrder   = 4
	// slowestWrite is the provider's promise: a write that is later than this is never applied.
	slowestWrite = 5 * time.Second
)

var orderLimit = spec.Limit{
	Name: "per-order", Capabilities: []string{harness.Pay}, Per: "subject.order", Calls: new(int64(refundsPerOrder)),
}

// payment is one entry in the provider's books.
type payment struct {
	shop.RefundRequest
	operation string
}

// scenario is the refund example in one namespace, with a link of ours in front of a provider that never deduplicates.
type scenario struct {
	*harness.Refund
	rig      *rig
	gateways []*harness.Gateway
	upstream link
	finance  rest.Interface
	// attempts counts the refunds that the drill's agents have tried.
	attempts atomic.Int64

	mu     sync.Mutex
	books  []payment
	orders int
}

func (r *rig) startScenario(ctx context.Context, namespace string, gateways int, limits ...spec.Limit) (*scenario, error) {
	refund, err := r.NewRefund(ctx, namespace)
	if err != nil {
		return nil, err
	}
	s := &scenario{Refund: refund, rig: r}
	s.adapt(limits)
	s.serve()
	config, err := clientcmd.BuildConfigFromFlags("", s.FinanceLead.Kubeconfig)
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	s.finance = kubernetes.NewForConfigOrDie(config).RESTClient()
	err = s.Start(ctx)
	for gateway := s.Gateway; err == nil; gateway, err = r.RunPod(ctx, s.Pod) {
		gateway.Env = append(gateway.Env, "WRIT_UPLINK_URL="+r.uplinkURL)
		if s.gateways = append(s.gateways, gateway); len(s.gateways) == gateways {
			break
		}
		s.Pod.Name = fmt.Sprint("agent-", len(s.gateways))
	}
	for _, gateway := range s.gateways {
		err = errors.Join(err, gateway.Restart(ctx))
	}
	return s, err
}

// adapt gives the example limits, and has it need one read before a refund. For faults, it adds a status query and short timeouts.
func (s *scenario) adapt(limits []spec.Limit) {
	pack := &s.Pack.Spec
	pack.Document = bytes.Replace(pack.Document, []byte(`,"return_eligible"`), nil, 1)
	pack.Limits, pack.Cases = limits, nil
	pay := &s.Capabilities[harness.Pay].Spec
	if pay.Idempotency.Header = "Idempotency-Key"; s.rig.faultless {
		return
	}
	pay.Connection.Timeout, pay.Risk.DecisionTTLSeconds = "4s", new(int64(4))
	pay.Reconcile = &spec.Reconcile{
		HTTP: &spec.HTTPOperation{Method: http.MethodGet, Path: "/payments/{id}"}, Args: map[string]string{"id": "operation"},
		Applied:  []spec.AnswerMatch{{Status: []int32{http.StatusOK}}},
		NotFound: []spec.AnswerMatch{{Status: []int32{http.StatusNotFound}}}, NotFoundAfter: spec.Duration((2 * slowestWrite).String()),
	}
}

func (s *scenario) serve() {
	tools := s.Shop.Handler(s.Secret.StringData["credential"])
	s.Upstream.Handle("GET /orders/", s.upstream.to(tools))
	s.Upstream.Handle("POST /refunds", s.upstream.to(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if time.Since(r.Context().Value(sentAt{}).(time.Time)) > slowestWrite {
			w.WriteHeader(http.StatusGatewayTimeout)
			return
		}
		tools.ServeHTTP(w, r)
		if reply := w.(*httptest.ResponseRecorder); reply.Code == http.StatusOK {
			paid := payment{operation: r.Header.Get("Idempotency-Key")}
			_ = json.Unmarshal(reply.Body.Bytes(), &paid.RefundRequest)
			s.books = append(s.books, paid)
		}
	})))
	s.Upstream.Handle("GET /payments/{id}", s.upstream.to(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !slices.ContainsFunc(s.payments(), func(paid payment) bool { return paid.operation == r.PathValue("id") }) {
			w.WriteHeader(http.StatusNotFound)
		}
	})))
}

func (s *scenario) payments() []payment {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.books
}

// order returns the id of the nth order, which the provider has from then on.
func (s *scenario) order(n int) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ; s.orders <= n; s.orders++ {
		s.Shop.Put(shop.Order{ID: fmt.Sprint("ord_", s.orders), Customer: shop.Customer, TotalINR: orderTotal})
	}
	return fmt.Sprint("ord_", n)
}

// agent works for the one support rep through the nth gateway, so that all agents share their keys.
func (s *scenario) agent(n int) harness.Agent {
	agent := s.Agent(harness.SupportRep())
	agent.Gateway = s.gateways[n%len(s.gateways)]
	return agent
}

// approve does what kubectl writ approve does, without a process for each.
func (s *scenario) approve(ctx context.Context, name string) error {
	path := fmt.Sprintf("/apis/%s/namespaces/%s/approvals/%s", ledgerv1.GroupVersion, s.Namespace, name)
	var action ledgerv1.ApprovalAction
	shown, err := s.finance.Get().AbsPath(path, "action").DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(shown, &action)
	}
	if err != nil {
		return err
	}
	vote := fmt.Appendf(nil, `{"actionDigest":%q}`, action.ActionDigest)
	return s.finance.Post().AbsPath(path, "approve").SetHeader("Content-Type", "application/json").Body(vote).Do(ctx).Error()
}
