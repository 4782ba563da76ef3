package upstream

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/mcpwire"
)

// shortestRetry keeps a server that ends each stream at once from being asked without pause.
const shortestRetry = 100 * time.Millisecond

// mcpReply is the response to a request, or else why there is none.
type mcpReply struct {
	mcpwire.Message
	status  int
	session string
	modern  bool
	failure *spec.Result
}

// turnedAway reports whether the server's transport refused the request before any tool ran.
func (r mcpReply) turnedAway() bool {
	// The stateless revision gives these errors the status 400 even when they come from a tool.
	if r.modern && r.Error != nil && (r.Error.Code == mcpwire.CodeInvalidParams || r.Error.Code == mcpwire.CodeMissingCapability) {
		return false
	}
	return slices.Contains([]int{400, 401, 403, 404, 405, 406, 413, 415, 429}, r.status)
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
// stream that ends early is taken up again, which sends nothing a second time.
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
		case <-time.After(max(position.Retry, shortestRetry)):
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
func (p *mcpPeer) read(ctx context.Context, response *http.Response, id json.RawMessage, position *mcpwire.Position) (mcpwire.Message, *spec.Result) {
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
	case errors.Is(err, errTooLarge), errors.Is(err, mcpwire.ErrTooLarge):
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
		return message, &spec.Result{Delivery: spec.Lost, Problem: problem(CodeUnavailable, "The MCP server answered with HTTP %d.", status)}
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

// number is empty unless the value is a number, and no longer than a float64 is written.
func number(value json.RawMessage) json.Number {
	if !mcpwire.IsNumber(value) || len(value) > 32 {
		return ""
	}
	return json.Number(value)
}
