package upstream

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

// readParams returns the request for a resource or a prompt. The manager has made a resource's arguments its URI.
func (c Call) readParams() (method string, params mcpwire.Params) {
	if c.MCP.Resource == nil {
		return mcpwire.MethodGetPrompt, mcpwire.Params{Name: c.MCP.Prompt, Arguments: c.Args}
	}
	var args struct {
		URI string `json:"uri"`
	}
	_ = mcpwire.Decode(c.Args, &args) // The server refuses a read with no URI.
	return mcpwire.MethodRead, mcpwire.Params{URI: args.URI}
}

// mcpName returns what the header Mcp-Name holds.
func (c Call) mcpName() string {
	if c.MCP.Resource == nil {
		return c.MCP.Target()
	}
	_, params := c.readParams()
	return params.URI
}

// readResult is the result of resources/read or prompts/get.
type readResult struct {
	ResultType  string                  `json:"resultType"`
	Contents    []json.RawMessage       `json:"contents"`
	Description string                  `json:"description"`
	Messages    []mcpwire.PromptMessage `json:"messages"`
	Meta        json.RawMessage         `json:"_meta"`
}

// callRead reads a resource or gets a prompt. Its result has the form of a tool's, and its value comes from the text.
func (p *mcpPeer) callRead(ctx context.Context) spec.Result {
	method, params := p.call.readParams()
	reply := p.request(ctx, method, params)
	if !reply.idMatches || reply.failure != nil || reply.rejected() {
		return reply.result()
	}
	if reply.Error != nil {
		// The client gets the code and the message, after redaction.
		value, _ := mcpwire.Encode(mcpwire.Error{Code: reply.Error.Code, Message: reply.Error.Message})
		return spec.Result{Delivery: spec.Answered, IsError: true, Value: value}
	}
	var read readResult
	err := mcpwire.Decode(reply.Result, &read)
	if read.ResultType != "" && read.ResultType != "complete" {
		return unusable(problem(CodeResultInvalid, "The server asks for more input, which the gateway does not support."))
	}
	blocks, texts, valid := read.promptBlocks()
	if method == mcpwire.MethodRead {
		blocks, texts, valid = read.resourceBlocks()
	}
	if err != nil || !valid {
		return unusable(problem(CodeResultInvalid, "The answer is not the result of %s.", method))
	}
	result := spec.Result{Delivery: spec.Answered, Meta: ownMeta(read.Meta)}
	result.Content, _ = mcpwire.Encode(blocks)
	if result.Value, result.Problem = valueOf([]byte(strings.Join(texts, "\n")), false); result.Problem != nil {
		result.DropBody()
	}
	return result
}

func (r readResult) resourceBlocks() (blocks []mcpwire.Block, texts []string, valid bool) {
	blocks = []mcpwire.Block{}
	for _, contents := range r.Contents {
		var text struct {
			Text *string `json:"text"`
		}
		if mcpwire.Decode(contents, &text) != nil {
			return nil, nil, false
		}
		if text.Text != nil {
			texts = append(texts, *text.Text)
		}
		blocks = append(blocks, mcpwire.Block{"type": json.RawMessage(`"resource"`), "resource": contents})
	}
	return blocks, texts, r.Contents != nil
}

// promptBlocks puts the description first, as a text block with no role.
func (r readResult) promptBlocks() (blocks []mcpwire.Block, texts []string, valid bool) {
	blocks = []mcpwire.Block{}
	if r.Description != "" {
		text, _ := mcpwire.Encode(r.Description)
		blocks, texts = append(blocks, mcpwire.Block{"type": json.RawMessage(`"text"`), "text": text}), append(texts, r.Description)
	}
	for _, message := range r.Messages {
		var role, blockType, text string
		if mcpwire.Decode(message.Role, &role) != nil || mcpwire.Decode(message.Content["type"], &blockType) != nil ||
			(blockType == "text" && mcpwire.Decode(message.Content["text"], &text) != nil) {
			return nil, nil, false
		}
		if blockType == "text" {
			texts = append(texts, text)
		}
		message.Content["role"] = message.Role
		blocks = append(blocks, message.Content)
	}
	return blocks, texts, r.Messages != nil
}

// listInto fills in one of a server's lists.
func (p *mcpPeer) listInto(ctx context.Context, kind spec.MCPKind, into *mcpwire.Listing) (failure *spec.Reason) {
	address := func(resource mcpwire.Resource) string { return cmp.Or(resource.URI, resource.URITemplate) }
	switch kind {
	case spec.KindTool:
		into.Tools, failure = listAll(ctx, p, mcpwire.MethodList, "tools", func(tool mcpwire.Tool) string { return tool.Name })
	case spec.KindResource:
		into.Resources, failure = listAll(ctx, p, mcpwire.MethodListResources, "resources", address)
	case spec.KindTemplate:
		into.Templates, failure = listAll(ctx, p, mcpwire.MethodListTemplates, "resourceTemplates", address)
	case spec.KindPrompt:
		into.Prompts, failure = listAll(ctx, p, mcpwire.MethodListPrompts, "prompts", func(p mcpwire.Prompt) string { return p.Name })
	}
	return failure
}

// list returns the server's definitions of the kind that is called.
func (p *mcpPeer) list(ctx context.Context) ([]mcpwire.Tool, *spec.Reason) {
	var listing mcpwire.Listing
	failure := p.listInto(ctx, p.call.MCP.Kind(), &listing)
	return listing.Definitions(p.call.MCP.Kind()), failure
}

// List returns some lists of the MCP server at call.URL, in the server's order. call.MCP need not be set.
func (s *Sender) List(ctx context.Context, call Call, kinds ...spec.MCPKind) (listing mcpwire.Listing, _ error) {
	transport, err := s.transport(transportKey{TLS: call.TLS()})
	if err != nil {
		return listing, err
	}
	peer := &mcpPeer{exchange: &exchange{transport: transport, call: call}, session: newMCPSession(Owner{})}
	defer peer.closeSession(ctx)
	if failure := peer.negotiate(ctx); failure != nil {
		return listing, errors.New(failure.Message)
	}
	// Some servers have tools and do not say so. Others end the session if they are asked for what they lack.
	for _, kind := range slices.DeleteFunc(slices.Clone(kinds), peer.offers.Lacks) {
		if failure := peer.listInto(ctx, kind, &listing); failure != nil && kind == spec.KindTool {
			return listing, errors.New(failure.Message)
		} else if failure != nil {
			return listing, fmt.Errorf("%w: %s", ListError(kind), failure.Message)
		}
	}
	return listing, nil
}

// ListError is a failure to list what a server offers besides tools.
type ListError spec.MCPKind

func (e ListError) Error() string { return "its " + string(e) + "s could not be listed" }
