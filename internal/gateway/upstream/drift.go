package upstream

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

const (
	// For how long a server's list of tools vouches for a call.
	listMaxAgeForReads, listMaxAgeForWrites = 5 * time.Second, time.Second
	// maxSightedSchemaBytes bounds each schema that is reported of a tool that has drifted.
	maxSightedSchemaBytes = 64 << 10
)

// mcpSession is what calls that share a session know of their server.
type mcpSession struct {
	// listChanges counts the times that the server has said that its list changed.
	listChanges atomic.Int64

	// turn guards the rest, and is held while the server is asked, so that calls share its answer.
	turn  chan struct{}
	terms mcpTerms
	tools map[string]knownTool
	// listedAt and listedAfter are the time and listChanges from just before tools were asked for.
	listedAt    time.Time
	listedAfter int64
}

func newMCPSession() *mcpSession { return &mcpSession{turn: make(chan struct{}, 1)} }

// knownTool is the little that is kept of a definition.
type knownTool struct {
	fingerprint spec.Fingerprint
	mirrors     mcpwire.Mirrors
}

// prepare agrees terms with the server and checks its definition of the tool, or says why the call may not be sent.
func (p *mcpPeer) prepare(ctx context.Context) (knownTool, *spec.Result) {
	session := p.session
	select {
	case session.turn <- struct{}{}:
		defer func() { <-session.turn }()
	case <-ctx.Done():
		return knownTool{}, new(failed(spec.NotSent, ctx.Err()))
	}
	// Another call may have replaced the forgotten terms already.
	if p.forgotten && session.terms == p.mcpTerms {
		session.terms, session.tools = mcpTerms{}, nil
	}
	p.mcpTerms, p.inherited = session.terms, session.terms != mcpTerms{}
	if !p.inherited {
		if failure := p.negotiate(ctx); failure != nil {
			return knownTool{}, &spec.Result{Delivery: spec.NotSent, Problem: failure}
		}
		session.terms = p.mcpTerms
	}
	maxAge := listMaxAgeForReads
	if p.call.Write {
		maxAge = listMaxAgeForWrites
	}
	// A list that is kept can only let a call pass. It takes a new one to refuse it.
	tool, listed := session.tools[p.call.MCP.Tool]
	if listed && p.differences(tool) == nil && time.Since(session.listedAt) < maxAge && session.listedAfter == session.listChanges.Load() {
		return tool, nil
	}
	return p.inspect(ctx)
}

// inspect lists the server's tools anew, and compares the call's with its fingerprint.
func (p *mcpPeer) inspect(ctx context.Context) (knownTool, *spec.Result) {
	session := p.session
	session.tools, session.listedAt, session.listedAfter = map[string]knownTool{}, time.Now(), session.listChanges.Load()
	tools, failure := p.list(ctx)
	if failure != nil {
		return knownTool{}, new(NotSent(CodeUnavailable, "The MCP server's tools could not be listed. %s", failure.Message))
	}
	// Of two tools with one name, the first counts.
	for _, tool := range slices.Backward(tools) {
		session.tools[tool.Name] = knownTool{fingerprint: tool.Fingerprint(), mirrors: mcpwire.MirrorsOf(tool.InputSchema)}
	}
	tool, listed := session.tools[p.call.MCP.Tool]
	if !listed {
		return tool, drifted("The MCP server no longer lists the tool.", spec.ToolListing{})
	}
	parts := p.differences(tool)
	if parts == nil {
		return tool, nil
	}
	now := tools[slices.IndexFunc(tools, func(tool mcpwire.Tool) bool { return tool.Name == p.call.MCP.Tool })]
	return tool, drifted("The MCP server's definition of the tool differs from its Capability's in: "+strings.Join(parts, ", ")+".",
		spec.ToolListing{Fingerprint: &tool.fingerprint, InputSchema: p.reportable(now.InputSchema), OutputSchema: p.reportable(now.OutputSchema)})
}

// differences names the parts of a tool that are not as the call expects.
func (p *mcpPeer) differences(tool knownTool) []string {
	if p.call.MCP.Fingerprint == nil {
		return nil
	}
	return p.call.MCP.Fingerprint.Differences(tool.fingerprint)
}

func drifted(message string, sighting spec.ToolListing) *spec.Result {
	return &spec.Result{Delivery: spec.NotSent, Listing: &sighting, Problem: &spec.Reason{
		Code: spec.CodeDrifted, Message: message,
		Fix: "Nothing was sent. Do without this tool, and tell a person: it must be imported again and released as a new version.",
	}}
}

// reportable leaves out a schema that is too large, or that echoes what the server got in a header, such as its credential.
func (p *mcpPeer) reportable(schema json.RawMessage) json.RawMessage {
	if len(schema) > maxSightedSchemaBytes {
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
