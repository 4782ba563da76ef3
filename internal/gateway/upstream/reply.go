package upstream

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

// minRetryDelay keeps a server that ends each stream at once from being polled without a pause.
const minRetryDelay = 100 * time.Millisecond

// mcpReply is the response to a request, or else why there is none.
type mcpReply struct {
	mcpwire.Message
	status    int
	sessionID string
	failure   *spec.Result
	// These describe the request: it used the stateless revision, named a session, called a tool, or called one that writes.
	modern, inSession, call, write bool
	// idMatches is set if the message has the request's id.
	idMatches bool
}

// rejected reports whether the server's transport refused the request before any tool ran.
// Only a write needs proof of that. An error with the request's id is no proof, whatever its code or status:
// SDKs pass on the errors that a tool meets after its effect, such as the gateway's refusal of roots/list.
func (r mcpReply) rejected() bool {
	switch {
	case r.idMatches && (r.write || r.Error == nil):
		return false
	// The stateless revision gives these errors the status 400 even when they come from a tool.
	case r.modern && r.hasCode(mcpwire.CodeInvalidParams, mcpwire.CodeMissingCapability):
		return false
	case !r.ambiguous():
		return slices.Contains([]int{401, 403, 405, 406, 413, 415, 429}, r.status)
	case !r.call, r.rejectsHandshake(), r.hasCode(mcpwire.CodeHeaderMismatch):
		return true
	}
	return !r.idMatches && (!r.write || r.hasCode(mcpwire.CodeParse, mcpwire.CodeInvalidRequest))
}

// ambiguous reports whether the status could mean an expired session, or could have been passed on from a tool.
func (r mcpReply) ambiguous() bool {
	return r.status == http.StatusBadRequest || r.status == http.StatusNotFound
}

func (r mcpReply) hasCode(codes ...int64) bool {
	return r.Error != nil && slices.Contains(codes, r.Error.Code)
}

// The session revisions have no code for an expired session, so the SDKs use these general codes with these words.
const codeServerError, codeNoSession = -32000, -32001

var handshakeError = regexp.MustCompile(`(?i)no valid session|session[ -]id|session not found|server not initialized|protocol[ -]version`)

// rejectsHandshake reports whether an ambiguous status is clearly about the session or the revision.
func (r mcpReply) rejectsHandshake() bool {
	switch {
	case r.hasCode(mcpwire.CodeUnsupportedVersion), r.status == http.StatusNotFound && r.inSession && !r.idMatches:
		return true
	case r.idMatches && !r.inSession:
		// The request named no session, so the error is about a session of the tool's own.
		return false
	}
	return r.hasCode(codeServerError, codeNoSession, mcpwire.CodeInvalidRequest) && handshakeError.MatchString(r.Error.Message)
}

func (r mcpReply) refusal() *spec.Reason {
	switch {
	case r.status >= http.StatusInternalServerError:
		return problem(CodeUnavailable, "The MCP server answered with HTTP %d.", r.status)
	case r.Error != nil:
		return problem(CodeRefused, "The MCP server refused the request: %.300s.", r.Error.Error())
	case r.status >= http.StatusMultipleChoices || r.failure == nil:
		return problem(CodeRefused, "The MCP server answered with HTTP %d.", r.status)
	}
	return r.failure.Problem
}

// await finds the response with this id. If the server numbers its events, a
// stream that ends early is resumed, which does not send the request again.
func (p *mcpPeer) await(ctx context.Context, response *http.Response, id json.RawMessage) (mcpwire.Message, *spec.Result) {
	var position mcpwire.Position
	for {
		message, failure := p.read(ctx, response, id, &position)
		if failure == nil || failure.Delivery != spec.Lost || position.LastID == "" || p.revision == mcpwire.Modern {
			return message, failure
		}
		select {
		case <-ctx.Done():
			return message, new(failed(spec.Lost, ctx.Err()))
		case <-time.After(max(position.Retry, minRetryDelay)):
		}
		response, _ = p.send(ctx, http.MethodGet, http.Header{"Last-Event-Id": {position.LastID}}, nil, false)
		if response == nil {
			return message, failure
		}
		if response.StatusCode != http.StatusOK || !isStream(response) {
			_ = response.Body.Close()
			return message, failure
		}
	}
}

func isStream(response *http.Response) bool {
	return strings.HasPrefix(response.Header.Get("Content-Type"), mcpwire.EventStream)
}

// read looks for the response in a JSON body or among server-sent events, and closes the body.
func (p *mcpPeer) read(
	ctx context.Context, response *http.Response, id json.RawMessage, position *mcpwire.Position,
) (mcpwire.Message, *spec.Result) {
	defer response.Body.Close()
	messages := position.Events(response.Body, MaxResultBytes)
	if !isStream(response) {
		messages = func(yield func([]byte, error) bool) { yield(readBody(response)) }
	}
	for data, err := range messages {
		message, failure := decodeMessage(response.StatusCode, data, err)
		switch {
		case failure != nil:
			return mcpwire.Message{}, failure
		case message.Method != "":
			p.handle(ctx, message, id)
		// A refusal of the request as a whole has no id.
		case bytes.Equal(message.ID, id), message.Error != nil && response.StatusCode != http.StatusOK:
			return message, nil
		}
	}
	return mcpwire.Message{}, new(failed(spec.Lost, io.ErrUnexpectedEOF))
}

func decodeMessage(status int, data []byte, err error) (message mcpwire.Message, failure *spec.Result) {
	switch {
	case errors.Is(err, mcpwire.ErrTooLarge):
		return message, new(unusable(tooLarge()))
	case err != nil:
		return message, new(failed(spec.Lost, err))
	}
	if err = canon.Check(data); err == nil {
		err = mcpwire.Decode(data, &message)
	}
	switch {
	case err == nil:
		return message, nil
	case status != http.StatusOK:
		return message, new(lost("The MCP server answered with HTTP %d.", status))
	}
	return message, new(unusable(invalidResult(err)))
}

// handle deals with what a server sends while the request with this id is open.
func (p *mcpPeer) handle(ctx context.Context, message mcpwire.Message, id json.RawMessage) {
	switch {
	case message.ID != nil && message.Method == "ping":
		p.post(ctx, mcpwire.Message{ID: message.ID, Result: json.RawMessage("{}")})
	case message.ID != nil:
		p.post(ctx, mcpwire.Message{ID: message.ID, Error: &mcpwire.Error{
			Code: mcpwire.CodeMethodNotFound, Message: "Writ's gateway offers a server no sampling, elicitation or roots.",
		}})
	case message.Method == mcpwire.MethodListChanged:
		p.session.listChanges.Add(1)
	case message.Method == mcpwire.MethodProgress && p.call.Progress != nil:
		var params mcpwire.Params
		if mcpwire.Decode(message.Params, &params) == nil && bytes.Equal(params.ProgressToken, id) && number(params.Progress) != "" {
			p.call.Progress(Progress{Progress: number(params.Progress), Total: number(params.Total)})
		}
	}
}

// number returns the value if it is a number no longer than a float64, and otherwise the empty string.
func number(value json.RawMessage) json.Number {
	if !mcpwire.IsNumber(value) || len(value) > 32 {
		return ""
	}
	return json.Number(value)
}
