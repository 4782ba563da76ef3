package runs

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/uplink"
)

// builtin is a tool that the manager serves itself, where a pack allows it.
type builtin struct {
	// describe returns nil for a pack that does not.
	describe func(*pack.Pack) *uplink.Tool
	serve    func(c *session, ctx context.Context, args json.RawMessage) (any, error)
}

var precedentsTool = builtin{describePrecedents, (*session).precedents}

func builtins() []builtin { return []builtin{precedentsTool, rememberTool, recallTool} }

// offered returns a built-in tool as a pin has it, or nil. A tool of the pin's own keeps its name.
func (b builtin) offered(pin *pack.Pin) *uplink.Tool {
	if tool := b.describe(pin.Pack); tool != nil && pin.ToolNamed(tool.Name) == nil && pin.Tool(tool.Capability) == nil {
		return tool
	}
	return nil
}

// callBuiltin answers a call of a built-in tool, and returns nil for any other.
func (a *attempt) callBuiltin(ctx context.Context) (*uplink.Answer, error) {
	if a.pin.Tool(a.call.Capability) != nil {
		return nil, nil
	}
	for _, b := range builtins() {
		tool := b.offered(a.pin)
		if tool == nil || !slices.Contains([]string{tool.Name, tool.Capability}, a.call.Capability) {
			continue
		}
		value, err := b.serve(a.session, ctx, a.call.Args)
		if err != nil {
			return nil, err
		}
		result := &spec.Result{Delivery: spec.Answered, Structured: true}
		result.Value, err = json.Marshal(value)
		return &uplink.Answer{
			RunID: a.run.ID, TraceID: a.run.TraceID, SessionID: a.run.SessionID, CallID: cmp.Or(a.call.ID, a.id), Capability: tool.Capability,
			Verdict: spec.Allow, Outcome: spec.Confirmed, Result: result, EvidenceRef: "writ:" + tool.Capability,
		}, err
	}
	return nil, nil
}

// overHTTP serves a built-in tool as a verb of its own.
func (s *Service) overHTTP(b builtin, field string) func(context.Context, Gateway, uplink.Posted) (any, error) {
	return func(ctx context.Context, gateway Gateway, posted uplink.Posted) (any, error) {
		c, err := s.resume(ctx, gateway, posted.Scope)
		if err != nil {
			return nil, err
		}
		if b.describe(c.pin.Pack) == nil {
			return nil, Refusal(&spec.Reason{
				Code: authorize.CodeNotInManifest, Rule: field, Message: c.pin.Pack.Version.String() + " does not allow this.",
				Fix: "Go on without it. The pack's owner can set spec." + field + ".",
			})
		}
		return b.serve(c, ctx, posted.Body)
	}
}

// mayAct returns an error unless the run, as tx has it, is open and not stopped, and has a call left.
func (c *session) mayAct(tx *ledger.Tx, capability string) error {
	var facts authorize.Facts
	err := tx.Read(func(r ledger.Reader) { r.Facts(c.run, authorize.BarringQuery(&c.run.Run, capability), tx.Now, &facts) })
	if reason := cmp.Or(authorize.Ended(&c.run.Run, c.run.Progress, tx.Now), authorize.Barred(&c.run.Run, capability, facts)); err == nil && reason != nil {
		return Refusal(reason)
	}
	return cmp.Or(err, checkCallLimit(c.run.Progress))
}
