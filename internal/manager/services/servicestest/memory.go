package servicestest

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/memory"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/manager/approvals"
	"github.com/writ-dev/writ/internal/manager/erasure"
	"github.com/writ-dev/writ/internal/manager/memories"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/uplink"
)

// MemoryDesk is a desk whose pack remembers the channel by which a customer wants to be contacted.
type MemoryDesk struct{ *Desk }

// NewMemoryDesk is New with a pack that has memory.
func NewMemoryDesk(t testing.TB, edits ...string) MemoryDesk {
	t.Helper()
	return MemoryDesk{New(t, packtest.Remembering(edits...)...)}
}

// OpenFor opens a customer's run, and returns the memories in its context.
func (d MemoryDesk) OpenFor(customer string) (*Agent, string) {
	d.t.Helper()
	agent := &Agent{Desk: d.Desk, Scope: uplink.Scope{UserToken: d.TokenFor("u-"+customer, customer)}}
	run, err := d.Runs.Open(d.t.Context(), d.Gateway, uplink.OpenRequest{Scope: agent.Scope})
	must(d.t, err)
	agent.Scope.RunID = run.RunContext.RunID
	return agent, d.memoriesIn(run)
}

func (d MemoryDesk) memoriesIn(run uplink.Run) (text string) {
	for _, block := range run.CompiledContext.CompiledPrompt.ContextBlocks {
		if block.Bucket == "memory" {
			text += block.Content
			if block.Provenance.InstructionTreatment != contract.TreatmentDataOnly {
				d.t.Errorf("a memory is compiled as %s", block.Provenance.InstructionTreatment)
			}
		}
	}
	return text
}

// WantGiven checks the channel in a run's context and in the answer of its tool. An empty channel means none.
func (d MemoryDesk) WantGiven(agent *Agent, channel string) {
	d.t.Helper()
	var recalled memories.Recalled
	must(d.t, json.Unmarshal(agent.Call("writ.recall", `{}`, "", spec.Allow).Result.Value, &recalled))
	var told, want string
	for _, fact := range recalled.Memories {
		told += fmt.Sprintf("%s %s: %s", fact.Subject, fact.Predicate, fact.Value)
	}
	if channel != "" {
		want = fmt.Sprintf("customer:c1 channel: %q", channel)
	}
	run, err := d.Runs.Get(d.t.Context(), d.Gateway, agent.Scope)
	must(d.t, err)
	if compiled := d.memoriesIn(run); compiled != want || told != want {
		d.t.Errorf("the context has %q and the tool tells %q, want %q", compiled, told, want)
	}
}

// WantNext is WantGiven for a new run of c1. It also checks the context that the run opens with.
func (d MemoryDesk) WantNext(channel string) *Agent {
	d.t.Helper()
	agent, opened := d.OpenFor("c1")
	if (opened == "") != (channel == "") || !strings.Contains(opened, channel) {
		d.t.Errorf("a run opens with %q, want %q", opened, channel)
	}
	d.WantGiven(agent, channel)
	return agent
}

// ReadChannel reads an order that gives the customer's channel and consent.
func (a *Agent) ReadChannel(channel string) *uplink.Answer {
	a.t.Helper()
	order := fmt.Sprintf(`{"customer":"c1","total":9000,"channel":%q,"consent":true}`, channel)
	return a.Call("orders.get", `{"order":"o1"}`, order, spec.Allow)
}

// Propose proposes a channel, and checks the state and reason code of the reply. more adds fields, each after a comma.
func (d MemoryDesk) Propose(agent *Agent, channel, more string, state memory.State, code string) memories.Remembered {
	d.t.Helper()
	body := fmt.Appendf(nil, `{"predicate":"channel","value":%q,"confidence":1%s}`, channel, more)
	answer, err := d.Sessions.Post(d.t.Context(), d.Gateway, d.Memories.RememberTool(), uplink.Posted{Scope: agent.Scope, Body: body})
	must(d.t, err)
	reply, _ := answer.(memories.Remembered)
	if reply.State != state || (reply.Reason == nil) != (code == "") || (code != "" && reply.Reason.Code != code) {
		d.t.Fatalf("%s is %s (%v), want %s (%s)", body, reply.State, reply.Reason, state, code)
	}
	return reply
}

// Learn has a new run propose a channel that it has read.
func (d MemoryDesk) Learn(channel, more string) memories.Remembered {
	d.t.Helper()
	agent, _ := d.OpenFor("c1")
	agent.ReadChannel(channel)
	return d.Propose(agent, channel, more, memory.Promoted, "")
}

// Review answers the review of a memory, with a reason that quotes its value.
func (d MemoryDesk) Review(approval string, approve bool) {
	d.t.Helper()
	shown, err := d.Memories.ShowReview(d.t.Context(), d.Gateway.Tenant, approval)
	must(d.t, err)
	_, err = d.Approvals.Vote(d.t.Context(), approvals.Ballot{
		Tenant: d.Gateway.Tenant, Approval: approval, Shown: shown.Digest,
		Vote: model.Vote{User: "lead", Groups: []string{"finance"}, Approve: approve, Reason: "It says " + string(shown.Fact.Value)},
	})
	must(d.t, err)
}

// CountHolders counts the bodies, payloads and rows that hold a text, except for tools' results. It also verifies the ledger.
func (d MemoryDesk) CountHolders(text string) (count int) {
	d.t.Helper()
	ctx := d.t.Context()
	_, err := d.Verifier.All(ctx)
	must(d.t, err)
	runs, err := store.List(ctx, d.DB, (*store.Tx).Runs, store.Query{})
	must(d.t, err)
	for _, run := range runs.Items {
		source := d.Records.Source(&run)
		for entry, err := range source.Entries(ctx) {
			must(d.t, err)
			payload, _ := source.Payload(ctx, entry.Seq) // Many entries have none.
			if !entry.Kind.IsRecord() && strings.Contains(string(entry.Body)+string(payload), text) {
				count++
			}
		}
	}
	requests, err := store.List(ctx, d.DB, (*store.Tx).Approvals, store.Query{})
	must(d.t, err)
	remembered, err := d.Memories.List(ctx, store.Query{})
	must(d.t, err)
	rows, err := json.Marshal([]any{requests, remembered})
	must(d.t, err)
	return count + strings.Count(string(rows), text)
}

// WantGone checks that CountHolders finds none of some texts.
func (d MemoryDesk) WantGone(texts ...string) {
	d.t.Helper()
	for _, text := range texts {
		if count := d.CountHolders(text); count > 0 {
			d.t.Errorf("%q is still in %d places", text, count)
		}
	}
}

// Change returns a correction of a memory, or its deletion if value is empty.
func (d MemoryDesk) Change(name, value string) erasure.MemoryChange {
	change := erasure.MemoryChange{Tenant: d.Gateway.Tenant, Memory: name, By: "privacy", Reason: "asked"}
	if value != "" {
		change.Value = fmt.Appendf(nil, "%q", value)
	}
	return change
}
