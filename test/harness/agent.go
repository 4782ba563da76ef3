package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/uplink"
)

// Agent calls a gateway for one end user.
type Agent struct {
	Gateway *Gateway
	// Token is the user's bearer token. Empty, none is sent.
	Token string
	// Wait is how long a call may wait for an approver. With zero, it answers at once.
	Wait time.Duration
}

// RoundTrip sends a request with the user's token.
func (a Agent) RoundTrip(request *http.Request) (*http.Response, error) {
	if a.Token != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+a.Token)
	}
	return http.DefaultTransport.RoundTrip(request)
}

// Do sends a request to the HTTP front. A body of []byte goes as it is, and any
// other as JSON. An answer that is not a success is a *Refusal.
func (a Agent) Do(ctx context.Context, method, path string, body, reply any) error {
	data, raw := body.([]byte)
	if !raw && body != nil {
		var err error
		if data, err = json.Marshal(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, a.Gateway.URL+path, bytes.NewReader(data))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Prefer", fmt.Sprintf("wait=%.0f", a.Wait.Seconds()))
	response, err := (&http.Client{Transport: a, Timeout: Timeout}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if data, err = io.ReadAll(response.Body); err != nil {
		return err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		refusal := &Refusal{Status: response.StatusCode}
		if err := json.Unmarshal(data, &refusal.Reason); err != nil || refusal.Code == "" {
			return fmt.Errorf("%s %s: status %d without a reason: %s", method, path, response.StatusCode, data)
		}
		return refusal
	}
	return json.Unmarshal(data, reply)
}

// Refusal is a request that the gateway turned away, with its status and reason.
type Refusal = uplink.Error

// OpenRequest is what an agent may state when it opens a run.
type OpenRequest struct {
	Input   contract.Input   `json:"input,omitzero"`
	Runtime contract.Runtime `json:"runtime,omitzero"`
}

// Run is an open run. To go on with it from another pod, or to try it as
// another user, change a copy's Agent.
type Run struct {
	Agent
	ID string
}

// Open opens a run.
func (a Agent) Open(ctx context.Context, request OpenRequest) (Run, error) {
	var opened uplink.Run
	err := a.Do(ctx, http.MethodPost, "/v1/runs", request, &opened)
	return Run{Agent: a, ID: opened.RunContext.RunID}, err
}

// Path is the run's path in the HTTP front.
func (r Run) Path() string { return "/v1/runs/" + r.ID }

// Call is the part of a ToolCallEnvelope that an agent need fill in.
type Call struct {
	ID         string `json:"tool_call_id,omitempty"`
	Capability string `json:"capability_id"`
	Args       any    `json:"args"`
}

// Call calls a tool. A call that policy refuses is a result, not an error.
func (r Run) Call(ctx context.Context, call Call) (contract.ToolResult, error) {
	var result contract.ToolResult
	err := r.Do(ctx, http.MethodPost, r.Path()+"/calls", call, &result)
	return result, err
}

// ConnectMCP connects the official SDK's client, which gets only the URL and the token.
func (a Agent) ConnectMCP(ctx context.Context) (*mcp.ClientSession, error) {
	client := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1.0.0"}, nil)
	return client.Connect(ctx, &mcp.StreamableClientTransport{Endpoint: a.Gateway.MCPURL, HTTPClient: &http.Client{Transport: a}}, nil)
}

// CallMetadata returns what Writ says of an MCP call.
func CallMetadata(result *mcp.CallToolResult) (contract.ToolMetadata, error) {
	var metadata contract.ToolMetadata
	data, err := json.Marshal(result.Meta["writ.dev/call"])
	if err != nil {
		return metadata, err
	}
	return metadata, json.Unmarshal(data, &metadata)
}

// TextResult is what an MCP server answers when all that it has is text.
func TextResult(text string, isError bool) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}, IsError: isError}
}
