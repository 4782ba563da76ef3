package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/test/harness"
)

const smallRules, smallTools = 10, 2

// The further rules apply to every call, so each is evaluated. None holds for the refunds that are made.
const (
	furtherRule = `{"rule_id":"ABOVE_%[1]d","applies_to":{"intent":"support.refund"},` +
		`"if":{">":[{"var":"request.context.refund_amount"},%[1]d]},` +
		`"then":{"allow":true,"requires_approval_gate":"finance-approval"},` +
		`"decision_binding":"refund.pay","rationale":"Finance looks first."},`
	furtherAdapter = `{"adapter_id":"%[1]s","type":"OPENAPI","endpoint_ref":"shop/%[1]s",` +
		`"approval_mode":"read_only","capabilities":["lookup"],` +
		`"capability_risks":{"lookup":%[2]s}},`
	furtherPermission = `{"permission_id":"MAY_%[1]s","adapter_id":"%[1]s","capability":"lookup","allow":true},`
)

// resize leaves the example its lookup and its refund, and adds rules and lookups up to these numbers.
func resize(rules, tools int) func(*harness.Refund) error {
	const ownRules, ownTools = 2, 2
	return func(refund *harness.Refund) error {
		if err := dropReturns(refund); err != nil {
			return err
		}
		var moreRules, adapters, permissions strings.Builder
		for i := range rules - ownRules {
			fmt.Fprintf(&moreRules, furtherRule, 4000+i)
		}
		for i := range tools - ownTools {
			adapter := fmt.Sprint("archive", i)
			lookup := refund.Capabilities[harness.Lookup].DeepCopy()
			lookup.Name, lookup.Spec.ID, lookup.Spec.Tool = adapter, adapter+".lookup", adapter
			refund.Objects = append(refund.Objects, lookup)
			active := &refund.Release.Spec.Active
			active.Capabilities = append(active.Capabilities, spec.Ref(lookup.Spec.ID+"@"+lookup.Spec.Version))
			fmt.Fprintf(&adapters, furtherAdapter, adapter, encode(lookup.Spec.Risk))
			fmt.Fprintf(&permissions, furtherPermission, adapter)
		}
		return editDocument(refund,
			`"rules":[`, `"rules":[`+moreRules.String(),
			`"adapter_registry":[`, `"adapter_registry":[`+adapters.String(),
			`"permissions":[`, `"permissions":[`+permissions.String())
	}
}

// dropReturns removes the example's third tool, the evidence that it gives, and the cases, which call it.
func dropReturns(refund *harness.Refund) error {
	pack, active, check := &refund.Pack.Spec, &refund.Release.Spec.Active, refund.Capabilities[harness.Check]
	pack.Cases = nil
	pack.Bindings = slices.DeleteFunc(pack.Bindings, func(b spec.Binding) bool { return b.Capability == harness.Check })
	active.Capabilities = slices.DeleteFunc(active.Capabilities, func(ref spec.Ref) bool {
		return strings.HasPrefix(string(ref), harness.Check)
	})
	refund.Objects = slices.DeleteFunc(refund.Objects, func(object client.Object) bool { return object == check })
	delete(refund.Capabilities, harness.Check)

	var document struct {
		Tooling struct {
			Adapters    []json.RawMessage `json:"adapter_registry"`
			Permissions []json.RawMessage `json:"permissions"`
		} `json:"tooling_layer"`
	}
	if err := json.Unmarshal(pack.Document, &document); err != nil {
		return err
	}
	removals := []string{`,"return_eligible"`, ""}
	for _, entry := range slices.Concat(document.Tooling.Adapters, document.Tooling.Permissions) {
		if strings.Contains(string(entry), `"adapter_id":"returns"`) {
			removals = append(removals, ","+string(entry), "")
		}
	}
	return editDocument(refund, removals...)
}

func editDocument(refund *harness.Refund, oldNew ...string) error {
	document, err := harness.Replace(string(refund.Pack.Spec.Document), oldNew...)
	refund.Pack.Spec.Document = json.RawMessage(document)
	return err
}

// slowRego has every call try a billion sums, which no deadline allows.
func slowRego(refund *harness.Refund) error {
	refund.Pack.Spec.Cases = nil
	refund.Pack.Spec.Rego["slow.rego"] = `package writ

deny contains {"rule": "NEVER", "message": "no sum is negative"} if {
	terms := numbers.range(1, 1000)
	some a in terms
	some b in terms
	some c in terms
	a + b + c < 0
}
`
	return nil
}
