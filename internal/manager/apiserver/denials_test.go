package apiserver

import (
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
)

func TestALaterRequestOnASubjectShowsWhoDeniedAndWhy(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	first := f.agent("accounts", "payouts").ask("inv-7")
	denied := must(f.vote("deny", first, ledgerv1.Vote{Reason: "a duplicate"}, "treasurer", "treasury"))(t).(approval)
	equal(t, "the denial's length", denied.Status.DeniedUntil.Sub(denied.Status.Votes[0].Time.Time), 7*24*time.Hour)

	f.ahead.Store(int64(24 * time.Hour))
	clerk := f.agent("accounts", "payouts")
	clerk.lookUp("inv-7")
	later := clerk.pay("inv-7", "750.24").Approvals[0]
	denials := func(request string) []ledgerv1.Denial {
		return get[*ledgerv1.ApprovalAction](f, "approvals/action", request).Denials
	}
	want := []ledgerv1.Denial{{Approval: first, Call: denied.Spec.Call, Vote: denied.Status.Votes[0]}}
	equal(t, "the denials of its invoice", denials(later), want)
	equal(t, "the denials of another invoice", len(denials(clerk.ask("inv-70"))), 0)

	if _, err := f.vote("lift", first, ledgerv1.Vote{}, "controller", "treasury"); !apierrors.IsBadRequest(err) {
		t.Errorf("a lift with no reason got %v", err)
	}
	lifted := must(f.vote("lift", first, ledgerv1.Vote{Reason: "it is not"}, "controller", "treasury"))(t).(approval).Status
	equal(t, "the lift", []string{lifted.State, lifted.Lifted.User, lifted.Lifted.Reason}, []string{"lifted", "controller", "it is not"})
	want[0].Lifted = lifted.Lifted
	equal(t, "the denials once it is lifted", denials(later), want)
}
