package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/examples/refund/shop"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
	"github.com/writ-dev/writ/test/harness"
)

// A read looks an order up, and a write refunds one.
const read, write = "read", "write"

// refundINR is below the amount that needs an approver.
const refundINR = 1200

// front is how a target is spoken to. Neither method is timed.
type front interface {
	// prepare returns a client's next call, with everything done that must come before it.
	prepare(ctx context.Context, client int, kind string) (call, error)
	// output returns the upstream's answer from within the target's, if the call was carried out.
	output(answered call) ([]byte, error)
	// release says that all of a client's prepared calls have been made.
	release(ctx context.Context, client int) error
}

var orders atomic.Int64

// newOrder returns an order that no call has been about.
func newOrder() string { return fmt.Sprint("ord_", orders.Add(1)) }

func toolCall(kind, order string) harness.Call {
	if kind == write {
		return harness.RefundCall(order, refundINR)
	}
	return harness.Call{Capability: harness.Lookup, Args: harness.OrderArgs(order)}
}

func httpRequest(method, path, headers string, body []byte) []byte {
	return fmt.Appendf(nil, "%s %s HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\nContent-Length: %d\r\n%s\r\n%s",
		method, path, len(body), headers, body)
}

// verify checks that a call got the upstream's answer about its own order.
func verify(f front, c call) error {
	var answer shop.Refund
	output, err := f.output(c)
	if err == nil {
		err = json.Unmarshal(output, &answer)
	}
	if err == nil && c.status == http.StatusOK && answer.Order == c.order && (c.kind == read || answer.AmountINR == refundINR) {
		return nil
	}
	return errors.Join(fmt.Errorf("the %s of %s got status %d: %s", c.kind, c.order, c.status, c.answer), err)
}

// plainFront is the upstream's own API, which the baselines pass through.
type plainFront struct{}

func (plainFront) prepare(_ context.Context, _ int, kind string) (call, error) {
	c := call{kind: kind, order: newOrder()}
	if kind == write {
		c.request = httpRequest(http.MethodPost, "/refunds", "", encode(toolCall(kind, c.order).Args))
	} else {
		c.request = httpRequest(http.MethodGet, "/orders/"+c.order, "", nil)
	}
	return c, nil
}

func (plainFront) output(c call) ([]byte, error)      { return c.answer, nil }
func (plainFront) release(context.Context, int) error { return nil }

// writFront gives each client runs of its own, and fills each as far as its budget goes.
type writFront struct {
	agent harness.Agent
	byMCP bool
	// evidence lists the reads that a refund needs.
	evidence []string
	// callsPerRun is the most calls of a run. With 0, each prepared call has a run to itself.
	callsPerRun int
	// depth is how many calls a run has made before its first prepared one.
	depth int

	mu      sync.Mutex
	clients map[int]*clientRuns
}

type clientRuns struct {
	current harness.Run
	calls   int
	full    []harness.Run
}

func newWritFront(refund *harness.Refund) *writFront {
	f := &writFront{
		agent: refund.Agent(harness.SupportRep()), callsPerRun: int(*refund.Pack.Spec.Runs.Budget.ToolCalls),
		clients: map[int]*clientRuns{},
	}
	for _, capability := range []string{harness.Lookup, harness.Check} {
		if refund.Capabilities[capability] != nil {
			f.evidence = append(f.evidence, capability)
		}
	}
	return f
}

func (f *writFront) runsOf(client int) *clientRuns {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.clients[client] == nil {
		f.clients[client] = &clientRuns{}
	}
	return f.clients[client]
}

func (f *writFront) prepare(ctx context.Context, client int, kind string) (call, error) {
	var evidence []string
	if kind == write {
		evidence = f.evidence
	}
	runs := f.runsOf(client)
	if runs.current.ID == "" || runs.calls+len(evidence) >= f.callsPerRun {
		if err := f.open(ctx, runs); err != nil {
			return call{}, err
		}
	}
	runs.calls += len(evidence) + 1
	order := newOrder()
	next := call{kind: kind, order: order, request: f.request(runs.current, kind, order)}
	return next, callAll(ctx, runs.current, evidenceCalls(evidence, order))
}

func (f *writFront) open(ctx context.Context, runs *clientRuns) (err error) {
	if runs.current.ID != "" {
		runs.full = append(runs.full, runs.current)
	}
	runs.current, err = f.agent.Open(ctx, harness.OpenRequest{})
	for runs.calls = 0; err == nil && runs.calls < f.depth; runs.calls += len(f.evidence) + 1 {
		err = callAll(ctx, runs.current, refundCalls(f.evidence))
	}
	return err
}

func (f *writFront) release(ctx context.Context, client int) (err error) {
	runs := f.runsOf(client)
	for _, run := range runs.full {
		err = errors.Join(err, closeRun(ctx, run))
	}
	runs.full = nil
	return err
}

func (f *writFront) request(run harness.Run, kind, order string) []byte {
	headers, asked := "Authorization: Bearer "+f.agent.Token+"\r\n", toolCall(kind, order)
	if !f.byMCP {
		return httpRequest(http.MethodPost, run.Path()+"/calls", headers, encode(asked))
	}
	tool := map[string]string{read: "lookup_order", write: "issue_refund"}[kind]
	headers += fmt.Sprintf("Accept: application/json, text/event-stream\r\n%s: %s\r\n%s: tools/call\r\n%s: %s\r\n",
		mcpwire.HeaderVersion, mcpwire.Modern, mcpwire.HeaderMethod, mcpwire.HeaderName, tool)
	return httpRequest(http.MethodPost, "/mcp", headers, fmt.Appendf(nil,
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s,"_meta":{"writ.dev/run":%q,`+
			`"io.modelcontextprotocol/protocolVersion":%q,"io.modelcontextprotocol/clientCapabilities":{}}}}`,
		tool, encode(asked.Args), run.ID, mcpwire.Modern))
}

func (f *writFront) output(c call) ([]byte, error) {
	if !f.byMCP {
		var result contract.ToolResult
		err := json.Unmarshal(c.answer, &result)
		return result.Output, errors.Join(err, carriedOut(result.Metadata, c.kind))
	}
	var reply struct {
		Result struct {
			Meta struct {
				Call contract.ToolMetadata `json:"writ.dev/call"`
			} `json:"_meta"`
			Output json.RawMessage `json:"structuredContent"`
		} `json:"result"`
	}
	err := json.Unmarshal(c.answer, &reply)
	return reply.Result.Output, errors.Join(err, carriedOut(reply.Result.Meta.Call, c.kind))
}

// carriedOut checks that Writ allowed a call, sent it anew and recorded it.
func carriedOut(said contract.ToolMetadata, kind string) error {
	if said.Verdict != spec.Allow || said.Code != "" || said.Repeat || said.Decision == "" ||
		(kind == write && said.Outcome != spec.Confirmed) {
		return fmt.Errorf("the call was not allowed, sent and recorded: %s", encode(said))
	}
	return nil
}

func callOnce(ctx context.Context, run harness.Run, asked harness.Call) error {
	result, err := run.Call(ctx, asked)
	if err != nil {
		return err
	}
	kind := read
	if asked.Capability == harness.Pay {
		kind = write
	}
	if err := carriedOut(result.Metadata, kind); err != nil {
		return fmt.Errorf("%s: %s: %w", asked.Capability, result.Error, err)
	}
	return nil
}

func evidenceCalls(evidence []string, order string) (calls []harness.Call) {
	for _, capability := range evidence {
		calls = append(calls, harness.Call{Capability: capability, Args: harness.OrderArgs(order)})
	}
	return calls
}

// refundCalls gather the evidence about a new order, and refund it.
func refundCalls(evidence []string) []harness.Call {
	order := newOrder()
	return append(evidenceCalls(evidence, order), toolCall(write, order))
}

func callAll(ctx context.Context, run harness.Run, calls []harness.Call) error {
	for _, asked := range calls {
		if err := callOnce(ctx, run, asked); err != nil {
			return err
		}
	}
	return nil
}

func closeRun(ctx context.Context, run harness.Run) error {
	return run.Do(ctx, http.MethodPost, run.Path()+"/close", nil, new(struct{}))
}
