package gateway

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
	"github.com/writ-dev/writ/internal/uplink"
)

// codeNotAllowed is the error for a resource or prompt that policy refuses, withholds or keeps for an approver.
// MCP has no code for that, and wants those of applications outside its own range.
const codeNotAllowed = -31000

func (c *mcpRequest) readResource() (any, error) {
	if c.params.URI == "" {
		return nil, rpcError(mcpwire.CodeInvalidParams, "uri is required.")
	}
	blocks, meta, err := c.read(uplink.AuthorizeRequest{Resource: c.params.URI})
	if err != nil {
		return nil, err
	}
	contents := make([]json.RawMessage, len(blocks))
	for i, block := range blocks {
		contents[i] = asRequested(block["resource"], c.params.URI)
	}
	return struct {
		common
		Meta     map[string]json.RawMessage `json:"_meta"`
		Contents []json.RawMessage          `json:"contents"`
	}{c.common(true), meta, contents}, nil
}

// asRequested gives contents the URI that the client asked for, if that is the server's URI with the server's name before it.
func asRequested(contents json.RawMessage, requested string) json.RawMessage {
	var members mcpwire.Block
	var uri string
	if !strings.HasPrefix(requested, spec.QualifiedURI) || mcpwire.Decode(contents, &members) != nil ||
		mcpwire.Decode(members["uri"], &uri) != nil || !strings.HasSuffix(requested, "/"+uri) {
		return contents
	}
	members["uri"], _ = mcpwire.Encode(requested)
	contents, _ = mcpwire.Encode(members)
	return contents
}

func (c *mcpRequest) getPrompt() (any, error) {
	if c.params.Name == "" {
		return nil, rpcError(mcpwire.CodeInvalidParams, "name is required.")
	}
	blocks, meta, err := c.read(uplink.AuthorizeRequest{Prompt: c.params.Name})
	if err != nil {
		return nil, err
	}
	prompt := struct {
		common
		Meta        map[string]json.RawMessage `json:"_meta"`
		Description json.RawMessage            `json:"description,omitempty"`
		Messages    []mcpwire.PromptMessage    `json:"messages"`
	}{common: c.common(false), Meta: meta, Messages: []mcpwire.PromptMessage{}}
	for _, block := range blocks {
		role, isMessage := block["role"]
		if delete(block, "role"); isMessage {
			prompt.Messages = append(prompt.Messages, mcpwire.PromptMessage{Role: role, Content: block})
		} else {
			prompt.Description = block["text"]
		}
	}
	return prompt, nil
}

// read governs the read of a resource or a prompt, and returns its content.
func (c *mcpRequest) read(request uplink.AuthorizeRequest) (blocks []mcpwire.Block, meta map[string]json.RawMessage, err error) {
	answer, err := c.governRequest(request)
	if err = c.readFailure(request, answer, err); err != nil {
		return nil, meta, err
	}
	if mcpwire.Decode(answer.Result.Content, &blocks) != nil {
		return nil, meta, rpcError(mcpwire.CodeInternal, "The recorded result has no content.")
	}
	return blocks, resultMeta(answer), nil
}

// readFailure returns the error for a read that did not succeed. Unlike a tool's result, that of a read cannot hold one.
func (c *mcpRequest) readFailure(request uplink.AuthorizeRequest, answer *uplink.Answer, err error) error {
	if errors.Is(err, errNoResponse) || (err == nil && succeeded(answer) && answer.Result != nil) {
		return err
	}
	code := int64(mcpwire.CodeInternal)
	if err != nil {
		refused := asRefusal(err)
		switch refused.Status {
		case http.StatusUnauthorized:
			return err
		case http.StatusBadRequest:
			code = mcpwire.CodeInvalidParams
		}
		answer = &uplink.Answer{Verdict: spec.Fail, Reason: &refused.Reason}
	}
	failure := describeFailure(answer, code)
	if failure.Code == mcpwire.CodeNoResource && (c.modern || request.Resource == "") {
		failure.Code = mcpwire.CodeInvalidParams
	}
	data := resultMeta(answer)
	if request.Resource != "" {
		data["uri"], _ = mcpwire.Encode(request.Resource)
	}
	failure.Data, _ = mcpwire.Encode(data)
	return failure
}

// describeFailure uses code unless the answer calls for another.
func describeFailure(answer *uplink.Answer, code int64) *mcpwire.Error {
	var servers mcpwire.Error
	switch reason := answer.Reason; {
	case answer.Result != nil && answer.Result.IsError && mcpwire.Decode(answer.Result.Value, &servers) == nil:
		// The other codes would tell the client of a fault in its own connection.
		if !slices.Contains([]int64{mcpwire.CodeMethodNotFound, mcpwire.CodeHeaderMismatch, mcpwire.CodeMissingCapability,
			mcpwire.CodeUnsupportedVersion}, servers.Code) {
			code = servers.Code
		}
		return rpcError(code, "%s", servers.Message)
	case reason == nil:
		return rpcError(code, "Writ: The result is not available.")
	case reason.Code == codeUnknownTool:
		return rpcError(mcpwire.CodeNoResource, "Writ: Not found among what this agent may read. Next: List again, and use one of those.")
	case reason.Code == "arguments_invalid":
		code = mcpwire.CodeInvalidParams
	case answer.Verdict != spec.Fail && answer.Verdict != spec.Allow:
		code = codeNotAllowed
	}
	return rpcError(code, "Writ: %s", answer.Reason)
}
