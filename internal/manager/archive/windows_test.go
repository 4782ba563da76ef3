package archive_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/store/storetest"
	"github.com/writ-dev/writ/internal/uplink"
)

// moveSoon archives runs within hours of their end, so inside most windows.
func (f *fixture) moveSoon(want int) {
	f.t.Helper()
	must(0, f.Checkpoint.Publish(f.t.Context()))
	f.Clock.Advance(3 * time.Hour)
	if moved, err := f.Archive.Move(f.t.Context(), time.Minute); err != nil || moved != want {
		f.t.Fatalf("archived %d runs (%v), want %d", moved, err, want)
	}
}

func (f *fixture) wantRows(want int64, tables ...string) {
	f.t.Helper()
	for _, table := range tables {
		if rows := storetest.Count(f.t, f.Options.Options, table); rows != want {
			f.t.Errorf("%s has %d rows, want %d", table, rows, want)
		}
	}
}

func (f *fixture) cutOff() { f.bucket.hook = func() error { return errors.New("no route") } }

func TestAKeyIsARepeatForEver(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var paid []string
	// Enough to split a page of keys.
	for i := range 5 {
		agent := f.Open("u1")
		for j := range 14 {
			order := fmt.Sprintf("o%d%d", i, j)
			agent.Look(order)
			paid = append(paid, agent.Refund(order, 10, order, spec.Allow).Operation)
		}
		f.move(1)
	}
	f.wantRows(2, "archived_keys")
	f.wantIntact(5)
	f.cutOff()
	agent := f.Open("u1")
	agent.Look("o00")
	agent.Refund("o00", 11, "new", spec.Allow)
	_, err := agent.Try(agent.Request("money.refund", servicestest.RefundArgs("o00", 10, "o00")), servicestest.Answered(`{}`))
	servicestest.WantRefusal(t, err, model.CodeUnavailable)
	f.bucket.hook = nil
	again := agent.Refund("o00", 10, "o00", spec.Repeat)
	if servicestest.WantResult(t, again, `{"receipt":"for o00"}`); again.Operation != paid[0] {
		t.Errorf("the repeat is of %s, want %s", again.Operation, paid[0])
	}
	servicestest.WantCode(t, agent.Refund("o00", 12, "o43", spec.Refuse), authorize.CodeIdempotencyConflict)
	f.wantIntact(6)
	storetest.Alter(t, f.Options.Options, `DELETE FROM archived_keys`)
	_, err = f.Archive.CheckAll(t.Context(), f.Gateway.Tenant)
	wantTampered(t, "deleting the keys", err)
}

func TestAWriteWithoutAKeyIsARepeatWithinItsWindow(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "window: 1m", "window: 30h")
	note := func(text string, want spec.Verdict) string {
		agent := f.Open("u1")
		agent.Look("o1")
		return agent.Note(text, want).Operation
	}
	note("a", spec.Allow)
	f.moveSoon(1)
	if listed := must(store.List(t.Context(), f.DB, (*store.Tx).Operations, store.Query{})).Items; len(listed) != 0 {
		t.Errorf("archived operations are listed: %+v", listed)
	}
	first := note("a", spec.Repeat)
	// An archived write about something else still overtakes it.
	f.Pay("u1", "o2", 10, "k", spec.Allow)
	f.moveSoon(3)
	note("a", spec.Refuse)
	f.move(4)
	f.wantRows(0, "operations")

	agent := f.Open("u1")
	agent.Look("o1")
	agent.Call(authorize.RepeatTool, `{"operation":"`+first+`"}`, `{}`, spec.Allow)
	f.move(5)
	f.cutOff()
	note("a", spec.Allow)
}

func TestAnArchivedWriteIsUndoneOnce(t *testing.T) {
	t.Parallel()
	const keyed = "idempotency: {keyArgument: key, header: Idempotency-Key}"
	f := newFixture(t, keyed, keyed+"\n    compensatedBy: money.note")
	paid := f.Pay("u1", "o1", 10, "a", spec.Allow)
	undo := func(text string) *uplink.Answer {
		agent := f.Open("u1")
		request := agent.Request("money.note", `{"order":"o1","text":"`+text+`"}`)
		request.Compensates = paid.Operation
		return must(agent.Try(request, servicestest.Answered(`{}`)))
	}
	f.move(1)
	if first := undo("once"); first.Verdict != spec.Allow {
		t.Fatalf("it could not be undone: %+v", first.Reason)
	}
	// Only the undoing is archived now.
	storetest.Alter(t, f.Options.Options, `UPDATE restored_runs SET kept_until = kept_until * 2`)
	f.move(1)
	servicestest.WantCode(t, undo("twice"), authorize.CodeCompensationInvalid)
}

func TestLimitsCountArchivedWrites(t *testing.T) {
	t.Parallel()
	t.Run("in a window", func(t *testing.T) {
		t.Parallel()
		f := newFixture(t, servicestest.WithLimit("per: user, window: 100h, calls: 1")...)
		paid := f.Pay("u1", "o1", 10, "a", spec.Allow)
		f.move(1)
		f.wantRows(1, "usage", "archived_usage")
		must(f.Records.Explain(t.Context(), f.Gateway.Tenant, paid.Decision))
		f.moveSoon(1)
		f.Pay("u1", "o2", 10, "b", spec.Refuse)
		f.move(1)
		f.wantRows(0, "usage", "archived_usage")
		f.Pay("u1", "o2", 10, "b", spec.Allow)
	})
	t.Run("for ever", func(t *testing.T) {
		t.Parallel()
		f := newFixture(t, servicestest.WithLimit("per: release, calls: 3")...)
		paid := f.Pay("u1", "o1", 10, "a", spec.Allow)
		f.Pay("u2", "o2", 10, "b", spec.Allow)
		f.move(2)
		f.wantRows(1, "usage")
		// Those that come back count once.
		must(f.Records.Explain(t.Context(), f.Gateway.Tenant, paid.Decision))
		f.Pay("u3", "o3", 10, "c", spec.Allow)
		f.wantIntact(3)
		f.move(3)
		f.wantRows(1, "usage")
		f.Pay("u4", "o4", 10, "d", spec.Refuse)
	})
}

func TestALimitThatNamesAToolCountsArchivedWrites(t *testing.T) {
	t.Parallel()
	shop := servicestest.NewShop(t, "  runs: {}", "  runs: {}\n  limits: [{name: cap, capabilities: [note], per: release, window: 100h, calls: 1}]")
	f := withBucket(t, shop.Desk)
	shop.Visit("c1").Do("note", "first", spec.Allow)
	f.move(1)
	servicestest.WantCode(t, shop.Visit("c2").Do("note", "second", spec.Refuse), authorize.CodeLimitExceeded)
}

func TestNothingButKeysStaysOfOldRuns(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.Archive.IndexBytes = 1
	agent := f.Open("u1")
	request := agent.Ask()
	f.Approve(request, "boss")
	paid := agent.Refund("o1", 4200, "k", spec.Allow)
	must(0, f.DB.Update(t.Context(), func(tx *store.Tx) error { return tx.Commands().Add(f.Gateway.Tenant, "vote", nil) }))
	f.Clock.Advance(30 * day)
	f.move(1)
	f.move(0)
	f.move(0)
	f.wantRows(0, "runs", "calls", "evidence", "operations", "usage", "subjects", "approvals", "commands", "graph_decisions",
		"graph_edges", "archive_names", "archive_loose")
	f.wantRows(0, "entries WHERE kind = '"+string(record.KindClaim)+"'")
	f.wantIntact(1)
	must(0, f.DB.Restore(t.Context(), f.Gateway.Tenant, request))
	if approval := f.Approval(request); approval.RedeemedBy != paid.Operation {
		t.Errorf("the approval came back as %+v", approval)
	}
	f.wantIntact(1)
}

func TestEvidenceDoesNotSeemCurrentOnceItsSubjectIsForgotten(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	version := func() int64 {
		var states map[string]model.SubjectState
		must(0, f.DB.Peek(t.Context(), func(r store.Reader) { r.Subjects(f.Gateway.Tenant, []string{"order:o1"}, &states) }))
		return states["order:o1"].Version
	}
	f.Pay("u1", "o1", 10, "a", spec.Allow)
	f.age()
	// One run has read the order, and the other may be about to.
	reader, other := f.Open("u2"), f.Open("u3")
	reader.Look("o1")
	if must(f.Archive.Move(t.Context(), day)); version() != 1 {
		t.Error("evidence went stale for nothing")
	}
	must(0, f.DB.Update(t.Context(), func(tx *store.Tx) error {
		return tx.Runs().Close(must(tx.Runs().Get(f.Gateway.Tenant, reader.Scope.RunID)))
	}))
	for range 2 {
		if must(f.Archive.Move(t.Context(), day)); version() < 2 {
			t.Errorf("the version is %d while %s is open, so it could be 1 again", version(), other.Scope.RunID)
		}
	}
	if f.move(2); version() != 0 {
		t.Error("the subject was never forgotten")
	}
}

func TestARunThatNamesAnArchivedWriteVerifies(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	agent := f.Open("u1")
	agent.Look("o1")
	must(agent.Try(agent.Request("money.refund", servicestest.RefundArgs("o1", 10, "a")), spec.Result{Delivery: spec.NotSent}))
	f.Pay("u1", "o1", 10, "a", spec.Allow)
	f.keep(agent.Scope.RunID)
	f.move(1)
	f.wantIntact(2)
}
