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

// apiRequest is one request to the HTTP API.
type apiRequest struct {
	*http.Request
	gateway *Gateway
	scope   uplink.Scope
}

func (g *Gateway) routeAPI(mux *http.ServeMux) {
	route(mux, g, "POST /v1/runs", apiRequest.open)
	route(mux, g, "GET /v1/runs/{run}", forwardScope(uplink.VerbGet))
	route(mux, g, "GET /v1/runs/{run}/tools", forwardScope(uplink.VerbTools))
	route(mux, g, "POST /v1/runs/{run}/close", apiRequest.close)
	route(mux, g, "POST /v1/runs/{run}/calls", apiRequest.callTool)
	route(mux, g, "POST /v1/runs/{run}/decisions", forwardBody(uplink.VerbDecide))
	route(mux, g, "POST /v1/runs/{run}/precedents", forwardBody(uplink.VerbPrecedents))
	route(mux, g, "POST /v1/runs/{run}/children", forwardBody(uplink.VerbDelegate))
	route(mux, g, "POST /v1/runs/{run}/revoke", forwardBody(uplink.VerbRevoke))
	route(mux, g, "POST /v1/runs/{run}/memories", forwardBody(uplink.VerbRemember))
	route(mux, g, "POST /v1/runs/{run}/recall", forwardBody(uplink.VerbRecall))
	route(mux, g, "POST /v1/runs/{run}/plan", func(r apiRequest, plan contract.Plan) (int, any, error) {
		// Each check uses up a replan, so it is not retried.
		return r.forward(http.StatusOK, uplink.VerbPlan, uplink.PlanRequest{Scope: r.scope, Plan: plan}, 0)
	})
	route(mux, g, "POST /v1/runs/{run}/usage", func(r apiRequest, totals usage) (int, any, error) {
		request := uplink.UsageRequest{Scope: r.scope, Tokens: totals.Tokens, CostCents: totals.CostCents}
		return r.forward(http.StatusOK, uplink.VerbUsage, request, retryTimeout)
	})
}

// apiHandler serves a route, and returns the response's status and body.
type apiHandler[Body any] = func(apiRequest, Body) (int, any, error)

func forwardScope(verb string) apiHandler[struct{}] {
	return func(r apiRequest, _ struct{}) (int, any, error) {
		return r.forward(http.StatusOK, verb, r.scope, retryTimeout)
	}
}

// forwardBody does not retry, because the manager records each of these requests.
func forwardBody(verb string) apiHandler[json.RawMessage] {
	return func(r apiRequest, body json.RawMessage) (int, any, error) {
		return r.forward(http.StatusOK, verb, uplink.Posted{Scope: r.scope, Body: orEmptyObject(body)}, 0)
	}
}

func route[Body any](mux *http.ServeMux, g *Gateway, pattern string, serve apiHandler[Body]) {
	mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		token, data, err := readRequest(w, r)
		if err != nil {
			writeError(w, err)
			return
		}
		var body Body
		if len(bytes.TrimSpace(data)) > 0 {
			if err := canon.Unmarshal(data, &body); err != nil {
				writeError(w, invalid("The request cannot be read: %v.", err))
				return
			}
		}
		status, reply, err := serve(apiRequest{r, g, uplink.Scope{UserToken: token, RunID: r.PathValue("run")}}, body)
		if err != nil {
			writeError(w, err)
			return
		}
		writeJSON(w, status, reply)
	})
}

// forward returns the manager's reply unchanged, so that an older gateway drops none of its fields.
func (r apiRequest) forward(status int, verb string, body any, timeout time.Duration) (int, any, error) {
	var reply json.RawMessage
	_, err := r.gateway.manager.Do(r.Context(), uplink.Request{
		Verb: verb, Body: body, Reply: &reply, Trace: uplink.TraceOf(r.Header), Timeout: timeout,
	})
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

func (r apiRequest) open(body openBody) (int, any, error) {
	budget := body.RunBudget
	request := uplink.OpenRequest{Scope: r.scope, Request: body.InvokeRequest, SafetyMode: body.SafetyMode, Budget: spec.Budget{
		ToolCalls: budget.MaxToolCalls, Tokens: budget.TotalTokens, BucketTokens: budget.BucketTokens,
		CostCents: budget.MaxCostCents, Replans: budget.MaxReplanAttempts,
	}}
	if budget.WallClockMS != nil {
		request.Budget.WallClock = spec.Duration(strconv.FormatInt(*budget.WallClockMS, 10) + "ms")
	}
	request.Request.Trace.TraceID = cmp.Or(body.Trace.TraceID, uplink.TraceOf(r.Header).ID())
	return r.forward(http.StatusCreated, uplink.VerbOpen, request, retryTimeout)
}

var preferWait = regexp.MustCompile(`(?i)\bwait\s*=\s*([0-9]{1,6})\b`)

// callTool takes a ToolCallEnvelope. Its principals, modes, risks and evidence are unverified, so they are ignored.
func (r apiRequest) callTool(call contract.ToolCall) (int, any, error) {
	key := r.Header.Get("Idempotency-Key")
	switch {
	case call.CapabilityID == "":
		return 0, nil, invalid("capability_id is required; GET /v1/runs/RUN/tools lists them.")
	case call.EnvelopeVersion != "" && call.EnvelopeVersion != contract.ToolCallVersion:
		return 0, nil, invalid("envelope_version must be %s.", contract.ToolCallVersion)
	case call.RunID != "" && call.RunID != r.scope.RunID:
		return 0, nil, invalid("run_id is not the run in the path.")
	case key != "" && call.IdempotencyKey != "" && key != call.IdempotencyKey:
		return 0, nil, invalid("idempotency_key and the header Idempotency-Key differ.")
	}
	var links struct {
		Compensates string `json:"compensates"`
		Repeats     string `json:"repeats"`
	}
	if isObject(call.Metadata) && mcpwire.Decode(call.Metadata, &links) != nil {
		return 0, nil, invalid("metadata.compensates and metadata.repeats must each be the name of an operation.")
	}
	request := uplink.AuthorizeRequest{
		Compensates: links.Compensates, Repeats: links.Repeats,
		Scope: r.scope, Capability: call.CapabilityID, Args: orEmptyObject(call.Args),
		CallID: call.ToolCallID, IdempotencyKey: cmp.Or(call.IdempotencyKey, key),
	}
	if wait := preferWait.FindStringSubmatch(r.Header.Get("Prefer")); wait != nil {
		seconds, _ := strconv.ParseInt(wait[1], 10, 64)
		request.WaitMS = new(seconds * 1000)
	}
	answer, err := r.gateway.govern(r.Context(), request, uplink.TraceOf(r.Header), nil)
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
