package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
	"github.com/writ-dev/writ/internal/uplink"
)

func (c *mcpRequest) trace() uplink.Trace {
	return cmp.Or(uplink.ParseTrace(c.params.Meta.Traceparent, c.params.Meta.Tracestate), uplink.TraceOf(c.Header))
}

type toolResult struct {
	common
	Meta       map[string]json.RawMessage `json:"_meta"`
	Content    []json.RawMessage          `json:"content"`
	Structured json.RawMessage            `json:"structuredContent,omitempty"`
	IsError    bool                       `json:"isError,omitempty"`
}

// resultMeta is the server's _meta, with what Writ says of the call.
func resultMeta(answer *uplink.Answer) map[string]json.RawMessage {
	meta := map[string]json.RawMessage{}
	if answer.Result != nil && isObject(answer.Result.Meta) {
		_ = mcpwire.Decode(answer.Result.Meta, &meta) // It was checked when it arrived.
	}
	meta["writ.dev/call"], _ = mcpwire.Encode(metadata(answer))
	if answer.RunID != "" {
		meta["writ.dev/run"], _ = mcpwire.Encode(answer.RunID)
	}
	return meta
}

func (r *toolResult) addText(text string) {
	block, _ := mcpwire.Encode(mcpwire.TextBlock{Type: "text", Text: text})
	r.Content = append(r.Content, block)
}

// callTool returns refusals and failures as results, because a model sees results but not protocol errors.
func (c *mcpRequest) callTool() (any, error) {
	if c.params.Name == "" {
		return nil, rpcError(mcpwire.CodeInvalidParams, "name is required.")
	}
	answer, err := c.govern()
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
	result.Meta = resultMeta(answer)
	if answer.Result != nil {
		result.setContent(*answer.Result, c.modern)
		result.addHeaders(*answer.Result)
	}
	switch reason := answer.Reason; {
	case answer.Verdict == spec.Refuse && answer.Result != nil:
		// The result is an earlier call's, and a model must not take it for this one's.
		earlier := result.Content
		result.Content = nil
		result.addText("Writ: " + reason.String() + "\nThe earlier call's result follows.")
		result.Content = append(result.Content, earlier...)
	// The error that a read's tool returned needs no explanation.
	case reason != nil && (answer.Result == nil || answer.Result.Content == nil || answer.Write):
		result.addText("Writ: " + reason.String())
	}
	return result, nil
}

func (c *mcpRequest) govern() (*uplink.Answer, error) {
	if err := c.checkMirrors(); err != nil {
		return nil, err
	}
	return c.governRequest(uplink.AuthorizeRequest{Tool: c.params.Name})
}

// governRequest governs the call of the tool, resource or prompt that the request names.
func (c *mcpRequest) governRequest(request uplink.AuthorizeRequest) (*uplink.Answer, error) {
	ctx, release := c.agentContext()
	defer release()
	progress, stop := c.out.relayProgress(c.params.Meta.ProgressToken)
	defer stop()
	request.Scope, request.Args = c.scope, orEmptyObject(c.params.Arguments)
	request.IdempotencyKey, request.Compensates = c.params.Meta.IdempotencyKey, c.params.Meta.Compensates
	answer, err := c.gateway.govern(ctx, request, c.trace(), progress)
	if err == nil {
		c.gateway.changes.observeRun(c.scope.SessionID, answer.RunID)
	}
	if ctx.Err() != nil && c.out.mayStream {
		return nil, errNoResponse
	}
	return answer, err
}

func (r *toolResult) setContent(result spec.Result, modern bool) {
	// Any other success counts as structured too, because its tool may list an output schema.
	structured := (result.Structured && result.IsError) || (!r.IsError && !result.Unstructured)
	if structured && (isObject(result.Value) || (modern && (result.Structured || result.Status != 0))) {
		r.Structured = result.Value
	}
	// A server that gives structured content with no blocks means them to be empty.
	if mcpwire.Decode(result.Content, &r.Content) == nil && r.Content != nil && (len(r.Content) > 0 || r.Structured != nil) {
		return
	}
	r.Content = []json.RawMessage{}
	text := string(result.Value)
	_ = json.Unmarshal(result.Value, &text) // A JSON string is shown as its text, and any other value as JSON.
	if text != "" {
		r.addText(text)
	}
}

// requestKey identifies a request among those of all clients. An id alone is unique only for one client.
type requestKey struct{ session, userToken, id string }

func (c *mcpRequest) key(id json.RawMessage) requestKey {
	return requestKey{session: c.Header.Get(mcpwire.HeaderSession), userToken: c.scope.UserToken, id: string(id)}
}

// cancelCall serves notifications/cancelled.
func (c *mcpRequest) cancelCall() {
	if cancel, inFlight := c.gateway.cancels.Load(c.key(c.params.RequestID)); inFlight {
		(*cancel.(*context.CancelFunc))()
	}
}

// agentContext ends when the client cancels its call. In the stateless revision, the client cancels by closing the
// connection. In the other revisions, only a notification cancels.
func (c *mcpRequest) agentContext() (ctx context.Context, release func()) {
	if c.modern {
		return c.Context(), func() {}
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(c.Context()))
	key := c.key(c.message.ID)
	c.gateway.cancels.Store(key, &cancel)
	return ctx, func() {
		c.gateway.cancels.CompareAndDelete(key, &cancel)
		cancel()
	}
}
