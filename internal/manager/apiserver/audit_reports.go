package apiserver

import (
	"cmp"
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/core/graph"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/ledger"
)

// auditReports is a resource that is only created, as access reviews are.
type auditReports struct {
	subresource
	handlers graphHandlers
}

func newAuditReports(options Options) auditReports {
	resource := ledgerv1.GroupVersion.WithResource("auditreports").GroupResource()
	return auditReports{subresource{resource, &ledgerv1.AuditReport{}, newTenants(options)}, graphHandlers{options}}
}

func (auditReports) NamespaceScoped() bool   { return true }
func (auditReports) GetSingularName() string { return "auditreport" }

// Create takes a dry run as it does any other request, since nothing is stored.
func (r auditReports) Create(ctx context.Context, posted runtime.Object, _ rest.ValidateObjectFunc, _ *metav1.CreateOptions) (runtime.Object, error) {
	return verb[*ledgerv1.AuditReport]{r.subresource, r.handlers.report}.Create(ctx, "", posted, nil, &metav1.CreateOptions{})
}

func (h graphHandlers) report(ctx context.Context, tenant tenant, _ string, asked *ledgerv1.AuditReport) (runtime.Object, error) {
	since, ofSince := parseTime(ledgerv1.FieldSince, asked.Spec.Since)
	until, ofUntil := parseTime(ledgerv1.FieldUntil, asked.Spec.Until)
	if err := cmp.Or(ofSince, ofUntil, checkSpan(since, until)); err != nil {
		return nil, err
	}
	activity, err := h.activity(ctx, tenant, since, until, asked.Spec.Interval)
	if err != nil {
		return nil, err
	}
	report, err := h.Ledger.Report(ctx, tenant.uid, since, until, asked.Spec.Bundle)
	if err != nil {
		return nil, err
	}
	reported, err := h.Ledger.Reported(ctx, tenant.uid, since, until)
	if err != nil {
		return nil, err
	}
	replayed, err := h.replaySome(ctx, tenant, report.Latest)
	status := ledgerv1.AuditReportStatus{
		Decisions: report.Decisions, Baseline: ledgerv1.Ratio(report.Baseline), Metrics: qualityMetrics(report, reported, replayed), Truncated: report.Truncated,
		Activity: activity,
	}
	for _, row := range report.Approvals() {
		status.Approvers = append(status.Approvers, ledgerv1.ExceptionApprover{User: row.User, Bundle: row.Bundle, Rule: row.Rule, Decisions: row.Decisions})
	}
	for _, row := range report.Exceptions() {
		status.Exceptions = append(status.Exceptions, ledgerv1.ExceptionOutcomes{Rule: row.Rule, Decisions: row.Decisions, Negative: ledgerv1.Ratio(row.Negative)})
	}
	for _, row := range report.Workflows() {
		status.Workflows = append(status.Workflows, ledgerv1.WorkflowExceptions{Intent: row.Intent, DecisionKey: row.Key, Exceptions: ledgerv1.Ratio(row.Exceptions)})
	}
	return &ledgerv1.AuditReport{ObjectMeta: tenant.meta(asked.Name), Spec: asked.Spec, Status: status}, err
}

// replaySome counts the decisions that replay equal, of those that can be replayed. Long chains make for a smaller sample.
func (h graphHandlers) replaySome(ctx context.Context, tenant tenant, decisions []string) (equal graph.Ratio, err error) {
	const allowance = 10 * time.Second
	for start := time.Now(); len(decisions) > 0 && time.Since(start) < allowance; decisions = decisions[1:] {
		report, err := h.Runs.Replay(ctx, tenant.uid, decisions[0])
		if err != nil {
			return equal, err
		}
		if report.Status != replay.Incomplete {
			equal.Total++
		}
		if report.Status == replay.Equal {
			equal.Count++
		}
	}
	return equal, nil
}

func qualityMetrics(report *ledger.Report, reported, replayed graph.Ratio) []ledgerv1.QualityMetric {
	measured := func(name string, ratio graph.Ratio, meaning string) ledgerv1.QualityMetric {
		return ledgerv1.QualityMetric{Name: name, Value: new(ledgerv1.Ratio(ratio)), Meaning: meaning}
	}
	return []ledgerv1.QualityMetric{
		measured("record_emission", reported, "Allowed calls whose gateway reported how they ended, of those that are settled or overdue."),
		measured("no_commit_without_record", report.Contained, "Writes sent while containment kept the agent from going round the record."),
		measured("missing_evidence", report.MissingEvidence, "Decisions that lacked evidence, of those that needed some."),
		measured("precedent_hits", report.Hits, "Agents' requests for precedents that found some."),
		measured("precedent_acceptance", report.Accepted, "Runs that cited a precedent, of those that were offered some."),
		measured("deviation_explainability", report.Explained, "Decisions with an approval, of those with an exception."),
		measured("unresolved_conflicts", report.Unresolved, "Calls refused for disputed evidence, evidence about another subject, mistyped context or a policy error."),
		{Name: "record_overhead_p95", Meaning: "Records do not time their own writing. See writ_uplink_request_duration_seconds."},
		measured("replay_determinism", replayed, "The latest 20 decisions at most, replayed just now, that came out equal."),
		measured("verified_completion", report.Verified, "Writes whose effect is confirmed, of those that were sent."),
		measured("needless_escalation", report.Needless, "Calls put to a person and linked to "+graph.NeedlessEscalation+", of those with any later outcome."),
		measured("requests_granted", report.Granted, "Calls whose requests for approval nobody denied, of those with a vote."),
	}
}
