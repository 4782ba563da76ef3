package bridge

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

const methodInitialize, methodInitialized, methodPing = "initialize", "notifications/initialized", "ping"

var emptyObject = json.RawMessage("{}")

// initialize returns the response to a session's first request, and whether that is a success.
func (s *session) initialize(ctx context.Context, request message) (response []byte, ok bool, err error) {
	if response, err = s.ask(ctx, request); err != nil {
		return nil, false, err
	}
	var answer mcpwire.Message
	if json.Unmarshal(response, &answer) == nil && answer.Error == nil {
		return response, true, nil
	}
	if result := s.discover(ctx, request); result != nil {
		return encode(mcpwire.Message{ID: request.id, Result: result}).line, true, nil
	}
	return response, false, nil
}

// discover returns a result of initialize for a server that speaks only the stateless revision, or nil for any other.
// Such a server gets a process for each session too, since the revision's name does not make it stateless.
func (s *session) discover(ctx context.Context, initialize message) json.RawMessage {
	var hello struct{ Params mcpwire.Params }
	if json.Unmarshal(initialize.line, &hello) != nil {
		return nil
	}
	t := &translator{mcpwire.Meta{ProtocolVersion: mcpwire.Modern, ClientCapabilities: emptyObject, ClientInfo: hello.Params.ClientInfo}}
	line, err := s.ask(ctx, t.translate(encode(mcpwire.Message{ID: json.RawMessage(`"writ-discover"`), Method: "server/discover"})))
	var response struct {
		Result struct {
			SupportedVersions []string
			Capabilities      json.RawMessage
			Instructions      string
		}
	}
	if err != nil || json.Unmarshal(line, &response) != nil || !slices.Contains(response.Result.SupportedVersions, mcpwire.Modern) {
		return nil
	}
	s.stateless.Store(t)
	result, _ := mcpwire.Encode(struct {
		ProtocolVersion string                 `json:"protocolVersion"`
		ServerInfo      mcpwire.Implementation `json:"serverInfo"`
		Capabilities    json.RawMessage        `json:"capabilities"`
		Instructions    string                 `json:"instructions,omitempty"`
	}{mcpwire.Legacy, mcpwire.Gateway(), response.Result.Capabilities, response.Result.Instructions})
	return result
}

// translator gives each request what the stateless revision has in place of a handshake.
type translator struct{ meta mcpwire.Meta }

// translate leaves a request that it cannot read for the server to refuse.
func (t *translator) translate(m message) message {
	var request mcpwire.Message
	var params, meta map[string]json.RawMessage
	ours, _ := mcpwire.Encode(t.meta)
	if !m.isRequest() || json.Unmarshal(m.line, &request) != nil {
		return m
	}
	// A part that is absent leaves its map nil.
	_ = json.Unmarshal(request.Params, &params)
	_ = json.Unmarshal(params["_meta"], &meta)
	_ = json.Unmarshal(ours, &meta)
	if params == nil {
		params = map[string]json.RawMessage{}
	}
	params["_meta"], _ = mcpwire.Encode(meta)
	request.Params, _ = mcpwire.Encode(params)
	m.line = encode(request).line
	return m
}
