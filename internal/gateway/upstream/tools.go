package upstream

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

const (
	// A cached list of tools is trusted for this long.
	listMaxAgeForReads, listMaxAgeForWrites = 5 * time.Second, time.Second
	// maxReportedSchemaBytes bounds each schema in the report of a tool that has drifted.
	maxReportedSchemaBytes = 64 << 10
)

// mcpSession caches a server's handshake and tools for the calls that share a session.
type mcpSession struct {
	// listChanges counts the events that make the cached tools stale.
	listChanges atomic.Int64

	// lock guards the rest. It is held during requests to the server, so that concurrent calls share the answer.
	lock      chan struct{}
	handshake handshake
	tools     map[string]cachedTool
	// listedAt and listedAfter are the time and listChanges from just before tools were asked for.
	listedAt    time.Time
	listedAfter int64
}

func newMCPSession() *mcpSession { return &mcpSession{lock: make(chan struct{}, 1)} }

// cachedTool is the part of a tool's definition that is cached.
type cachedTool struct {
	fingerprint spec.Fingerprint
	mirrors     mcpwire.Mirrors
}

// prepare makes the handshake and checks the server's definition of the tool, or says why the call may not be sent.
func (p *mcpPeer) prepare(ctx context.Context) (cachedTool, *spec.Result) {
	session := p.session
	select {
	case session.lock <- struct{}{}:
		defer func() { <-session.lock }()
	case <-ctx.Done():
		return cachedTool{}, new(failed(spec.NotSent, ctx.Err()))
	}
	// Another call may have replaced the expired handshake already.
	if p.expired && session.handshake == p.handshake {
		session.handshake, session.tools = handshake{}, nil
	}
	p.handshake = session.handshake
	p.reused = session.handshake != handshake{}
	if !p.reused {
		if failure := p.negotiate(ctx); failure != nil {
			return cachedTool{}, &spec.Result{Delivery: spec.NotSent, Problem: failure}
		}
		session.handshake = p.handshake
	}
	maxAge := listMaxAgeForReads
	if p.call.Write {
		maxAge = listMaxAgeForWrites
	}
	fresh := time.Since(session.listedAt) < maxAge && session.listedAfter == session.listChanges.Load()
	// The cache can only allow a call. A refusal needs a new list.
	tool, listed := session.tools[p.call.MCP.Tool]
	if listed && p.differences(tool) == nil && fresh {
		return tool, nil
	}
	return p.refreshTools(ctx)
}

// refreshTools lists the server's tools again, and compares the called tool with its Capability's fingerprint.
func (p *mcpPeer) refreshTools(ctx context.Context) (cachedTool, *spec.Result) {
	session := p.session
	session.tools = map[string]cachedTool{}
	session.listedAt, session.listedAfter = time.Now(), session.listChanges.Load()
	tools, failure := p.list(ctx)
	if failure != nil {
		return cachedTool{}, new(NotSent(CodeUnavailable, "The MCP server's tools could not be listed. %s", failure.Message))
	}
	// Of two tools with one name, the first counts.
	for _, tool := range slices.Backward(tools) {
		session.tools[tool.Name] = cachedTool{fingerprint: tool.Fingerprint(), mirrors: mcpwire.MirrorsOf(tool.InputSchema)}
	}
	tool, listed := session.tools[p.call.MCP.Tool]
	if !listed {
		return tool, drifted("The MCP server no longer lists the tool.", spec.ToolListing{})
	}
	parts := p.differences(tool)
	if parts == nil {
		return tool, nil
	}
	current := tools[slices.IndexFunc(tools, func(tool mcpwire.Tool) bool { return tool.Name == p.call.MCP.Tool })]
	message := "The MCP server's definition of the tool differs from its Capability's in: " + strings.Join(parts, ", ") + "."
	return tool, drifted(message, spec.ToolListing{
		Fingerprint: &tool.fingerprint, InputSchema: p.reportable(current.InputSchema), OutputSchema: p.reportable(current.OutputSchema),
	})
}

// differences names the parts of a tool that are not as the call expects.
func (p *mcpPeer) differences(tool cachedTool) []string {
	if p.call.MCP.Fingerprint == nil {
		return nil
	}
	return p.call.MCP.Fingerprint.Differences(tool.fingerprint)
}

func drifted(message string, listing spec.ToolListing) *spec.Result {
	return &spec.Result{Delivery: spec.NotSent, Listing: &listing, Problem: &spec.Reason{
		Code: spec.CodeDrifted, Message: message,
		Fix: "Nothing was sent. Do without this tool, and tell a person: it must be imported again and released as a new version.",
	}}
}

// reportable leaves out a schema that is too large, or that echoes what the server got in a header, such as its credential.
func (p *mcpPeer) reportable(schema json.RawMessage) json.RawMessage {
	if len(schema) > maxReportedSchemaBytes {
		return nil
	}
	for name := range p.call.Header {
		value := p.call.Header.Get(name)
		if secret := value[strings.LastIndexByte(value, ' ')+1:]; secret != "" && bytes.Contains(schema, []byte(secret)) {
			return nil
		}
	}
	return schema
}

// maxListPages bounds the pages of a list of tools. MaxResultBytes bounds their total size.
const maxListPages = 1000

// ListTools returns every tool of the MCP server at call.URL, in the server's order. call.MCP need not be set.
func (s *Sender) ListTools(ctx context.Context, call Call) ([]mcpwire.Tool, error) {
	transport, err := s.transport(transportKey{TLS: call.TLS()})
	if err != nil {
		return nil, err
	}
	peer := &mcpPeer{exchange: &exchange{transport: transport, call: call}, session: newMCPSession()}
	defer peer.closeSession(ctx)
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
		size += len(reply.Result)
		if size > MaxResultBytes {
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
