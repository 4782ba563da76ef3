package player

import (
	"context"
	"net/http"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ-dev/writ/api/spec"
)

// airline is an MCP server that answers with the recorded result of the step being played.
type airline struct {
	mu       sync.Mutex
	step     Step
	received []string
}

func (a *airline) handler(tools []spec.Definition, credential string) http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "airline", Version: "1.0.0"}, nil)
	for _, tool := range tools {
		server.AddTool(&mcp.Tool{Name: tool.MCP.Tool, Description: tool.Description, InputSchema: tool.InputSchema}, a.answer)
	}
	serve := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+credential {
			http.Error(w, "wrong credential", http.StatusUnauthorized)
			return
		}
		serve.ServeHTTP(w, r)
	})
}

func (a *airline) answer(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.received = append(a.received, request.Params.Name)
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: a.step.Result}}, IsError: a.step.IsError}, nil
}

func (a *airline) cue(step Step) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.step = step
}

// take returns the tools that were called since it was last called.
func (a *airline) take() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	received := a.received
	a.received = nil
	return received
}
