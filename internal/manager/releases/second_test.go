package releases_test

import (
	"slices"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/manager/releases"
)

// renamed gives the desk's refund tool another id.
var renamed = []string{
	"capabilities: [refund, note]", "capabilities: [repay, note]", "refund: {effect", "repay: {effect", "capability: refund", "capability: repay",
	"capability: money.refund", "capability: money.repay", "[money.refund]", "[money.repay]", `"money.refund"`, `"money.repay"`, "id: money.refund", "id: money.repay",
}

// otherWrites turns both of the desk's writes into operations that it never had.
var otherWrites = slices.Concat(renamed, []string{
	"path: /refunds", "path: /credits", "[repay, note]", "[repay, jot]", "note: {effect", "jot: {effect", "capability: note", "capability: jot",
	"capability: money.note", "capability: money.jot", "id: money.note", "id: money.jot", "add_note", "add_jot",
})

// second applies another Release beside r, whose capabilities use the Secret shop. Any others use this one.
func (r *release) second(gates spec.Gates, secret string, edits ...string) *release {
	second := *r
	second.key.Name, second.gates, second.candidate = "second", gates, nil
	second.active = r.version(7, edits...)
	r.connect(second.active, secret)
	r.connect(r.active, "shop")
	second.advance()
	return &second
}

func (r *release) connect(pin *pack.Pin, secret string) {
	connection := spec.Connection{URL: "http://127.0.0.1:1", Credential: &spec.Credential{SecretRef: spec.SecretKeyRef{Name: secret, Key: "token"}}}
	for _, capability := range pin.Capabilities {
		must(0, r.Catalog.PublishCapability(r.t.Context(), r.key.Tenant, capability, connection))
	}
}

func (r *release) wantNothingServing() {
	r.t.Helper()
	if serving := promotion.Serving(r.state.History); serving != nil {
		r.t.Fatalf("%s serves in %s", promotion.Name(serving.Pin), r.key.Name)
	}
}

func TestASecondReleaseIsJudgedByTheCallsOfTheFirst(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		gates spec.Gates
		edits []string
	}{
		"the same capabilities": {},
		"its gates disabled":    {gates: spec.Gates{Disabled: true}},
		"its own tolerance":     {gates: spec.Gates{Replay: spec.ReplayGate{Tolerance: spec.Tolerance{MaxLoosened: 9}}}},
		"its own approvers":     {gates: spec.Gates{Approval: "signoff"}},
		"renamed capabilities":  {edits: slices.Concat(otherWrites, []string{"/credits", "/v1/refunds"})},
	} {
		t.Run(name, func(t *testing.T) {
			first := newRelease(t, spec.Gates{})
			first.traffic("o1")
			second := first.second(c.gates, "a-copy", slices.Concat(higherThreshold, c.edits)...)
			second.wantNothingServing()
			second.wantGate(promotion.ReplayGate, promotion.GateFailed, "1 loosened", "LARGE")
			if second.state.Evaluation.Request != nil {
				t.Error("a sign-off is asked for, though the first Release has no approvers")
			}

			must(second.Override(t.Context(), releases.Command{Key: second.key, Pin: second.active.Digest, By: "admin", Reason: "another team"}))
			second.advance()
			second.wantServing("desk@1.7.0")
		})
	}
}

func TestASecondReleaseIsJudgedByTheCasesOfTheFirst(t *testing.T) {
	t.Parallel()
	const user = "user: {id: u1, scopes: [refund], claims: {verified: true, customer: c1}}"
	first := newRelease(t, spec.Gates{}, "  guardrails:\n    - ", "  cases: [{name: large, "+user+", steps: ["+
		"{call: orders.get, args: {order: o1}, result: {customer: c1, total: 9000}, expect: allow}, "+
		"{call: money.refund, args: {order: o1, amount: 4200}, expect: pending}]}]\n  guardrails:\n    - ")
	second := first.second(spec.Gates{}, "a-copy", slices.Concat(higherThreshold, renamed)...)
	second.wantNothingServing()
	second.wantGate(promotion.CasesGate, promotion.GateFailed, "large (Release prod)", "want pending, got allow")

	// It need not do all that the first Release does.
	second.active = second.version(8, "capability: refund\n          allow: true", "capability: refund\n          allow: false")
	second.advance()
	second.wantServing("desk@1.8.0")
}

func TestTheApproversOfTheFirstReleaseSignOffASecondThatSharesASecret(t *testing.T) {
	t.Parallel()
	first := newRelease(t, spec.Gates{Approval: "signoff"})
	first.traffic("o1")
	second := first.second(spec.Gates{Disabled: true}, "shop", otherWrites...)
	second.wantNothingServing()
	second.wantGate(promotion.ReplayGate, promotion.GatePassed)
	report, _, err := second.Shown(t.Context(), second.key, second.state.Evaluation.Request.ID)
	if err != nil || report.Serving.Digest != first.active.Digest {
		t.Fatalf("the signer is shown %+v: %v", report, err)
	}
	must(0, second.sign("lead", true))
	second.wantServing("desk@1.7.0")
}

func TestASecondReleaseThatTakesNothingAwayServes(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		gates spec.Gates
		edits []string
	}{
		"with other writes and Secrets": {spec.Gates{Approval: "signoff"}, slices.Concat(higherThreshold, otherWrites)},
		"with the same policy":          {spec.Gates{}, renamed},
		"beside one without gates":      {spec.Gates{Disabled: true}, higherThreshold},
	} {
		t.Run(name, func(t *testing.T) {
			first := newRelease(t, c.gates)
			first.traffic("o1")
			first.second(spec.Gates{}, "another", c.edits...).wantServing("desk@1.7.0")
		})
	}
}

func TestASecondReleaseCannotLoosenInTwoSteps(t *testing.T) {
	t.Parallel()
	for name, harmless := range map[string][]string{"from the same policy": nil, "from other writes": otherWrites} {
		t.Run(name, func(t *testing.T) {
			first := newRelease(t, spec.Gates{})
			first.traffic("o1")
			second := first.second(spec.Gates{}, "another", harmless...)
			second.wantServing("desk@1.7.0")
			second.propose(higherThreshold...)
			second.promote()
			second.wantServing("desk@1.7.0")
			second.wantGate(promotion.ReplayGate, promotion.GateFailed, "LARGE")
		})
	}
}

func TestRenamingAToolHidesNoLoosening(t *testing.T) {
	t.Parallel()
	r := newRelease(t, spec.Gates{})
	r.traffic("o1")
	r.propose(slices.Concat(higherThreshold, renamed)...)
	r.wantGate(promotion.ReplayGate, promotion.GateFailed, "1 loosened", "LARGE")

	// Nor does keeping the old tool as it was, beside a looser one for the same operation.
	r.candidate = r.version(2, "[refund, note]", "[refund, note, repay]",
		"      permissions:\n", "      permissions:\n        - {permission_id: may_repay, adapter_id: money, capability: repay, allow: true}\n",
		"  bindings:\n", "  bindings:\n    - {capability: money.repay, decision: {key: note, allowed: kept, refused: dropped}}\n",
		`!= "money.note"`, `== "money.refund"`,
		"\ncapabilities:\n", "\ncapabilities:\n  - {id: money.repay, version: 2.0.0, http: {method: POST, path: /refunds}, inputSchema: {type: object},\n"+
			"     risk: {effect: external_state, authority: service, reversibility: irreversible, interaction: api, data_scope: INTERNAL}}\n")
	r.advance()
	r.wantGate(promotion.ReplayGate, promotion.GateFailed, "1 loosened", "money.repay")
}
