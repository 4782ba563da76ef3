package gateway

import (
	"cmp"
	"encoding/json"
	"net/http"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/mcpwire"
	"github.com/writ-dev/writ/internal/uplink"
)

type listedTool struct {
	Name         string          `json:"name"`
	Description  string          `json:"description,omitempty"`
	InputSchema  json.RawMessage `json:"inputSchema"`
	OutputSchema json.RawMessage `json:"outputSchema,omitempty"`
	Annotations  struct {
		ReadOnly bool `json:"readOnlyHint"`
	} `json:"annotations"`
}

func (c *rpc) trace() uplink.Trace {
	return cmp.Or(uplink.ParseTrace(c.params.Meta.Traceparent, c.params.Meta.Tracestate), uplink.TraceOf(c.Header))
}

func (c *rpc) listTools() (any, error) {
	if cursor := c.params.Cursor; cursor != nil && *cursor != "" {
		return nil, rpcError(mcpwire.CodeInvalidParams, "The list has one page, so no cursor is valid.")
	}
	var manifest uplink.Tools
	if _, err := c.manager.Do(c.Context(), uplink.Request{Verb: uplink.VerbTools, Body: c.scope, Reply: &manifest, Trace: c.trace(), Patience: askPatience}); err != nil {
		return nil, err
	}
	tools := make([]listedTool, len(manifest.Tools))
	for i, tool := range manifest.Tools {
		tools[i] = listedTool{Name: tool.Name, Description: tool.Description, InputSchema: tool.InputSchema}
		tools[i].Annotations.ReadOnly = !tool.Risk.IsWrite()
		// Older revisions know only schemas of objects, and their clients refuse a list with any other.
		var output struct {
			Type string `json:"type"`
		}
		if mcpwire.Decode(tool.OutputSchema, &output) == nil && output.Type == "object" {
			tools[i].OutputSchema = tool.OutputSchema
		}
	}
	return struct {
		common
		Tools []listedTool `json:"tools"`
	}{c.common(true), tools}, nil
}

type toolResult struct {
	common
	Meta struct {
		Call contract.ToolMetadata `json:"writ.dev/call"`
		Run  string                `json:"writ.dev/run,omitempty"`
	} `json:"_meta"`
	Content    []json.RawMessage `json:"content"`
	Structured json.RawMessage   `json:"structuredContent,omitempty"`
	IsError    bool              `json:"isError,omitempty"`
}

func (r *toolResult) say(text string) {
	block, _ := mcpwire.Encode(mcpwire.TextBlock{Type: "text", Text: text})
	r.Content = append(r.Content, block)
}

// callTool gives refusals and failures as results, since those are what a model gets to read.
func (c *rpc) callTool() (any, error) {
	if c.params.Name == "" {
		return nil, rpcError(mcpwire.CodeInvalidParams, "name is required.")
	}
	meta := c.params.Meta
	answer, err := c.call(c.Context(), uplink.AuthorizeRequest{
		Scope: c.scope, Tool: c.params.Name, Args: orEmptyObject(c.params.Arguments), IdempotencyKey: meta.IdempotencyKey,
		Compensates: meta.Compensates, SessionID: cmp.Or(meta.Session, c.Header.Get(mcpwire.HeaderSession)),
	}, c.trace())
	if err != nil {
		refused := asRefusal(err)
		if refused.Status == http.StatusUnauthorized {
			return nil, err
		}
		answer = &uplink.Answer{Verdict: spec.Fail, Reason: &refused.Reason}
	}
	if answer.Reason != nil && answer.Reason.Code == codeUnknownTool {
		return nil, rpcError(mcpwire.CodeInvalidParams, "%s", answer.Reason)
	}
	result := &toolResult{common: c.common(false), Content: []json.RawMessage{}, IsError: !succeeded(answer) || answer.Result == nil}
	result.Meta.Call, result.Meta.Run = metadata(answer), answer.RunID
	if answer.Result != nil {
		result.show(*answer.Result, c.modern)
	}
	// A tool's own error speaks for itself, unless it leaves a write in doubt.
	if reason := answer.Reason; reason != nil && (answer.Result == nil || answer.Result.Content == nil || answer.Write) {
		result.say("Writ: " + reason.String())
	}
	return result, nil
}

func (r *toolResult) show(result spec.Result, modern bool) {
	if !r.IsError && (isObject(result.Value) || (modern && result.Structured)) {
		r.Structured = result.Value
	}
	if mcpwire.Decode(result.Content, &r.Content) == nil && len(r.Content) > 0 {
		return
	}
	r.Content = []json.RawMessage{}
	text := string(result.Value)
	_ = json.Unmarshal(result.Value, &text) // A JSON string is shown as its text, and any other value as JSON.
	if text != "" {
		r.say(text)
	}
}
