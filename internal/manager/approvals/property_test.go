package approvals_test

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/manager/approvals"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/uplink"
)

// voterGroups are the people who vote. Asha and Ravi also ask for refunds.
var voterGroups = map[string]string{"asha": "finance", "ravi": "risk", "ben": "finance", "chen": "risk", "dev": "finance"}

// refundCall is everything that an approval binds.
type refundCall struct {
	user                    string
	amount, key, total, pin int
}

// modelRequest is a request for approval as the documentation describes it. Times count from the start of a history.
type modelRequest struct {
	refundCall
	id                          string
	asked, expires, deniedUntil time.Duration
	ended                       bool
	approvers                   map[string]bool
}

// approvalModel predicts each answer of the service from what people and agents did, without reading the ledger.
type approvalModel struct {
	desk  *servicestest.Desk
	pins  []*pack.Pin
	seen  map[string]int
	order string

	now             time.Duration
	ttl, denialTTL  time.Duration
	quorum          int
	groups          []string
	key, total, pin int
	requests        []*modelRequest
}

func (m *approvalModel) open(r *modelRequest) bool { return !r.ended && m.now < r.expires }

func (m *approvalModel) admits(who string) bool { return slices.Contains(m.groups, voterGroups[who]) }

func (m *approvalModel) approved(r *modelRequest) bool {
	var count int
	for who := range r.approvers {
		if m.admits(who) {
			count++
		}
	}
	return m.open(r) && count >= m.quorum
}

func (m *approvalModel) find(matches func(*modelRequest) bool) *modelRequest {
	if i := slices.IndexFunc(m.requests, matches); i >= 0 {
		return m.requests[i]
	}
	return nil
}

func (m *approvalModel) denied(amount int) bool {
	return m.find(func(r *modelRequest) bool { return r.amount == amount && m.now < r.deniedUntil }) != nil
}

func (m *approvalModel) orderNow() string {
	return fmt.Sprintf(`{"customer":"c1","total":%d}`, 9000+m.total)
}

// pay enters a refund in the books. Its key is then spent, so the agents move on to new ones.
func (m *approvalModel) pay(t *rapid.T, r *modelRequest, how string) {
	if r == nil || !m.approved(r) || m.denied(r.amount) || r.total != m.total || r.pin != m.pin {
		t.Fatalf("%s a refund that is not approved as things stand: %+v", how, r)
	}
	r.ended = true
	m.key += 2
	m.seen[how]++
}

func (m *approvalModel) call(t *rapid.T) {
	call := refundCall{
		user: rapid.SampledFrom([]string{"asha", "asha", "asha", "ravi"}).Draw(t, "user"), key: m.key, total: m.total, pin: m.pin,
		amount: rapid.SampledFrom([]int{4200, 4200, 4200, 4300}).Draw(t, "amount"),
	}
	agent := m.desk.OpenWith("id-of-"+call.user, map[string]any{"email": call.user + "@shop.example", "preferred_username": call.user})
	agent.Call("orders.get", fmt.Sprintf(`{"order":%q}`, m.order), m.orderNow(), spec.Allow)
	args := servicestest.RefundArgs(m.order, call.amount, fmt.Sprint(m.order, call.user, call.amount, "-", call.key))
	answer := must(agent.Try(agent.Request("money.refund", args), servicestest.Answered(`{}`)))
	must(m.desk.Runs.Close(t.Context(), m.desk.Gateway, agent.Scope))

	request, want := m.find(func(r *modelRequest) bool { return r.refundCall == call && m.open(r) }), spec.Pending
	switch {
	case answer.Verdict == spec.Allow:
		m.pay(t, request, "an agent sent")
		return
	case m.denied(call.amount):
		want = spec.Refuse
	case request != nil && m.approved(request):
		want = spec.Allow
	}
	if m.seen[string(want)]++; answer.Verdict != want {
		t.Fatalf("%+v got %s (%v), want %s", call, answer.Verdict, answer.Reason, want)
	}
	if want == spec.Pending && request == nil {
		request = m.ask(t, call, answer.Approvals[0])
	}
	if want == spec.Pending && request.id != answer.Approvals[0] {
		t.Fatalf("%+v asked again, while %s is open", call, request.id)
	}
}

func (m *approvalModel) ask(t *rapid.T, call refundCall, id string) *modelRequest {
	for _, older := range m.requests {
		if older.id == id {
			t.Fatalf("%s had ended, and is open again", id)
		}
		if older.user == call.user && older.amount == call.amount && m.open(older) {
			older.ended = true
			m.seen["replaced"]++
		}
	}
	request := &modelRequest{refundCall: call, id: id, asked: m.now, expires: m.now + m.ttl, approvers: map[string]bool{}}
	m.requests = append(m.requests, request)
	return request
}

// execute plays a gateway that carries out whatever it is given.
func (m *approvalModel) execute(t *rapid.T) {
	service, gateway := m.desk.Tasks, m.desk.Gateway
	execution := must(service.Next(t.Context(), gateway, uplink.Scope{})).Execution
	if execution == nil {
		return
	}
	var answer *uplink.Answer
	for step, result := range []string{m.orderNow(), `{}`} {
		call := uplink.AuthorizeRequest{Scope: uplink.Scope{RunID: execution.RunID, Executing: true}, Step: step, Attempt: rand.Text(), WaitMS: new(int64(0))}
		answer = must((&servicestest.Agent{Desk: m.desk}).Try(call, servicestest.Answered(result)))
	}
	must(service.Executed(t.Context(), gateway, uplink.ExecutionReport{Approval: execution.Approval, RunID: execution.RunID, Answer: *answer}))
	if answer.Verdict == spec.Allow {
		m.pay(t, m.find(func(r *modelRequest) bool { return r.id == execution.Approval }), "a gateway sent")
	}
}

// ballot draws a request, mostly the latest, and one of a voter's names.
func (m *approvalModel) ballot(t *rapid.T) (request *modelRequest, who string, ballot approvals.Ballot) {
	back := rapid.SampledFrom([]int{0, 0, 0, 0, 1, 2}).Draw(t, "requests back")
	request = m.requests[max(0, len(m.requests)-1-back)]
	who = rapid.SampledFrom([]string{"ben", "chen", "dev", "asha", "ravi"}).Draw(t, "voter")
	email := who + "@shop.example"
	name := rapid.SampledFrom([]string{email, "oidc:" + email, strings.ToUpper(email), "https://id.example#" + email}).Draw(t, "name")
	if who == request.user {
		name = rapid.SampledFrom([]string{name, "oidc:" + who, "oidc:id-of-" + who}).Draw(t, "claim")
	}
	shown, _, err := m.desk.Approvals.Action(t.Context(), m.desk.Gateway.Tenant, request.id)
	return request, who, approvals.Ballot{
		Tenant: m.desk.Gateway.Tenant, Approval: request.id, Vote: model.Vote{User: name, Groups: []string{voterGroups[who]}}, Shown: must(shown, err).Digest,
	}
}

func (m *approvalModel) vote(t *rapid.T, approve bool) {
	request, who, ballot := m.ballot(t)
	ballot.Approve = approve
	counts := m.admits(who) && who != request.user && m.open(request) && (!approve || !request.approvers[who])
	if _, err := m.desk.Approvals.Vote(t.Context(), ballot); (err == nil) != counts {
		t.Fatalf("the vote of %s on %+v got %v", ballot.User, request, err)
	}
	switch {
	case !counts:
		m.seen["refused vote"]++
	case approve:
		request.approvers[who] = true
	default:
		request.deniedUntil = m.now + m.denialTTL
		for _, other := range m.requests {
			other.ended = other.ended || other.amount == request.amount
		}
	}
}

func (m *approvalModel) lift(t *rapid.T) {
	request, who, ballot := m.ballot(t)
	lifts := m.admits(who) && who != request.user && m.now < request.deniedUntil
	if _, err := m.desk.Approvals.Lift(t.Context(), ballot); (err == nil) != lifts {
		t.Fatalf("the lift by %s of %+v got %v", ballot.User, request, err)
	}
	if lifts {
		request.deniedUntil = m.now
		m.seen["lifted"]++
	}
}

func (m *approvalModel) editGate(t *rapid.T) {
	m.ttl = rapid.SampledFrom([]time.Duration{10 * time.Minute, 10 * time.Minute, time.Minute}).Draw(t, "ttl")
	m.denialTTL = rapid.SampledFrom([]time.Duration{denialWeek, 5 * time.Minute}).Draw(t, "denialTTL")
	m.quorum = rapid.IntRange(1, 2).Draw(t, "quorum")
	m.groups = rapid.SampledFrom([][]string{{"finance", "risk"}, {"finance"}, {"risk"}}).Draw(t, "groups")
	m.applyGate(t)
}

// shortenBriefly restores the gate's ttl before any call or vote has seen the shorter one.
func (m *approvalModel) shortenBriefly(t *rapid.T) {
	before := m.ttl
	m.ttl = time.Minute
	m.applyGate(t)
	m.wait(t)
	m.ttl = before
	m.applyGate(t)
}

// applyGate also does what the ApprovalGate's controller does.
func (m *approvalModel) applyGate(t *rapid.T) {
	gate := spec.Gate{ID: "FINANCE", Role: "finance", Groups: m.groups, Quorum: int32(m.quorum), TTL: spec.Duration(m.ttl.String())}
	if m.denialTTL != denialWeek {
		gate.DenialTTL = spec.Duration(m.denialTTL.String())
	}
	m.desk.Cluster.Gate = []spec.Gate{gate}
	must(0, m.desk.Approvals.ApplyGateTTL(t.Context(), m.desk.Gateway.Tenant, gate))
	for _, request := range m.requests {
		request.expires = min(request.expires, request.asked+m.ttl)
	}
}

// wait moves time in steps of 71 seconds, so that it never ends on an expiry.
func (m *approvalModel) wait(t *rapid.T) {
	by := 71 * time.Second * rapid.SampledFrom([]time.Duration{1, 1, 1, 9, 5000}).Draw(t, "steps")
	m.desk.Clock.Advance(by)
	m.now += by
}

func (m *approvalModel) promote(t *rapid.T) {
	m.pin = rapid.IntRange(0, len(m.pins)-1).Draw(t, "pin")
	m.desk.Serve(m.pins[m.pin])
}

func (m *approvalModel) step(t *rapid.T) {
	// The remainder spreads the draws evenly, where rapid would favour small numbers.
	switch step := (rapid.Uint64().Draw(t, "step") * 0x9e3779b97f4a7c15 >> 32) % 24; {
	case step < 6 || len(m.requests) == 0:
		m.call(t)
	case step < 12:
		m.vote(t, true)
	case step < 13:
		m.vote(t, false)
	case step < 15:
		m.lift(t)
	case step < 17:
		m.editGate(t)
	case step < 18:
		m.shortenBriefly(t)
	case step < 19:
		m.wait(t)
	case step < 21:
		m.execute(t)
	case step < 22:
		m.total = 1 - m.total
	case step < 23:
		m.key ^= 1
	default:
		m.promote(t)
	}
}

func TestOnlyWhatIsApprovedIsSentWhateverPeopleAndGatesDo(t *testing.T) {
	t.Parallel()
	desk, seen := servicestest.New(t), map[string]int{}
	pins := []*pack.Pin{packtest.Pin(t), packtest.Pin(t, append(servicestest.WithExecute, "pack_version: 1.0.0", "pack_version: 1.1.0")...)}
	rapid.Check(t, func(t *rapid.T) {
		// Histories share a ledger, which is slow to make. Each has its own order, and starts once the last one's requests have expired.
		desk.Clock.Advance(time.Hour)
		m := &approvalModel{desk: desk, pins: pins, seen: seen, order: rand.Text()}
		m.promote(t)
		m.editGate(t)
		for range 30 {
			m.step(t)
		}
	})
	t.Log(seen)
	for _, what := range []string{"an agent sent", "a gateway sent", "refuse", "replaced", "lifted", "refused vote"} {
		if !t.Failed() && seen[what] == 0 {
			t.Errorf("the histories never reached %q, so they show too little: %v", what, seen)
		}
	}
}
