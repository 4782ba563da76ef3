package simulate_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/simulate"
	"github.com/writ-dev/writ/internal/transcript"
)

func newSimulator(t testing.TB, pin *pack.Pin) *simulate.Simulator {
	t.Helper()
	simulator, err := simulate.New(pin, simulate.Options{
		Agent: model.Owner{Namespace: "default", Release: "shop", ServiceAccount: "agent"},
		Time:  time.Date(2024, 5, 15, 15, 0, 0, 0, time.UTC), Errors: regexp.MustCompile(simulate.DefaultErrorPattern),
	})
	if err != nil {
		t.Fatal(err)
	}
	return simulator
}

// script reads calls written as "TOOL ARGS > RESULT => WANT", one a line. A line that starts with "~" is a gateway's
// lookup for the next call. WANT defaults to allow.
func script(text string) (recorded *transcript.Transcript, want []string) {
	recorded = &transcript.Transcript{}
	var lookups []transcript.Call
	for line := range strings.Lines(strings.TrimSpace(text)) {
		line, verdict, stated := strings.Cut(strings.TrimSpace(line), " => ")
		line, result, answered := strings.Cut(line, " > ")
		tool, args, _ := strings.Cut(line, " ")
		call := transcript.Call{Tool: strings.TrimPrefix(tool, "~"), Args: []byte(args)}
		if answered {
			call.Result = &transcript.Result{Text: result}
		}
		if tool != call.Tool {
			lookups = append(lookups, call)
			continue
		}
		if !stated {
			verdict = "allow"
		}
		call.Lookups, lookups = lookups, nil
		recorded.Calls, want = append(recorded.Calls, call), append(want, verdict)
	}
	return recorded, want
}

func TestJudge(t *testing.T) {
	t.Parallel()
	const (
		login = `login {} > {"id":"c1"}` + "\n"
		open  = `{"customer":"c1","status":"open","skus":["a"]}`
		order = login + `get_order {"order":"o1"} > ` + open + "\n"
		rich  = `~get_account {"id":"c1"} > {"balance":500}` + "\n"
		cheap = `get_product {"sku":"a"} > {"price":5}` + "\n"
		dear  = `get_product {"sku":"a"} > {"price":101}` + "\n"
		pay   = `pay {"order":"o1"} > paid`
		note  = `note {"text":"a"} > noted` + "\n"
	)
	rule := func(text string) []string { return []string{"  runs: {}", "    - " + text + "\n  runs: {}"} }
	readsAccount := rule(`{name: own, tools: [get_account]}`)
	peeks := rule(`{name: peek, tools: [login], require: "!has(args.email) || account(customer).balance > 0"}
    - {name: own, tools: [get_account]}`)
	const peek, account = `login {"email":"a"} > {"id":"c1"}`, `get_account {"id":"c1"} > {"balance":500}` + "\n"
	for name, c := range map[string]struct {
		edits []string
		calls string
	}{
		"a failed login identifies nobody": {
			[]string{"value: result.id", "value: result"},
			"login {} > Error: no such user\n" + `get_order {"order":"o1"} > {} => refuse not_identified own-order` + "\nlogin {} > c1\n" +
				`get_order {"order":"o1"} > ` + open,
		},
		"a failed read is no read":      {nil, login + `get_order {"order":"o1"} > Error: busy` + "\n" + pay + " => refuse not_read open"},
		"a read with no result is none": {nil, login + `get_order {"order":"o1"}` + "\n" + pay + " => refuse not_read open"},
		"a failed read answers nothing": {
			readsAccount, order + cheap + `get_account {"id":"c1"} > Error: busy` + "\n" + pay + " => missing lookup_missing balance",
		},
		"a refused read answers nothing": {
			nil, order + cheap + `get_account {"id":"c1"} > {"balance":500} => refuse unknown_tool` + "\n" +
				pay + " => missing lookup_missing balance",
		},
		"another's result is withheld": {
			nil, login + `get_order {"order":"o2"} > {"customer":"c2"} => withhold business_policy_denied own-order`,
		},
		"an approval lets play go on": {
			nil, order + dear + rich + pay + " => pending approval_required large\n" + pay + " => repeat repeat",
		},
		"so does an escalation": {
			[]string{"{approval: FINANCE}", "escalate"},
			order + dear + rich + pay + " => escalate escalation_required large\n" + pay + " => repeat repeat",
		},
		"an approved read can still be withheld": {
			rule(`{name: ask, tools: [get_order], require: "false", otherwise: {approval: PRIVACY}}`),
			login + `get_order {"order":"o2"} > {"customer":"c2"} => pending approval_required ask then withhold`,
		},
		"an unchanged lookup takes any read": {nil, order + rich + pay + "\n" + cheap},
		"a later read answers":               {peeks, login + peek + "\n" + account},
		"but not across a write":             {peeks, login + peek + " => missing lookup_missing peek\n" + note + account},
		"nor across a tool that is unknown": {
			peeks, login + peek + " => missing lookup_missing peek\nother {} > done => refuse unknown_tool\n" + account,
		},
		"nor after the write itself": {readsAccount, order + cheap + pay + " => missing lookup_missing balance\n" + account},
		"a write makes what it held stale": {
			nil, order + cheap + rich + pay + "\n" + `cancel {"order":"o1"} > {} => missing lookup_missing open`,
		},
		"an unrelated write leaves an old read": {nil, order + note + cheap + rich + pay + " => allow on an old read"},
		"until it is read again":                {nil, order + note + order + cheap + rich + pay},
		"a write that was not judged makes it stale too": {
			nil, order + pay + " => missing lookup_missing balance\n" + `cancel {"order":"o1"} > {} => missing lookup_missing open`,
		},
		"a gateway's lookup replaces the agent's read": {
			nil, order + `~get_order {"order":"o1"} > {"customer":"c1","status":"shut"}` + "\n" +
				pay + " => refuse business_policy_denied open",
		},
		"a gateway's lookup can fail": {
			nil, order + cheap + `~get_account {"id":"c1"} > Error: none` + "\n" + pay + " => refuse lookup_failed balance",
		},
		"a write with no result is unknown": {nil, `note {"text":"a"}` + "\n" + `note {"text":"a"} => hold outcome_unknown`},
		"arguments that are not JSON":       {nil, `note {"text": => refuse arguments_invalid`},
		"the budget": {
			[]string{"runs: {}", "runs: {budget: {toolCalls: 1}}"}, login + "login {} => refuse budget_exhausted max_tool_calls",
		},
		"redactions": {
			[]string{"runs: {}", "redactions: [{name: state, pattern: open}]\n  runs: {}"},
			order + pay + " => refuse business_policy_denied open",
		},
		"Writ's own tools": {
			nil, note + `note {"text":"a"} > Done as op-1. => repeat repeat` + "\n" + `writ_repeat {"operation":"op-1"} > noted` + "\n" +
				"writ_recall {} => skipped\n" + `note {"text":"b"} => refuse business_policy_denied two-notes`,
		},
	} {
		recorded, want := script(c.calls)
		simulator := newSimulator(t, packtest.Shop(t, c.edits...))
		// Nothing of the first play may reach the second.
		for range 2 {
			for i, o := range must(simulator.Judge(t.Context(), recorded)) {
				got := strings.TrimSpace(fmt.Sprint(o.Verdict, " ", o.Code, " ", o.Rule))
				if o.AfterApproval != nil {
					got += " then " + string(o.AfterApproval.Verdict)
				}
				if o.OldRead {
					got += " on an old read"
				}
				if got != want[i] {
					t.Errorf("%s: call %d (%s): want %s, got %s: %s", name, i, o.Tool, want[i], got, o.Message)
				}
			}
		}
	}
}

func TestAWriteThatAGatewaySentAgainIsNoRepeat(t *testing.T) {
	t.Parallel()
	recorded, _ := script(strings.Repeat(`note {"text":"a"} > noted`+"\n", 2))
	recorded.Calls[1].Gateway.Again = true
	if got := must(newSimulator(t, packtest.Shop(t)).Judge(t.Context(), recorded))[1]; got.Verdict != spec.Allow {
		t.Errorf("got %+v", got)
	}
}

func TestARunsCallsAreLimited(t *testing.T) {
	t.Parallel()
	recorded, _ := script(strings.Repeat("other {}\n", pack.MaxCalls+1))
	outcomes := must(newSimulator(t, packtest.Shop(t)).Judge(t.Context(), recorded))
	if before, last := outcomes[pack.MaxCalls-1], outcomes[pack.MaxCalls]; before.Code != "unknown_tool" || last.Code != "call_limit" {
		t.Errorf("the last two calls get %s and %s", before.Code, last.Code)
	}
}

func TestSummaryIsBounded(t *testing.T) {
	t.Parallel()
	var summary simulate.Summary
	for i := range 2000 {
		summary.Add([]simulate.Outcome{{Verdict: spec.Refuse, Rule: fmt.Sprint(i)}, {Verdict: spec.Refuse, Rule: fmt.Sprint(i)}})
	}
	groups := summary.Groups()
	g := groups[0]
	if len(groups) != 1001 || g.Rule != simulate.OtherRules || g.Calls != 2000 || g.Transcripts != 1000 || len(g.Examples) != 3 {
		t.Errorf("there are %d groups, and the first is %+v", len(groups), g)
	}
}

func FuzzJudge(f *testing.F) {
	f.Add(`{"messages":[{"role":"assistant","tool_calls":[{"function":{"name":"login"}},` +
		`{"id":"a","function":{"name":"get_order","arguments":"{\"order\":\"o1\"}"}},` +
		`{"id":2,"function":{"name":"pay","arguments":{"order":"o1"}}}]},` +
		`{"role":"tool","content":{"id":"c1"}},` +
		`{"role":"tool","tool_call_id":"a","content":{"customer":"c1","status":"open","skus":["a"]}}],` +
		`"lookups":[{"tool":"get_account","args":{"id":"c1"},"result":{"balance":500},"before":2},` +
		`{"tool":"get_product","args":{"sku":"a"},"result":{"price":101}}]}`)
	f.Add(`{"id":1,"user":{"id":"u","claims":{"a":1}},"time":"2026-01-01T00:00:00Z","messages":[{"role":"assistant","content":` +
		`[{"type":"tool_use","id":"a","name":"note","input":{}}]},` +
		`{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","is_error":true,"content":[{"type":"text","text":"no"}]}]}]}`)
	simulator := newSimulator(f, packtest.Shop(f))
	f.Fuzz(func(t *testing.T, lines string) {
		for recorded, err := range transcript.Read("fuzz", strings.NewReader(lines)) {
			if err != nil {
				continue
			}
			for i, o := range must(simulator.Judge(t.Context(), recorded)) {
				if o.Call != recorded.Calls[i].ID || o.Verdict == "" || (o.Verdict == simulate.Missing) != (o.Needs != nil) {
					t.Errorf("call %d gets %+v", i, o)
				}
			}
		}
	})
}
