package runs

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/uplink"
)

const repeatCapability = "writ.repeat"

// describeRepeat returns the tool that sends a write again, or nil if none of the manifest's tools could need it.
func describeRepeat(pin *pack.Pin, manifest []*pack.Pinned) *uplink.Tool {
	if !isRepeatTool(pin, authorize.RepeatTool) || !slices.ContainsFunc(manifest, func(tool *pack.Pinned) bool {
		return tool.IsWrite() && tool.Capability.Spec.Repeats() != spec.RepeatsUnchecked
	}) {
		return nil
	}
	return &uplink.Tool{
		Name: authorize.RepeatTool, Capability: repeatCapability,
		Risk: spec.ActionRisk{Effect: "external_state", Authority: "service", Reversibility: "irreversible", Interaction: "api", DataScope: "INTERNAL"},
		Description: "Send an earlier write a second time, on purpose. Use it only when Writ has answered that an equal call was sent before, " +
			"and you mean it to happen again. Do not use it to retry a call whose answer you missed.",
		InputSchema: json.RawMessage(`{"type":"object","additionalProperties":false,"required":["operation"],"properties":{` +
			`"operation":{"type":"string","description":"The name that Writ's answer gave, which begins with op-."},` +
			`"arguments":{"type":"object","description":"The write's arguments. Leave this out unless Writ asks for it."}}}`),
	}
}

// isRepeatTool reports whether a name is that of Writ's own tool. A tool of the pin keeps its name.
func isRepeatTool(pin *pack.Pin, name string) bool {
	return (name == authorize.RepeatTool || name == repeatCapability) && pin.ToolNamed(name) == nil && pin.Tool(name) == nil
}

// repeatedCall turns a call of writ_repeat into the write that it names, which is then decided like any other.
func (c *session) repeatedCall(ctx context.Context, asked authorize.Call) (call authorize.Call, err error) {
	if err := c.has(authorize.RepeatTool, []string{uplink.FeatureRepeat}); err != nil {
		return call, err
	}
	var named struct {
		Operation string          `json:"operation"`
		Arguments json.RawMessage `json:"arguments"`
	}
	if canon.Unmarshal(asked.Args, &named) != nil || named.Operation == "" || len(named.Operation) > authorize.MaxLabel {
		return call, invalid(`%s takes {"operation": "op-..."}, with the name that Writ's answer gave.`, authorize.RepeatTool)
	}
	err = c.ledger.View(ctx, func(tx *ledger.Tx) error {
		if err := c.reload(tx); err != nil {
			return err
		}
		operation, err := tx.Operation(c.Tenant, named.Operation)
		if errors.Is(err, ledger.ErrNotFound) || err == nil && operation.Owner != c.run.Owner.Key() {
			return failure(http.StatusNotFound, authorize.CodeRepeatInvalid, "Make the call itself. If it was made before, the answer names the operation.",
				"You have made no write %.64q.", named.Operation)
		}
		if err == nil {
			call, err = c.callOf(tx, operation)
		}
		return err
	})
	if len(named.Arguments) > 0 && call.Args == nil {
		call.Args = named.Arguments
	}
	if err == nil && call.Args == nil {
		err = failure(http.StatusConflict, authorize.CodeRepeatInvalid, "Call "+authorize.RepeatTool+` again, with the write's arguments as "arguments".`,
			"The arguments of %s are not available to this run.", named.Operation)
	}
	call.ID, call.Repeats = asked.ID, named.Operation
	return call, err
}

// callOf returns the call that made an operation. It has no arguments if they were erased, or were given in another customer's run.
func (c *session) callOf(tx *ledger.Tx, operation *model.Operation) (authorize.Call, error) {
	run, row, err := findCall(tx, c.Tenant, operation.Decision)
	if err != nil {
		return authorize.Call{}, err
	}
	var claim authorize.DecisionPayload
	if err := payloads(tx, run)(row.First, &claim); err != nil && !errors.Is(err, replay.ErrMissing) {
		return authorize.Call{}, err
	}
	call := authorize.Call{Capability: operation.Capability, Key: claim.Request.Call.Key, Compensates: operation.Compensates}
	if authorize.OwnsOperation(*operation, c.pin.Pack, c.request(tx.Now)) {
		call.Args = claim.Request.Call.Args
	}
	return call, nil
}
