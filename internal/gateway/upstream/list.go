package upstream

import (
	"context"
	"errors"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

// maxListPages bounds a list of tools, as does MaxResultBytes for all of its pages together.
const maxListPages = 1000

// ListTools returns every tool of the MCP server at call.URL, in the server's order. call.MCP need not be set.
func (s *Sender) ListTools(ctx context.Context, call Call) ([]mcpwire.Tool, error) {
	transport, err := s.transport(transportKey{TLS: call.TLS()})
	if err != nil {
		return nil, err
	}
	peer := &mcpPeer{transport: transport, call: call, session: newMCPSession()}
	defer peer.leave(ctx)
	var tools []mcpwire.Tool
	failure := peer.negotiate(ctx)
	if failure == nil {
		tools, failure = peer.list(ctx)
	}
	if failure != nil {
		return nil, errors.New(failure.Message)
	}
	return tools, nil
}

func (p *mcpPeer) list(ctx context.Context) ([]mcpwire.Tool, *spec.Reason) {
	var tools []mcpwire.Tool
	var cursor *string
	size := 0
	for range maxListPages {
		reply := p.request(ctx, mcpwire.MethodList, mcpwire.Params{Cursor: cursor})
		if reply.Result == nil {
			return nil, reply.refusal()
		}
		if size += len(reply.Result); size > MaxResultBytes {
			return nil, problem(CodeResultTooLarge, "The list of tools exceeds the limit of 16 MiB.")
		}
		var page mcpwire.ToolPage
		if mcpwire.Decode(reply.Result, &page) != nil || page.Tools == nil {
			return nil, problem(CodeResultInvalid, "The answer is not a list of tools.")
		}
		tools = append(tools, page.Tools...)
		if cursor = page.NextCursor; cursor == nil {
			return tools, nil
		}
	}
	return nil, problem(CodeResultTooLarge, "The list of tools exceeds the limit of %d pages.", maxListPages)
}
