package servicestest

import (
	"testing"

	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/uplink"
)

// The checks that many tests share are here. Their common steps are in steps.go, and their edits of the pack in edits.go.

// WantRefusal checks that err is a refusal with a reason code, and returns it.
func WantRefusal(t testing.TB, err error, code string) model.Error {
	t.Helper()
	refused := model.AsError(err)
	if refused == nil || refused.Code != code {
		t.Fatalf("got %v, want %s", err, code)
	}
	return *refused
}

// WantCode checks the reason code of an answer.
func WantCode(t testing.TB, answer *uplink.Answer, code string) {
	t.Helper()
	if answer.Reason == nil || answer.Reason.Code != code {
		t.Fatalf("got %s (%v), want %s", answer.Verdict, answer.Reason, code)
	}
}

// WantResult checks the stored result that an answer carries. An empty want means none.
func WantResult(t testing.TB, answer *uplink.Answer, want string) {
	t.Helper()
	var got string
	if answer.Result != nil {
		got = string(answer.Result.Value)
	}
	if got != want || answer.Release {
		t.Errorf("the agent gets %q (%v), want %q", got, answer.Reason, want)
	}
}

// ReplayAll checks that every decision in the ledger replays as equal, and returns them.
func (d *Desk) ReplayAll() (decisions []store.RecordedCall) {
	d.t.Helper()
	for query := (store.Query{Limit: 5}); ; {
		page, err := store.List(d.t.Context(), d.DB, (*store.Tx).Calls, query)
		must(d.t, err)
		decisions = append(decisions, page.Items...)
		if query.After = page.Next; page.Next == "" {
			break
		}
	}
	for _, decision := range decisions {
		report, err := d.Records.Replay(d.t.Context(), decision.Tenant, decision.ID)
		must(d.t, err)
		if report.Status != replay.Equal {
			d.t.Errorf("%s replays as %+v", decision.ID, report)
		}
	}
	return decisions
}

// WantReplay checks how one decision replays.
func (d *Desk) WantReplay(decision string, want replay.Status) {
	d.t.Helper()
	report, err := d.Records.Replay(d.t.Context(), d.Gateway.Tenant, decision)
	must(d.t, err)
	if report.Status != want {
		d.t.Errorf("%s replays as %s (%s), want %s", decision, report.Status, report.Problem, want)
	}
}

// EraseSubject erases a subject, and checks that the receipt is signed and that the ledger still verifies.
func (d *Desk) EraseSubject(subject string) record.Receipt {
	d.t.Helper()
	result, err := d.Erasure.Erase(d.t.Context(), d.Gateway.Tenant, record.Receipt{Subject: subject, By: "privacy", Reason: "asked"}, false)
	if err != nil || len(result.Entry.Signature) == 0 {
		d.t.Fatalf("erasing %s: %v", subject, err)
	}
	if _, err := d.Verifier.All(d.t.Context()); err != nil {
		d.t.Errorf("after the erasure: %v", err)
	}
	return result.Receipt
}

// Approval returns a request for approval as it is stored.
func (d *Desk) Approval(id string) model.Approval {
	d.t.Helper()
	approval, err := store.Get(d.t.Context(), d.DB, func(tx *store.Tx) (model.Approval, error) {
		return tx.Approvals().Get(d.Gateway.Tenant, id)
	})
	must(d.t, err)
	return approval
}
