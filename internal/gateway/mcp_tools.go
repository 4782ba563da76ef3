package gateway

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
	"github.com/writ-dev/writ/internal/uplink"
)

func (c *rpc) trace() uplink.Trace {
	return cmp.Or(uplink.ParseTrace(c.params.Meta.Traceparent, c.params.Meta.Tracestate), uplink.TraceOf(c.Header))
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
	if c.params.InputResponses != nil || c.params.RequestState != nil {
		return nil, rpcError(mcpwire.CodeInvalidParams, "The gateway asks for no input, so it takes no inputResponses or requestState.")
	}
	answer, err := c.ask()
	if _, isRPC := errors.AsType[*mcpwire.Error](err); isRPC || errors.Is(err, errNoResponse) {
		return nil, err
	}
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
	switch reason := answer.Reason; {
	case answer.Verdict == spec.Refuse && answer.Result != nil:
		// The result is an earlier call's, and a model must not take it for this one's.
		earlier := result.Content
		result.Content = nil
		result.say("Writ: " + reason.String() + "\nThe earlier call's result follows.")
		result.Content = append(result.Content, earlier...)
	// A read's own error speaks for itself.
	case reason != nil && (answer.Result == nil || answer.Result.Content == nil || answer.Write):
		result.say("Writ: " + reason.String())
	}
	return result, nil
}

func (c *rpc) ask() (*uplink.Answer, error) {
	if err := c.checkMirrors(); err != nil {
		return nil, err
	}
	agent, release := c.agentContext()
	defer release()
	progress, stop := c.out.accompany(c.params.Meta.ProgressToken)
	defer stop()
	meta := c.params.Meta
	answer, err := c.govern(agent, uplink.AuthorizeRequest{
		Scope: c.scope, Tool: c.params.Name, Args: orEmptyObject(c.params.Arguments), IdempotencyKey: meta.IdempotencyKey,
		Compensates: meta.Compensates,
	}, c.trace(), progress)
	if err == nil {
		c.changes.observeRun(c.scope.SessionID, answer.RunID)
	}
	if agent.Err() != nil && c.out.mayStream {
		return nil, errNoResponse
	}
	return answer, err
}

func (r *toolResult) show(result spec.Result, modern bool) {
	// What an HTTP upstream answers is structured too, since its tool may list a schema for it.
	if !r.IsError && (isObject(result.Value) || (modern && (result.Structured || result.Status != 0))) {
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
