package releases_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/manager/catalog"
	"github.com/writ-dev/writ/internal/manager/releases"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
)

// preview judges the desk pack after edits, without publishing it.
func (r *release) preview(gate spec.ReplayGate, edits ...string) releases.Report {
	draft := packtest.Pin(r.t, edits...)
	return must(r.Preview(r.t.Context(), r.key, nil, catalog.Drafts{Packs: []*pack.Pack{draft.Pack}, Capabilities: draft.Capabilities}, gate))
}

func TestAPreviewNamesEditsAndATakenVersion(t *testing.T) {
	t.Parallel()
	report := newRelease(t, spec.Gates{}).preview(spec.ReplayGate{}, "max: 50000", "max: 900", "scopes: [refund]", "scopes: []", ".total > 1", ".total > 2",
		"            rules:\n", "            rules:\n              - {rule_id: NEW, applies_to: {}, if: true, then: {allow: true}}\n")
	want := []replay.Difference{
		{Path: "capabilities.money.refund.scopes", Recorded: `["refund"]`},
		{Path: "document.policy_layer.policy_bundles.base.policy_dsl.rules.NEW", Replayed: `{"applies_to":{},"if":true,"rule_id":"NEW","then":{"allow":true}}`},
		{Path: "document.tooling_layer.permissions.may_refund.arg_constraints.amount.max", Recorded: "50000", Replayed: "900"},
		{Path: "rego.desk.rego", Recorded: `input.args.amount / input.evidence["order.open"].total > 1`},
		{Path: "rego.desk.rego", Replayed: `input.args.amount / input.evidence["order.open"].total > 2`},
	}
	if got := replay.Edits(report.Serving, report.Candidate); !slices.Equal(got, want) {
		t.Errorf("got the edits %+v", got)
	}
	if len(report.Problems) != 2 || !strings.Contains(report.Problems[0], "raise its version") {
		t.Errorf("got the problems %q", report.Problems)
	}
}

func TestWhatACandidateChanges(t *testing.T) {
	t.Parallel()
	r := newRelease(t, spec.Gates{})
	agent := r.traffic("o1")
	r.Approve(agent.Refund("o1b", 4200, "o1b", spec.Pending).Approvals[0], "lead")
	agent.Refund("o1b", 4200, "o1b", spec.Allow)
	agent.Refund("o1b", 4200, "o1b", spec.Repeat)
	agent.Refund("o9", 10, "unseen", spec.Refuse)
	agent.Call("orders.get", `{"order":"o8"}`, `{"customer":"c2"}`, spec.Withhold)
	agent.Call("orders.get", `{"order":"o7"}`, `{"customer":"c1","total":50,"pad":"`+strings.Repeat("x", 5000)+`"}`, spec.Allow)
	agent.Refund("o7", 60, "over", spec.Refuse)

	renamed := []string{"name: order.open", "name: seen", "[verified, order.open]", "[verified, seen]", "evidence.order.open", "evidence.seen",
		`evidence["order.open"]`, "evidence.seen", `evidence["order.open"]`, "evidence.seen"}
	for _, c := range []struct {
		name  string
		edits []string
		want  []string
	}{
		{name: "nothing"},
		{name: "evidence under another name", edits: renamed},
		{"a higher threshold", higherThreshold, []string{
			"2 loosened money.refund: needs FINANCE (finance) before, allowed now, by LARGE, missing: its result, since it was never sent",
			"1 loosened money.refund: needs FINANCE (finance) before, allowed now, by LARGE",
		}},
		{"a lower one", []string{"amount}, 3000", "amount}, 1000"}, []string{"1 tightened money.refund: allowed before, needs FINANCE (finance) now, by LARGE"}},
		{"other approvers", []string{"required_approver_role: finance", "required_approver_role: intern"}, []string{
			"2 loosened money.refund: needs FINANCE (finance) before, needs FINANCE (intern) now, by LARGE, missing: its result, since it was never sent",
			"1 loosened money.refund: needs FINANCE (finance) before, needs FINANCE (intern) now, by LARGE",
		}},
		{name: "less evidence, which rules still read", edits: []string{"[verified, order.open]", "[verified]"}},
		{"less evidence", []string{
			"[verified, order.open]", "[verified]", "risk: evidence.order.open.risk", "risk: caller", `input.evidence["order.open"].frozen`, "false",
			`input.capability == "money.refund"`, `input.args.order == "o7"`,
		}, []string{
			"1 loosened money.refund: refused (evidence_subject_mismatch) before, allowed now, by refund, missing: its result, since it was never sent",
		}},
		{"no tie to the customer", []string{"    subjects: {customer: token.customer}\n", ""}, []string{
			"1 loosened orders.get: result withheld (subject_out_of_scope) before, result shown now, by runs.subjects.customer",
		}},
		{"evidence that no call gave", []string{"[verified, order.open]", "[verified, order.open, noted]", "      decision: {key: note", "      evidence: [{name: noted}]\n      decision: {key: note"}, []string{
			"1 tightened money.refund: allowed before, refused (evidence_missing) now, by refund, missing: a result that gives noted",
			"3 tightened money.refund: needs FINANCE (finance) before, refused (evidence_missing) now, by refund, missing: a result that gives noted",
		}},
		{"a claim that was never kept", []string{"mood: caller", "mood: token"}, []string{
			"4 missing orders.get: missing: the token claim mood", "7 missing money.refund: missing: the token claim mood",
		}},
		{"a rule that fails", []string{".total > 1", ".total / 0 > 1"}, []string{
			"1 missing money.refund: allowed before, its policy fails now, by rego",
			"3 missing money.refund: needs FINANCE (finance) before, its policy fails now, by rego",
			"1 missing money.refund: refused (business_policy_denied) before, its policy fails now, by rego",
		}},
	} {
		var got []string
		for _, group := range r.preview(spec.ReplayGate{}, c.edits...).Findings.Replay.Groups {
			got = append(got, fmt.Sprintf("%d %s %s: %s", group.Count, group.Kind, group.Capability, group.Pattern))
		}
		if strings.Join(got, "\n") != strings.Join(c.want, "\n") {
			t.Errorf("%s changes:\n%s", c.name, strings.Join(got, "\n"))
		}
	}
}

func TestCallsUnderAnOlderPinAreComparedWithTheServingOne(t *testing.T) {
	t.Parallel()
	r := newRelease(t, spec.Gates{Replay: spec.ReplayGate{Tolerance: spec.Tolerance{MaxLoosened: 1}}})
	r.traffic("o1")
	r.propose(higherThreshold...)
	r.promote()
	r.wantServing("desk@1.1.0")
	if same := r.preview(spec.ReplayGate{}, higherThreshold...).Findings.Replay; same.Calls != 4 || len(same.Groups) != 0 {
		t.Errorf("got %+v", same)
	}
	// The one call in the sample still has the evidence of the call before it.
	if back := r.preview(spec.ReplayGate{MaxCalls: 1}).Findings.Replay; back.Calls != 1 || back.Tightened != 1 || back.Groups[0].Rule != "LARGE" {
		t.Errorf("got %+v", back)
	}
}

// BenchmarkReplayGate decides 10,000 recorded calls under a candidate, while an agent keeps calling.
func BenchmarkReplayGate(b *testing.B) {
	r := newRelease(b, spec.Gates{})
	r.Limits.PendingApprovals = 1 << 20
	r.Restart()
	r.Service = releases.New(r.Ledger, r.Cluster)
	for i := range 2500 {
		r.traffic(fmt.Sprint("o", i))
	}
	var live int
	var peak uint64
	var agents sync.WaitGroup
	done := make(chan struct{})
	agents.Go(func() {
		var memory runtime.MemStats
		for tick := time.Tick(10 * time.Millisecond); ; live++ {
			select {
			case <-done:
				return
			case <-tick:
			}
			agent := r.Open("live")
			must(agent.Try(agent.Request("orders.get", `{"order":"live"}`), servicestest.Answered(`{"customer":"c1"}`)))
			runtime.ReadMemStats(&memory)
			peak = max(peak, memory.HeapInuse)
		}
	})
	for b.Loop() {
		if found := r.preview(spec.ReplayGate{}, higherThreshold...).Findings.Replay; found.Calls != 10000 || found.Loosened == 0 {
			b.Fatalf("got %s", found.Summary())
		}
	}
	close(done)
	agents.Wait()
	b.ReportMetric(float64(live)/b.Elapsed().Seconds(), "live-calls/s")
	b.ReportMetric(float64(peak)/(1<<20), "peak-heap-MiB")
}
