package retail

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/replay"
)

// BenchmarkRules decides each call again from its recorded facts. That includes checking its arguments, decoding what
// it looked up, and describing the values that its rules read.
func BenchmarkRules(b *testing.B) {
	pin := loadPin(b, "retail")
	all := decideAll(b, pin)
	writes := slices.DeleteFunc(slices.Clone(all), func(decided authorize.DecisionPayload) bool { return !decided.Decision.Write })
	for name, calls := range map[string][]authorize.DecisionPayload{"all": all, "writes": writes} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				for _, call := range calls {
					if again, _ := authorize.Prepare(pin, call.Request).Decide(b.Context(), call.Facts); again.Verdict != call.Decision.Verdict {
						b.Fatalf("%s was %s, and is now %s", call.Request.Call.Capability, call.Decision.Verdict, again.Verdict)
					}
				}
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*len(calls)), "µs/call")
		})
	}
}

// decideAll plays the conversations with no gateway or ledger.
func decideAll(b *testing.B, pin *pack.Pin) (all []authorize.DecisionPayload) {
	start, now := readShared[records](b, "records.json")[0], time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, script := range readShared[struct{ Steps []step }](b, "conversations.jsonl") {
		run, _ := replay.Open(pin, model.Owner{}, spec.Case{}, now)
		var s shop
		s.reset(start)
		send := func(call authorize.Call) spec.Result {
			params := &mcp.CallToolParamsRaw{Name: pin.Tool(call.Capability).Name, Arguments: call.Args}
			answer := must(s.answer(b.Context(), &mcp.CallToolRequest{Params: params}))
			value := []byte(answer.Content[0].(*mcp.TextContent).Text)
			if !json.Valid(value) {
				value = must(json.Marshal(string(value)))
			}
			return spec.Result{Delivery: spec.Answered, IsError: answer.IsError, Value: value}
		}
		for i, step := range script.Steps {
			s.cue(step)
			call, at := authorize.Call{Capability: pin.ToolID(step.Tool), Args: step.Args, Key: fmt.Sprint(i)}, now.Add(time.Duration(i)*time.Second)
			decided := run.CallWith(b.Context(), call, at, func(needs authorize.NeededLookup) (spec.Result, bool) { return send(needs.Call), true })
			if all = append(all, decided); decided.Decision.Verdict == spec.Allow {
				run.Settle(decided, send(call), at)
			}
		}
	}
	return all
}
