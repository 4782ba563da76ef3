package authorize_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/core/replay"
)

// withAudit adds a second read, orders.audit, with this binding.
func withAudit(binding string, edits ...string) []string {
	const risk = "{effect: none, authority: service, reversibility: read_only, interaction: api, data_scope: INTERNAL}"
	return append([]string{
		"capabilities: [get]", "capabilities: [get, audit]",
		"            get: ", "            audit: " + risk + "\n            get: ",
		"      permissions:\n", "      permissions:\n        - {permission_id: may_audit, adapter_id: orders, capability: audit, allow: true}\n",
		"  bindings:\n", "  bindings:\n    - {capability: orders.audit, " + binding + "}\n",
		"\ncapabilities:\n", "\ncapabilities:\n  - {id: orders.audit, version: 1.0.0, mcp: {tool: audit_order}, inputSchema: {type: object}, risk: " + risk + "}\n",
	}, edits...)
}

// clerk makes calls in one run, a second apart.
type clerk struct {
	*testing.T
	pin   *pack.Pin
	run   *model.Run
	calls *replay.Run
	now   time.Time
}

func newClerk(t *testing.T, edits []string) *clerk {
	t.Helper()
	c := &clerk{T: t, pin: packtest.Pin(t, edits...), now: time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC)}
	user := &spec.User{ID: "u1", Scopes: []string{"refund"}, Claims: map[string]json.RawMessage{"verified": []byte("true"), "customer": []byte(`"c1"`)}}
	run, opening, _, reason := authorize.Open(c.pin, model.Run{ID: "run-1", OpenedAt: c.now}, user, authorize.Proposal{})
	if reason != nil {
		t.Fatal(reason)
	}
	world := &replay.World{Gates: []spec.Gate{{ID: "FINANCE", Role: "finance", Users: []string{"fay"}}}}
	c.run, c.calls = run, world.Join(c.pin, run, opening)
	return c
}

// call requires a reason code, which is empty for a call that goes out and gets the result.
func (c *clerk) call(capability, args, result, code string) authorize.DecisionPayload {
	c.Helper()
	c.now = c.now.Add(time.Second)
	decided := c.calls.Call(c.Context(), authorize.Call{Capability: capability, Args: []byte(args)}, c.now)
	switch reason := decided.Decision.Reason; {
	case reason == nil && code == "":
		answer := spec.Result{Delivery: spec.Answered, Status: 200, Value: []byte(result)}
		if result == "" {
			answer.Status = 422
		}
		c.calls.Settle(decided, answer, c.now)
	case reason == nil || reason.Code != code:
		c.Fatalf("%s %s: got %v, want %q", capability, args, reason, code)
	}
	return decided
}

func (c *clerk) get(order string) {
	c.Helper()
	c.call("orders.get", `{"order":"`+order+`"}`, `{"customer":"c1","total":9000}`, "")
}

func (c *clerk) audit(order, result string) {
	c.Helper()
	c.call("orders.audit", `{"order":"`+order+`","customer":"c1"}`, result, "")
}

func (c *clerk) refund(order, code string) authorize.DecisionPayload {
	c.Helper()
	return c.call("money.refund", `{"order":"`+order+`","amount":10,"key":"`+c.now.String()+`"}`, "{}", code)
}

const sameField = "subjects: {order: args.order}, evidence: [{name: order.open, fields: [result.total]}]"

func TestSourcesThatDisagreeBlockAWriteUntilTheyAgree(t *testing.T) {
	declare := []string{"fields: [result.total]}\n", "facts: {total: result.total}}\n"}
	for name, edits := range map[string][]string{
		"a field that both bind":   withAudit(sameField),
		"a fact of other evidence": withAudit("subjects: {order: args.order}, evidence: [{name: books, facts: {total: result.total}}]", declare...),
		"a source that says no": withAudit(
			`subjects: {order: args.order}, evidence: [{name: order.open, when: {">": [{var: result.total}, 100]}, facts: {total: result.total}}]`, declare...),
	} {
		t.Run(name, func(t *testing.T) {
			c := newClerk(t, edits)
			c.audit("o1", `{"total":50}`)
			c.get("o1")
			c.refund("o1", authorize.CodeEvidenceConflict)
			c.get("o1")
			c.refund("o1", authorize.CodeEvidenceConflict)
			c.get("o2")
			c.refund("o2", "")
			c.audit("o1", `{"total":9000.0}`)
			c.refund("o1", "")
		})
	}
}

func TestOnlyCurrentReadingsConflict(t *testing.T) {
	c := newClerk(t, withAudit(sameField))
	c.audit("o1", `{"total":50}`)
	c.get("o1")
	c.call("money.note", `{"order":"o1"}`, "{}", "")
	c.get("o1")
	c.refund("o1", "")

	c.audit("o2", `{"total":50}`)
	c.now = c.now.Add(10 * time.Minute)
	c.get("o2")
	c.refund("o2", "")
}

func TestSourcesWithNothingToCompareDisplaceEachOther(t *testing.T) {
	c := newClerk(t, withAudit("subjects: {order: args.order}, evidence: [{name: order.open}]"))
	c.audit("o1", `{"total":50}`)
	c.get("o1")
	c.refund("o1", "")
}

func TestAConflictIsInTheAnswerTheRecordAndTheContext(t *testing.T) {
	c := newClerk(t, withAudit(sameField, "then: {allow: true}\n", "then: {allow: true}\n                decision_binding: refund\n"))
	c.audit("o1", `{"total":50}`)
	c.get("o1")
	decided := c.refund("o1", authorize.CodeEvidenceConflict)
	if fix := decided.Decision.Reason.Fix; !strings.Contains(fix, "orders.audit is the tool audit_order and orders.get is the tool get") {
		t.Errorf("the next step does not name both tools: %s", fix)
	}
	compiled, reason := authorize.Compile(c.pin, c.run, decided.Request.Opening, authorize.NewContextInputs(decided.Facts, c.now))
	if reason != nil {
		t.Fatal(reason)
	}
	record := authorize.Record(c.pin, decided, nil)
	if record.Status != contract.RecordDeferred {
		t.Errorf("the record is %s", record.Status)
	}
	for _, gates := range [][]contract.EvidenceGate{record.ControlsActive.EvidenceGates, compiled.RuntimeControls.EvidenceGates} {
		if len(gates) != 1 || gates[0].CommitAllowed || len(gates[0].Conflicts) != 1 || gates[0].Conflicts[0].Subject != "order:o1" ||
			len(gates[0].RejectedEvidence) != 2 || !slices.Equal(gates[0].RejectedEvidence[1].Reasons, []string{"unresolved_conflict"}) {
			t.Errorf("the gates do not show the conflict: %+v", gates)
		}
	}
}

func TestFactsThatCouldNeverConflictAreFaults(t *testing.T) {
	for want, edits := range map[string][]string{
		"no other read states": {"fields: [result.total]", "facts: {total: result.total}"},
		"only reads":           {"      context: {amount", "      evidence: [{name: paid, facts: {total: result.total}}]\n      context: {amount"},
	} {
		if _, faults := pack.Load(packtest.Desk(t, edits...).Pack); len(faults) != 1 || !strings.Contains(faults[0].Message, want) {
			t.Errorf("got %v, want %q", faults, want)
		}
	}
}

func TestAFailedCallKeepsEvidenceOnlyWhereThePackSaysSo(t *testing.T) {
	for keep, code := range map[string]string{"true": "", "false": authorize.CodeEvidenceNotMet} {
		c := newClerk(t, []string{"      context: {amount", "      evidence: [{name: order.open, keepOnError: " + keep + "}]\n      context: {amount"})
		c.get("o1")
		c.call("money.refund", `{"order":"o1","amount":10}`, "", "")
		c.refund("o1", code)
	}
}

func TestTwoWritesDoNotRestOnOneReadingOfTheRunsSubject(t *testing.T) {
	const wallet = "subjects: {customer: args.customer}, evidence: [{name: wallet}]"
	for name, edits := range map[string][]string{
		"required by a rule": withAudit(wallet, "then: {allow: true}", "then: {allow: true, requires: [wallet]}"),
		"read by Rego":       withAudit(wallet, "package writ\n", "package writ\n\n      deny contains {\"rule\": \"EMPTY\"} if input.evidence.wallet.empty\n"),
	} {
		t.Run(name, func(t *testing.T) {
			for revision, code := range []string{"", authorize.CodeEvidenceStale} {
				c := newClerk(t, edits)
				c.run.Revision = min(c.run.Revision, revision)
				c.audit("o1", "{}")
				c.get("o1")
				c.refund("o1", "")
				c.get("o2")
				if c.refund("o2", code); code != "" {
					c.audit("o2", "{}")
					c.refund("o2", "")
				}
			}
		})
	}
}

func TestRegoGivesItsOwnNextStep(t *testing.T) {
	c := newClerk(t, []string{`"message": "more than was paid"`, `"fix": "Refund less, or check with orders.get."`})
	c.get("o1")
	reason := c.call("money.refund", `{"order":"o1","amount":9001}`, "", authorize.CodePolicyDenied).Decision.Reason
	if want := "Refund less, or check with orders.get. Over MCP, orders.get is the tool get."; reason.Fix != want {
		t.Errorf("got %q, want %q", reason.Fix, want)
	}
}
