package pack_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/contract/contracttest"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
)

// policyFaults returns what Load says of the edited shop pack or, if that is nothing, what its pin says.
func policyFaults(t *testing.T, edits ...string) contract.Faults {
	t.Helper()
	fixture := packtest.ShopFixture(t, edits...)
	if _, faults := pack.Load(fixture.Pack); len(faults) > 0 {
		return faults
	}
	pin, faults := pack.NewPin(fixture.Load(t))
	own := pin.PolicyFaults()
	if faults = append(faults, pin.Lint()...); len(own) > 0 && len(faults) != len(own) {
		t.Errorf("the pin has the faults %v, and its policy %v", faults, own)
	}
	if len(own) > 0 {
		return own
	}
	return faults
}

func TestAFaultInAPolicyHasItsPlace(t *testing.T) {
	t.Parallel()
	if faults := policyFaults(t); len(faults) > 0 {
		t.Fatal(faults)
	}
	const open = "order(args.order).status == 'open'"
	for _, c := range []struct{ old, new, want string }{
		{"id: shop", `id: ""`, `id: "" cannot be pinned`},
		{open, "order(args.ordr).status == 'open'", `rules[2].require: reads args.ordr, which the schema of cancel, pay does not have; did you mean "order"`},
		{open, "ordr(args.order).status == 'open'", `rules[2].require: at "(args.order).status == '": there is no function or lookup ordr`},
		{open, `"true &&\n totall > 0"`, `rules[2].require:2: at "totall > 0": there is no totall; did you mean "total"`},
		{open, "result.ok", "rules[2].require: uses result"},
		{open, "user.rol == 'a'", `rules[2].require: user has no field "rol"`},
		{open, `"'a' in user.claims"`, "rules[2].require: must name each claim"},
		{open, `"calls.exists(c, c.result)"`, `rules[2].require: calls has no field "result"`},
		{".balance", ".balnce", `rules[3].require: reads account.balnce, which the schema of get_account does not have; did you mean "balance"`},
		{"[pay, cancel]", "[pay, cancle]", `rules[2].tools[1]: "cancle" names no pinned tool; did you mean "cancel"`},
		{"[pay, cancel]", "[pay, note]", "rules[2].require: reads args.order, which the schema of note does not have; name fewer tools"},
		{"[pay, cancel]", "[shop_*]", `rules[2].tools[0]: "shop_*" names no pinned tool`},
		{"c.tool == 'note'", "c.tool == 'nte'", `rules[5].require: compares calls[].tool with "nte", which it never is; did you mean "note"`},
		{"'not_applied'", "'refused'", `rules[5].require: compares calls[].outcome with "refused", which it never is; it is one of`},
		{open, `"calls.filter(c, true).all(c, !(c.tool in ['pay', 'shop.note']))"`, `compares calls[].tool with "shop.note"`},
		{open, `"calls.all(c, c.args.txt != '')"`, `rules[2].require: reads args.txt, which the schema of`},
		{open, "tool.name != 'py'", `rules[2].require: compares tool.name with "py"`},
		{open, "customer != 7", "rules[2].require: compares customer with a number, and it is of the type string"},
		{">= total", ">= '50'", "rules[3].require: compares account.balance with a string, and it is of the type number"},
		{"[pay, cancel]", "[]", "rules[2].tools: is empty"},
		{"name: balance", "name: open", "rules[3].name: duplicate id"},
		{"{approval: FINANCE}", "approve", "rules[4].otherwise: must be refuse, escalate, or"},
		{"require: total <= 100,", "", "rules[4].otherwise: applies only when require is false"},
		{"result.customer == customer", "total > 0", "rules[1].requireOfResult: uses order"},
		{"tool: get_account", "tool: get_acount", `lookups.account.tool: "get_acount" names no pinned tool`},
		{"tool: get_account, key: id", "tool: pay, key: order", "lookups.account.tool: shop.pay is a write"},
		{"key: sku", "key: skew", `lookups.product.key: shop.get_product has no argument "skew"`},
		{"key: id", "key: id, agentMustRead: true", "lookups.account.agentMustRead: the agent may not call shop.get_account"},
		{"key: id", "key: {a: b}", "lookups.account.key: must be the name"},
		{"total: sum", "now: sum", `variables.now: "now" already has a meaning`},
		{"total: sum", "customer: sum", "variables.customer: duplicate id"},
		{"[login, get_product]", "[get_product]", "identify.customer.tools: the agent may not call shop.login"},
		{"tools: [login], value", "tools: [note], value", "identify.customer.tools: shop.note is a write"},
		{"runs: {}", "runs: {groupBy: user}", "runs.groupBy: would let one conversation's customer serve another"},
		{", value: result.id", "", "identify.customer: set tools and value, or only claim"},
		{"runs: {}", "limits: [{name: l, capabilities: [pya], per: user, calls: 1}]", `limits[0].capabilities[0]: "pya" names no pinned tool`},
		{"runs: {}", "bindings: [{capability: note, onApproval: Execute}]", "rules[5].require: reads calls"},
		{"runs: {}", `rego: {a.rego: "package writ\ndeny contains {\"rule\": \"r\"} if input.capability == \"pay\""}`, "rego[a.rego]:2: input.capability is never"},
		{"authority: service, reversibility: irreversible", "authority: human_approved, reversibility: irreversible", "every call needs a person"},
	} {
		if faults := policyFaults(t, c.old, c.new); !strings.Contains(faults.Error(), c.want) {
			t.Errorf("with %s: got %v, want %s", c.new, faults, c.want)
		}
	}
	for _, guarded := range []string{"!has(args.order) || args.order != ''", "tool.name == 'note' || args.order != ''", "args.?order.orValue('') != 'x'",
		"has(args.order) == true", "args.all(key, key != 'x')", "calls.all(c, c.tool != 'note' || c.args.text != 'x')",
	} {
		if faults := policyFaults(t, "[pay, cancel]", `["*"]`, open, strconv.Quote(guarded)); len(faults) > 0 {
			t.Errorf("%s: %v", guarded, faults)
		}
	}
}

func TestADerivedDocumentFitsTheSchemaAndNeverChanges(t *testing.T) {
	t.Parallel()
	pin := packtest.Shop(t)
	document, err := canon.Marshal(pin.Pack.Doc)
	if err != nil {
		t.Fatal(err)
	}
	contracttest.Validate(t, "context-pack.v2", json.RawMessage(document))
	if _, faults := contract.ParsePack(document); len(faults) > 0 {
		t.Errorf("the document could not be written in a pack: %v", faults)
	}
	// Recorded runs are compiled again from it when they replay.
	if got, want := canon.DigestBytes(document), "sha256:9ae5e151c52f8c2bf2aa4b62f605e568260967a7a7c3fc6eeb22df9820897c45"; got != want {
		t.Errorf("the derived document has the digest %s, want %s", got, want)
	}
	reversed := slices.Clone(pin.Capabilities)
	slices.Reverse(reversed)
	again, _ := pack.NewPin(pin.Pack, reversed)
	if other, _ := canon.Marshal(again.Pack.Doc); !bytes.Equal(other, document) || again.Digest != pin.Digest {
		t.Errorf("the order of the Capabilities changes the pin, to %s", other)
	}
}

func TestASecondToolOfOneNameEscapesNoRule(t *testing.T) {
	t.Parallel()
	fixture := packtest.ShopFixture(t)
	twin := fixture.Capabilities[4]
	twin.ID = "other.pay"
	fixture.Capabilities = append(fixture.Capabilities, twin)
	for pin, id := fixture.Pin(t), 0; id < 2; id++ {
		if tool := pin.Tool([]string{"shop.pay", "other.pay"}[id]); len(tool.Policy.Rules) != 3 {
			t.Errorf("%s has %d rules, want 3", tool.Name, len(tool.Policy.Rules))
		}
	}
}
