package gateway

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
	"github.com/writ-dev/writ/internal/uplink"
)

// exchange is one request to the HTTP front.
type exchange struct {
	*Gateway
	*http.Request
	scope uplink.Scope
}

func (g *Gateway) routeRuns(mux *http.ServeMux) {
	relay := func(verb string) func(exchange, struct{}) (int, any, error) {
		return func(x exchange, _ struct{}) (int, any, error) {
			return x.ask(http.StatusOK, verb, x.scope, askPatience)
		}
	}
	// Each of these is recorded, so it is not sent twice.
	pass := func(verb string) func(exchange, json.RawMessage) (int, any, error) {
		return func(x exchange, body json.RawMessage) (int, any, error) {
			return x.ask(http.StatusOK, verb, uplink.Posted{Scope: x.scope, Body: orEmptyObject(body)}, 0)
		}
	}
	route(mux, g, "POST /v1/runs/{run}/decisions", pass(uplink.VerbDecide))
	route(mux, g, "POST /v1/runs/{run}/precedents", pass(uplink.VerbPrecedents))
	route(mux, g, "POST /v1/runs/{run}/children", pass(uplink.VerbDelegate))
	route(mux, g, "POST /v1/runs/{run}/revoke", pass(uplink.VerbRevoke))
	route(mux, g, "POST /v1/runs/{run}/memories", pass(uplink.VerbRemember))
	route(mux, g, "POST /v1/runs/{run}/recall", pass(uplink.VerbRecall))
	route(mux, g, "POST /v1/runs", exchange.open)
	route(mux, g, "GET /v1/runs/{run}", relay(uplink.VerbGet))
	route(mux, g, "GET /v1/runs/{run}/tools", relay(uplink.VerbTools))
	route(mux, g, "POST /v1/runs/{run}/close", relay(uplink.VerbClose))
	route(mux, g, "POST /v1/runs/{run}/calls", exchange.callTool)
	route(mux, g, "POST /v1/runs/{run}/plan", func(x exchange, plan contract.Plan) (int, any, error) {
		// Each check uses a replan, so it is not sent twice.
		return x.ask(http.StatusOK, uplink.VerbPlan, uplink.PlanRequest{Scope: x.scope, Plan: plan}, 0)
	})
	route(mux, g, "POST /v1/runs/{run}/usage", func(x exchange, totals usage) (int, any, error) {
		return x.ask(http.StatusOK, uplink.VerbUsage, uplink.UsageRequest{Scope: x.scope, Tokens: totals.Tokens, CostCents: totals.CostCents}, askPatience)
	})
}

func route[Body any](mux *http.ServeMux, g *Gateway, pattern string, serve func(exchange, Body) (int, any, error)) {
	mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		var body Body
		token, err := userToken(r)
		if err == nil {
			err = decodeRequest(w, r, &body)
		}
		if err != nil {
			writeError(w, err)
			return
		}
		status, reply, err := serve(exchange{g, r, uplink.Scope{UserToken: token, RunID: r.PathValue("run")}}, body)
		if err != nil {
			writeError(w, err)
			return
		}
		writeJSON(w, status, reply)
	})
}

func decodeRequest(w http.ResponseWriter, r *http.Request, into any) error {
	data, err := readRequest(w, r)
	if err != nil || len(bytes.TrimSpace(data)) == 0 {
		return err
	}
	if err := canon.Unmarshal(data, into); err != nil {
		return invalid("The request cannot be read: %v.", err)
	}
	return nil
}

// ask passes on the manager's reply as it is, so that an older gateway loses nothing of it.
func (x exchange) ask(status int, verb string, body any, patience time.Duration) (int, any, error) {
	var reply json.RawMessage
	_, err := x.manager.Do(x.Context(), uplink.Request{Verb: verb, Body: body, Reply: &reply, Trace: uplink.TraceOf(x.Header), Timeout: patience})
	return status, reply, err
}

type usage struct {
	Tokens    int64       `json:"tokens"`
	CostCents json.Number `json:"cost_cents"`
}

// openBody is an InvokeRequest, with the parts of a RunContext that an agent may narrow.
type openBody struct {
	contract.InvokeRequest
	SafetyMode spec.ApprovalMode `json:"safety_mode"`
	RunBudget  struct {
		TotalTokens       *int64           `json:"total_tokens"`
		BucketTokens      map[string]int64 `json:"bucket_tokens"`
		MaxToolCalls      *int64           `json:"max_tool_calls"`
		MaxReplanAttempts *int64           `json:"max_replan_attempts"`
		WallClockMS       *int64           `json:"wall_clock_ms"`
		MaxCostCents      *int64           `json:"max_cost_cents"`
	} `json:"run_budget"`
}

func (x exchange) open(body openBody) (int, any, error) {
	asked := body.RunBudget
	request := uplink.OpenRequest{Scope: x.scope, Request: body.InvokeRequest, SafetyMode: body.SafetyMode, Budget: spec.Budget{
		ToolCalls: asked.MaxToolCalls, Tokens: asked.TotalTokens, BucketTokens: asked.BucketTokens,
		CostCents: asked.MaxCostCents, Replans: asked.MaxReplanAttempts,
	}}
	if asked.WallClockMS != nil {
		request.Budget.WallClock = spec.Duration(strconv.FormatInt(*asked.WallClockMS, 10) + "ms")
	}
	request.Request.Trace.TraceID = cmp.Or(body.Trace.TraceID, uplink.TraceOf(x.Header).ID())
	return x.ask(http.StatusCreated, uplink.VerbOpen, request, askPatience)
}

var preferWait = regexp.MustCompile(`(?i)\bwait\s*=\s*([0-9]{1,6})\b`)

// callTool takes a ToolCallEnvelope. Its principals, modes, risks and evidence are the agent's word, and are not used.
func (x exchange) callTool(call contract.ToolCall) (int, any, error) {
	key := x.Header.Get("Idempotency-Key")
	switch {
	case call.CapabilityID == "":
		return 0, nil, invalid("capability_id is required; GET /v1/runs/RUN/tools lists them.")
	case call.EnvelopeVersion != "" && call.EnvelopeVersion != contract.ToolCallVersion:
		return 0, nil, invalid("envelope_version must be %s.", contract.ToolCallVersion)
	case call.RunID != "" && call.RunID != x.scope.RunID:
		return 0, nil, invalid("run_id is not the run in the path.")
	case key != "" && call.IdempotencyKey != "" && key != call.IdempotencyKey:
		return 0, nil, invalid("idempotency_key and the header Idempotency-Key differ.")
	}
	var stated struct {
		Compensates string `json:"compensates"`
		Repeats     string `json:"repeats"`
	}
	if isObject(call.Metadata) && mcpwire.Decode(call.Metadata, &stated) != nil {
		return 0, nil, invalid("metadata.compensates and metadata.repeats must each be the name of an operation.")
	}
	request := uplink.AuthorizeRequest{
		Compensates: stated.Compensates, Repeats: stated.Repeats,
		Scope: x.scope, Capability: call.CapabilityID, Args: orEmptyObject(call.Args), CallID: call.ToolCallID, IdempotencyKey: cmp.Or(call.IdempotencyKey, key),
	}
	if wait := preferWait.FindStringSubmatch(x.Header.Get("Prefer")); wait != nil {
		seconds, _ := strconv.ParseInt(wait[1], 10, 64)
		request.WaitMS = new(seconds * 1000)
	}
	answer, err := x.call(x.Context(), request, uplink.TraceOf(x.Header))
	if err != nil {
		return 0, nil, err
	}
	result := envelope(answer)
	if result.Status == contract.ToolPaused {
		return http.StatusAccepted, result, nil
	}
	return http.StatusOK, result, nil
}

func orEmptyObject(args json.RawMessage) json.RawMessage {
	if len(args) == 0 || string(args) == "null" {
		return json.RawMessage("{}")
	}
	return args
}
