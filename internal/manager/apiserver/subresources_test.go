package apiserver

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/store/storetest"
)

func TestActionShowsExactlyWhatIsAsked(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	clerk := f.agent("accounts", "payouts")
	read := clerk.lookUp("inv-7")
	clerk.lookUp("another")
	action := get[*ledgerv1.ApprovalAction](f, "approvals/action", clerk.pay("inv-7", "750.25").Approvals[0])

	equal(t, "agent", action.Agent, clerkName)
	equal(t, "payloads", action.CallPayloads, ledgerv1.CallPayloads{
		Arguments:   runtime.RawExtension{Raw: []byte(`{"invoice":"inv-7","euros":750.25,"memo":"private-argument","account":` + large + `}`)},
		Destination: "https://bank.example",
		Rules: []ledgerv1.RuleOutcome{
			{Rule: "LARGE", Bundle: "PAYOUTS", Priority: 1, Verdict: "require_approval", Gate: "treasury", Rationale: "Treasury sees large payments."},
			{Rule: "MAY_WORK", Bundle: "PAYOUTS", Priority: 1, Verdict: "allow", Rationale: "Clerks pay invoices."},
		},
		Context:      []ledgerv1.ContextValue{{Key: "euros", Value: "750.25", Source: "arguments"}},
		Requirements: []ledgerv1.Requirement{{Name: "invoice", Rule: "pay", Met: true, Ref: read.EvidenceRef}},
		Evidence: []ledgerv1.Evidence{{
			Name: "invoice", Ref: read.EvidenceRef, Capability: "books.invoice", Subjects: []string{"invoice:inv-7"}, Cited: true,
			ObservedAt: action.Evidence[0].ObservedAt,
			Content:    runtime.RawExtension{Raw: []byte(`{"note":"private-evidence","serial":` + large + `}`)},
		}},
	})
}

func TestRefusedVotesSayWhyAndCountForNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	clerk := f.agent("accounts", "payouts")
	request := clerk.ask("a")
	shown := ledgerv1.Vote{ActionDigest: get[*ledgerv1.ApprovalAction](f, "approvals/action", request).ActionDigest}
	another := ledgerv1.Vote{ActionDigest: get[*ledgerv1.ApprovalAction](f, "approvals/action", clerk.ask("b")).ActionDigest}
	equal(t, "after one of two votes", f.approve(request, "treasurer").Status.State, ledgerv1.ApprovalPending)

	for _, c := range []struct {
		name, verb, voter, group string
		vote                     ledgerv1.Vote
		ahead                    time.Duration
		status                   int32
		code, words              string
	}{
		{"no digest", "approve", "controller", "treasury", ledgerv1.Vote{}, 0, http.StatusBadRequest, "", "actionDigest is required"},
		{"no reason", "deny", "controller", "treasury", ledgerv1.Vote{Reason: " "}, 0, http.StatusBadRequest, "", "reason is required"},
		{"another action", "approve", "controller", "treasury", another, 0, http.StatusConflict, authorize.CodeApprovalMismatch, "not the one"},
		{"requester", "approve", clerkName, "treasury", shown, 0, http.StatusForbidden, authorize.CodeSelfApproval, "Ask another treasurer"},
		{"outsider", "approve", "auditor", "audit", shown, 0, http.StatusForbidden, authorize.CodeNotAnApprover, "auditor is not among"},
		{"twice", "approve", "treasurer", "treasury", shown, 0, http.StatusConflict, authorize.CodeDuplicateVote, "counts once"},
		{"too late", "approve", "controller", "treasury", shown, 7 * time.Hour, http.StatusConflict, authorize.CodeApprovalExpired, "has expired"},
	} {
		f.ahead.Store(int64(c.ahead))
		_, err := f.vote(c.verb, request, c.vote, c.voter, c.group)
		refused, ok := errors.AsType[*apierrors.StatusError](err)
		if !ok || refused.ErrStatus.Code != c.status || !strings.Contains(err.Error(), c.words) ||
			(c.code != "" && !apierrors.HasStatusCause(err, metav1.CauseType(c.code))) {
			t.Errorf("%s: got %#v, want %d %s with %q", c.name, err, c.status, c.code, c.words)
		}
	}
	equal(t, "votes", len(get[approval](f, "approvals", request).Status.Votes), 1)
}

func TestExplain(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	clerk, request, paid := paidAfterApproval(f)
	e := get[*ledgerv1.Explanation](f, "decisions/explain", paid.Decision)
	equal(t, "reason", e.Reason, nil)
	equal(t, "gates", e.Gates, []ledgerv1.GateOutcome{{
		Gate: "treasury", Rule: "LARGE", Approval: request, State: ledgerv1.ApprovalApproved, Votes: get[approval](f, "approvals", request).Status.Votes,
	}})
	equal(t, "result", e.Result, &ledgerv1.Result{Delivery: "answered", HTTPStatus: 200, Value: runtime.RawExtension{Raw: []byte(`{"receipt":"private-result"}`)}})

	// The payment has changed the invoice, so what was read of it is out of date.
	stale := clerk.pay("inv-7", "1")
	e = get[*ledgerv1.Explanation](f, "decisions/explain", stale.Decision)
	equal(t, "reason", e.Reason, (*ledgerv1.Reason)(stale.Reason))
	if e.Reason.Code != authorize.CodeEvidenceStale || e.Requirements[0].Met || len(e.Evidence) != 1 || e.Evidence[0].Cited || e.Result != nil {
		t.Errorf("want an unmet requirement, its stale evidence and no result, got %+v", e)
	}
}

func TestReplayAndExplainAfterTheDatabaseIsChanged(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, change, result string
		explain              string
	}{
		{"untouched", "", ledgerv1.ReplayEqual, ""},
		{"record edited", "UPDATE bodies SET body = replace(body, 'controller', 'intern')", ledgerv1.ReplayTamperDetected, ""},
		{"payloads garbled", "UPDATE entries SET payload = substr(payload, 2) WHERE payload_size > 0", ledgerv1.ReplayTamperDetected, "not as it was signed"},
		{"payloads erased", storetest.ErasePayloads, ledgerv1.ReplayIncomplete, "Its record remains"},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newFixture(t)
			_, _, paid := paidAfterApproval(f)
			if c.change != "" {
				storetest.Alter(t, f.options.Options, c.change)
			}

			replay := get[*ledgerv1.Replay](f, "decisions/replay", paid.Decision)
			if replay.Result != c.result || (replay.Problem == "") != (c.result == ledgerv1.ReplayEqual) {
				t.Errorf("got %s (%s), want %s", replay.Result, replay.Problem, c.result)
			}
			if c.result == ledgerv1.ReplayEqual {
				var packet contract.ReplayPacket
				check(t, json.Unmarshal(replay.Packet.Raw, &packet))
				equal(t, "the packet's source", packet.SourceRef, paid.Decision)
			}
			if _, err := f.get("accounts", "decisions/explain", paid.Decision); c.explain != "" && (err == nil || !strings.Contains(err.Error(), c.explain)) {
				t.Errorf("explain: got %v, want %q", err, c.explain)
			}
		})
	}
}
