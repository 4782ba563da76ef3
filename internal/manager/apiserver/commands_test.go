package apiserver

import (
	"crypto/rand"
	"encoding/json"
	"strings"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/manager/memories"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/uplink"
)

// form is a command as a page holds it, ready to be sent any number of times.
type form struct {
	*fixture
	route, name, by string
	body            runtime.Object
}

// shown returns the options of a form on a page that shows an object as it is now.
func (f *fixture) shown(resource, name string) ledgerv1.CommandOptions {
	f.t.Helper()
	return ledgerv1.CommandOptions{IfResourceVersion: get[client.Object](f, resource, name).GetResourceVersion(), IdempotencyKey: rand.Text()}
}

func (f *fixture) form(route, name string, body runtime.Object) form {
	return form{f, route, name, "steward", body}
}

func (f form) send() (runtime.Object, error) {
	resource, subresource, _ := strings.Cut(f.route, "/")
	ctx := request.WithUser(f.in("accounts"), &user.DefaultInfo{Name: f.by, Groups: []string{"treasury"}})
	ctx = request.WithRequestInfo(ctx, &request.RequestInfo{Resource: resource, Subresource: subresource, Name: f.name})
	if subresource == "" {
		return f.routes[f.route].(rest.Creater).Create(ctx, f.body.DeepCopyObject(), nil, &metav1.CreateOptions{}) //nolint:misspell // The library spells it so.
	}
	return f.routes[f.route].(rest.NamedCreater).Create(ctx, f.name, f.body.DeepCopyObject(), nil, &metav1.CreateOptions{})
}

func (f form) submit() runtime.Object {
	f.t.Helper()
	return must(f.send())(f.t)
}

func (f *fixture) entries() int64 {
	f.t.Helper()
	return must(f.services.Verifier.All(f.t.Context()))(f.t)
}

// wantRepeat checks that sending the form again succeeds and signs nothing, and returns the answer.
func (f form) wantRepeat() runtime.Object {
	f.t.Helper()
	before, answer := f.entries(), f.submit()
	equal(f.t, "the entries after "+f.route+" was sent again", f.entries(), before)
	return answer
}

// wantStale checks that the form is refused as out of date, and signs nothing.
func (f form) wantStale() {
	f.t.Helper()
	before := f.entries()
	if _, err := f.send(); !apierrors.IsConflict(err) || !apierrors.HasStatusCause(err, "changed") {
		f.t.Fatalf("%s from a page that is out of date gave %v", f.route, err)
	}
	equal(f.t, "the entries after "+f.route+" was refused", f.entries(), before)
}

// propose has a new run propose a value, which waits for review.
func (f *fixture) propose(value string) memories.Remembered {
	a := f.agent("accounts", "payouts")
	a.lookUp("inv-0")
	proposal := uplink.Posted{Scope: uplink.Scope{RunID: a.run}, Body: json.RawMessage(`{"predicate":"terms","value":"` + value + `"}`)}
	return must(f.services.Sessions.Post(f.t.Context(), a.gateway, f.services.Memories.RememberTool(), proposal))(f.t).(memories.Remembered)
}

func (f *fixture) keep(review string) {
	f.approve(review, "ann")
	f.approve(review, "bob")
}

func TestAMemorysFormsNeverEraseAValueThatTheyDidNotShow(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.remember()
	first := f.selected("memories", "")[0]
	f.keep(get[*ledgerv1.Memory](f, "memories", first).Status.Approval)
	deletion := func() form {
		return f.form("memories/delete", first, &ledgerv1.MemoryChange{CommandOptions: f.shown("memories", first), Reason: "asked"})
	}
	staleDeletion := deletion()
	staleCorrection := f.form("memories/correct", first, &ledgerv1.MemoryChange{
		CommandOptions: f.shown("memories", first), Reason: "wrong", Value: runtime.RawExtension{Raw: []byte(`"net 10"`)},
	})
	f.propose("net 60")
	staleDeletion.wantStale()
	staleCorrection.wantStale()

	fresh, receipts := deletion(), make([]runtime.Object, 3)
	var taps sync.WaitGroup
	for i := range receipts {
		taps.Go(func() { receipts[i], _ = fresh.send() })
	}
	taps.Wait()
	newer := f.propose("net 90")
	f.keep(newer.Approval)
	for _, receipt := range receipts {
		equal(t, "the receipt", fresh.wantRepeat(), receipt)
	}
	// Nor does the plugin's deletion, which has no options with --yes.
	equal(t, "the receipt", f.form("memories/delete", first, &ledgerv1.MemoryChange{Reason: "again"}).wantRepeat(), receipts[0])
	equal(t, "the newer value", get[*ledgerv1.Memory](f, "memories", newer.Memory).Status.State, "promoted")

	correction := f.form("memories/correct", newer.Memory, &ledgerv1.MemoryChange{
		CommandOptions: f.shown("memories", newer.Memory), Reason: "wrong", Value: runtime.RawExtension{Raw: []byte(`"net 10"`)},
	})
	receipt := correction.submit().(*ledgerv1.MemoryReceipt)
	equal(t, "the correction's receipt", correction.wantRepeat().(*ledgerv1.MemoryReceipt), receipt)
	if _, err := f.form("memories/delete", newer.Memory, &ledgerv1.MemoryChange{Reason: "asked"}).send(); !apierrors.IsGone(err) {
		t.Errorf("deleting the value that was corrected gave %v", err)
	}
	equal(t, "the right value", get[*ledgerv1.Memory](f, "memories", receipt.Replacement).Status.State, "promoted")
}

func TestAResumptionLiftsOnlyTheStopThatItShowed(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.agent("accounts", "payouts")
	stop := func() form {
		return f.form("stops", "", &ledgerv1.Stop{
			CommandOptions: ledgerv1.CommandOptions{IfResourceVersion: ledgerv1.VersionAbsent, IdempotencyKey: rand.Text()},
			Spec:           ledgerv1.StopSpec{Scope: "release", Target: "payouts", Reason: "incident"},
		})
	}
	first := stop()
	name := first.submit().(*ledgerv1.Stop).Name
	stop().wantStale()
	resume := func() form {
		return f.form("stops/resume", name, &ledgerv1.Resumption{CommandOptions: f.shown("stops", name), Reason: "over"})
	}
	mine, stale := resume(), resume()
	lifted := mine.submit()
	equal(t, "the stop that was lifted", mine.wantRepeat(), lifted)
	first.wantRepeat()
	stale.wantStale()

	stop().submit()
	stale.wantStale()
	equal(t, "the stop that was lifted", mine.wantRepeat(), lifted)
	equal(t, "the stops in force", f.selected("stops", ""), []string{name})
}

func TestARollbackWithdrawsOnlyWhatItShowed(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	tenant := f.agent("accounts", "payouts").gateway.Tenant
	serve := func(version string) {
		f.serve(tenant, "payouts", spec.Pin{Pack: spec.Ref("payouts@" + version)}, model.Digest(version))
	}
	rollback := func() form {
		pin := get[*ledgerv1.History](f, "histories", "payouts").Serving.Digest
		return f.form("histories/rollback", "payouts", &ledgerv1.PinCommand{CommandOptions: f.shown("histories", "payouts"), Pin: pin, Reason: "bad"})
	}
	serve("1.1.0")
	stale := rollback()
	serve("1.2.0")
	stale.wantStale()

	mine := rollback()
	events := mine.submit().(*ledgerv1.History).Events
	f.form("histories/reinstate", "payouts", &ledgerv1.PinCommand{Pin: "1.2.0"}).submit()
	again := mine.wantRepeat().(*ledgerv1.History)
	equal(t, "what was withdrawn", again.Events[0].Pin, events[0].Pin)
	equal(t, "what serves", again.Serving.Pack, "payouts@1.2.0")
}

func TestAResolutionSettlesOnlyTheAttemptThatItShowed(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	lose := func() {
		a := f.agent("accounts", "payouts")
		a.lookUp("inv-1")
		a.call("bank.pay", `{"invoice":"inv-1","euros":5}`, "")
		f.ahead.Add(int64(time.Hour))
	}
	lose()
	name := f.selected("operations", "")[0]
	resolve := func() form {
		return f.form("operations/resolve", name, &ledgerv1.Resolution{CommandOptions: f.shown("operations", name), Outcome: "not_applied", Evidence: "no entry"})
	}
	mine, stale := resolve(), resolve()
	// The sweep changes nothing that the page showed.
	must(f.services.Outcomes.Sweep(t.Context()))(t)
	mine.submit()
	mine.wantRepeat()

	// The retry may have been paid, and the provider's books were read before it.
	lose()
	stale.wantStale()
	mine.wantRepeat()
	equal(t, "the retry's outcome", get[*ledgerv1.Operation](f, "operations", name).Status.Outcome, "unknown")
}

func TestAVoteThatIsSentTwiceSucceedsAndCountsOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	name := f.agent("accounts", "payouts").ask("inv-1")
	vote := &ledgerv1.Vote{
		CommandOptions: f.shown("approvals", name), ActionDigest: get[*ledgerv1.ApprovalAction](f, "approvals/action", name).ActionDigest, Reason: "seen",
	}
	yes := f.form("approvals/approve", name, vote)
	yes.submit()
	equal(t, "the votes", len(yes.wantRepeat().(*ledgerv1.Approval).Status.Votes), 1)

	// Neither another person nor the other button repeats it.
	colleague := yes
	colleague.by = "bob"
	colleague.wantStale()
	f.form("approvals/deny", name, vote).wantStale()

	vote.IfResourceVersion = ""
	no := f.form("approvals/deny", name, vote)
	no.submit()
	equal(t, "the state", no.wantRepeat().(*ledgerv1.Approval).Status.State, ledgerv1.ApprovalDenied)
}

func TestAMandateIsResumedOnlyFromThePauseThatWasShown(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	tenant, now := f.agent("accounts", "payouts").gateway.Tenant, time.Now()
	check(t, f.services.DB.Update(t.Context(), func(tx *store.Tx) error {
		m := model.Mandate{ID: "nightly", Release: "payouts", Owner: "steward", GrantedAt: now, ExpiresAt: now.Add(time.Hour)}
		return tx.Mandates().Record(tenant, m, record.MandateBody{Granted: &m})
	}))
	change := func(how string) form {
		return f.form("mandates/"+how, "nightly", &ledgerv1.MandateCommand{CommandOptions: f.shown("mandates", "nightly")})
	}
	pause := change("pause")
	pause.submit()
	mine, stale := change("resume"), change("resume")
	mine.submit()
	pause.wantRepeat()
	change("pause").submit()
	stale.wantStale()
	equal(t, "the state", mine.wantRepeat().(*ledgerv1.Mandate).Status.State, model.MandatePaused)
}

func TestACorrectionThatIsSentTwiceMakesOneProposal(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.agent("accounts", "payouts").ask("inv-1")
	decision := f.selected("decisions", "writ.dev/state=pending")[0]
	body := &ledgerv1.Correction{CommandOptions: f.shown("decisions", decision), Expect: ledgerv1.Answer{Verdict: "refuse"}, Reason: "disputed"}
	stale := body.DeepCopy()
	stale.IfResourceVersion = ledgerv1.VersionAbsent
	f.form("decisions/correct", decision, stale).wantStale()
	correct := f.form("decisions/correct", decision, body)
	name := correct.submit().(*ledgerv1.Proposal).Name

	dismiss := func() form {
		return f.form("proposals/dismiss", name, &ledgerv1.Dismissal{CommandOptions: f.shown("proposals", name), Reason: "mistaken"})
	}
	mine, other := dismiss(), dismiss()
	mine.submit()
	mine.wantRepeat()
	other.wantStale()
	equal(t, "the proposal", correct.wantRepeat().(*ledgerv1.Proposal).Name, name)
}

func TestAnErasureThatIsSentTwiceGivesOneReceipt(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.agent("accounts", "payouts").lookUp("inv-1")
	body := &ledgerv1.Erasure{Spec: ledgerv1.ErasureSpec{Subject: "invoice:inv-1", Reason: "asked"}}
	body.CommandOptions = ledgerv1.CommandOptions{IfResourceVersion: ledgerv1.VersionAbsent, IdempotencyKey: rand.Text()}
	erase := f.form("erasures", "", body)
	erase.wantStale()
	body.IfResourceVersion = ""
	receipt := erase.submit()
	f.agent("accounts", "payouts").lookUp("inv-1")
	equal(t, "the receipt", erase.wantRepeat(), receipt)
}
