package upstream

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/mcpwire"
	"github.com/writ-dev/writ/internal/version"
)

// mcpSession is what was agreed with a server.
type mcpSession struct{ revision, id string }

// mcpPeer talks to one MCP server for one call.
type mcpPeer struct {
	mcpSession
	transport *http.Transport
	call      Call
}

// mcpReply is the response to a request, or else why there is none.
type mcpReply struct {
	mcpwire.Message
	status  int
	session string
	failure *spec.Result
}

func (r mcpReply) refusal() *spec.Reason {
	switch {
	case r.Error != nil:
		return problem(CodeRefused, "The MCP server refused the request: %.300s.", r.Error.Error())
	case r.status >= http.StatusMultipleChoices || r.failure == nil:
		return problem(CodeRefused, "The MCP server answered with HTTP %d.", r.status)
	}
	return r.failure.Problem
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
	p.revision = mcpwire.Modern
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

func (p *mcpPeer) request(ctx context.Context, method string, params mcpwire.Params) mcpReply {
	params.Meta.Traceparent, params.Meta.Tracestate = p.call.Header.Get("Traceparent"), p.call.Header.Get("Tracestate")
	if p.revision == mcpwire.Modern {
		params.Meta.ProtocolVersion, params.Meta.ClientCapabilities, params.Meta.ClientInfo = p.revision, noCapabilities, clientInfo()
	}
	encoded, err := mcpwire.Encode(params)
	if err != nil {
		return mcpReply{failure: new(NotSent(CodeArgumentsUnusable, "The arguments are not JSON."))}
	}
	return p.post(ctx, mcpwire.Message{ID: json.RawMessage(`"` + rand.Text() + `"`), Method: method, Params: encoded})
}

func (p *mcpPeer) post(ctx context.Context, message mcpwire.Message) mcpReply {
	message.JSONRPC = "2.0"
	isCall := message.Method == "tools/call"
	body, _ := mcpwire.Encode(message) // Its raw parts were encoded just now.
	request, err := newRequest(ctx, http.MethodPost, p.call.URL, p.call.Header, body)
	if err != nil {
		return mcpReply{failure: new(NotSent(CodeUnavailable, "The call cannot be sent: %v.", err))}
	}
	set := func(name, value string, wanted bool) {
		if wanted {
			request.Header.Set(name, value)
		}
	}
	set("Accept", "application/json, text/event-stream", true)
	set(mcpwire.HeaderVersion, p.revision, p.revision != "")
	set(mcpwire.HeaderSession, p.id, p.id != "")
	set(mcpwire.HeaderMethod, message.Method, p.revision == mcpwire.Modern)
	set(mcpwire.HeaderName, mcpwire.EncodeHeader(p.call.MCP.Tool), p.revision == mcpwire.Modern && isCall)
	response, failure := roundTrip(p.transport, request, Call{Write: p.call.Write && isCall, SendBy: p.call.SendBy})
	if response == nil {
		return mcpReply{failure: &failure}
	}
	defer response.Body.Close()
	reply := mcpReply{status: response.StatusCode, session: response.Header.Get(mcpwire.HeaderSession)}
	if message.ID != nil {
		reply.read(response, message.ID)
	}
	return reply
}

// read finds the response with this id, in a JSON body or among server-sent events.
func (r *mcpReply) read(response *http.Response, id json.RawMessage) {
	messages := mcpwire.Events(response.Body, MaxResultBytes)
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		messages = func(yield func([]byte, error) bool) { yield(readBody(response)) }
	}
	for data, err := range messages {
		if r.failure = r.take(data, err); r.failure != nil {
			return
		}
		// A refusal of the request as a whole has no id.
		if r.Method == "" && (bytes.Equal(r.ID, id) || (r.Error != nil && r.status != http.StatusOK)) {
			return
		}
	}
	r.Message, r.failure = mcpwire.Message{}, new(failed(spec.Lost, io.ErrUnexpectedEOF))
}

func (r *mcpReply) take(data []byte, err error) *spec.Result {
	r.Message = mcpwire.Message{}
	switch {
	case errors.Is(err, errTooLarge), errors.Is(err, mcpwire.ErrTooLarge):
		return new(unusable(tooLarge()))
	case err != nil:
		return new(failed(spec.Lost, err))
	}
	if err = canon.Check(data); err == nil {
		err = mcpwire.Decode(data, &r.Message)
	}
	switch {
	case err == nil:
		return nil
	case r.status != http.StatusOK:
		return &spec.Result{Delivery: spec.Lost, Problem: problem(CodeUnavailable, "The MCP server answered with HTTP %d.", r.status)}
	}
	return new(unusable(invalidResult(err)))
}
