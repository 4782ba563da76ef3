package pack_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/writ-dev/writ/internal/core/pack/packtest"
)

const (
	deskOutput = "outputSchema: {type: object, properties: {total: {type: number}}}"
	fullOutput = `outputSchema: {type: object, properties: {total: {}, risk: {}, frozen: {}, tags: {additionalProperties: {}}, ` +
		`lines: {items: {$ref: "#/$defs/line"}}}, $defs: {line: {anyOf: [{properties: {price: {}}}, {type: "null"}]}}}`
	order = `input.evidence["order.open"]`
)

// withDenial adds a denial with this body, which other rules may follow.
func withDenial(body string, edits ...string) []string {
	return append(edits, "      package writ\n", "      package writ\n      deny contains {\"rule\": \"R\"} if "+body+"\n")
}

func TestLintFindsReadsThatAreNeverDefined(t *testing.T) {
	const amount, refund, frozen, price = `did you mean "amount"?`, `did you mean "money.refund"?`, `did you mean "frozen"?`, `did you mean "price"?`
	for body, want := range map[string]string{
		`input.args.amout > 1`:                                      `rego[desk.rego]:2 reads args.amout, which no inputSchema has; ` + amount,
		`{ args := input.args; args.amout > 1 }`:                    amount,
		`object.get(input.args, "amout", 0) > 1`:                    amount,
		`{ input.capability == "money.note"; input.args.amount }`:   "which the inputSchema of money.note does not have",
		`input.capability == "money.refnud"`:                        refund,
		`"refund" == input.capability`:                              refund,
		`input.capability != "refund"`:                              refund,
		`not input.capability in {"money.note", "refund"}`:          refund,
		`{ some id in ["refund"]; id == input.capability }`:         refund,
		"input.capability in ids\n      ids := [\"refund\"]":        refund,
		"ids[input.capability]\n      ids := {\"refund\"}":          refund,
		`input.subjects.ordr == "o1"`:                               `did you mean "order"?`,
		order + `.frozn`:                                            "reads evidence.order.open.frozn, which the outputSchema of orders.get does not have; " + frozen,
		"o.frozn\n      o := " + order + " if input.args.order":     frozen,
		`{ some line in ` + order + `.lines; line.prise > 1 }`:      "lines[_].prise",
		`{ every line in ` + order + `.lines { line.prise > 1 } }`:  price,
		`sum([line.prise | line := ` + order + `.lines[_]]) > 1`:    price,
		`{ input.args.text; input.args.amount; input.args[_] }`:     "",
		`{ input.subjects.customer; input.subjects[_] }`:            "",
		`{ ` + order + `.tags.any; ` + order + `.lines[0].price }`:  "",
		`{ input.args.order.id; input.evidence[_].other }`:          "",
		`startswith(input.capability, "money.")`:                    "",
		`input.args.extra with input.args.extra as true`:            "",
		"{ some o in [{\"x\": 1}]; o.x }\n      o := " + order:      "",
		`{ input.capability != "money.refund"; input.args.amount }`: "",
	} {
		t.Run(body, func(t *testing.T) {
			pin := packtest.Pin(t, withDenial(body, deskOutput, fullOutput)...)
			faults := slices.Concat(pin.Pack.Lint(t.Context()), pin.Lint(), pin.Warnings())
			if got := fmt.Sprint(faults); (want == "") != (len(faults) == 0) || !strings.Contains(got, want) {
				t.Errorf("got %s, want %q", got, want)
			}
		})
	}
}

func TestLintFindsAContextKeyFromAFieldThatIsNeverDefined(t *testing.T) {
	pin := packtest.Pin(t, deskOutput, fullOutput, "evidence.order.open.risk", "evidence.order.open.rsk")
	if got := fmt.Sprint(pin.Lint()); !strings.Contains(got, "context.risk reads evidence.order.open.rsk") || !strings.Contains(got, `"risk"?`) {
		t.Error(got)
	}
}

func TestCasesStandInForAMissingOutputSchema(t *testing.T) {
	const cases = "  cases: [{name: c, steps: [{call: orders.get, args: {order: o1}, expect: allow, " +
		"result: {total: 1, risk: 1, frozen: false, lines: [{price: 1}], notes: []}}]}]\n  rego:"
	for field, want := range map[string]string{
		"frozn":          `reads evidence.order.open.frozn, which no result in the pack's cases has; did you mean "frozen"?`,
		"lines[_].prise": `did you mean "price"?`,
		"lines[0].price": "",
		"notes[_].text":  "",
	} {
		t.Run(field, func(t *testing.T) {
			pin := packtest.Pin(t, withDenial(order+"."+field, deskOutput, "", "  rego:", cases)...)
			if got := pin.Warnings(); len(pin.Lint()) > 0 || (want == "") != (len(got) == 0) || !strings.Contains(fmt.Sprint(got), want) {
				t.Errorf("got the warnings %v and errors %v, want the warning %q", got, pin.Lint(), want)
			}
			if got := packtest.Pin(t, withDenial(order+"."+field, deskOutput, "")...).Warnings(); len(got) > 0 {
				t.Errorf("with no case: %v", got)
			}
		})
	}
}
