package upstream

import (
	"context"
	"encoding/json"
	"maps"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

func (s *Sender) callMCP(ctx context.Context, exchange *exchange) spec.Result {
	peer := &mcpPeer{exchange: exchange, session: s.sessions.enter(ctx, exchange.call)}
	defer peer.session.leave(ctx)
	// The same settings have just given the call its own transport.
	peer.streams, _ = s.transport(transportKey{TLS: exchange.call.TLS(), stream: true})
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
	if p.call.MCP.Kind() != spec.KindTool {
		result := p.callRead(ctx)
		result.Listing = &spec.ToolListing{Fingerprint: &tool.fingerprint}
		return result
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
	Meta       json.RawMessage `json:"_meta"`
}

// ownMeta returns a result's _meta without the keys that only Writ may set, or that describe the hop to the server.
func ownMeta(meta json.RawMessage) json.RawMessage {
	var members map[string]json.RawMessage
	_ = mcpwire.Decode(meta, &members) // What is not an object has no members.
	maps.DeleteFunc(members, func(key string, _ json.RawMessage) bool {
		return strings.HasPrefix(key, "writ.dev/") || strings.HasPrefix(key, "io.modelcontextprotocol/")
	})
	if len(members) == 0 {
		return nil
	}
	meta, _ = mcpwire.Encode(members)
	return meta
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
	result := spec.Result{Delivery: spec.Answered, IsError: tool.IsError, Content: tool.Content, Meta: ownMeta(tool.Meta)}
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
		result.DropBody()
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
