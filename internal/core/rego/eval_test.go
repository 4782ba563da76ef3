package rego

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/writ-dev/writ/internal/core/canon"
)

func withArgs(args string) Input {
	decoded, _ := canon.Decode([]byte(args))
	return Input{Args: decoded}
}

func TestFindingsAreSortedAndSeparateForEachCall(t *testing.T) {
	program := compile(t, `
		deny contains {"rule": rule, "message": $"{input.args.n} for {input.user.id}"} if some rule in ["Z", "A"]
		deny contains {"rule": "NEVER"} if input.args.absent
		gate contains {"rule": "G", "name": "finance", "message": concat(" ", [input.intent, input.capability, input.now])}
		guardrail contains {"rule": "F", "name": "fraud"} if {
			input.evidence.order.id == input.subjects.order
			input.context.flagged == input.agent.flagged
			time.clock([input.now_ns, "Asia/Kolkata"]) == [15, 30, 0]
		}`)
	var calls sync.WaitGroup
	for n := range 16 {
		calls.Go(func() {
			flagged := map[string]any{"flagged": true}
			got, err := program.Eval(t.Context(), Input{
				Intent: "refund", Capability: "pay", User: map[string]any{"id": "clerk"}, Agent: flagged, Context: flagged,
				Args: map[string]any{"n": json.Number(fmt.Sprint(n))}, Subjects: map[string]string{"order": "o1"},
				Evidence: map[string]any{"order": map[string]any{"id": "o1"}},
				Now:      time.Date(2030, 1, 2, 11, 0, 0, 0, time.FixedZone("", 3600)),
			})
			message := fmt.Sprint(n, " for clerk")
			want := Findings{
				Deny:       []Finding{{Rule: "A", Message: message}, {Rule: "Z", Message: message}},
				Gates:      []Finding{{Rule: "G", Name: "finance", Message: "refund pay 2030-01-02T10:00:00Z"}},
				Guardrails: []Finding{{Rule: "F", Name: "fraud"}},
			}
			if diff := cmp.Diff(want, got); err != nil || diff != "" {
				t.Error(err, diff)
			}
		})
	}
	calls.Wait()
}

func TestWhatHolds(t *testing.T) {
	in := withArgs(`{"id": 9007199254740993, "parts": [0.1, 0.2, 1e-1], "one": 1.0}`)
	for _, condition := range []string{
		`input.args.id != 9007199254740992`, `input.args.id + 0.5 == 9007199254740993.5`, `input.args.one in {1}`,
		`0.1 + 0.2 == 0.3`, `1.1 * 1.1 == 1.21`, `0.3 - .1 == 0.2`, `sum(input.args.parts) == 0.4`, `product({0.1, 3}) == 0.3`,
		`1 / 8 == 0.125`, `2 / 3 == 0.6666666666666666666666666666666667`, `-7 % 2 == -1`, `abs(-0.1) == 0.1`,
		`[floor(-1.5), ceil(-1.5), ceil(0.07 * 100), round(-2.5), round(-0.4)] == [-2, -1, 7, -3, 0]`,
		`{1, 2} - {1} == {2}`, `sprintf("%5d%%", [1.5 * 2]) == "    3%"`, `to_number("4200.50") > 4200`,
		`numbers.range(3, 1) == [3, 2, 1]`, `regex.replace("a-b", "-", "") == "ab"`, `split("a,b", ",")[1] == "b"`,
		`time.parse_ns("2006-01-02", "1970-01-02") == time.parse_duration_ns("24h")`,
	} {
		if got, err := compile(t, denyIf+condition).Eval(t.Context(), in); err != nil || len(got.Deny) != 1 {
			t.Errorf("%s: got %v, %v", condition, got, err)
		}
	}
}

func TestMoneyAddsUp(t *testing.T) {
	program := compile(t, denyIf+`{ input.args[0] + input.args[1] == input.args[2]; input.args[2] * 100 == input.args[3] }`)
	major := func(minor int64) string { return fmt.Sprintf("%d.%02d", minor/100, minor%100) }
	rapid.Check(t, func(t *rapid.T) {
		a, b := rapid.Int64Range(0, 1<<61).Draw(t, "a"), rapid.Int64Range(0, 1<<61).Draw(t, "b")
		got, err := program.Eval(t.Context(), withArgs(fmt.Sprintf("[%s,%s,%s,%d]", major(a), major(b), major(a+b), a+b)))
		if err != nil || len(got.Deny) != 1 {
			t.Fatalf("got %v, %v", got, err)
		}
	})
}

func TestErrorsAreNeverSilence(t *testing.T) {
	in := withArgs(`{"zero": 0.0, "word": "a", "long": "` + strings.Repeat("a", 1<<20) + `"}`)
	const limit = "128 MiB"
	for rules, want := range map[string]string{
		denyIf + `1 / input.args.zero > 1`:                                     "a.rego:2: eval_builtin_error: div: divide by zero",
		denyIf + `not lower(input.args.zero) == "a"`:                           "must be string",
		denyIf + `input.args.word + 1 > 1`:                                     "must be number",
		denyIf + `sum([1, input.args.word]) > 1`:                               "number",
		denyIf + `1e300 * 1e300 > 1`:                                           "exceeds the limit",
		denyIf + `product(numbers.range(1, 9999)) > 1`:                         "exceeds the limit",
		denyIf + `to_number("1e-999999999") > 1`:                               "exceeds the limit",
		denyIf + `json.unmarshal("[1e999999999]")`:                             "exceeds the limit",
		denyIf + `time.clock([0, "Local"])`:                                    "depends on the host",
		denyIf + `numbers.range(1, 1e12)`:                                      limit,
		denyIf + `replace(input.args.long, "a", input.args.long)`:              limit,
		denyIf + `regex.replace(input.args.long, "a", input.args.long)`:        limit,
		denyIf + `concat(input.args.long, split(input.args.long, ""))`:         limit,
		denyIf + `sprintf(replace(input.args.long, "a", "%999999d"), [1])`:     limit,
		denyIf + `json.marshal([input.args | numbers.range(1, 999)[_]])`:       limit,
		denyIf + `[$"{input.args.long}{n}" | some n in numbers.range(1, 999)]`: limit,
		`deny contains input.args.word`:                                        "must be an object",
		`deny contains {"rule": input.args.zero}`:                              "needs a string",
		`deny contains {"rule": $"{n}"} if some n in numbers.range(0, 1000)`:   "at most 1000",
		denyIf + "x\nx := 1\nx := input.args.zero":                             "conflicting values",
	} {
		if got, err := compile(t, rules).Eval(t.Context(), in); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, %v; want %q", rules, got, err, want)
		}
	}
}

func TestTheContextEndsAnEvaluation(t *testing.T) {
	program := compile(t, denyIf+`{ n := numbers.range(1, 9999); some a in n; some b in n; some c in n; [a, b] == [c, 0] }`)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := program.Eval(ctx, Input{}); !errors.Is(err, ErrDeadline) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkEval(b *testing.B) {
	program, in := compile(b, denyIf+`input.args.amount / input.args.total > 1`), withArgs(`{"amount": 4200.5, "total": 9000}`)
	for b.Loop() {
		if _, err := program.Eval(b.Context(), in); err != nil {
			b.Fatal(err)
		}
	}
}
