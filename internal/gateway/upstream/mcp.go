package upstream

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

// Progress is how far a tool has got. A server's message is left out, since nothing has redacted or recorded it.
type Progress struct {
	Progress json.Number `json:"progress"`
	Total    json.Number `json:"total,omitempty"`
}

// mcpClient holds what is known of MCP servers between calls.
type mcpClient struct {
	sessions *lru.Cache[string, *mcpSession]
}

func newMCPClient() *mcpClient {
	sessions, _ := lru.New[string, *mcpSession](256) // It fails only for a size below 1.
	return &mcpClient{sessions: sessions}
}

func (s *mcpClient) session(key string) *mcpSession {
	if session, known := s.sessions.Get(key); known {
		return session
	}
	session := newMCPSession()
	if other, known, _ := s.sessions.PeekOrAdd(key, session); known {
		return other
	}
	return session
}

func (s *mcpClient) callTool(ctx context.Context, transport *http.Transport, call Call) spec.Result {
	peer := &mcpPeer{transport: transport, call: call, session: s.session(call.Session)}
	result := peer.callTool(ctx)
	// A server that has restarted has forgotten the session, or speaks another revision.
	if peer.forgotten && result.Delivery == spec.NotSent {
		result = peer.callTool(ctx)
	}
	return result
}

func (p *mcpPeer) callTool(ctx context.Context) spec.Result {
	tool, refusal := p.prepare(ctx)
	if refusal != nil {
		return *refusal
	}
	p.mirrored = tool.mirrors.Header(p.call.Args)
	result := p.request(ctx, mcpwire.MethodCall, mcpwire.Params{Name: p.call.MCP.Tool, Arguments: p.call.Args}).result()
	result.Listing = &spec.ToolListing{Fingerprint: &tool.fingerprint}
	return result
}

// toolResult is the result of tools/call.
type toolResult struct {
	ResultType string          `json:"resultType"`
	Content    json.RawMessage `json:"content"`
	Structured json.RawMessage `json:"structuredContent"`
	IsError    bool            `json:"isError"`
}

func (r mcpReply) result() spec.Result {
	switch {
	case r.turnedAway():
		return spec.Result{Delivery: spec.NotSent, Problem: r.refusal()}
	case !r.own && (r.ambiguous() || r.Error != nil):
		return spec.Result{Delivery: spec.Lost, Problem: problem(CodeUnavailable, "The MCP server answered with HTTP %d, which does not show whether the tool ran.", r.status)}
	case r.failure != nil:
		return *r.failure
	case r.Error != nil:
		// Some servers use even "invalid params" for a fault that they find after the tool has run.
		text, _ := mcpwire.Encode(r.Error.Error())
		return spec.Result{Delivery: spec.Answered, IsError: true, Value: text}
	}
	var tool toolResult
	var blocks []mcpwire.TextBlock
	if mcpwire.Decode(r.Result, &tool) != nil || (tool.Content != nil && mcpwire.Decode(tool.Content, &blocks) != nil) {
		return unusable(problem(CodeResultInvalid, "The answer is not the result of a tool."))
	}
	if tool.ResultType != "" && tool.ResultType != "complete" {
		return unusable(problem(CodeResultInvalid, "The tool asks for more input or starts a task, which the gateway does not support."))
	}
	result := spec.Result{Delivery: spec.Answered, IsError: tool.IsError, Content: tool.Content}
	if result.Structured = len(tool.Structured) > 0 && string(tool.Structured) != "null"; result.Structured {
		result.Value = tool.Structured
		return result
	}
	var texts []string
	for _, block := range blocks {
		if block.Type == "text" {
			texts = append(texts, block.Text)
		}
	}
	if result.Value, result.Problem = valueOf([]byte(strings.Join(texts, "\n")), false); result.Problem != nil {
		result.Content = nil
	}
	return result
}

// unusable is an answer that cannot be read, and so does not show that the tool succeeded.
func unusable(why *spec.Reason) spec.Result {
	return spec.Result{Delivery: spec.Answered, IsError: true, Problem: why}
}
