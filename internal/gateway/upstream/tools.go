package upstream

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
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

// cachedTool is the part of a tool's definition that is cached.
type cachedTool struct {
	fingerprint spec.Fingerprint
	mirrors     mcpwire.Mirrors
}

// cachedList is one of a server's lists, by name or URI.
type cachedList struct {
	tools map[string]cachedTool
	// at and after are the time and the session's listChanges from just before it was asked for.
	at    time.Time
	after int64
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
		session.reset(ctx)
	}
	p.handshake, p.redirected = session.handshake, session.redirected
	p.reused = session.handshake != handshake{}
	if !p.reused {
		if failure := p.negotiate(ctx); failure != nil {
			return cachedTool{}, &spec.Result{Delivery: spec.NotSent, Problem: failure}
		}
		session.handshake, session.redirected = p.handshake, p.redirected
	}
	if p.sessionID != "" {
		// Each call may bring a newer token.
		session.peer.Store(p.detached())
		if session.stopListening == nil && session.owner.Run != "" {
			session.stopListening = session.listen() //nolint:contextcheck // The stream outlives the call.
		}
	}
	if p.call.MCP.Unlisted() {
		return cachedTool{}, nil
	}
	maxAge := listMaxAgeForReads
	if p.call.Write {
		maxAge = listMaxAgeForWrites
	}
	cached := session.lists[p.call.MCP.Kind()]
	fresh := time.Since(cached.at) < maxAge && cached.after == session.listChanges.Load()
	// The cache can only allow a call. A refusal needs a new list.
	tool, listed := cached.tools[p.call.MCP.Target()]
	if listed && p.differences(tool) == nil && fresh {
		return tool, nil
	}
	return p.refreshTools(ctx)
}

// refreshTools lists the server's tools again, and compares the called tool with its Capability's fingerprint.
func (p *mcpPeer) refreshTools(ctx context.Context) (cachedTool, *spec.Result) {
	kind, name := p.call.MCP.Kind(), p.call.MCP.Target()
	cached := cachedList{tools: map[string]cachedTool{}, at: time.Now(), after: p.session.listChanges.Load()}
	p.session.lists[kind] = cached
	tools, failure := p.list(ctx)
	if failure != nil {
		result := NotSent(CodeUnavailable, "The MCP server's %ss could not be listed. %s", kind, failure.Message)
		result.Problem.Fix = failure.Fix
		return cachedTool{}, &result
	}
	// Of two tools with one name, the first counts.
	for _, tool := range slices.Backward(tools) {
		cached.tools[tool.Name] = cachedTool{fingerprint: tool.Fingerprint(), mirrors: mcpwire.MirrorsOf(tool.InputSchema)}
	}
	tool, listed := cached.tools[name]
	if !listed {
		return tool, drifted("The MCP server no longer lists the "+string(kind)+".", spec.ToolListing{})
	}
	parts := p.differences(tool)
	if parts == nil {
		return tool, nil
	}
	current := tools[slices.IndexFunc(tools, func(tool mcpwire.Tool) bool { return tool.Name == name })]
	message := fmt.Sprintf("The MCP server's definition of the %s differs from its Capability's in: %s.", kind, strings.Join(parts, ", "))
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
