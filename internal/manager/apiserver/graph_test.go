package apiserver

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
)

// paidOnApproval returns the decision that waited and the one that paid.
func (f *fixture) paidOnApproval(invoice string) (waited, paid string) {
	a := f.agent("accounts", "payouts")
	name := a.ask(invoice)
	f.approve(name, "treasurer")
	return f.approve(name, "controller").Spec.Decision, a.pay(invoice, "750.25").Decision
}

func (f *fixture) search(namespace, selector, token string) (*ledgerv1.DecisionList, error) {
	list, err := f.routes["decisions"].(rest.Lister).List(f.in(namespace),
		&internalversion.ListOptions{FieldSelector: fields.ParseSelectorOrDie(selector), Limit: 1, Continue: token})
	found, _ := list.(*ledgerv1.DecisionList)
	return found, err
}

func (f *fixture) link(namespace, name string, link ledgerv1.LinkSpec) (runtime.Object, error) {
	ctx := request.WithUser(f.in(namespace), &user.DefaultInfo{Name: "auditor"})
	return f.routes["decisions/link"].(rest.NamedCreater).Create(ctx, name, &ledgerv1.Link{Spec: link}, nil, &metav1.CreateOptions{})
}

func (f *fixture) auditReport(namespace string, spec ledgerv1.AuditReportSpec) ledgerv1.AuditReportStatus {
	ctx := request.WithUser(f.in(namespace), &user.DefaultInfo{Name: "auditor"})
	report, err := f.routes["auditreports"].(createOnly).Create(ctx, &ledgerv1.AuditReport{Spec: spec}, nil, &metav1.CreateOptions{})
	return must(report, err)(f.t).(*ledgerv1.AuditReport).Status
}

func TestDecisionsAreSearchedInPages(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	_, first := f.paidOnApproval("inv-1")
	_, second := f.paidOnApproval("inv-2")
	for selector, want := range map[string][]string{
		"approver=treasurer,approver=controller,outcome=confirmed": {first, second},
		"approver=treasurer,subject=invoice:inv-2":                 {second},
		"approver=treasurer,metadata.name!=" + first:               {second},
		"approver=treasurer,metadata.name=" + first:                {first},
		"approver=treasurer,until=2020-01-01T10:00:00+05:30":       nil,
	} {
		var got []string
		for token, more := "", true; more; more = token != "" {
			page := must(f.search("accounts", selector, token))(t)
			for _, d := range page.Items {
				got = append(got, d.Name)
			}
			token = page.Continue
		}
		equal(t, selector, got, want)
	}
	for selector, words := range map[string]string{
		"rule!=A": "negated", "rule=": "empty", "since=February": "2026-02-01", "subject=881": "type:id",
		"since=2026-03-01,until=2026-02-01": "after since", "since=2026-03-01,since=2026-02-01": "once", strings.Repeat("rule=A,", 17): "at most",
	} {
		if _, err := f.search("accounts", selector, ""); !apierrors.IsBadRequest(err) || !strings.Contains(err.Error(), words) {
			t.Errorf("%s gave %v", selector, err)
		}
	}
}

func TestLinksReachLineagePrecedentsAndTheReport(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	waited, first := f.paidOnApproval("inv-1")
	_, second := f.paidOnApproval("inv-2")
	must(f.link("accounts", first, ledgerv1.LinkSpec{Type: "outcome", Target: "recalled", Assessment: "negative", Note: "private-note"}))(t)
	must(f.link("accounts", waited, ledgerv1.LinkSpec{Type: "outcome", Target: "needless_escalation", Assessment: "neutral"}))(t)
	must(f.link("accounts", second, ledgerv1.LinkSpec{Type: "precedent", Target: first}))(t)

	lineage, precedents := get[*ledgerv1.Lineage](f, "decisions/lineage", second), get[*ledgerv1.Precedents](f, "decisions/precedents", second)
	if text := string(must(json.Marshal([]any{lineage, precedents}))(t)); strings.Contains(text, "private-") || !strings.Contains(text, "Outcome:recalled") {
		t.Errorf("a payload shows, or the precedent's outcome does not: %s", text)
	}
	best := precedents.Precedents[0]
	equal(t, "the best precedent", []any{best.Decision, best.Gates[0].Approved, best.LaterOutcomes},
		[]any{first, 2, []ledgerv1.LinkSpec{{Type: "outcome", Target: "recalled", Assessment: "negative", By: "auditor"}}})
	equal(t, "the note", get[*ledgerv1.Notes](f, "decisions/notes", first).Links[0].Spec.Note, "private-note")
	equal(t, "the replay after a link", get[*ledgerv1.Replay](f, "decisions/replay", first).Result, ledgerv1.ReplayEqual)

	report, metrics := f.auditReport("accounts", ledgerv1.AuditReportSpec{Since: "2020-01-01"}), map[string]string{}
	for _, metric := range report.Metrics {
		metrics[metric.Name] = fmt.Sprint(metric.Value)
	}
	equal(t, "the answers", fmt.Sprint(len(report.Approvers), report.Approvers[0].User, report.Approvers[0].Decisions, report.Exceptions[0].Negative, report.Workflows[0].Exceptions),
		fmt.Sprint(2, "controller", 2, ledgerv1.Ratio{Count: 1, Total: 1}, ledgerv1.Ratio{Count: 2, Total: 2}))
	equal(t, "the metrics", metrics, map[string]string{
		"record_emission": "&{4 4}", "record_overhead_p95": "<nil>", "no_commit_without_record": "&{0 2}", "missing_evidence": "&{0 4}",
		"precedent_hits": "&{0 0}", "precedent_acceptance": "&{0 0}", "deviation_explainability": "&{2 2}", "unresolved_conflicts": "&{0 6}",
		"replay_determinism": "&{6 6}", "verified_completion": "&{2 2}", "needless_escalation": "&{1 1}", "requests_granted": "&{2 2}",
	})
	equal(t, "another bundle's approvers", len(f.auditReport("accounts", ledgerv1.AuditReportSpec{Bundle: "another"}).Approvers), 0)
	equal(t, "an earlier year's decisions", f.auditReport("accounts", ledgerv1.AuditReportSpec{Until: "2020-01-01"}).Decisions, 0)
}

func TestABadLinkRecordsNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	waited, paid := f.paidOnApproval("inv-1")
	for words, link := range map[string]ledgerv1.LinkSpec{
		"spec.type":           {Type: "offer", Target: "a"},
		"in the note":         {Type: "outcome", Target: "she rang again", Assessment: "neutral"},
		"needs an assessment": {Type: "outcome", Target: "a", Assessment: "bad"},
		"only an outcome":     {Type: "exception", Target: "R", Assessment: "neutral", Note: "a"},
		"needs a note":        {Type: "exception", Target: "R", Note: " "},
		"at most 2048":        {Type: "exception", Target: "R", Note: strings.Repeat("a", 2049)},
		"spec.by":             {Type: "precedent", Target: waited, By: "treasurer"},
		"not decided before":  {Type: "precedent", Target: paid},
		"not put to a person": {Type: "outcome", Target: "needless_escalation", Assessment: "neutral"},
	} {
		if _, err := f.link("accounts", paid, link); !apierrors.IsBadRequest(err) || !strings.Contains(err.Error(), words) {
			t.Errorf("want %q, got %v", words, err)
		}
	}
	equal(t, "the links", len(get[*ledgerv1.Notes](f, "decisions/notes", paid).Links), 0)
}

func TestTheGraphRevealsNothingOfAnotherNamespace(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	_, theirs := f.paidOnApproval("inv-1")
	other := f.agent("sales", "payouts")
	other.lookUp("inv-1")
	ours := other.pay("inv-1", "1").Decision

	const absent = "dec-00000000000000000000"
	cite := func(name string) (runtime.Object, error) {
		return f.link("sales", ours, ledgerv1.LinkSpec{Type: "precedent", Target: name})
	}
	asks := []func(string) (runtime.Object, error){cite, func(name string) (runtime.Object, error) {
		return f.link("sales", name, ledgerv1.LinkSpec{Type: "precedent", Target: ours})
	}}
	for _, route := range []string{"lineage", "precedents", "notes"} {
		asks = append(asks, func(name string) (runtime.Object, error) { return f.get("sales", "decisions/"+route, name) })
	}
	for i, ask := range asks {
		_, foreign := ask(theirs)
		_, missing := ask(absent)
		if !apierrors.IsNotFound(foreign) || strings.ReplaceAll(foreign.Error(), theirs, absent) != missing.Error() {
			t.Errorf("request %d tells another namespace's decision from none: %v, and %v", i, foreign, missing)
		}
	}
	equal(t, "precedents", len(must(f.get("sales", "decisions/precedents", ours))(t).(*ledgerv1.Precedents).Precedents), 0)
	equal(t, "their approver's decisions", len(must(f.search("sales", "approver=treasurer", ""))(t).Items), 0)
	theirToken := must(f.search("accounts", "subject=invoice:inv-1", ""))(t).Continue
	equal(t, "the run that their token leads to", must(f.search("sales", "subject=invoice:inv-1", theirToken))(t).Items[0].Spec.Run, other.run)
	report := f.auditReport("sales", ledgerv1.AuditReportSpec{})
	equal(t, "the report", []int{int(report.Decisions), len(report.Approvers)}, []int{2, 0})
}
