package gateway_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/cli/importer"
)

// write is one call of the provider's tools: pay, which adds up, or set, which is safe to repeat.
type write struct{ tool, value string }

// mishap is what goes wrong with the provider's next write.
type mishap int

const (
	noMishap mishap = iota
	errorBeforeEffect
	errorAfterEffect
	cutBeforeEffect
	cutAfterEffect
	mishaps
)

// provider keeps its own books, and does whatever it is sent, however often.
type provider struct {
	mutex sync.Mutex
	books []write
	next  mishap
}

func (p *provider) expect(next mishap) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.next = next
}

func (p *provider) entries() []write {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return slices.Clone(p.books)
}

func (p *provider) apply(tool string, args []byte) mishap {
	var sent struct{ Value string }
	must(0, json.Unmarshal(args, &sent))
	p.mutex.Lock()
	defer p.mutex.Unlock()
	happens := p.next
	if p.next = noMishap; happens != errorBeforeEffect && happens != cutBeforeEffect {
		p.books = append(p.books, write{tool, sent.Value})
	}
	return happens
}

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch p.apply(strings.TrimPrefix(r.URL.Path, "/"), must(io.ReadAll(r.Body))) {
	case errorBeforeEffect:
		w.WriteHeader(http.StatusPaymentRequired)
	case errorAfterEffect:
		w.WriteHeader(http.StatusInternalServerError)
	case cutBeforeEffect, cutAfterEffect:
		panic(http.ErrAbortHandler)
	}
	_, _ = w.Write([]byte(`{}`))
}

const valueSchema = `{"type":"object","properties":{"value":{"type":"string"}}}`

// overMCP serves the provider with the official SDK.
func (p *provider) overMCP() http.Handler {
	var cut sync.Map
	server := mcp.NewServer(&mcp.Implementation{Name: "provider", Version: "1"}, nil)
	for _, tool := range []string{"pay", "set"} {
		definition := &mcp.Tool{Name: tool, InputSchema: json.RawMessage(valueSchema), Annotations: &mcp.ToolAnnotations{IdempotentHint: tool == "set"}}
		server.AddTool(definition, func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			happens := p.apply(tool, request.Params.Arguments)
			if happens == errorAfterEffect {
				return nil, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "roots/list was refused"}
			}
			if happens == cutBeforeEffect || happens == cutAfterEffect {
				cut.Store("next", true)
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "answered"}}, IsError: happens == errorBeforeEffect}, nil
		})
	}
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, r)
		if _, isCut := cut.LoadAndDelete("next"); isCut {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
		w.WriteHeader(answer.Code)
		_, _ = w.Write(answer.Body.Bytes())
	})
}

const providerAPI = `{"openapi": "3.1.0", "paths": {
  "/pay": {"post": {"operationId": "pay", "requestBody": {"content": {"application/json": {"schema": ` + valueSchema + `}}}}},
  "/set": {"put": {"operationId": "set", "requestBody": {"content": {"application/json": {"schema": ` + valueSchema + `}}}}}}}`

// serveImported has a pod serve what import writes for the provider, unchanged.
func (p *pod) serveImported(t *testing.T, books *provider, isMCP bool) {
	var handler http.Handler = books
	if isMCP {
		handler = books.overMCP()
	}
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	settings := importer.Settings{Name: "bank", URL: server.URL, ApproverGroups: []string{"finance"}}
	var source importer.Source
	if isMCP {
		source = must(importer.MCP(t.Context(), server.URL, "", settings))
	} else {
		document := filepath.Join(t.TempDir(), "openapi.json")
		must(0, os.WriteFile(document, []byte(providerAPI), 0o600))
		source = must(importer.OpenAPI(t.Context(), document, "", settings))
	}
	pin := must(importer.NewPlan(t.Context(), source, importer.Request{Dir: t.TempDir(), Settings: settings, Now: time.Now()})).Pin
	p.Cluster.Gate = []spec.Gate{{ID: "bank-approval", Role: "reviewer", Groups: settings.ApproverGroups}}
	p.Serve(pin)
	p.connect(pin, server.URL)
}
