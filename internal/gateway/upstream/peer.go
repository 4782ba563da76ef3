package upstream

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

const (
	// cleanupTimeout bounds the request that closes a session or cancels a call.
	cleanupTimeout = 2 * time.Second
	// discoverTimeout bounds server/discover, which a server of a session revision may leave unanswered.
	discoverTimeout = 5 * time.Second
)

// requestIDs are numbers, as those of the official clients are, because some servers read no other.
var requestIDs atomic.Int64

func newRequestID() json.RawMessage {
	return strconv.AppendInt(nil, requestIDs.Add(1)%math.MaxInt32, 10)
}

// handshake is the protocol revision and the session id that were negotiated with a server.
type handshake struct{ revision, sessionID string }

// mcpPeer talks to one MCP server for one call.
type mcpPeer struct {
	*exchange
	handshake
	session *mcpSession
	// streams is the transport for the session's own stream.
	streams *http.Transport
	// redirected is where the server has moved its endpoint, if it has.
	redirected string
	// offers is set by a handshake.
	offers mcpwire.Offers
	// mirrored holds the arguments that the tool wants in headers as well.
	mirrored http.Header
	// reused is set if an earlier call made the handshake, and expired if the server no longer accepts it.
	reused, expired bool
}

// The gateway offers a server no sampling, roots or elicitation.
var noCapabilities = json.RawMessage("{}")

// negotiate finds the revision to speak, with requests that run no tool.
func (p *mcpPeer) negotiate(ctx context.Context) *spec.Reason {
	probe, cancel := context.WithTimeout(ctx, discoverTimeout)
	defer cancel()
	modern, failure := p.discover(probe)
	slow := probe.Err() != nil
	if modern || (failure != nil && !slow) {
		return failure
	}
	if failure = p.initialize(ctx); failure == nil {
		return nil
	}
	p.closeSession(ctx)
	// The server may speak only the stateless revision, and have been starting.
	if slow {
		if modern, _ = p.discover(ctx); modern {
			return nil
		}
	}
	return failure
}

// discover reports whether the server speaks the stateless revision, or why no other would be served either.
func (p *mcpPeer) discover(ctx context.Context) (modern bool, _ *spec.Reason) {
	var server struct {
		SupportedVersions []string        `json:"supportedVersions"`
		Capabilities      json.RawMessage `json:"capabilities"`
	}
	p.handshake = handshake{revision: mcpwire.Modern}
	reply := p.request(ctx, "server/discover", mcpwire.Params{})
	if reply.failure != nil && reply.failure.Delivery == spec.NotSent {
		return false, reply.refusal()
	}
	if mcpwire.Decode(reply.Result, &server) == nil && slices.Contains(server.SupportedVersions, mcpwire.Modern) {
		p.offers = mcpwire.OffersOf(server.Capabilities)
		return true, nil
	}
	// Python's SDK opens a session for any request that names none.
	p.handshake = handshake{sessionID: reply.sessionID}
	p.closeSession(ctx)
	return false, nil
}

func (p *mcpPeer) initialize(ctx context.Context) *spec.Reason {
	var agreed struct {
		ProtocolVersion string          `json:"protocolVersion"`
		Capabilities    json.RawMessage `json:"capabilities"`
	}
	p.handshake = handshake{}
	reply := p.request(ctx, "initialize", mcpwire.Params{
		ProtocolVersion: mcpwire.Legacy, Capabilities: noCapabilities, ClientInfo: mcpwire.Gateway(),
	})
	if reply.status == http.StatusNotFound || reply.status == http.StatusMethodNotAllowed {
		failure := reply.refusal()
		failure.Message += " The URL must be its Streamable HTTP endpoint, which is usually /mcp. The older HTTP+SSE one will not do."
		return failure
	}
	if reply.Error != nil || mcpwire.Decode(reply.Result, &agreed) != nil {
		return reply.refusal()
	}
	p.sessionID = reply.sessionID
	// Tools are called in the same way in every session revision, and in the drafts between them.
	if _, err := time.Parse(time.DateOnly, agreed.ProtocolVersion); err != nil || agreed.ProtocolVersion > mcpwire.Legacy {
		return problem(CodeRefused, "The MCP server answers initialize with the revision %.32q, and the gateway speaks %s.",
			agreed.ProtocolVersion, strings.Join(mcpwire.Revisions(), ", "))
	}
	p.revision, p.offers = agreed.ProtocolVersion, mcpwire.OffersOf(agreed.Capabilities)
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
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	if response, _ := p.send(ctx, http.MethodDelete, nil, nil, false); response != nil { //nolint:bodyclose // drain closes it.
		drain(response.Body)
	}
	p.sessionID = ""
}

func (p *mcpPeer) request(ctx context.Context, method string, params mcpwire.Params) mcpReply {
	id, isCall := newRequestID(), mcpwire.IsCall(method)
	params.Meta.Traceparent, params.Meta.Tracestate = p.call.Header.Get("Traceparent"), p.call.Header.Get("Tracestate")
	if p.revision == mcpwire.Modern {
		params.Meta.ProtocolVersion, params.Meta.ClientCapabilities, params.Meta.ClientInfo = p.revision, noCapabilities, mcpwire.Gateway()
	}
	if isCall && p.call.Progress != nil {
		params.Meta.ProgressToken = id
		defer p.session.progress.add(id, p.call.Progress)()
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
	isCall := mcpwire.IsCall(message.Method)
	write := isCall && p.call.Write
	body, _ := mcpwire.Encode(message) // Its raw parts were encoded or checked just now.
	header := http.Header{}
	if p.revision == mcpwire.Modern {
		if isCall {
			maps.Copy(header, p.mirrored)
			header.Set(mcpwire.HeaderName, mcpwire.EncodeHeader(p.call.mcpName()))
		}
		header.Set(mcpwire.HeaderMethod, message.Method)
	}
	response, failure := p.send(ctx, http.MethodPost, header, body, write)
	if response == nil {
		return mcpReply{failure: &failure}
	}
	reply := mcpReply{
		status: response.StatusCode, sessionID: response.Header.Get(mcpwire.HeaderSession),
		modern: p.revision == mcpwire.Modern, inSession: p.sessionID != "", newSession: !p.reused, call: isCall, write: write,
	}
	switch {
	case message.ID != nil && message.Method != "":
		reply.Message, reply.failure = p.await(ctx, response, message.ID)
		reply.idMatches = sameID(reply.ID, message.ID)
	case reply.status/100 == 2 || message.Method == "":
		drain(response.Body)
	default:
		reply.Message, _ = p.read(ctx, response, nil, new(mcpwire.Position))
	}
	return reply
}

func (p *mcpPeer) endpoint() string { return cmp.Or(p.redirected, p.call.URL) }

// send makes a request in the session. It follows redirects within the server's origin, but never with a write:
// the handshake has found the endpoint by then.
func (p *mcpPeer) send(ctx context.Context, method string, header http.Header, body []byte, write bool) (*http.Response, spec.Result) {
	for range maxRedirects + 1 {
		response, failure := p.sendOnce(ctx, method, header, body, write)
		if response == nil || write {
			return response, failure
		}
		target := redirectTarget(response)
		if target == nil {
			return response, failure
		}
		drain(response.Body)
		if !sameOrigin(response.Request.URL, target) {
			return nil, movedAway(target)
		}
		p.redirected = target.String()
	}
	return nil, NotSent(CodeRefused, "The MCP server redirects more than %d times.", maxRedirects)
}

// sendOnce makes one HTTP request. The call's own headers take precedence over header.
func (p *mcpPeer) sendOnce(ctx context.Context, method string, header http.Header, body []byte, write bool) (*http.Response, spec.Result) {
	request, err := newRequest(ctx, method, p.endpoint(), p.call.Header, body)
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
