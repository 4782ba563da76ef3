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
	"github.com/writ-dev/writ/internal/version"
)

// partingPatience bounds a message that is sent when nobody needs the server any more.
const partingPatience = 2 * time.Second

// mcpTerms are what was agreed with a server.
type mcpTerms struct{ revision, id string }

// mcpPeer talks to one MCP server for one call.
type mcpPeer struct {
	mcpTerms
	session   *mcpSession
	transport *http.Transport
	call      Call
	// mirrored holds the arguments that the tool wants in headers as well.
	mirrored http.Header
	// inherited says that an earlier call agreed the terms, and forgotten that the server then turned them down.
	inherited, forgotten bool
}

// The gateway offers a server no sampling, roots or elicitation.
var noCapabilities = json.RawMessage("{}")

func clientInfo() mcpwire.Implementation {
	return mcpwire.Implementation{Name: "writ-gateway", Version: version.String()}
}

// negotiate finds the revision to speak, with requests that run no tool.
func (p *mcpPeer) negotiate(ctx context.Context) *spec.Reason {
	var agreed struct {
		SupportedVersions []string `json:"supportedVersions"`
		ProtocolVersion   string   `json:"protocolVersion"`
	}
	p.mcpTerms = mcpTerms{revision: mcpwire.Modern}
	reply := p.request(ctx, "server/discover", mcpwire.Params{})
	if reply.failure != nil && reply.failure.Delivery == spec.NotSent {
		return reply.refusal()
	}
	if mcpwire.Decode(reply.Result, &agreed) == nil && slices.Contains(agreed.SupportedVersions, mcpwire.Modern) {
		return nil
	}
	p.revision = ""
	reply = p.request(ctx, "initialize", mcpwire.Params{ProtocolVersion: mcpwire.Legacy, Capabilities: noCapabilities, ClientInfo: clientInfo()})
	if mcpwire.Decode(reply.Result, &agreed) != nil {
		return reply.refusal()
	}
	if !slices.Contains(mcpwire.Revisions()[1:], agreed.ProtocolVersion) {
		return problem(CodeRefused, "The MCP server speaks the revision %.32q, and the gateway speaks %s.",
			agreed.ProtocolVersion, strings.Join(mcpwire.Revisions(), ", "))
	}
	p.revision, p.id = agreed.ProtocolVersion, reply.session
	if reply = p.post(ctx, mcpwire.Message{Method: "notifications/initialized"}); reply.status/100 != 2 {
		return reply.refusal()
	}
	return nil
}

// leave ends the session, so that the server can free what it holds for it.
func (p *mcpPeer) leave(ctx context.Context) {
	if p.id == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, partingPatience)
	defer cancel()
	if response, _ := p.send(ctx, http.MethodDelete, nil, nil, false); response != nil {
		_ = response.Body.Close()
	}
}

func (p *mcpPeer) request(ctx context.Context, method string, params mcpwire.Params) mcpReply {
	id, isCall := json.RawMessage(`"`+rand.Text()+`"`), method == mcpwire.MethodCall
	params.Meta.Traceparent, params.Meta.Tracestate = p.call.Header.Get("Traceparent"), p.call.Header.Get("Tracestate")
	if p.revision == mcpwire.Modern {
		params.Meta.ProtocolVersion, params.Meta.ClientCapabilities, params.Meta.ClientInfo = p.revision, noCapabilities, clientInfo()
	}
	if isCall && p.call.Progress != nil {
		params.Meta.ProgressToken = id
	}
	encoded, err := mcpwire.Encode(params)
	if err != nil {
		return mcpReply{failure: new(NotSent(CodeArgumentsUnusable, "The arguments are not JSON."))}
	}
	reply := p.post(ctx, mcpwire.Message{ID: id, Method: method, Params: encoded})
	if p.inherited && reply.turnedAway() && reply.ambiguous() && (!reply.write || reply.refusesTerms()) {
		p.forgotten = true
	} else if reply.write && reply.ambiguous() {
		// If the server has forgotten the session after all, listing its tools finds that out before the next write.
		p.session.listChanges.Add(1)
	}
	// In the stateless revision, closing the stream has said as much.
	if isCall && !p.call.Write && ctx.Err() != nil && reply.failure != nil && p.revision != mcpwire.Modern {
		p.cancel(ctx, id)
	}
	return reply
}

func (p *mcpPeer) cancel(ctx context.Context, id json.RawMessage) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), partingPatience)
	defer cancel()
	params, _ := mcpwire.Encode(mcpwire.Params{RequestID: id})
	p.post(ctx, mcpwire.Message{Method: mcpwire.MethodCancelled, Params: params})
}

// post sends a message, and reads the response if it is a request.
func (p *mcpPeer) post(ctx context.Context, message mcpwire.Message) mcpReply {
	message.JSONRPC = "2.0"
	isCall := message.Method == mcpwire.MethodCall
	body, _ := mcpwire.Encode(message) // Its raw parts were encoded or checked just now.
	header := http.Header{}
	if p.revision == mcpwire.Modern {
		if isCall {
			header = p.mirrored.Clone()
			header.Set(mcpwire.HeaderName, mcpwire.EncodeHeader(p.call.MCP.Tool))
		}
		header.Set(mcpwire.HeaderMethod, message.Method)
	}
	response, failure := p.send(ctx, http.MethodPost, header, body, p.call.Write && isCall)
	if response == nil {
		return mcpReply{failure: &failure}
	}
	reply := mcpReply{
		status: response.StatusCode, session: response.Header.Get(mcpwire.HeaderSession),
		modern: p.revision == mcpwire.Modern, inSession: p.id != "", call: isCall, write: p.call.Write && isCall,
	}
	if message.ID == nil || message.Method == "" {
		_ = response.Body.Close()
		return reply
	}
	reply.Message, reply.failure = p.await(ctx, response, message.ID)
	reply.own = bytes.Equal(reply.ID, message.ID)
	return reply
}

// send makes one HTTP request under the terms. No header replaces one of the call's own.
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
	if p.id != "" {
		request.Header.Set(mcpwire.HeaderSession, p.id)
	}
	return roundTrip(p.transport, request, Call{Write: write, SendBy: p.call.SendBy})
}
