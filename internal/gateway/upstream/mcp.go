package upstream

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

// Progress is a tool's progress notification. Its message is left out, because that is neither redacted nor recorded.
type Progress struct {
	Progress json.Number `json:"progress"`
	Total    json.Number `json:"total,omitempty"`
}

func (s *Sender) session(key string) *mcpSession {
	if session, known := s.sessions.Get(key); known {
		return session
	}
	session := newMCPSession()
	if other, known, _ := s.sessions.PeekOrAdd(key, session); known {
		return other
	}
	return session
}

func callMCP(ctx context.Context, exchange *exchange, session *mcpSession) spec.Result {
	peer := &mcpPeer{exchange: exchange, session: session}
	result := peer.callTool(ctx)
	// A server that has restarted has forgotten the session, or speaks another revision.
	if peer.expired && result.Delivery == spec.NotSent {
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
	case r.rejected():
		return spec.Result{Delivery: spec.NotSent, Problem: r.refusal()}
	case !r.idMatches && (r.ambiguous() || r.Error != nil):
		return lost("The MCP server answered with HTTP %d, which does not show whether the tool ran.", r.status)
	case r.failure != nil:
		return *r.failure
	case r.Error != nil:
		// Some servers use even "invalid params" for an error that they find after the tool has run.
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
	if len(tool.Structured) > 0 && string(tool.Structured) != "null" {
		result.Value, result.Structured = tool.Structured, true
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

// lost is the result of a call that may or may not have reached the tool.
func lost(format string, args ...any) spec.Result {
	return spec.Result{Delivery: spec.Lost, Problem: problem(CodeUnavailable, format, args...)}
}

// unusable is an answer that cannot be read, and so does not show that the tool succeeded.
func unusable(why *spec.Reason) spec.Result {
	return spec.Result{Delivery: spec.Answered, IsError: true, Problem: why}
}
