package releases_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/manager/releases"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/uplink"
)

var signedOff = spec.Gates{Approval: "signoff"}

func TestASignOffAcceptsWhatItWasShown(t *testing.T) {
	t.Parallel()
	withCase := []string{"  rego:\n", `  cases:
    - name: large waits
      user: {id: u, scopes: [refund], claims: {verified: true, customer: c1}}
      steps:
        - {call: orders.get, args: {order: o}, result: {customer: c1, total: 9000}, expect: allow}
        - {call: money.refund, args: {order: o, amount: 4200}, expect: pending}
  rego:
`}
	r := newRelease(t, signedOff, withCase...)
	r.traffic("o1")
	r.propose(higherThreshold...)
	r.wantGate("cases", promotion.GateFailed, `"large waits" of desk@1.0.0`)
	r.wantGate("replay", promotion.GateFailed, "of 4 calls, 1 loosened", "INR 4200.00", "by LARGE", "its result, since it was never sent")
	r.wantGate("approval", promotion.GateWaiting, r.state.Evaluation.Request.ID)
	staged := spec.Release{Gates: r.gates}
	if promotion.MayActivate(staged, r.state.History, r.candidate.Digest) == nil {
		t.Fatal("an unpassed candidate may become active")
	}
	if r.sign("editor", true) == nil {
		t.Fatal("someone outside the gate signed off")
	}
	request := r.state.Evaluation.Request.ID
	if err := r.sign("lead", true); err != nil {
		t.Fatal(err)
	}
	r.wantGate("replay", promotion.GatePassed, "accepted by lead")
	r.wantServing("desk@1.0.0")
	if obstacle := promotion.MayActivate(staged, r.state.History, r.candidate.Digest); obstacle != nil {
		t.Fatalf("got %+v", obstacle)
	}
	r.promote()
	r.wantServing("desk@1.1.0")
	if listed := r.firstApproval(store.Query{Name: request}); listed.State != model.ApprovalRedeemed {
		t.Errorf("the sign-off is %s", listed.State)
	}
	if shown, _, err := r.Shown(t.Context(), r.key, request); err != nil || shown.Findings.Replay.Loosened != 1 {
		t.Errorf("the report shows %+v", shown.Findings)
	}
}

func TestWeakeningAGateDoesNotPassIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		before spec.Gates
		weaken func(*release)
	}{
		"removing the sign-off":  {signedOff, func(r *release) { r.gates = spec.Gates{} }},
		"disabling the gates":    {signedOff, func(r *release) { r.gates = spec.Gates{Disabled: true} }},
		"replacing the approver": {signedOff, func(r *release) { r.Cluster.Gate[1].Users = []string{"editor"} }},
		"raising the threshold":  {spec.Gates{}, func(r *release) { r.gates.Replay.MaxLoosened = 9 }},
		"shrinking the window":   {spec.Gates{}, func(r *release) { r.gates.Replay.Window = "1ms"; r.Clock.Advance(time.Second) }},
		"bringing an approver":   {spec.Gates{}, func(r *release) { r.gates, r.Cluster.Gate[1].Users = signedOff, []string{"editor"} }},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRelease(t, c.before)
			r.traffic("o1")
			c.weaken(r)
			r.advance()
			r.propose(higherThreshold...)
			if r.state.Evaluation.Request != nil {
				_ = r.sign("editor", true)
			}
			r.promote()
			r.wantServing("desk@1.0.0")
		})
	}
}

func TestADeniedOrExpiredSignOffPassesNothing(t *testing.T) {
	t.Parallel()
	r := newRelease(t, signedOff)
	r.propose()
	expired := r.state.Evaluation.Request.ID
	r.Clock.Advance(8 * 24 * time.Hour)
	if r.sign("lead", true) == nil || r.state.Evaluation.Request.ID == expired {
		t.Fatal("an expired request was signed, or not made again")
	}
	if err := r.sign("lead", false); err != nil {
		t.Fatal(err)
	}
	r.Clock.Advance(8 * 24 * time.Hour)
	r.promote()
	r.wantGate("approval", promotion.GateFailed, "lead denied it")
	command := releases.Command{Key: r.key, Pin: r.active.Digest, By: "admin"}
	if _, err := r.Override(t.Context(), command); err == nil {
		t.Fatal("an override needed no reason")
	}
	command.Reason = "the shop is down without it"
	must(r.Override(t.Context(), command))
	r.advance()
	r.wantServing("desk@1.1.0")
}

func TestRollback(t *testing.T) {
	t.Parallel()
	r := newRelease(t, spec.Gates{})
	first := r.active
	r.propose()
	r.promote()
	agent := r.traffic("o1")
	inFlight := agent.Request("orders.get", `{"order":"o2"}`)
	must(r.Calls.Authorize(t.Context(), r.Gateway, inFlight))

	command := releases.Command{Key: r.key, Pin: "1.1.0", By: "admin", Reason: "it misbehaves"}
	if once, twice := must(r.Withdraw(t.Context(), command)), must(r.Withdraw(t.Context(), command)); len(once) != 1 || len(twice) != 0 {
		t.Fatalf("two rollbacks made %v and %v", once, twice)
	}
	r.wantServing("desk@1.0.0")
	if answer := agent.Call("money.note", `{"order":"o3"}`, `{}`, spec.Fail); answer.Reason.Code != authorize.CodeStopped {
		t.Errorf("a withdrawn pin's run got %v", answer.Reason)
	}
	settled := must(r.Calls.Settle(t.Context(), r.Gateway, uplink.SettleRequest{Attempt: inFlight.Attempt, Result: servicestest.Answered(`{"customer":"c1"}`)}))
	if settled.Verdict != spec.Withhold {
		t.Errorf("a result after the rollback got %s", settled.Verdict)
	}
	if request := r.firstApproval(store.Query{}); request.State != model.ApprovalVoid {
		t.Errorf("the pending request is %s", request.State)
	}
	r.advance()
	r.wantServing("desk@1.0.0")
	if _, err := r.Withdraw(t.Context(), releases.Command{Key: r.key, Pin: "1.0.0"}); err == nil {
		t.Error("the last pin was withdrawn")
	}

	must(r.Reinstate(t.Context(), command))
	r.wantServing("desk@1.1.0")
	agent.Refund("o1b", 4200, "o1b", spec.Pending)
	second := r.active
	r.active = first
	r.advance()
	r.active = second
	r.advance()
	r.wantServing("desk@1.0.0")
	must(r.Reinstate(t.Context(), command))
	r.wantServing("desk@1.0.0")
	r.advance()
	r.wantServing("desk@1.1.0")
	must(r.RollBackTo(t.Context(), releases.Command{Key: r.key, Pin: "desk@1.0.0"}))
	r.wantServing("desk@1.0.0")
}

func TestShadowWaitsForItsTimeAndItsCalls(t *testing.T) {
	t.Parallel()
	r := newRelease(t, spec.Gates{Shadow: &spec.ShadowGate{Duration: "1m", Tolerance: spec.Tolerance{MinCalls: 5}}})
	r.propose(higherThreshold...)
	r.wantGate("replay", promotion.GatePassed)
	r.traffic("o1")
	r.Clock.Advance(time.Minute)
	r.advance()
	r.wantGate("shadow", promotion.GateWaiting, "4 seen, 5 needed")
	r.traffic("o2")
	r.advance()
	r.wantGate("shadow", promotion.GateFailed, "of 8 calls, 2 loosened")
}

func TestReplayIsInconclusiveBelowItsSample(t *testing.T) {
	t.Parallel()
	r := newRelease(t, spec.Gates{Replay: spec.ReplayGate{Tolerance: spec.Tolerance{MinCalls: 4, MaxTightened: new(int32(0))}}})
	r.propose("max: 50000", "max: 2000")
	r.wantGate("replay", promotion.GateInconclusive, "minCalls is 4")
	r.traffic("o1")
	r.advance()
	r.wantGate("replay", promotion.GateFailed, "1 tightened", "by may_refund")
}

func TestScorecard(t *testing.T) {
	t.Parallel()
	targets := []string{"{eval_targets: []}", "{eval_targets: [{intent: returns, policy: 1, utility: 0.8, safety: 1, latency_p99_ms: 900}], release_gates: [{metric: utility, max_delta: -0.05}]}"}
	r := newRelease(t, spec.Gates{Scorecard: &spec.ScorecardGate{Evaluators: []string{"evaluator"}}}, targets...)
	score := func(by string, pack spec.Ref, utility, latency json.Number) error {
		_, err := r.Score(t.Context(), r.key, promotion.Scores{Pack: pack, Intent: "returns", Metrics: map[string]json.Number{
			"policy": "1", "safety": "1.0", "utility": utility, "latency_p99_ms": latency,
		}}, by)
		r.advance()
		return err
	}
	r.wantGate("scorecard", promotion.GateInconclusive, "no scores")
	if score("system:serviceaccount:shop:agent", "desk@1.0.0", "1", "1") == nil || score("evaluator", "desk@1.0.0", "1.5", "1") == nil {
		t.Fatal("the agent's scores, or impossible ones, were taken")
	}
	_ = score("editor", "desk@1.0.0", "1", "1")
	r.wantGate("scorecard", promotion.GateInconclusive)
	_ = score("evaluator", "desk@1.0.0", "0.9", "500")
	r.wantServing("desk@1.0.0")

	r.propose(append(targets, "latency_p99_ms: 900", "latency_p99_ms: 5000")...)
	_ = score("evaluator", "desk@1.1.0", "0.84", "901")
	r.wantGate("scorecard", promotion.GateFailed, "is 901, and the target is 900", "from 0.9 to 0.84")
	_ = score("evaluator", "desk@1.1.0", "0.85", "900")
	r.wantGate("scorecard", promotion.GatePassed)
}

func TestSoak(t *testing.T) {
	t.Parallel()
	// The desk's own Release stands for staging.
	r := newRelease(t, spec.Gates{Soak: &spec.SoakGate{Release: "desk", Duration: "1h"}})
	staging := r.key
	staging.Name = "desk"
	r.wantGate("soak", promotion.GateWaiting, "will have served")
	r.Clock.Advance(time.Hour)
	r.advance()
	r.wantServing("desk@1.0.0")

	r.propose()
	r.wantGate("soak", promotion.GateWaiting, "does not serve")
	r.Gateway.Release = staging.Name
	r.Serve(r.candidate)
	r.Clock.Advance(2 * time.Hour)
	command := releases.Command{Key: staging, Pin: "1.1.0"}
	must(r.Withdraw(t.Context(), command))
	r.advance()
	r.wantGate("soak", promotion.GateFailed, "withdrawn")
	must(r.Reinstate(t.Context(), command))
	r.advance()
	r.wantGate("soak", promotion.GatePassed)
}
