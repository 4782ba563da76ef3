package upstream

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/mcpwire"
)

// turnedAway are the statuses with which an MCP transport refuses a request before any tool runs.
var turnedAway = []int{400, 401, 403, 404, 405, 406, 413, 415, 429}

// Progress is how far a tool has got. A server's message is left out, since nothing has redacted or recorded it.
type Progress struct {
	Progress json.Number `json:"progress"`
	Total    json.Number `json:"total,omitempty"`
}

// mcpClient holds what is known of MCP servers between calls.
type mcpClient struct {
	sessions *lru.Cache[string, mcpSession]
}

func newMCPClient() *mcpClient {
	sessions, _ := lru.New[string, mcpSession](256) // It fails only for a size below 1.
	return &mcpClient{sessions: sessions}
}

func (s *mcpClient) callTool(ctx context.Context, transport *http.Transport, call Call) spec.Result {
	for {
		session, known := s.sessions.Get(call.Session)
		peer := mcpPeer{transport: transport, call: call, mcpSession: session}
		if !known {
			if failure := peer.negotiate(ctx); failure != nil {
				return spec.Result{Delivery: spec.NotSent, Problem: failure}
			}
		}
		reply := peer.request(ctx, "tools/call", mcpwire.Params{Name: call.MCP.Tool, Arguments: call.Args})
		// A server that has restarted has forgotten the session, or speaks another revision.
		if reply.status != http.StatusNotFound && reply.status != http.StatusBadRequest {
			s.sessions.Add(call.Session, peer.mcpSession)
			return reply.result()
		}
		if s.sessions.Remove(call.Session); !known {
			return reply.result()
		}
	}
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
	case slices.Contains(turnedAway, r.status), r.Error != nil && r.Error.Code == mcpwire.CodeMethodNotFound:
		return spec.Result{Delivery: spec.NotSent, Problem: r.refusal()}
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
