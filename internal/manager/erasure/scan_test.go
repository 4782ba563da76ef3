package erasure_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/memory"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/manager/approvals"
	"github.com/writ-dev/writ/internal/manager/contextgraph"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/store/storetest"
	"github.com/writ-dev/writ/internal/uplink"
)

// personal is in every piece of Asha's data but her ids: names, messages, arguments, results, reasons and memories.
const personal = "asha"

// openAs opens a run for a user of customer c1, whose token has an email and a username.
func openAs(t *testing.T, desk *servicestest.Desk, id, name string) *servicestest.Agent {
	t.Helper()
	return desk.OpenWith(id, map[string]any{"email": name + "@mail.example", "preferred_username": name + ".k"})
}

func voteWithReason(t *testing.T, desk *servicestest.Desk, id string, approve bool) {
	t.Helper()
	tenant := desk.Gateway.Tenant
	request := desk.Approval(id)
	must(desk.Approvals.Vote(t.Context(), approvals.Ballot{
		Tenant: tenant, Namespace: desk.Gateway.Namespace, Approval: id, Shown: request.Digest,
		Vote: model.Vote{User: "lead", Groups: []string{"finance"}, Approve: approve, Reason: "I rang Asha"},
	}))
}

// ashaUsesEverything leaves Asha's data wherever a run can put any. Her refund of o2 is paid, and that of o3 denied.
func ashaUsesEverything(t *testing.T, d servicestest.MemoryDesk) {
	t.Helper()
	agent := openAs(t, d.Desk, "u1", personal)
	agent.ReadChannel("by post to Asha")
	d.Propose(agent, "by post to Asha", "", memory.Promoted, "")
	voteWithReason(t, d.Desk, d.Propose(agent, "by drum to Asha", "", memory.Held, memory.CodeContradiction).Approval, false)

	agent = openAs(t, d.Desk, "u1", personal)
	ask := func(order string) string {
		agent.Call("orders.get", fmt.Sprintf(`{"order":%q}`, order), `{"customer":"c1","total":9000,"to":"Asha"}`, spec.Allow)
		return agent.Refund(order, 4200, "asha-"+order, spec.Pending).Approvals[0]
	}
	voteWithReason(t, d.Desk, ask("o2"), true)
	paid := agent.Refund("o2", 4200, "asha-o2", spec.Allow)
	voteWithReason(t, d.Desk, ask("o3"), false)
	agent.Refund("o3", 4200, "asha-o3", spec.Refuse)
	ask("o4")
	agent.Refund("o5", 99999, "asha-o5", spec.Refuse)
	agent.Call("orders.get", `{"order":"o6"}`, `{"customer":"c1","total":9,"risk":99,"to":"Asha"}`, spec.Allow)
	agent.Refund("o6", 1, "asha-o6", spec.Escalate)

	lost := must(agent.Try(agent.Request("money.note", `{"order":"o7","text":"ring Asha"}`), spec.Result{Delivery: spec.Lost}))
	resolution := authorize.Resolution{By: "lead", Outcome: spec.Confirmed, Evidence: "Asha has it"}
	must(0, d.Outcomes.Resolve(t.Context(), d.Gateway.Tenant, lost.Operation, resolution))
	must(0, d.DB.Update(t.Context(), func(tx *store.Tx) error {
		return contextgraph.AddLink(tx, d.Gateway.Tenant, record.Link{Type: record.LinkOutcome, Decision: paid.Decision, Target: "complaint"}, "Asha complained")
	}))
	must(0, d.Graph.CatchUp(t.Context(), d.Gateway.Tenant))
}

// placesHolding lists the columns of every table, and the decrypted payloads, that hold a text in any case.
func placesHolding(t *testing.T, desk *servicestest.Desk, text string) (places []string) {
	t.Helper()
	note := func(place, value string) {
		if strings.Contains(strings.ToLower(value), text) && !slices.Contains(places, place) {
			places = append(places, place)
		}
	}
	storetest.EachValue(t, desk.Options.Options, func(table, column, value string) {
		// Random bytes and names may spell anything.
		if column != "ciphertext" && column != "signature" && column != "attempt" && table != "meta" {
			note(table+"."+column, value)
		}
	})
	for _, run := range must(store.List(t.Context(), desk.DB, (*store.Tx).Runs, store.Query{})).Items {
		must(0, desk.DB.View(t.Context(), func(tx *store.Tx) error {
			for seq := int64(1); seq <= run.Head.Seq; seq++ {
				var payload json.RawMessage
				if err := tx.Payloads().Decode(run.Tenant, run.ID, seq, &payload); err != nil && !errors.Is(err, replay.ErrMissing) {
					return err
				}
				note("a payload of "+run.Owner.User, string(payload))
			}
			return nil
		}))
	}
	return places
}

func TestNoTableHoldsPersonalDataAfterAnErasure(t *testing.T) {
	t.Parallel()
	for _, subject := range []string{"customer:c1", "user:u1", "user:Asha@Mail.example"} {
		t.Run(subject, func(t *testing.T) {
			t.Parallel()
			d := servicestest.NewMemoryDesk(t)
			ashaUsesEverything(t, d)
			// Another user's calls are decided with her requests among their facts.
			other := openAs(t, d.Desk, "u2", "bela")
			other.Look("o4")
			other.Refund("o4", 4100, "b", spec.Pending)
			other.Look("o3")
			other.Refund("o3", 4200, "c", spec.Refuse)
			if before := placesHolding(t, d.Desk, personal); !slices.Contains(before, "approvals.data") || !slices.Contains(before, "a payload of u1") {
				t.Fatalf("before the erasure, the scan finds only %v", before)
			}

			d.EraseSubject(subject)
			if places := placesHolding(t, d.Desk, personal); len(places) > 0 {
				t.Errorf("her data is still in %v", places)
			}
			if subject != "customer:c1" && !slices.Contains(placesHolding(t, d.Desk, "bela"), "a payload of u2") {
				t.Error("the other user's payloads went too")
			}

			again := openAs(t, d.Desk, "u1", personal)
			again.Refund("o2", 4200, "asha-o2", spec.Repeat)
			again.Call("orders.get", `{"order":"o3"}`, `{"customer":"c1","total":9000,"to":"Asha"}`, spec.Allow)
			denied := again.Refund("o3", 4200, "asha-o3", spec.Refuse)
			if denied.Reason.Code != authorize.CodeApprovalDenied {
				t.Fatalf("the denied refund now gets %v", denied.Reason)
			}
			_, err := d.Approvals.Lift(t.Context(), approvals.Ballot{
				Tenant: d.Gateway.Tenant, Approval: denied.Approvals[0],
				Vote: model.Vote{User: "oidc:asha@mail.example", Groups: []string{"finance"}, Reason: "mine"},
			})
			servicestest.WantRefusal(t, err, model.CodePayloadErased)
		})
	}
}

// Whoever holds a copy of the database could make the same call in a ledger of their own, and look for its digests.
func TestErasedArgumentsCannotBeGuessedFromTheirDigests(t *testing.T) {
	t.Parallel()
	digest := regexp.MustCompile(`[0-9a-f]{32,}`)
	leftBy := func(text string) map[string]string {
		desk, left := servicestest.New(t), map[string]string{}
		desk.Open("u1").Note(text, spec.Allow)
		desk.EraseSubject("order:o1")
		storetest.EachValue(t, desk.Options.Options, func(table, column, value string) {
			for _, part := range append(digest.FindAllString(value, -1), value) {
				left[part] = table + "." + column
			}
		})
		return left
	}
	rightGuess, wrongGuess := leftBy("born in 1984"), leftBy("born in 1985")
	for part, place := range leftBy("born in 1984") {
		// Shorter values, such as times and counts, can be equal by chance.
		if len(part) >= 16 && rightGuess[part] != "" && wrongGuess[part] == "" {
			t.Errorf("%s confirms the guess, with %q", place, part)
		}
	}
}

func TestNoTableHoldsPersonalDataAfterRetention(t *testing.T) {
	t.Parallel()
	d := servicestest.NewMemoryDesk(t)
	ashaUsesEverything(t, d)
	d.Clock.Advance(48 * time.Hour)
	must(d.Erasure.Expire(t.Context(), d.Gateway.Tenant, 24*time.Hour))
	if places := placesHolding(t, d.Desk, personal); len(places) > 0 {
		t.Errorf("her data is still in %v", places)
	}
}

func TestAUserIsErasedUnderAnyOfTheirNamesAndOnlyOnce(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"u1", "asha@mail.example", "oidc:ASHA@mail.example", "asha.k"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			desk := servicestest.New(t)
			gone, kept := openAs(t, desk, "u1", personal).Look("o1"), openAs(t, desk, "U1", "bela").Look("o1")
			openAs(t, desk, "u1", personal)
			ask := record.Receipt{Subject: "user:" + name}
			if counted, err := desk.Erasure.Erase(t.Context(), desk.Gateway.Tenant, ask, true); err != nil || counted.Runs != 2 || counted.Decisions != 1 {
				t.Fatalf("a dry run gave %+v, %v", counted, err)
			}
			first := desk.EraseSubject(ask.Subject)
			if first.Subject != "user:u1" || first.Runs != 2 || first.Payloads != 4 {
				t.Errorf("the receipt is %+v", first)
			}
			desk.WantReplay(gone.Decision, replay.Incomplete)
			desk.WantReplay(kept.Decision, replay.Equal)
			if second := desk.EraseSubject(ask.Subject); second.Receipt != first.Receipt {
				t.Errorf("erasing again gave %+v, not the first receipt", second)
			}
			openAs(t, desk, "u1", personal)
			if third := desk.EraseSubject(ask.Subject); third.Receipt == first.Receipt || third.Runs != 1 {
				t.Errorf("erasing her new run gave %+v", third)
			}
		})
	}
}

func TestAnErasureThatMatchesNothingIsAnErrorThatSaysWhy(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	looked := desk.Open("u1").Look("o1")
	for subject, why := range map[string]string{
		"ticket:7":  `No pack in this namespace binds the type "ticket". Its packs bind customer, order.`,
		"order:o9":  `No record in this namespace is about order:o9.`,
		"user:u9":   `No run in this namespace acted for a user named "u9"`,
		"run:run-9": `There is no run "run-9"`,
	} {
		for _, dryRun := range []bool{true, false} {
			result, err := desk.Erasure.Erase(t.Context(), desk.Gateway.Tenant, record.Receipt{Subject: subject, By: "privacy", Reason: "asked"}, dryRun)
			if result.Entry != nil || err == nil || !strings.Contains(err.Error(), why) {
				t.Errorf("erasing %s gave %v, want an error with %q", subject, err, why)
			}
		}
	}
	for _, subject := range []string{"run:" + looked.RunID, "order:o1", "customer:c1"} {
		if first, second := desk.EraseSubject(subject), desk.EraseSubject(subject); first.Runs != 1 || second.Receipt != first.Receipt {
			t.Errorf("erasing %s twice gave %+v and %+v", subject, first, second)
		}
		desk.WantReplay(looked.Decision, replay.Incomplete)
	}
}

func TestEveryEarlyRefusalIsFoundAndErasedByItsSubject(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	closed := desk.Open("u1")
	must(desk.Runs.Close(t.Context(), desk.Gateway, closed.Scope))
	anonymous := &servicestest.Agent{Desk: desk}
	anonymous.Scope.RunID = must(desk.Runs.Open(t.Context(), desk.Gateway, uplink.OpenRequest{})).RunContext.RunID
	for i, c := range []struct {
		agent                  *servicestest.Agent
		capability, rest, code string
	}{
		{desk.Open("u1"), "money.refund", `"amount":99999`, authorize.CodeArgumentConstraint},
		{desk.Open("u1"), "money.refund", `"amount":1,"extra":true`, authorize.CodeArgumentsInvalid},
		{desk.Open("u1"), "money.refnud", `"amount":1`, authorize.CodeUnknownTool},
		{anonymous, "money.refund", `"amount":1`, authorize.CodeUserRequired},
		{closed, "money.refund", `"amount":1`, authorize.CodeRunClosed},
	} {
		order := fmt.Sprint("o", i)
		answer := must(c.agent.Try(c.agent.Request(c.capability, fmt.Sprintf(`{"order":%q,%s}`, order, c.rest)), spec.Result{}))
		found := must(desk.Graph.About(t.Context(), desk.Gateway.Tenant, "order:"+order, "")).Items
		if answer.Reason.Code != c.code || len(found) != 1 {
			t.Errorf("a call refused as %s (want %s) is found %d times by its order", answer.Reason.Code, c.code, len(found))
			continue
		}
		desk.WantReplay(answer.Decision, replay.Equal)
		desk.EraseSubject("order:" + order)
		desk.WantReplay(answer.Decision, replay.Incomplete)
	}
}
