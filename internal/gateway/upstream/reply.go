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

	"github.com/go-json-experiment/json/jsontext"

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
	// newSession is set if the session was begun for this call.
	newSession bool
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
	case r.inSession && r.newSession && r.ambiguous() && (r.rejectsHandshake() || r.Error == nil):
		failure := problem(CodeUnavailable, "The MCP server does not know the session that it has just begun (HTTP %d). "+
			"If it has several replicas, it needs session affinity, such as sessionAffinity: ClientIP on its Service.", r.status)
		failure.Fix = "Nothing was sent. If a second call fails too, tell the user that an admin must set that, or run one replica."
		return failure
	case r.status >= http.StatusInternalServerError:
		return problem(CodeUnavailable, "The MCP server answered with HTTP %d.", r.status)
	case r.Error != nil:
		return problem(CodeRefused, "The MCP server refused the request, with HTTP %d: %.300s.", r.status, r.Error.Error())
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
		if !sleep(ctx, max(position.Retry, minRetryDelay)) {
			return message, new(failed(spec.Lost, ctx.Err()))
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
	return strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), mcpwire.EventStream)
}

// read looks for the response in a JSON body or among server-sent events, and closes the body.
func (p *mcpPeer) read(
	ctx context.Context, response *http.Response, id json.RawMessage, position *mcpwire.Position,
) (mcpwire.Message, *spec.Result) {
	defer response.Body.Close()
	events := position.Events(response.Body, MaxResultBytes)
	if !isStream(response) {
		events = func(yield func([]byte, error) bool) { yield(readBody(response)) }
	}
	missing := failed(spec.Lost, io.ErrUnexpectedEOF)
	for data, err := range events {
		if errors.Is(err, mcpwire.ErrTooLarge) {
			return mcpwire.Message{}, new(unusable(tooLarge()))
		} else if err != nil {
			return mcpwire.Message{}, new(failed(spec.Lost, err))
		}
		// An event that is no message, such as a server's keep-alive, counts only if the response never comes.
		messages, err := decodeMessages(data)
		switch {
		case err != nil && response.StatusCode != http.StatusOK:
			missing = lost("The MCP server answered with HTTP %d.", response.StatusCode)
		case err != nil && (!isStream(response) || bytes.HasPrefix(data, []byte("{"))):
			missing = unusable(invalidResult(err))
		}
		for _, message := range messages {
			switch {
			case message.Method != "":
				p.handle(ctx, message)
			case sameID(message.ID, id) && err != nil:
				return mcpwire.Message{}, &missing
			// A refusal of the request as a whole has no id.
			case sameID(message.ID, id), message.Error != nil && response.StatusCode != http.StatusOK:
				drain(response.Body)
				return message, nil
			}
		}
	}
	return mcpwire.Message{}, &missing
}

// decodeMessages reads one message, or a batch of them. It returns them with an error if they are past a limit.
func decodeMessages(data []byte) ([]mcpwire.Message, error) {
	data, limitErr := canon.Repair(data)
	if data == nil {
		return nil, limitErr
	}
	messages := make([]mcpwire.Message, 1)
	var into any = &messages[0]
	if jsontext.Value(data).Kind() == '[' {
		into = &messages
	}
	if err := mcpwire.Decode(data, into); err != nil {
		return nil, err
	}
	return messages, limitErr
}

// plainID undoes what some servers do to the gateway's number, when they copy it as an id or a progress token.
func plainID(id json.RawMessage) string {
	return strings.TrimSuffix(strings.Trim(string(id), `"`), ".0")
}

func sameID(theirs, ours json.RawMessage) bool { return ours != nil && plainID(theirs) == string(ours) }

// drain closes a body. It first reads what is left, if that comes at once, so that the connection can be used again.
func drain(body io.ReadCloser) {
	const wait, most = 10 * time.Millisecond, 4 << 10
	defer body.Close()
	timer := time.AfterFunc(wait, func() { _ = body.Close() })
	defer timer.Stop()
	_, _ = io.CopyN(io.Discard, body, most)
}

// handle deals with a server's request or notification.
func (p *mcpPeer) handle(ctx context.Context, message mcpwire.Message) {
	switch isRequest := mcpwire.IsID(message.ID); {
	case isRequest && message.Method == "ping":
		p.post(ctx, mcpwire.Message{ID: message.ID, Result: json.RawMessage("{}")})
	case isRequest:
		p.post(ctx, mcpwire.Message{ID: message.ID, Error: &mcpwire.Error{
			Code: mcpwire.CodeMethodNotFound, Message: "Writ's gateway offers a server no sampling, elicitation or roots.",
		}})
	case message.Method == mcpwire.MethodUpdated:
		p.session.watchers.notify(message)
	case strings.HasSuffix(message.Method, "/list_changed"):
		p.session.listChanges.Add(1)
	case message.Method == mcpwire.MethodProgress:
		p.session.progress.notify(message)
	}
}
