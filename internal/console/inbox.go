package console

import (
	"cmp"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/api/v1alpha1"
)

const (
	// maxListed is the most that the API returns at once.
	maxListed = 5000
	pageSize  = 50
	fewListed = 10
)

// ask is a request, as it stands for the person who looks at it.
type ask struct {
	ledgerv1.Approval
	Words wording
	State badge
	// Gate is nil if the person may not read it.
	Gate *spec.Gate
	// Barred says why they cannot answer. Answered is set if they have.
	Barred   string
	Answered bool
}

// Pending reports whether it waits for anyone.
func (a ask) Pending() bool { return a.Status.State == ledgerv1.ApprovalPending }

// Mine reports whether it waits for this person.
func (a ask) Mine() bool { return a.Pending() && a.Barred == "" && !a.Answered }

// Revocable reports whether a yes that has not been used can still be overruled by this person.
func (a ask) Revocable() bool {
	return a.Barred == "" && (a.Pending() || a.Status.State == ledgerv1.ApprovalApproved && a.Spec.Kind != ledgerv1.KindMemory)
}

// Refusing reports whether it is a denial that still refuses its call.
func (a ask) Refusing() bool { return time.Now().Before(a.Status.DeniedUntil.Time) }

// cutShort follows the ledger, which holds a request to its gate's ttl as that is now.
func (a *ask) cutShort() {
	end := a.CreationTimestamp.Add(a.Gate.TTL.Or(0))
	if a.Gate.TTL == "" || !a.Pending() || !end.Before(a.Spec.ExpiresAt.Time) {
		return
	}
	if a.Spec.ExpiresAt.Time = end; end.Before(time.Now()) {
		a.Status.State = ledgerv1.ApprovalExpired
	}
}

func (v *visit) gates() []v1alpha1.ApprovalGate {
	gates, _, err := list[v1alpha1.ApprovalGate](v.ctx(), v.kube, "approvalgates", selection{})
	v.has("who is in each gate, so a request may wait for someone else", err)
	return gates
}

func (v *visit) ask(approval ledgerv1.Approval, gates []v1alpha1.ApprovalGate) ask {
	a := ask{Approval: approval, Words: wordingOf(approval.Spec), Answered: v.isAnyOf(approval.Status.Approvers()...)}
	if i := slices.IndexFunc(gates, func(gate v1alpha1.ApprovalGate) bool { return gate.GateID() == approval.Spec.Gate }); i >= 0 {
		a.Gate = &gates[i].Spec
		a.cutShort()
	}
	a.State = a.Words.state(a.Status.State)
	switch {
	case approval.Spec.Promotes == "" && v.isAnyOf(approval.Spec.Requester):
		a.Barred = "You asked for this, so someone else must answer."
	case a.Gate != nil && !a.Gate.Admits(v.me.Name, v.me.Groups):
		a.Barred = "You are not in the gate " + approval.Spec.Gate + "."
	case !v.rights.may("create", "approvals/approve") && !v.rights.may("create", "approvals/deny"):
		a.Barred = "Your role lets you look, but not answer."
	}
	return a
}

type inboxPage struct{ Mine, Others, Denied, Closed []ask }

func (v *visit) inbox() error {
	pending, more, err := list[ledgerv1.Approval](v.ctx(), v.kube, "approvals", selection{labels: inState(ledgerv1.ApprovalPending), limit: maxListed})
	if err != nil {
		return err
	}
	if more != "" {
		v.Omitted = append(v.Omitted, "Only the oldest "+count(maxListed, "request")+" are listed.")
	}
	latest, _, err := list[ledgerv1.Approval](v.ctx(), v.kube, "approvals", selection{fields: newest(), limit: min(len(pending)+fewListed, maxListed)})
	v.has("the requests that are closed", err)

	var page inboxPage
	gates := v.gates()
	slices.SortStableFunc(pending, func(a, b ledgerv1.Approval) int { return a.Spec.ExpiresAt.Compare(b.Spec.ExpiresAt.Time) })
	for _, approval := range pending {
		if a := v.ask(approval, gates); a.Mine() {
			page.Mine = append(page.Mine, a)
		} else if a.Pending() {
			page.Others = append(page.Others, a)
		}
	}
	denied, _, err := list[ledgerv1.Approval](v.ctx(), v.kube, "approvals",
		selection{labels: inState(ledgerv1.ApprovalDenied), fields: newest(), limit: pageSize})
	v.has("the denials in force", err)
	for _, approval := range denied {
		if a := v.ask(approval, gates); a.Refusing() {
			page.Denied = append(page.Denied, a)
		}
	}
	for _, approval := range latest {
		if a := v.ask(approval, gates); !a.Pending() && !a.Refusing() && len(page.Closed) < fewListed {
			page.Closed = append(page.Closed, a)
		}
	}
	v.show("inbox", "Inbox", page)
	return nil
}

type requestPage struct {
	ask
	Action     ledgerv1.ApprovalAction
	Precedents precedents
	// Reason is what was typed into a form that failed.
	Reason string
	// Linked is set if the person may follow links to decisions and runs.
	Linked bool
	// Liftable is set if the person may lift its denial.
	Liftable bool
}

func (v *visit) request() error {
	page := requestPage{Reason: v.field("reason"), Linked: v.rights.may("get", "decisions")}
	action := &page.Action
	if err := v.get(v.ctx(), action, "approvals", v.name(), "action"); err != nil {
		return err
	}
	page.ask = v.ask(ledgerv1.Approval{ObjectMeta: action.ObjectMeta, Spec: action.Spec, Status: action.Status}, v.gates())
	page.Liftable = page.Refusing() && page.Barred == "" && v.rights.may("create", "approvals/lift")
	if action.Spec.Decision != "" {
		page.Precedents = v.precedents(action.Spec.Decision)
	}
	v.show("request", cmp.Or(money(action.Spec.Amount), page.Words.Kind), page)
	return nil
}

func (v *visit) answer() error { return v.conclude(v.vote(), v.request, "inbox", v.name()) }

// vote passes on the digest that the page was drawn with, and never reads a fresh one.
func (v *visit) vote() error {
	answer, vote := v.field("answer"), ledgerv1.Vote{ActionDigest: v.field("digest"), Reason: v.field("reason")}
	vote.Aliases, vote.CommandOptions = v.as.aliases(), v.commandOptions()
	if answer != "lift" {
		// An answer is about the action, which its digest names. Another person's vote meanwhile must not refuse it.
		vote.IfResourceVersion = ""
	}
	switch {
	case answer != "approve" && answer != "deny" && answer != "lift":
		return apierrors.NewBadRequest("the form holds no answer; use one of its buttons")
	case answer == "deny" && vote.Reason == "":
		return apierrors.NewBadRequest("give a reason for saying no, for the requester and the record")
	case answer == "lift" && vote.Reason == "":
		return errNoReason
	}
	return v.post(v.ctx(), "Vote", &vote, nil, "approvals", v.name(), answer)
}
