package uplinkserver_test

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/manager/quota"
	"github.com/writ-dev/writ/internal/manager/services"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/manager/sessions"
	"github.com/writ-dev/writ/internal/manager/uplinkserver"
	"github.com/writ-dev/writ/internal/uplink"
)

// stallingCluster holds the requests of the Release "stalled", and gives the token "neighbour" another tenant.
type stallingCluster struct {
	*servicestest.Cluster
	held, release chan struct{}
}

func (c stallingCluster) Authenticate(_ context.Context, token string) (model.Workload, error) {
	workload := c.Workload
	switch token {
	case "stalled":
		workload.Release = token
	case "neighbour":
		workload.Tenant = token
	}
	return workload, nil
}

func (c stallingCluster) Release(ctx context.Context, namespace, name string) (spec.Release, error) {
	if name == "stalled" {
		c.held <- struct{}{}
		<-c.release
	}
	return c.Cluster.Release(ctx, namespace, name)
}

func TestANamespaceThatFillsItsShareIsShedAloneAndStillSettles(t *testing.T) {
	t.Parallel()
	const share = 64
	desk := servicestest.New(t)
	agent := desk.Open("u1")
	cluster := stallingCluster{desk.Cluster, make(chan struct{}), make(chan struct{})}
	set := services.New(desk.Ledger, cluster, desk.Limits, logr.Discard())
	set.Limiter.Requests.Timeout = time.Millisecond
	handler := uplinkserver.New(set, cluster, logr.Discard())
	post := func(token, verb string, body any) (status int, refusal uplink.Error) {
		request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, uplink.Prefix+verb, bytes.NewReader(must(json.Marshal(body))))
		request.Header = http.Header{"Authorization": {"Bearer " + token}, uplink.FeaturesHeader: {strings.Join(uplink.Features(), ",")}}
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, request)
		_ = json.Unmarshal(reply.Body.Bytes(), &refusal)
		return reply.Code, refusal
	}
	sent := agent.Request("orders.get", `{"order":"o1"}`)
	must(desk.Calls.Authorize(t.Context(), desk.Gateway, sent))

	var flood sync.WaitGroup
	for range share {
		flood.Go(func() { post("stalled", uplink.VerbOpen, uplink.OpenRequest{}) })
		<-cluster.held
	}
	next := agent.Request("orders.get", `{"order":"o2"}`)
	for verb, body := range map[string]any{uplink.VerbAuthorize: next, uplink.VerbClose: agent.Scope} {
		if status, refusal := post("pod", verb, body); status != http.StatusTooManyRequests || refusal.Code != quota.CodeOverloaded || refusal.Fix == "" {
			t.Errorf("%s: got %d %+v, want it shed with a hint", verb, status, refusal)
		}
	}
	if status, refusal := post("pod", uplink.VerbSettle, uplink.SettleRequest{Attempt: sent.Attempt, Result: servicestest.Answered(`{}`)}); status != http.StatusOK {
		t.Errorf("a call in flight was not settled: %d %+v", status, refusal)
	}
	if _, refusal := post("neighbour", uplink.VerbOpen, uplink.OpenRequest{}); refusal.Code != sessions.CodeNotServing {
		t.Errorf("another namespace, which has no pin, got %+v", refusal)
	}

	close(cluster.release)
	flood.Wait()
	if status, refusal := post("pod", uplink.VerbAuthorize, next); status != http.StatusOK {
		t.Errorf("after the flood, got %d %+v", status, refusal)
	}
}
