package authorize_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/core/replay"
)

func TestMain(m *testing.M) {
	// A seed on the command line is parsed later, and wins.
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

var start = time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC)

func buyer(id string) *spec.User {
	return &spec.User{
		ID: id, Scopes: []string{"refund"}, Usernames: []string{id},
		Claims: map[string]json.RawMessage{"verified": []byte("true"), "customer": []byte(`"c1"`)},
	}
}

func open(t packtest.TB, pin *pack.Pin, id string, user *spec.User, proposal authorize.Proposal) (*model.Run, *authorize.Opening) {
	t.Helper()
	owner := model.Owner{Namespace: "shop", Release: "desk", ServiceAccount: "agent"}
	run, opening, _, reason := authorize.Open(pin, model.Run{ID: id, Owner: owner, OpenedAt: start}, user, proposal)
	if reason != nil {
		t.Fatalf("opening a run: %v", reason)
	}
	return run, opening
}

// shop is a provider that keeps its own books while agents race, and checks each payment as it is made.
type shop struct {
	world *replay.World
	runs  []*replay.Run
	now   time.Time
	// flying are the calls that were claimed and have not settled.
	flying []flight
	// refunds counts those paid on each order, and paid those under each key.
	refunds, paid map[string]int
	// approved holds, for each request, the call that it was approved for.
	approved, asked map[string]string
	sent            []int
}

type flight struct {
	run   int
	claim authorize.DecisionPayload
	// result is set once the call has reached the shop.
	result *spec.Result
}

type refundArgs struct {
	Order  string `json:"order"`
	Amount int    `json:"amount,omitempty"`
	Key    string `json:"key,omitempty"`
}

func (s *shop) call(t *rapid.T, capability string, args refundArgs) {
	run := rapid.IntRange(0, len(s.runs)-1).Draw(t, "run")
	encoded, _ := json.Marshal(args)
	s.now = s.now.Add(time.Millisecond)
	claim := s.runs[run].Call(context.Background(), authorize.Call{Capability: capability, Args: encoded}, s.now)
	for _, id := range claim.Decision.Approvals() {
		if s.asked[id] == "" {
			s.asked[id] = string(encoded)
		}
	}
	if claim.Decision.Verdict == spec.Allow {
		s.flying = append(s.flying, flight{run: run, claim: claim})
		s.sent[run]++
	}
}

// advance moves one call on: to the shop, or from it to the manager.
func (s *shop) advance(t *rapid.T) {
	i := rapid.IntRange(0, len(s.flying)-1).Draw(t, "flight")
	f := &s.flying[i]
	s.now = s.now.Add(time.Millisecond)
	if f.result != nil {
		s.runs[f.run].Settle(f.claim, *f.result, s.now)
		s.flying = slices.Delete(s.flying, i, i+1)
		return
	}
	var args refundArgs
	_ = json.Unmarshal(f.claim.Request.Call.Args, &args)
	fate := rapid.SampledFrom([]string{"ok", "ok", "ok", "ok", "ok", "refused", "unsent", "lost"}).Draw(t, "fate")
	value := fmt.Appendf(nil, `{"customer":"c1","total":9000,"closed":%t}`, s.refunds[args.Order] > 0)
	f.result = map[string]*spec.Result{
		"ok": {Delivery: spec.Answered, Status: 200, Value: value}, "refused": {Delivery: spec.Answered, Status: 429},
		"unsent": {Delivery: spec.NotSent}, "lost": {Delivery: spec.Lost},
	}[fate]
	if f.claim.Decision.Write && (fate == "ok" || fate == "lost") {
		s.pay(t, args, f.claim)
	}
}

func (s *shop) pay(t *rapid.T, args refundArgs, claim authorize.DecisionPayload) {
	if s.refunds[args.Order]++; s.refunds[args.Order] > 1 {
		t.Fatalf("%s was refunded again, though only an open order may be", args.Order)
	}
	if s.paid[args.Key]++; args.Key != "" && s.paid[args.Key] > 1 {
		t.Fatalf("the key %s paid twice", args.Key)
	}
	if requests := claim.Decision.Approvals(); args.Amount > 3000 &&
		(len(requests) != 1 || s.approved[requests[0]] != string(claim.Request.Call.Args)) {
		t.Fatalf("%+v was paid without an approval of its own", args)
	}
}

func (s *shop) vote(t *rapid.T) {
	request := &s.world.Approvals[rapid.IntRange(0, len(s.world.Approvals)-1).Draw(t, "request")]
	vote := model.Vote{
		User: rapid.SampledFrom([]string{"lead", "lead", "u0", "stranger"}).Draw(t, "voter"), Approve: rapid.IntRange(0, 4).Draw(t, "mood") < 4, At: s.now,
	}
	cast, refused := authorize.Cast(*request, s.world.Gates, vote, request.Digest)
	if refused == nil && (vote.User == "stranger" || vote.User == request.Requester) {
		t.Fatalf("%s could answer the request of %s", vote.User, request.Requester)
	}
	if *request = cast; refused == nil && vote.Approve {
		s.approved[request.ID] = s.asked[request.ID]
	}
}

func TestRacingRunsNeverPayTwiceOrUnapproved(t *testing.T) {
	pin := packtest.Pin(t)
	var payments, approvedPayments int
	rapid.Check(t, func(t *rapid.T) {
		s := &shop{
			world: &replay.World{Gates: []spec.Gate{{ID: "FINANCE", Role: "finance", Users: []string{"lead", "u0"}}}}, now: start,
			refunds: map[string]int{}, paid: map[string]int{}, approved: map[string]string{}, asked: map[string]string{}, sent: make([]int, 3),
		}
		budget := rapid.Int64Range(4, 40).Draw(t, "budget")
		for i := range s.sent {
			run, opening := open(t, pin, fmt.Sprint("run-", i), buyer(fmt.Sprint("u", i/2)), authorize.Proposal{Budget: spec.Budget{ToolCalls: &budget}})
			s.runs = append(s.runs, s.world.Join(pin, run, opening))
		}
		order := rapid.SampledFrom([]string{"o1", "o2"})
		for range 150 {
			switch step := rapid.Uint64().Draw(t, "step") % 11; {
			case step < 2:
				s.call(t, "orders.get", refundArgs{Order: order.Draw(t, "order")})
			case step < 6:
				s.call(t, "money.refund", refundArgs{
					order.Draw(t, "order"), rapid.SampledFrom([]int{4200, 1200}).Draw(t, "amount"), rapid.SampledFrom([]string{"k1", "k2", ""}).Draw(t, "key"),
				})
			case step < 10 && len(s.flying) > 0:
				s.advance(t)
			case len(s.world.Approvals) > 0:
				s.vote(t)
			}
		}
		if most := slices.Max(s.sent); int64(most) > budget {
			t.Fatalf("a run sent %d calls on a budget of %d", most, budget)
		}
		payments += len(s.refunds)
		for _, approval := range s.world.Approvals {
			if approval.State == model.ApprovalRedeemed {
				approvedPayments++
			}
		}
	})
	// With -short, rapid draws a fifth as many histories.
	if !t.Failed() && !testing.Short() && (payments < 20 || approvedPayments < 10) {
		t.Errorf("the histories paid %d refunds and redeemed %d approvals, too few to show anything", payments, approvedPayments)
	}
}
