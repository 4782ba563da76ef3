package upstream_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/gateway/upstream"
)

// toolServer is the official SDK's server, which a test can restart or have drop its next answer to a call.
type toolServer struct {
	options mcp.StreamableHTTPOptions
	handler atomic.Pointer[mcp.StreamableHTTPHandler]
	calls   atomic.Int32
	drop    atomic.Bool
}

func (s *toolServer) restart() {
	server := mcp.NewServer(&mcp.Implementation{Name: "tools", Version: "1"}, nil)
	add := func(name string, result func(args json.RawMessage) *mcp.CallToolResult) {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)},
			func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				s.calls.Add(1)
				return result(request.Params.Arguments), nil
			})
	}
	say := func(text string) []mcp.Content { return []mcp.Content{&mcp.TextContent{Text: text}} }
	add("structured", func(args json.RawMessage) *mcp.CallToolResult {
		return &mcp.CallToolResult{Content: say("done"), StructuredContent: args}
	})
	add("text", func(args json.RawMessage) *mcp.CallToolResult { return &mcp.CallToolResult{Content: say(string(args))} })
	add("failing", func(json.RawMessage) *mcp.CallToolResult {
		return &mcp.CallToolResult{Content: say("Error: no"), IsError: true}
	})
	s.handler.Store(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &s.options))
}

func (s *toolServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	// A write that comes a second after the last list is preceded by another, which must get through.
	if bytes.Contains(body, []byte(`"tools/call"`)) && s.drop.Swap(false) {
		s.handler.Load().ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	}
	s.handler.Load().ServeHTTP(w, r)
}

func TestMCPServersOfEveryKind(t *testing.T) {
	const args = `{"id":9007199254740993}`
	for _, options := range []mcp.StreamableHTTPOptions{{}, {JSONResponse: true}, {Stateless: true}, {Stateless: true, JSONResponse: true}} {
		t.Run(fmt.Sprintf("stateless=%t json=%t", options.Stateless, options.JSONResponse), func(t *testing.T) {
			server, sender := &toolServer{options: options}, upstream.NewSender()
			server.restart()
			url := serve(t, server.ServeHTTP)
			call := func(tool string) spec.Result {
				return sender.Send(t.Context(), upstream.Call{URL: url, MCP: &spec.MCPOperation{Tool: tool}, Args: []byte(args), Write: true})
			}
			if got := call("structured"); string(got.Value) != args || !got.Structured || !strings.Contains(string(got.Content), "done") {
				t.Errorf("got %+v (%v)", got, got.Problem)
			}
			server.restart()
			if got := call("text"); string(got.Value) != args || got.Structured {
				t.Errorf("after a restart, got %+v (%v)", got, got.Problem)
			}
			if got := call("failing"); text(got) != "Error: no" || !got.IsError {
				t.Errorf("got %+v", got)
			}
			server.drop.Store(true)
			if got := call("text"); got.Delivery != spec.Lost || server.calls.Load() != 4 {
				t.Errorf("a dropped answer is %s, after %d calls", got.Delivery, server.calls.Load())
			}
			if got := call("absent"); got.Delivery != spec.NotSent && !got.IsError {
				t.Errorf("an unknown tool gave %+v", got)
			}
		})
	}
}

func TestAServerThatIsNotMCPGetsNoCall(t *testing.T) {
	for _, status := range []int{http.StatusOK, http.StatusUnauthorized, http.StatusBadGateway} {
		url := serve(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "<html>", status) })
		got := upstream.NewSender().Send(t.Context(), upstream.Call{URL: url, MCP: &spec.MCPOperation{Tool: "t"}, Args: []byte(`{}`), Write: true})
		if got.Delivery != spec.NotSent || got.Problem == nil {
			t.Errorf("HTTP %d gave %+v", status, got)
		}
	}
}
