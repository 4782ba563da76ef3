package upstream

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

// cleanupTimeout bounds the request that closes a session or cancels a call.
const cleanupTimeout = 2 * time.Second

// handshake is the protocol revision and the session id that were negotiated with a server.
type handshake struct{ revision, sessionID string }

// mcpPeer talks to one MCP server for one call.
type mcpPeer struct {
	*exchange
	handshake
	session *mcpSession
	// mirrored holds the arguments that the tool wants in headers as well.
	mirrored http.Header
	// reused is set if an earlier call made the handshake, and expired if the server no longer accepts it.
	reused, expired bool
}

// The gateway offers a server no sampling, roots or elicitation.
var noCapabilities = json.RawMessage("{}")

// negotiate finds the revision to speak, with requests that run no tool.
func (p *mcpPeer) negotiate(ctx context.Context) *spec.Reason {
	var agreed struct {
		SupportedVersions []string `json:"supportedVersions"`
		ProtocolVersion   string   `json:"protocolVersion"`
	}
	p.handshake = handshake{revision: mcpwire.Modern}
	reply := p.request(ctx, "server/discover", mcpwire.Params{})
	if reply.failure != nil && reply.failure.Delivery == spec.NotSent {
		return reply.refusal()
	}
	if mcpwire.Decode(reply.Result, &agreed) == nil && slices.Contains(agreed.SupportedVersions, mcpwire.Modern) {
		return nil
	}
	p.revision = ""
	reply = p.request(ctx, "initialize", mcpwire.Params{
		ProtocolVersion: mcpwire.Legacy, Capabilities: noCapabilities, ClientInfo: mcpwire.Gateway(),
	})
	if mcpwire.Decode(reply.Result, &agreed) != nil {
		return reply.refusal()
	}
	if !slices.Contains(mcpwire.Revisions()[1:], agreed.ProtocolVersion) {
		return problem(CodeRefused, "The MCP server speaks the revision %.32q, and the gateway speaks %s.",
			agreed.ProtocolVersion, strings.Join(mcpwire.Revisions(), ", "))
	}
	p.revision, p.sessionID = agreed.ProtocolVersion, reply.sessionID
	if reply = p.post(ctx, mcpwire.Message{Method: "notifications/initialized"}); reply.status/100 != 2 {
		return reply.refusal()
	}
	return nil
}

// closeSession ends the session, so that the server can free what it holds for it.
func (p *mcpPeer) closeSession(ctx context.Context) {
	if p.sessionID == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, cleanupTimeout)
	defer cancel()
	if response, _ := p.send(ctx, http.MethodDelete, nil, nil, false); response != nil {
		_ = response.Body.Close()
	}
}

func (p *mcpPeer) request(ctx context.Context, method string, params mcpwire.Params) mcpReply {
	id := json.RawMessage(`"` + rand.Text() + `"`)
	isCall := method == mcpwire.MethodCall
	params.Meta.Traceparent, params.Meta.Tracestate = p.call.Header.Get("Traceparent"), p.call.Header.Get("Tracestate")
	if p.revision == mcpwire.Modern {
		params.Meta.ProtocolVersion, params.Meta.ClientCapabilities, params.Meta.ClientInfo = p.revision, noCapabilities, mcpwire.Gateway()
	}
	if isCall && p.call.Progress != nil {
		params.Meta.ProgressToken = id
	}
	encoded, err := mcpwire.Encode(params)
	if err != nil {
		return mcpReply{failure: new(NotSent(CodeArgumentsUnusable, "The arguments are not JSON."))}
	}
	reply := p.post(ctx, mcpwire.Message{ID: id, Method: method, Params: encoded})
	if p.reused && reply.rejected() && reply.ambiguous() && (!reply.write || reply.rejectsHandshake()) {
		p.expired = true
	} else if reply.write && reply.ambiguous() {
		// If the server has forgotten the session after all, listing its tools finds that out before the next write.
		p.session.listChanges.Add(1)
	}
	// In the stateless revision, closing the stream has already cancelled the call.
	if isCall && !p.call.Write && ctx.Err() != nil && reply.failure != nil && p.revision != mcpwire.Modern {
		p.cancel(ctx, id)
	}
	return reply
}

func (p *mcpPeer) cancel(ctx context.Context, id json.RawMessage) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	params, _ := mcpwire.Encode(mcpwire.Params{RequestID: id})
	p.post(ctx, mcpwire.Message{Method: mcpwire.MethodCancelled, Params: params})
}

// post sends a message, and reads the response if it is a request.
func (p *mcpPeer) post(ctx context.Context, message mcpwire.Message) mcpReply {
	message.JSONRPC = "2.0"
	isCall := message.Method == mcpwire.MethodCall
	write := isCall && p.call.Write
	body, _ := mcpwire.Encode(message) // Its raw parts were encoded or checked just now.
	header := http.Header{}
	if p.revision == mcpwire.Modern {
		if isCall {
			header = p.mirrored.Clone()
			header.Set(mcpwire.HeaderName, mcpwire.EncodeHeader(p.call.MCP.Tool))
		}
		header.Set(mcpwire.HeaderMethod, message.Method)
	}
	response, failure := p.send(ctx, http.MethodPost, header, body, write)
	if response == nil {
		return mcpReply{failure: &failure}
	}
	reply := mcpReply{
		status: response.StatusCode, sessionID: response.Header.Get(mcpwire.HeaderSession),
		modern: p.revision == mcpwire.Modern, inSession: p.sessionID != "", call: isCall, write: write,
	}
	if message.ID == nil || message.Method == "" {
		_ = response.Body.Close()
		return reply
	}
	reply.Message, reply.failure = p.await(ctx, response, message.ID)
	reply.idMatches = bytes.Equal(reply.ID, message.ID)
	return reply
}

// send makes one HTTP request in the session. The call's own headers take precedence over header.
func (p *mcpPeer) send(ctx context.Context, method string, header http.Header, body []byte, write bool) (*http.Response, spec.Result) {
	request, err := newRequest(ctx, method, p.call.URL, p.call.Header, body)
	if err != nil {
		return nil, NotSent(CodeUnavailable, "The call cannot be sent: %v.", err)
	}
	for name, values := range header {
		if request.Header[name] == nil {
			request.Header[name] = values
		}
	}
	request.Header.Set("Accept", "application/json, "+mcpwire.EventStream)
	if p.revision != "" {
		request.Header.Set(mcpwire.HeaderVersion, p.revision)
	}
	if p.sessionID != "" {
		request.Header.Set(mcpwire.HeaderSession, p.sessionID)
	}
	return p.roundTrip(request, write)
}
