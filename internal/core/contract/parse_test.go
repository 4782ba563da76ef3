package contract_test

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/contract/contracttest"
	"github.com/writ-dev/writ/internal/testshared"
)

func TestParsePackListsEveryFaultOnce(t *testing.T) {
	broken := strings.NewReplacer(
		`"2026-03-02T09:00:00Z"`, `"2 March"`,
		`"pack_version"`, `"Pack_Version"`,
		`"priority": 10`, `"priority": "10"`,
		`"priority": 20`, `"priority": 2.5`,
		`"ttl_seconds": 900`, `"ttl_seconds": 59`,
		`["none", "external_state"]`, `["none", "none"]`,
		`"effect": "none", "authority": "service"`, `"effect": 1, "authority": "root", "cost": 1`,
		`{"amount": {"min": 0.5, "max": 100}}`, `[]`,
		`"auto_promote_confidence": 0.9`, `"auto_promote_confidence": 90`,
		`["scold"]`, `null`,
	).Replace(string(contracttest.Library(t, "pack.json")))

	pack, faults := contract.ParsePack([]byte(broken))

	const risk = "tooling_layer.adapter_registry[0].capability_risks.show"
	want := contract.Faults{
		{Path: "contract_meta.created_at", Message: `must be an RFC 3339 time such as 2026-01-31T09:00:00Z, not "2 March"`},
		{Path: "pack_meta.pack_version", Message: "is required"},
		{Path: "policy_layer.policy_bundles[0].priority", Message: `must be a number, not the string "10"`},
		{Path: "policy_layer.policy_bundles[1].priority", Message: "must be a whole number, not 2.5"},
		{Path: "policy_layer.approval_gates[0].ttl_seconds", Message: "must be at least 60, not 59"},
		{Path: "policy_layer.action_risk_policy.allowed_effects[1]", Message: `"none" is listed twice`},
		{Path: risk + ".effect", Message: "must be a string, not the number 1"},
		{Path: risk + ".authority", Message: `must be one of agent, service, user_delegated, human_approved, not "root"`},
		{Path: risk + ".cost", Message: "is not a known field; remove it or correct its name"},
		{Path: "tooling_layer.permissions[1].arg_constraints", Message: "must be an object, not a list"},
		{Path: "memory_layer.promotion_thresholds.auto_promote_confidence", Message: "must be at most 1, not 90"},
		{Path: "tone_and_comms.dont", Message: "must be a list, not null"},
	}
	if diff := cmp.Diff(want, faults); diff != "" {
		t.Error(diff)
	}
	if got := pack.PolicyLayer.PolicyBundles[0].PolicyDSL.Rules[1].RuleID; got != "large_waiver" {
		t.Errorf("beside its faults the pack has the rule %q, want large_waiver", got)
	}
}

func TestParsePackGivesNoPackForWhatIsNotAnObject(t *testing.T) {
	for _, raw := range []string{``, `null`, `[]`, `{"a":1,"a":2}`} {
		if pack, faults := contract.ParsePack([]byte(raw)); pack != nil || len(faults) != 1 {
			t.Errorf("%q gives %v and the faults %v", raw, pack, faults)
		}
	}
}

// samples holds a value on each side of every kind of constraint in the schema.
var samples = []string{
	`null`, `true`, `""`, `"none"`, `"network"`, `"jsonlogic"`, `"PUBLIC"`, `"2026-02-30T00:00:00Z"`, `"2026-02-03t00:00:00.5+05:30"`,
	`-1`, `0`, `0.5`, `1.0`, `1.01`, `59`, `6e1`, `[]`, `[1]`, `["api"]`, `["api","api"]`, `[{}]`, `{}`, `{"a":"b"}`, `{"a":1}`,
}

// edits returns functions that each replace one value of a document, or remove it given no JSON.
func edits(value any) []func(raw string) (undo func()) {
	var all []func(string) func()
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			all = append(append(all, edits(item)...), func(raw string) func() {
				if raw != "" {
					value[i] = json.RawMessage(raw)
				}
				return func() { value[i] = item }
			})
		}
	case map[string]any:
		for _, key := range append(slices.Sorted(maps.Keys(value)), "unheard_of") {
			member, present := value[key]
			all = append(append(all, edits(member)...), func(raw string) func() {
				if value[key] = json.RawMessage(raw); raw == "" {
					delete(value, key)
				}
				return func() {
					if value[key] = member; !present {
						delete(value, key)
					}
				}
			})
		}
	}
	return all
}

func TestParsePackAgreesWithThePublishedSchema(t *testing.T) {
	quickstart, err := os.ReadFile(testshared.Path(t, "data/quickstart/pack.json"))
	if err != nil {
		t.Fatal(err)
	}
	agree := func(fail func(string, ...any), doc any) {
		raw, err := json.Marshal(doc)
		if err != nil {
			fail("%v", err)
		}
		_, faults := contract.ParsePack(raw)
		if err := contracttest.Check(t, "context-pack.v2", raw); (err == nil) != (len(faults) == 0) {
			fail("the schema says %v, but ParsePack says %v", err, faults)
		}
	}
	decode := func(raw []byte) any {
		doc, err := canon.Decode(raw)
		if err != nil {
			t.Fatal(err)
		}
		return doc
	}
	values := append([]string{""}, samples...)

	t.Run("every single edit", func(t *testing.T) {
		doc := decode(contracttest.Library(t, "pack.json"))
		for _, edit := range edits(doc) {
			for _, value := range values {
				undo := edit(value)
				agree(t.Fatalf, doc)
				undo()
			}
		}
	})
	t.Run("several edits", rapid.MakeCheck(func(rt *rapid.T) {
		doc := decode(quickstart)
		all := edits(doc)
		for range rapid.IntRange(0, 3).Draw(rt, "edits") {
			all[rapid.IntRange(0, len(all)-1).Draw(rt, "place")](rapid.SampledFrom(values).Draw(rt, "value"))
		}
		agree(rt.Fatalf, doc)
	}))
}

func FuzzParsePack(f *testing.F) {
	f.Add(contracttest.Library(f, "pack.json"))
	f.Add([]byte(`{"policy_layer":{"policy_bundles":[{"priority":1e400},null]}}`))
	f.Fuzz(func(t *testing.T, raw []byte) {
		pack, faults := contract.ParsePack(raw)
		if len(faults) > 0 {
			return
		}
		written, err := json.Marshal(pack)
		if err != nil {
			t.Fatal(err)
		}
		if _, faults := contract.ParsePack(written); len(faults) > 0 {
			t.Errorf("a valid pack, written and read again, has faults: %v", faults)
		}
	})
}
