package gateway_test

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

const (
	orderSchema = `{"properties":{"order":{"maximum":9007199254740993,"type":"string","x-mcp-header":"Order"}},"type":"object"}`
	orderArgs   = `{"order":"o1"}`
	refundArgs  = `{"order":"o1","amount":1200,"ref":9007199254740993}`
)

// overMCP returns the edits that make all of the desk's capabilities tools of an MCP server, and any more.
func overMCP(more ...string) []string {
	return append([]string{
		`http: {method: GET, path: "/orders/{order}"}`, "mcp: {tool: get}",
		"{type: object, properties: {order: {}}}", orderSchema,
		"http: {method: POST, path: /refunds}", "mcp: {tool: refund}",
		", header: Idempotency-Key", "",
	}, more...)
}

// mcpPod is a pod whose shop is the official SDK's server.
type mcpPod struct {
	*pod
	shopURL  string
	revision string
	json     bool
	handler  atomic.Pointer[mcp.StreamableHTTPHandler]
	// during, if it is set, is called while a tool runs.
	during atomic.Pointer[func(context.Context, *mcp.CallToolRequest)]
	// While down, the shop drops each connection. With dropRefund, it does so after its next refund.
	down, dropRefund atomic.Bool
}

func newMCPPod(t *testing.T, revision string, jsonReplies bool, edits ...string) *mcpPod {
	p := &mcpPod{revision: revision, json: jsonReplies}
	p.restart()
	shop := httptest.NewServer(p)
	t.Cleanup(shop.Close)
	p.pod, p.shopURL = newPod(t, overMCP(edits...)...), shop.URL
	p.connect(packtest.Pin(t, overMCP(edits...)...), shop.URL)
	return p
}

// restart forgets every session.
func (p *mcpPod) restart() {
	server := mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1"}, &mcp.ServerOptions{SupportedProtocolVersions: []string{p.revision}, PageSize: 1})
	server.AddTool(&mcp.Tool{Name: "get", InputSchema: json.RawMessage(orderSchema)}, p.runTool)
	server.AddTool(&mcp.Tool{Name: "refund", InputSchema: json.RawMessage(`{"type":"object"}`)}, p.runTool)
	p.handler.Store(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{Stateless: p.revision == mcpwire.Modern, JSONResponse: p.json, PropagateRequestCancellation: true}))
}

func everyKindOfContent() []mcp.Content {
	return []mcp.Content{
		&mcp.TextContent{Text: "an <open> order"},
		&mcp.ImageContent{MIMEType: "image/png", Data: []byte{0x89, 'P', 0}},
		&mcp.AudioContent{MIMEType: "audio/wav", Data: []byte("RIFF")},
		&mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: "shop://receipt", Blob: []byte{0xff}}},
		&mcp.ResourceLink{URI: "shop://o1", Name: "o1"},
	}
}

func (p *mcpPod) runTool(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	if during := p.during.Load(); during != nil {
		(*during)(ctx, request)
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case request.Params.Name == "get":
		return &mcp.CallToolResult{Content: everyKindOfContent(), StructuredContent: json.RawMessage(`{"customer":"c1","total":9000}`)}, nil
	}
	p.refunds.Add(1)
	args := request.Params.Arguments
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(args)}}, StructuredContent: args}, nil
}

func (p *mcpPod) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if p.down.Load() {
		panic(http.ErrAbortHandler)
	}
	p.handler.Load().ServeHTTP(dropping{w, p}, r)
}

type dropping struct {
	http.ResponseWriter
	pod *mcpPod
}

func (d dropping) Unwrap() http.ResponseWriter { return d.ResponseWriter }

func (d dropping) Write(data []byte) (int, error) {
	if d.pod.refunds.Load() > 0 && d.pod.dropRefund.Swap(false) {
		connection, _, err := http.NewResponseController(d).Hijack()
		return 0, cmp.Or(must(connection, err).Close(), http.ErrHijacked)
	}
	return d.ResponseWriter.Write(data)
}

// agent is the official SDK's client.
type agent struct {
	*mcp.ClientSession
	t testing.TB
}

func (p *pod) agent(revision string, options *mcp.ClientOptions) agent {
	session := must(mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1"}, options).Connect(p.t.Context(),
		&mcp.StreamableClientTransport{Endpoint: p.url + "/mcp", HTTPClient: &http.Client{Transport: p}}, &mcp.ClientSessionOptions{ProtocolVersion: revision}))
	p.t.Cleanup(func() { _ = session.Close() })
	a := agent{session, p.t}
	// The client learns from the list which arguments to repeat in headers.
	a.tools()
	return a
}

func (a agent) tools() (names []string) {
	for tool, err := range a.Tools(a.t.Context(), nil) {
		names = append(names, must(tool, err).Name)
	}
	return names
}

// call requires that Writ gives this code for a call, or none, and returns what else it says.
func (a agent) call(tool, args, code string) (meta contract.ToolMetadata) {
	a.t.Helper()
	result := must(a.CallTool(a.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(args)}))
	must(0, json.Unmarshal(must(json.Marshal(result.Meta["writ.dev/call"])), &meta))
	if meta.Code != code || (code == "" && result.IsError) {
		a.t.Fatalf("%s gave %s, want the code %q", tool, must(json.Marshal(result)), code)
	}
	return meta
}

// rpc sends one request as a client of a revision would. params are members of an object.
func (p *pod) rpc(ctx context.Context, revision, method, tool, params string) string {
	members := []string{`"_meta":{"progressToken":9007199254740993}`}
	if revision == mcpwire.Modern {
		members[0] = strings.Replace(members[0], "{", `{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{},`, 1)
	}
	if tool != "" {
		members = append(members, `"name":"`+tool+`"`)
	}
	if params != "" {
		members = append(members, params)
	}
	headers := []string{
		"Accept", "application/json, text/event-stream", mcpwire.HeaderVersion, revision, mcpwire.HeaderSession, "s1",
		mcpwire.HeaderMethod, method, mcpwire.HeaderName, tool, "Mcp-Param-Order", "o1",
	}
	_, _, body := p.send(ctx, "POST /mcp", `{"jsonrpc":"2.0","id":7,"method":"`+method+`","params":{`+strings.Join(members, ",")+`}}`, headers...)
	return string(body)
}

func receive[T any](t *testing.T, what string, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(3 * time.Minute):
		t.Fatalf("gave up waiting for %s", what)
		panic("unreachable")
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s is not in %s", part, text)
		}
	}
}
