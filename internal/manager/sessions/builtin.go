package sessions

import (
	"context"
	"encoding/json"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/uplink"
)

// Builtin is a tool that the manager serves itself, where a pack allows it.
type Builtin struct {
	// Field is the field of a pack's spec that turns the tool on.
	Field string
	// Describe returns nil for a pack that does not allow the tool.
	Describe func(*pack.Pack) *uplink.Tool
	Serve    func(ctx context.Context, session *Session, args json.RawMessage) (any, error)
}

// Offered returns the tool as a pin offers it, or nil. A tool of the pin with the same name takes precedence.
func (b Builtin) Offered(pin *pack.Pin) *uplink.Tool {
	if tool := b.Describe(pin.Pack); tool != nil && pin.ToolNamed(tool.Name) == nil && pin.Tool(tool.Capability) == nil {
		return tool
	}
	return nil
}

// Post serves a built-in tool that is called by its own path in the HTTP API, and not as a tool call.
func (s *Service) Post(ctx context.Context, gateway Gateway, b Builtin, posted uplink.Posted) (any, error) {
	session, err := s.Resume(ctx, gateway, posted.Scope)
	if err != nil {
		return nil, err
	}
	if p := session.Pin.Pack; b.Describe(p) == nil {
		return nil, authorize.Refusal(&spec.Reason{
			Code: authorize.CodeNotInManifest, Rule: b.Field, Message: p.Version.String() + " does not allow this.",
			Fix: "Go on without it. The pack's owner can set spec." + b.Field + ".",
		})
	}
	return b.Serve(ctx, session, posted.Body)
}
