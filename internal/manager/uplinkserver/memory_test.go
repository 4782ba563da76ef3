package uplinkserver_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-logr/logr"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/manager/quota"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/manager/sessions"
	"github.com/writ-dev/writ/internal/manager/uplinkserver"
	"github.com/writ-dev/writ/internal/uplink"
)

// smallManager has so little memory that it takes one result of 256 KiB at a time.
type smallManager struct {
	*servicestest.Desk
	t       *testing.T
	handler http.Handler
	// bodies counts the requests whose body has been read.
	bodies atomic.Int32
}

const smallMemory = 16 << 20

func newSmallManager(t *testing.T, edits ...string) *smallManager {
	desk := servicestest.New(t, edits...)
	desk.Options.MemoryLimit = smallMemory
	desk.Restart()
	return &smallManager{Desk: desk, t: t, handler: uplinkserver.New(desk.Set, stallingCluster{Cluster: desk.Cluster}, logr.Discard())}
}

type watchedBody struct {
	io.Reader
	onRead func()
}

func (b watchedBody) Read(into []byte) (int, error) {
	b.onRead()
	return b.Reader.Read(into)
}

// post returns the code of a refusal, or "" once it has filled in the reply.
func (m *smallManager) post(token, verb string, body, reply any) string {
	data := must(json.Marshal(body))
	request := httptest.NewRequestWithContext(m.t.Context(), http.MethodPost, uplink.Prefix+verb,
		watchedBody{bytes.NewReader(data), sync.OnceFunc(func() { m.bodies.Add(1) })})
	request.ContentLength = int64(len(data))
	request.Header = http.Header{"Authorization": {"Bearer " + token}, uplink.FeaturesHeader: {strings.Join(uplink.Features(), ",")}}
	recorder := httptest.NewRecorder()
	m.handler.ServeHTTP(recorder, request)
	var refusal uplink.Error
	if recorder.Code != http.StatusOK {
		reply = &refusal
	}
	must(0, json.Unmarshal(recorder.Body.Bytes(), reply))
	return refusal.Code
}

func (m *smallManager) authorize(request uplink.AuthorizeRequest) (authorization uplink.Authorization, code string) {
	code = m.post("pod", uplink.VerbAuthorize, request, &authorization)
	return authorization, code
}

func (m *smallManager) settle(request uplink.AuthorizeRequest, value string) (answer uplink.Answer) {
	if code := m.post("pod", uplink.VerbSettle, uplink.SettleRequest{Attempt: request.Attempt, Result: servicestest.Answered(value)}, &answer); code != "" {
		m.t.Errorf("a call was not settled: %s", code)
	}
	return answer
}

func (m *smallManager) call(request uplink.AuthorizeRequest, value string) uplink.Answer {
	if authorization, code := m.authorize(request); authorization.Dispatch == nil {
		m.t.Fatalf("%s was not allowed: %s %+v", request.Capability, code, authorization.Answer)
	}
	return m.settle(request, value)
}

// behindALargeRequest starts requests while another holds the memory. Once all of them wait, it runs meanwhile, and then lets them end.
func (m *smallManager) behindALargeRequest(requests []func(), meanwhile func()) {
	pool := m.Memory
	_, ahead := pool.Lease(m.t.Context(), m.Gateway.Tenant)
	must(0, ahead.TryGrow(smallMemory))
	var all sync.WaitGroup
	var ended atomic.Int32
	for _, request := range requests {
		all.Go(func() { defer ended.Add(1); request() })
	}
	for pool.Waiting()+int(ended.Load()) < len(requests) {
		runtime.Gosched()
	}
	if ended.Load() > 0 {
		m.t.Errorf("%d large requests did not wait for memory", ended.Load())
	}
	meanwhile()
	ahead.Release()
	all.Wait()
}

func orderWith(lines string) string { return `{"customer":"c1","total":9000,"lines":` + lines + `}` }

func listOf(item string, count int) string { return "[" + strings.Repeat(item+",", count) + "0]" }

var longText = `"` + strings.Repeat("x", 256<<10) + `"`

func TestLargeResultsWaitUnreadWhileSmallCallsAreServedAndThenAllSettle(t *testing.T) {
	t.Parallel()
	m := newSmallManager(t)
	agent := m.Open("u1")
	var settles []func()
	for range 3 {
		request := agent.Request("orders.get", `{"order":"o1"}`)
		m.authorize(request)
		settles = append(settles, func() {
			if answer := m.settle(request, orderWith(longText)); answer.Verdict != spec.Allow {
				t.Errorf("a result that waited got %+v", answer)
			}
		})
	}
	before := m.bodies.Load()
	m.behindALargeRequest(settles, func() {
		if read := m.bodies.Load() - before; read > 0 {
			t.Errorf("%d bodies were read with no memory for them", read)
		}
		m.call(agent.Request("orders.get", `{"order":"o2"}`), orderWith("0"))
		if code := m.post("neighbour", uplink.VerbOpen, uplink.OpenRequest{}, &uplink.Run{}); code != sessions.CodeNotServing {
			t.Errorf("another namespace, which has no pin, got %q", code)
		}
	})
}

func TestLoadingAStoredResultWaitsWithNoLockOrConnectionHeld(t *testing.T) {
	t.Parallel()
	m := newSmallManager(t)
	agent := m.Open("u1")
	m.call(agent.Request("orders.get", `{"order":"o1"}`), orderWith("0"))
	refund := servicestest.RefundArgs("o1", 100, "k1")
	m.call(agent.Request("money.refund", refund), longText)
	m.call(agent.Request("orders.get", `{"order":"o2"}`), orderWith(longText))

	requests := []func(){func() {
		if authorization, code := m.authorize(agent.Request("money.refund", servicestest.RefundArgs("o2", 100, "k2"))); authorization.Dispatch == nil {
			t.Errorf("a write on large evidence got %q %+v", code, authorization.Answer)
		}
	}}
	// These are more than the ledger has connections.
	for range 10 {
		requests = append(requests, func() {
			if authorization, code := m.authorize(agent.Request("money.refund", refund)); code != "" || string(authorization.Answer.Result.Value) != longText {
				t.Errorf("a repeat did not get its result: %q", code)
			}
		})
	}
	m.behindALargeRequest(requests, func() { m.call(agent.Request("orders.get", `{"order":"o3"}`), orderWith("0")) })
}

func TestWhatCouldNeverFitIsTurnedAwayWithAStepAndItsCallSettles(t *testing.T) {
	t.Parallel()
	m := newSmallManager(t)
	agent := m.Open("u1")
	// Its text is 200 KiB, and decoded it takes 12 MiB.
	tiny := listOf(`{"":{"":0}}`, 17_000)

	answer := m.call(agent.Request("orders.get", `{"order":"o1"}`), orderWith(tiny))
	if answer.Verdict != spec.Withhold || answer.Outcome != spec.Confirmed || answer.Reason.Code != "result_too_large" || answer.Reason.Fix == "" {
		t.Errorf("a result that a binding reads got %+v", answer)
	}
	if report := must(m.Records.Replay(t.Context(), m.Gateway.Tenant, answer.Decision)); report.Status != replay.Equal {
		t.Errorf("its replay is %s", report.Status)
	}

	m.call(agent.Request("orders.get", `{"order":"o1"}`), orderWith("0"))
	if answer := m.call(agent.Request("money.refund", servicestest.RefundArgs("o1", 100, "k1")), tiny); answer.Verdict != spec.Allow || !answer.Release {
		t.Errorf("a result that nothing reads got %+v", answer)
	}
	if _, code := m.authorize(agent.Request("orders.get", `{"order":`+tiny+`}`)); code != uplinkserver.CodeRequestTooLarge {
		t.Errorf("arguments of as many values got %q", code)
	}
}

func TestEvidenceThatIsTooLargeTogetherIsTurnedAway(t *testing.T) {
	t.Parallel()
	m := newSmallManager(t, "        - {name: order.open,", "        - {name: second}\n        - {name: third}\n        - {name: order.open,")
	agent := m.Open("u1")
	m.call(agent.Request("orders.get", `{"order":"o1"}`), orderWith(listOf(`{"":0}`, 9000)))
	if _, code := m.authorize(agent.Request("money.refund", servicestest.RefundArgs("o1", 100, "k1"))); code != quota.CodeEvidenceTooLarge {
		t.Errorf("got %q", code)
	}
}

func TestTheBodyOfARequestWithNoTokenIsNotRead(t *testing.T) {
	t.Parallel()
	m := newSmallManager(t)
	m.handler = m.Uplink()
	if code := m.post("", uplink.VerbSettle, longText, nil); code != sessions.CodeGatewayRefused || m.bodies.Load() > 0 {
		t.Errorf("got %q, and %d bodies were read", code, m.bodies.Load())
	}
}
