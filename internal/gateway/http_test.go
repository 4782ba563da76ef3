package gateway_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers/legacy"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/uplink"
)

func TestEveryRouteFitsTheOpenAPIDescription(t *testing.T) {
	t.Parallel()
	p := newPod(t)
	_, _, description := p.send(t.Context(), "GET /openapi.json", "")
	router := must(legacy.NewRouter(must(openapi3.NewLoader().LoadFromData(description))))
	run := strings.TrimSuffix(strings.TrimPrefix(p.open(), "POST "), "/calls")
	for _, c := range []struct {
		route, body string
		status      int
		holds       string
	}{
		{"POST /v1/runs", `{"safety_mode":"read_only","run_budget":{"max_tool_calls":3,"wall_clock_ms":9000}}`, 201, `"max_tool_calls":3`},
		{"POST /v1/runs", `{"input":{"intent":"other"}}`, 403, "intent_not_allowed"},
		{"POST /v1/runs", `{"safe_mode":"read_only"}`, 400, "safe_mode"},
		{"GET " + run, "", 200, `"instruction_treatment":"data_only"`},
		{"GET " + run + "/tools", "", 200, `"name":"add_note"`},
		{"POST " + run + "/plan", `{"steps":[{"id":"s","tool":"money.burn"}]}`, 200, `"passed":false`},
		{"POST " + run + "/usage", `{"tokens":7,"cost_cents":0.5}`, 200, `"tokens_used":7`},
		{"POST " + run + "/calls", strings.Replace(refund, "1200", "60000", 1), 200, `"status":"blocked"`},
		{"POST " + run + "/calls", `{"capability_id":"money.refund"}`, 200, `"status":"rejected"`},
		{"POST " + run + "/calls", refund, 200, `"ref":9007199254740993`},
		{"POST " + run + "/calls", refund, 200, `"repeat":true`},
		{"POST " + run + "/calls", look, 200, `"redacted":{`},
		{"POST " + run + "/calls", strings.Replace(refund, "1200", "4200", 1), 202, `"approvals":["apr-`},
		{"POST " + run + "/decisions", `{"decision_key":"refund","outcome":"paid"}`, 200, `"code":"effect_unproven"`},
		{"POST " + run + "/decisions", `{"decision_key":"refund","result":"paid"}`, 400, "result: unknown field"},
		{"POST " + run + "/precedents", `{"decision_key":"refund"}`, 403, "spec.precedents"},
		{"POST " + run + "/memories", `{"predicate":"channel","value":"email"}`, 403, "spec.memory"},
		{"POST " + run + "/recall", "", 403, "spec.memory"},
		{"POST " + run + "/close", "", 200, `"state":"closed"`},
		{"POST " + run + "/calls", look, 200, `"code":"run_closed"`},
		{"GET /v1/runs/absent", "", 404, "not_found"},
	} {
		request, status, body := p.send(t.Context(), c.route, c.body)
		if status != c.status || !bytes.Contains(body, []byte(c.holds)) {
			t.Errorf("%s %s gave %d: %s", c.route, c.body, status, body)
		}
		route, parameters, err := router.FindRoute(request)
		if err == nil {
			err = openapi3filter.ValidateResponse(t.Context(), &openapi3filter.ResponseValidationInput{
				RequestValidationInput: &openapi3filter.RequestValidationInput{Request: request, PathParams: parameters, Route: route},
				Status:                 status, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(body)),
			})
		}
		if err != nil {
			t.Errorf("%s: %v", c.route, err)
		}
	}
}

func TestTheUpstreamGetsTheTraceAndItsOwnCredentialWhichTheAgentNeverSees(t *testing.T) {
	t.Parallel()
	const trace = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	p := newPod(t)
	var output struct{ Card, Saw string }
	must(0, json.Unmarshal(p.call(p.open(), look, contract.ToolOK, "Traceparent", trace).Output, &output))
	if output.Card != "[REDACTED:credit_card]" || output.Saw != "Bearer [REDACTED:secret] "+trace {
		t.Errorf("the agent got %+v", output)
	}
}

func TestLostRepliesOnTheUplinkDoubleNothing(t *testing.T) {
	t.Parallel()
	p := newPod(t)
	calls := p.open()
	p.lose.Store(uplink.VerbAuthorize, true)
	p.lose.Store(uplink.VerbSettle, true)
	if result := p.call(calls, refund, contract.ToolCompleted); result.Metadata.Repeat || !bytes.Contains(result.Output, []byte("1200")) || p.refunds.Load() != 1 {
		t.Errorf("the shop paid %d times, and the agent got %+v", p.refunds.Load(), result)
	}
}

func TestALostAnswerIsUnknownAndIsNotSentAgain(t *testing.T) {
	t.Parallel()
	p := newPod(t)
	calls := p.open()
	p.paying.Store(new(func(*http.Request) { panic(http.ErrAbortHandler) }))
	for range 2 {
		if meta := p.call(calls, refund, contract.ToolPaused).Metadata; meta.Outcome != spec.Unknown || !strings.Contains(meta.Fix, "Do not retry") {
			t.Errorf("got %+v", meta)
		}
	}
	if p.refunds.Load() != 1 {
		t.Errorf("the shop paid %d times", p.refunds.Load())
	}
}

func TestASentWriteIsSeenToItsEnd(t *testing.T) {
	t.Parallel()
	p := newPod(t)
	calls := p.open()
	agent, hangUp := context.WithCancel(t.Context())
	pay, stopped := make(chan struct{}), make(chan struct{})
	p.paying.Store(new(func(*http.Request) { hangUp(); <-pay }))
	p.send(agent, calls, refund)
	go func() { p.stop(); close(stopped) }()
	for status := http.StatusOK; status != 0; {
		_, status, _ = p.send(t.Context(), "GET /healthz", "")
	}
	close(pay)
	<-stopped
	if operations := must(store.List(t.Context(), p.DB, (*store.Tx).Operations, store.Query{})).Items; len(operations) != 1 || operations[0].Outcome != spec.Confirmed {
		t.Errorf("after the agent left and the gateway stopped, the ledger has %+v", operations)
	}
}

func TestWhoIsTurnedAway(t *testing.T) {
	t.Parallel()
	p := newPod(t)
	for _, route := range []string{"POST /v1/runs", "POST /mcp"} {
		for _, header := range [][]string{{"Host", "rebound.example"}, {"Origin", "https://page.example"}, {"Origin", "null"}} {
			if _, status, _ := p.send(t.Context(), route, "{}", header...); status != http.StatusForbidden {
				t.Errorf("%s with %v gave %d", route, header, status)
			}
		}
	}
	p.token = "forged"
	for route, body := range map[string]string{"POST /v1/runs": "", "POST /mcp": `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`} {
		if _, status, reply := p.send(t.Context(), route, body); status != http.StatusUnauthorized || bytes.Contains(reply, []byte(p.token)) {
			t.Errorf("%s with a bad token gave %d: %s", route, status, reply)
		}
	}
}
