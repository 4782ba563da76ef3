package rego

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/writ-dev/writ/internal/core/canon"
)

// conditions hold for a frozen order, and not for one that is in good standing. Each is the body of
// risky, followed by the rules that it needs.
var conditions = []string{
	`input.evidence.order.frozen }`,
	`input.context.frozen }`,
	`ev := input.evidence; ev.order.frozen }`,
	`ev.order.frozen; not ev.kyc.failed }` + "\nev := input.evidence",
	`ctx := input.context; ctx.frozen }`,
	`input.evidence[input.args.kind].frozen }`,
	`input.evidence[concat("", ["or", "der"])].frozen }`,
	`input.evidence[_].frozen }`,
	`some name, e in input.evidence; startswith(name, "or"); e.frozen }`,
	`count([e | some e in input.evidence; e.frozen]) > 0 }`,
	`{name: e.frozen | some name, e in input.evidence}.order }`,
	`true in {e.frozen | e := input.evidence[_]} }`,
	`object.get(input.evidence, "order", {"frozen": false}).frozen }`,
	`object.get(input.evidence, ["order", "frozen"], false) }`,
	`object.get(input.evidence.order, "frozen", false) }`,
	`object.get(input.context, "frozen", false) }`,
	`walk(input.evidence, [path, true]); path[1] == "frozen" }`,
	`contains(json.marshal(input.evidence), "\"frozen\":true") }`,
	`regex.match("^tr", $"{input.evidence.order.frozen}") }`,
	`not fine }` + "\nfine if not input.evidence.order.frozen",
	`not fine }` + "\ndefault fine := true\nfine := false if input.evidence.order.frozen",
	`is_frozen("order") }` + "\nis_frozen(name) if input.evidence[name].frozen",
	`has(input.evidence, ["order", 1]) }` + "\nhas(all, [name, 1]) if all[name].frozen",
	`state("order") == "ice" }` + "\ndefault state(_) := \"water\"\nstate(name) := \"ice\" if input.evidence[name].frozen",
	`limit < 10 }` + "\nlimit := 5 if input.args.never\nelse := 0 if input.evidence.order.frozen\nelse := 100",
	`not all_fine }` + "\nall_fine if { every e in input.evidence { not e.frozen } }",
	`every item in input.evidence.order.items { item.cold } }`,
	`"ice" in flags }` + "\nflags contains \"ice\" if input.evidence.order.frozen\nflags contains \"seen\"",
	`by.name.order }` + "\nby.name[name] := e.frozen if some name, e in input.evidence",
	`count(held[true]) > 0 }` + "\nheld[e.frozen] contains name if some name, e in input.evidence",
	`check.frozen(input.evidence.order) }` + "\ncheck.frozen(order) if order.frozen",
	`{"frozen": true, "items": [_]} = input.evidence.order }`,
	`[a, b] := [input.evidence.order.frozen, 1]; a; b == 1 }`,
	`{true: 1, false: 0}[input.evidence.order.frozen] > 0 }`,
	`big with input.args as {"amount": 1} }` + "\nbig if input.evidence.order.frozen",
}

// guards deny a large payment for which risky holds.
var guards = []string{
	`deny contains {"rule": "R"} if { input.capability == "pay"; input.args.amount > 100; risky }`,
	`deny contains {"rule": "R"} if { risky; input.capability == "pay"; input.args.amount > 100 }`,
	`deny contains why
	why := {"rule": "FIRST"} if input.args.never
	else := {"rule": "R"} if { risky; input.capability == "pay"; input.args.amount > 100 }`,
	`deny contains {"rule": "R"} if not ok
	default ok := false
	ok if input.capability != "pay"
	ok if input.args.amount <= 100
	ok if not risky`,
	`deny contains {"rule": "R"} if { input.capability == "pay"; input.args.amount > most }
	most := 100 if risky
	else := 1000000`,
	`deny contains {"rule": "R"} if count([1 | risky; object.get(input.context, "amount", 0) > 100; input.capability == "pay"]) > 0`,
}

var absentOrder = Absent{Evidence: map[string]bool{"order": false}, Context: map[string]string{"frozen": "order"}}

// payment is a call with the evidence kyc, and with order unless frozen is empty.
func payment(capability string, amount int, frozen string) Input {
	decode := func(format string, args ...any) map[string]any {
		value, _ := canon.Decode(fmt.Appendf(nil, format, args...))
		return value.(map[string]any)
	}
	in := Input{
		Capability: capability, Args: decode(`{"amount":%d,"kind":"order"}`, amount),
		Context: decode(`{"amount":%d}`, amount), Evidence: decode(`{"kyc":{"level":2}}`),
	}
	if frozen != "" {
		in.Evidence["order"] = decode(`{"frozen":%s,"items":[{"cold":%[1]s}]}`, frozen)
		in.Context = decode(`{"amount":%d,"frozen":%s}`, amount, frozen)
	}
	return in
}

func TestAFindingIsUndecidedExactlyIfOPAGivesItForSomeEvidence(t *testing.T) {
	for _, condition := range conditions {
		for _, guard := range guards {
			rules := guard + "\nrisky if { " + condition
			program := compile(t, rules)
			for _, call := range []struct {
				capability string
				amount     int
			}{{"pay", 500}, {"pay", 50}, {"ship", 500}} {
				frozen, err := program.Eval(t.Context(), payment(call.capability, call.amount, "true"))
				fires := len(frozen.Deny) > 0
				if err != nil || fires != (call.capability == "pay" && call.amount > 100) {
					t.Fatalf("%s\nOPA finds %v for %v: %v", rules, frozen, call, err)
				}
				got, err := program.Undecided(t.Context(), payment(call.capability, call.amount, ""), absentOrder)
				if err != nil || (len(got) > 0) != fires || (fires && (got[0].Rule != "R" || !slices.Equal(got[0].Evidence, []string{"order"}))) {
					t.Errorf("%s\nfor %v, undecided is %v: %v", rules, call, got, err)
				}
			}
		}
	}
}

func TestOnlyEvidenceThatARuleReachesIsNamed(t *testing.T) {
	for _, rule := range []string{
		`ev := input.evidence; ev.kyc.level > 1 }`,
		`object.get(input.evidence, "kyc", {}).level > 1 }`,
		`some name, e in input.evidence; name == "kyc"; e.level > 1 }`,
		`input.evidence.kyc.level > 2; input.evidence.order.frozen }`,
		`"large" in flags }` + "\nflags contains \"ice\" if input.evidence.order.frozen",
		`to_number(input.args.kind) > 1; input.capability == "ship"; input.evidence.order.frozen }`,
	} {
		if got, err := compile(t, denyIf+"{ "+rule).Undecided(t.Context(), payment("pay", 500, ""), absentOrder); len(got) > 0 || err != nil {
			t.Errorf("%s: undecided is %v: %v", rule, got, err)
		}
	}
}

func TestWhatCannotBeEvaluatedIsUndecided(t *testing.T) {
	for _, rule := range []string{
		`input.evidence.order.frozen; to_number(input.args.kind) > 1`,
		`some a in numbers.range(1, 1000); some b in numbers.range(1, 1000); a + b < 0; input.evidence.order.frozen`,
	} {
		program := compile(t, denyIf+"{ "+rule+" }")
		if got, err := program.Undecided(t.Context(), payment("pay", 500, ""), absentOrder); len(got) != 1 || err != nil {
			t.Errorf("%s: undecided is %v: %v", rule, got, err)
		}
		spent, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := program.Undecided(spent, payment("pay", 500, ""), absentOrder); !errors.Is(err, ErrDeadline) {
			t.Errorf("%s: out of time, the error is %v", rule, err)
		}
	}
}

// Whatever the rules, evidence changes OPA's findings only where some are undecided.
func TestEvidenceNeverChangesAFindingThatIsDecided(t *testing.T) {
	atoms := []string{
		`input.evidence.order.frozen`, `input.evidence.order`, `input.context.frozen == false`, `input.evidence.kyc.level == 2`,
		`input.args.amount > 100`, `input.capability == "pay"`, `count(input.evidence) == 1`, `object.get(input.context, "frozen", true)`,
	}
	rapid.Check(t, func(t *rapid.T) {
		known := slices.Clone(atoms)
		body := func() string {
			parts := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) string {
				return rapid.SampledFrom([]string{"", "not "}).Draw(t, "sign") + rapid.SampledFrom(known).Draw(t, "atom")
			}), 1, 2).Draw(t, "body")
			return strings.Join(parts, "; ")
		}
		rules := "package writ\n"
		for i := range 3 {
			form := rapid.SampledFrom([][2]string{
				{"R if { %s }\nR if { %s }", "R"},
				{"default R := false\nR if { %s }\nR if { %s }", "R"},
				{"R := 1 if { %s } else := 2 if { %s } else := 3", "R == 2"},
				{"R(1) if { %s }\nR(x) if { x > 0; %s }", "R(1)"},
				{"R contains 1 if { %s }\nR contains 2 if { %s }", "count(R) == 1"},
				{"R contains 1 if { %s }\nR contains 2 if { %s }", "2 in R"},
				{"R := [x | some x in [1, 2]; %s] if { %s }", "R[1] == 2"},
				{"R if { every x in [1 | %s] { x == 1; %s } }", "R"},
			}).Draw(t, "form")
			name := fmt.Sprint("r", i)
			rules += fmt.Sprintf(strings.ReplaceAll(form[0], "R", name), body(), body()) + "\n"
			known = append(known, slices.Repeat([]string{strings.ReplaceAll(form[1], "R", name)}, 4)...)
		}
		program, problems := Compile(map[string]string{"a.rego": rules + denyIf + "{ " + body() + " }"})
		if len(problems) > 0 {
			t.Fatal(rules, problems)
		}
		for _, amount := range []int{50, 500} {
			undecided, err := program.Undecided(t.Context(), payment("pay", amount, ""), absentOrder)
			without, _ := program.Eval(t.Context(), payment("pay", amount, ""))
			for _, frozen := range []string{"true", "false"} {
				with, _ := program.Eval(t.Context(), payment("pay", amount, frozen))
				if err != nil || (len(undecided) == 0 && !slices.Equal(with.Deny, without.Deny)) {
					t.Fatalf("%s\nfinds %v with frozen %s, and %v without: %v", rules, with, frozen, without, err)
				}
			}
		}
	})
}

func BenchmarkUndecided(b *testing.B) {
	program, in := compile(b, guards[3]+"\nrisky if { "+conditions[0]), payment("pay", 50, "")
	b.Run("eval", func(b *testing.B) {
		for b.Loop() {
			_, _ = program.Eval(b.Context(), in)
		}
	})
	b.Run("undecided", func(b *testing.B) {
		for b.Loop() {
			_, _ = program.Undecided(b.Context(), in, absentOrder)
		}
	})
}
