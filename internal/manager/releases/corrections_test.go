package releases_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/manager/releases"
	"github.com/writ-dev/writ/internal/store"
)

// lowerThreshold puts refunds above 1,000 to finance.
var lowerThreshold = []string{"amount}, 3000", "amount}, 1000", "amount}, 3000", "amount}, 1000"}

// refund records a look-up and a refund in a new run, and returns the refund's decision.
func (r *release) refund(order string, amount int, want spec.Verdict) string {
	agent := r.Open("u1")
	agent.Look(order)
	agent.Refund(order, amount, order, want)
	return r.lastDecision().ID
}

func (r *release) lastDecision() store.RecordedCall {
	return must(r.Graph.Decisions(r.t.Context(), store.Query{Tenant: r.key.Tenant, NewestFirst: true, Limit: 1})).Items[0]
}

func (r *release) byReviewer() releases.Command {
	return releases.Command{Key: r.key, By: "reviewer", Reason: "finance says so"}
}

func (r *release) correct(decision string, want spec.Verdict) string {
	return must(r.Correct(r.t.Context(), r.byReviewer(), decision, replay.Answer{Verdict: want}))
}

func (r *release) dismiss(name string) {
	if err := r.Dismiss(r.t.Context(), r.byReviewer(), name); err != nil {
		r.t.Fatal(err)
	}
	r.advance()
}

func (r *release) try(minor int, edits ...string) {
	r.candidate = r.version(minor, edits...)
	r.advance()
}

func (r *release) wantProposal(name, state string) store.Proposal {
	r.t.Helper()
	found := must(r.Histories.Proposals(r.t.Context(), store.Query{Tenant: r.key.Tenant, Name: name})).Items[0]
	if found.State != state {
		r.t.Fatalf("%s is %s, want %s: %+v", name, found.State, state, found.Path)
	}
	return found
}

// erase deletes a run's payloads, as retention does.
func (r *release) erase(id string) {
	if err := r.DB.Update(r.t.Context(), func(tx *store.Tx) error {
		run := must(tx.Runs().Get(r.key.Tenant, id))
		for _, entry := range must(tx.Payloads().Remaining(run)) {
			must(0, tx.Payloads().Delete(run, entry.Seq))
		}
		return nil
	}); err != nil {
		r.t.Fatal(err)
	}
}

func TestACorrectionBlocksCandidatesUntilOneFixesIt(t *testing.T) {
	t.Parallel()
	r := newRelease(t, spec.Gates{})
	decision := r.refund("o1", 1200, spec.Allow)
	name := r.correct(decision, spec.Pending)
	r.refund("o2", 1200, spec.Allow)
	if outcomes := must(r.Graph.Get(t.Context(), r.key.Tenant, decision)).Outcomes(); len(outcomes) != 1 || outcomes[0].Assessment != "negative" {
		t.Errorf("the decision's outcomes are %+v", outcomes)
	}

	r.try(1)
	r.wantGate("corrections", promotion.GateFailed, name, "gets allow, and should get pending")
	r.promote()
	r.wantServing("desk@1.0.0")
	r.active = r.version(2, lowerThreshold...)
	r.advance()
	r.wantServing("desk@1.2.0")
	fixed := r.wantProposal(name, promotion.ProposalFixed)
	if got := promotion.Name(fixed.RollbackTarget.Pin); got != "desk@1.0.0" {
		t.Errorf("it rolls back to %s", got)
	}
	printed := must(r.Case(t.Context(), r.key.Tenant, fixed.Correction))
	if failures := replay.Case(t.Context(), r.active, printed).Failures; len(failures) > 0 {
		t.Errorf("the fix fails the printed case: %s", failures)
	}

	r.try(3)
	r.wantGate("corrections", promotion.GateFailed, name)
	r.candidate = nil
	must(r.Withdraw(t.Context(), r.byReviewer()))
	r.wantServing("desk@1.0.0")
	var kinds []string
	for _, step := range r.wantProposal(name, promotion.ProposalOpen).Path {
		kinds = append(kinds, step.Kind)
	}
	if want := "decided corrected failed proposed failed proposed met passed served fixed failed withdrawn reopened"; strings.Join(kinds, " ") != want {
		t.Errorf("the path is %s, want %s", kinds, want)
	}
}

func TestACorrectionReachesACandidateThatHasPassed(t *testing.T) {
	t.Parallel()
	r := newRelease(t, spec.Gates{})
	decision := r.refund("o1", 1200, spec.Allow)
	mayServe := func() bool {
		return promotion.MayServe(r.gates, must(r.History(t.Context(), r.key)), r.candidate.Digest)
	}
	if r.try(1); !mayServe() {
		t.Fatalf("it has not passed: %+v", r.state.Verdicts)
	}
	name := r.correct(decision, spec.Refuse)
	if mayServe() {
		t.Fatal("it may serve before it has been tried on the case")
	}
	r.advance()
	r.wantGate("corrections", promotion.GateFailed, name)
	if r.dismiss(name); !mayServe() {
		t.Fatal("a dismissed proposal still blocks it")
	}
	r.wantProposal(name, promotion.ProposalDismissed)

	name = r.correct(decision, spec.Pending)
	override := r.byReviewer()
	override.Pin = r.candidate.Digest
	must(r.Override(t.Context(), override))
	r.promote()
	r.wantServing("desk@1.1.0")
	r.wantProposal(name, promotion.ProposalOpen)
}

func TestALooseningCorrectionExcusesOnlyItsOwnCall(t *testing.T) {
	t.Parallel()
	r := newRelease(t, spec.Gates{})
	first, second := r.refund("o1", 4200, spec.Pending), r.refund("o2", 4300, spec.Pending)
	r.correct(first, spec.Allow)
	r.try(1, higherThreshold...)
	r.wantGate("corrections", promotion.GatePassed)
	r.wantGate("replay", promotion.GateFailed, second, "1 loosened as corrected")
	name := r.correct(second, spec.Allow)
	r.advance()
	r.wantGate("replay", promotion.GatePassed, "2 loosened as corrected")
	r.dismiss(name)
	r.wantGate("replay", promotion.GateFailed, second)
	r.promote()
	r.wantServing("desk@1.0.0")
}

func TestAnErasedCaseNeverPassesByItself(t *testing.T) {
	t.Parallel()
	for name, committed := range map[string]bool{"with no copy": false, "with a copy in the serving pack": true} {
		t.Run(name, func(t *testing.T) {
			r := newRelease(t, spec.Gates{})
			proposal := r.wantProposal(r.correct(r.refund("o1", 1200, spec.Allow), spec.Pending), promotion.ProposalOpen)
			fix, want := slices.Clone(lowerThreshold), promotion.GateFailed
			if committed {
				printed := must(json.Marshal(must(r.Case(t.Context(), r.key.Tenant, proposal.Correction))))
				fix, want = append(fix, "  rego:\n", "  cases: ["+string(printed)+"]\n  rego:\n"), promotion.GatePassed
			}
			r.try(1, fix...)
			r.promote()
			r.erase(proposal.Run)
			if _, err := r.Case(t.Context(), r.key.Tenant, proposal.Correction); err == nil || !strings.Contains(err.Error(), "erased") {
				t.Errorf("reading an erased case: %v", err)
			}
			r.try(2, lowerThreshold...)
			r.wantGate("corrections", want)
			r.try(3)
			r.wantGate("corrections", promotion.GateFailed, proposal.ID, "payloads are gone")
		})
	}
}

func TestACaseCarriesAnEarlierApproval(t *testing.T) {
	t.Parallel()
	r := newRelease(t, spec.Gates{})
	agent := r.Open("u1")
	agent.Look("o1")
	agent.Refund("o1", 4200, "a", spec.Pending)
	r.Approve(r.firstApproval(store.Query{Tenant: r.key.Tenant}).ID, "finance-lead")
	agent.Refund("o1", 4200, "a", spec.Allow)
	agent.Look("o2")
	agent.Refund("o2", 1200, "b", spec.Allow)
	proposal := r.wantProposal(r.correct(r.lastDecision().ID, spec.Pending), promotion.ProposalOpen)
	printed := must(r.Case(t.Context(), r.key.Tenant, proposal.Correction))
	if failures := replay.Case(t.Context(), r.active, printed).Failures; len(failures) != 1 || !strings.HasPrefix(failures[0], "steps[4]") {
		t.Errorf("the serving pack should fail the last of five steps alone, and fails %s", failures)
	}
}

func TestCorrectionsThatAreRefused(t *testing.T) {
	t.Parallel()
	r := newRelease(t, spec.Gates{})
	corrected, paid := r.refund("o1", 1200, spec.Allow), r.refund("o2", 1200, spec.Allow)
	name := r.correct(corrected, spec.Pending)
	erased := r.refund("o3", 1200, spec.Allow)
	r.erase(r.lastDecision().Run)
	refusal := replay.Answer{Verdict: spec.Refuse}
	for words, c := range map[string]struct {
		decision, reason string
		want             replay.Answer
	}{
		"already answers":     {paid, "why", replay.Answer{Verdict: spec.Allow}},
		"must be one of":      {paid, "why", replay.Answer{Verdict: "deny"}},
		"has no code or rule": {paid, "why", replay.Answer{Verdict: spec.Allow, Rule: "LARGE"}},
		"reason is required":  {paid, " ", refusal},
		name:                  {corrected, "why", refusal},
		"erased":              {erased, "why", refusal},
		"no decision":         {"dec-none", "why", refusal},
	} {
		_, err := r.Correct(t.Context(), releases.Command{Key: r.key, By: "reviewer", Reason: c.reason}, c.decision, c.want)
		if err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
	if live := promotion.Corrections(must(r.History(t.Context(), r.key))); len(live) != 1 {
		t.Errorf("a refused correction was recorded: %+v", live)
	}
}
