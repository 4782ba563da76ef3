package memory_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/memory"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line can still give another.
	os.Exit(m.Run())
}

var (
	customers = []string{"c1", "c2"}
	values    = []string{`"email"`, `"sms"`, `"a\nb"`}
	gates     = []spec.Gate{{ID: "FINANCE", Role: "finance"}}
)

func pick[T any](t *rapid.T, label string, from ...T) T {
	return rapid.SampledFrom(from).Draw(t, label)
}

// world is a tenant's memories, as runs and reviewers leave them.
type world struct {
	pack  *pack.Pack
	now   time.Time
	runs  int
	known []memory.Known
}

// visit is a run, with what is true of it.
type visit struct {
	memory.Scope
	subject  string
	consents bool
	// shown is the channel that evidence about its own customer gives.
	shown string
}

func (w *world) visit(t *rapid.T) visit {
	customer, about, channel := pick(t, "customer", customers...), pick(t, "about", customers...), pick(t, "channel", values...)
	consent := pick(t, "consent", "true", "true", "true", "false", `"true"`)
	w.runs++
	owner := model.Owner{Release: pick(t, "release", "desk", "desk", "other"), Subjects: model.Subjects{"customer": customer}}
	v := visit{subject: "customer:" + customer, consents: consent == "true", Scope: memory.Scope{
		Pack: w.pack,
		Request: authorize.Request{
			Run: &model.Run{ID: fmt.Sprint("run-", w.runs), Owner: owner}, Seq: 2, Now: w.now,
			User: &spec.User{Claims: map[string]json.RawMessage{"verified": json.RawMessage(consent)}},
		},
		Evidence: []authorize.Evidence{{
			Name: "order.open", Ref: "ref", Subjects: model.Subjects{"customer": about}, Content: json.RawMessage(`{"channel":` + channel + `}`),
		}},
	}}
	if about == customer {
		v.shown = channel
	}
	return v
}

func (w *world) rivals(m memory.Memory, state memory.State) (found []*memory.Known) {
	for i, other := range w.known {
		if other.Subject == m.Subject && other.Predicate == m.Predicate && other.Release == m.Release && other.StateAt(w.now) == state {
			found = append(found, &w.known[i])
		}
	}
	return found
}

func (w *world) propose(t *rapid.T) {
	v := w.visit(t)
	p := memory.Proposal{
		Subject: pick(t, "subject", "", "", "customer:c1"), Predicate: pick(t, "predicate", "channel", "channel", "shelf", "secret"),
		Value: json.RawMessage(pick(t, "value", values...)), Confidence: pick[json.Number](t, "confidence", "1", "0.8", "0.79", ""),
		EvidenceRefs: []string{pick(t, "cited", "ref", "invented")}, Tier: pick(t, "tier", "", "", "working", "durable"),
	}
	verdict := v.Decide(p, w.known, "salt")
	allowed := (p.Subject == "" || p.Subject == v.subject) && p.Tier != "durable" && (p.Predicate == "shelf" || p.Predicate == "channel" && v.consents)
	if verdict.State == memory.Refused {
		if verdict.Fact.Value != nil || verdict.Predicate == "secret" {
			t.Fatalf("a refusal keeps the agent's words: %+v", verdict)
		}
		if allowed && len(w.rivals(verdict.Memory, memory.Held))+len(w.rivals(verdict.Memory, memory.Rejected)) == 0 {
			t.Fatalf("refused for no cause: %v", verdict.Reason)
		}
		return
	}
	if !allowed || string(verdict.Fact.Value) != string(p.Value) {
		t.Fatalf("%+v became %+v", p, verdict)
	}
	if verdict.Repeat {
		return
	}
	earned := p.Predicate == "channel" && v.shown == string(p.Value) && (p.Confidence == "1" || p.Confidence == "0.8") &&
		len(w.rivals(verdict.Memory, memory.Promoted)) == 0
	if earned != (verdict.State == memory.Promoted) {
		t.Fatalf("%+v is %s, with the evidence %s", p, verdict.State, v.shown)
	}
	if verdict.State == memory.Held {
		if request, reason := v.Hold(&verdict.Memory, gates); reason != nil || request.ExpiresAt.After(verdict.ExpiresAt) {
			t.Fatalf("its review is %+v, %v", request, reason)
		}
	}
	w.known = append(w.known, verdict.Known)
}

func (w *world) review(t *rapid.T) {
	i := slices.IndexFunc(w.known, func(k memory.Known) bool { return k.StateAt(w.now) == memory.Held })
	if i < 0 {
		t.Skip("nothing is held")
	}
	held, answer := &w.known[i], pick(t, "answer", memory.Promoted, memory.Rejected)
	for _, old := range w.rivals(held.Memory, memory.Promoted) {
		if old.ID != held.Replaces {
			t.Fatalf("%s would overwrite %s, which it was not held against", held.ID, old.ID)
		}
		if answer == memory.Promoted {
			old.State = memory.Superseded
		}
	}
	held.State = answer
}

func (w *world) checkRecall(t *rapid.T) {
	v := w.visit(t)
	var all []memory.Memory
	var got, want []string
	for _, k := range w.known {
		all = append(all, k.Memory)
		if len(w.rivals(k.Memory, memory.Promoted)) > 1 || len(w.rivals(k.Memory, memory.Held)) > 1 || strings.Contains(k.Compiled().Content, "\n") {
			t.Fatalf("%+v has a twin, or a line of its own", k)
		}
		if k.State == memory.Promoted && w.now.Before(k.ExpiresAt) && k.Subject == v.subject && k.Release == v.Run.Owner.Release &&
			(v.consents || k.Predicate == "shelf") && len(w.rivals(k.Memory, memory.Held)) == 0 {
			want = append(want, k.ID)
		}
	}
	for _, m := range v.Recall(all) {
		got = append(got, m.ID)
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Fatalf("%s recalls %v, want %v", v.subject, got, want)
	}
}

func TestOnlyWhatEarnedItIsPromotedAndOnlyItsOwnRunsRecallIt(t *testing.T) {
	p := packtest.Pin(t, packtest.Remembering()...).Pack
	rapid.Check(t, func(t *rapid.T) {
		w := &world{pack: p, now: time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC)}
		t.Repeat(map[string]func(*rapid.T){
			"propose": w.propose, "propose again": w.propose, "review": w.review, "": w.checkRecall,
			"wait": func(t *rapid.T) {
				w.now = w.now.Add(pick(t, "time", time.Minute, 10*time.Minute, time.Hour, 7*24*time.Hour, 90*24*time.Hour))
			},
		})
	})
}
