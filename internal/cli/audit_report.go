package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/client"
)

func reportCommand(c *cluster) *cobra.Command {
	var report ledgerv1.AuditReport
	cmd := &cobra.Command{
		Use:     "report",
		Short:   "Say who approved exceptions, how they turned out, where they gather, and how sound the records are",
		Example: `  kubectl writ report --since 2026-01-01 --until 2026-04-01 --bundle POLICY_RETURNS_V4`,
		Args:    cobra.NoArgs,
	}
	spanFlags(cmd, &report.Spec.Since, &report.Spec.Until)
	cmd.Flags().StringVar(&report.Spec.Bundle, "bundle", "", "count only the exceptions to this policy bundle's rules")
	return c.bind(cmd, func(ctx context.Context, _ []string) error {
		report.Spec.Since, report.Spec.Until = c.absoluteTime(report.Spec.Since), c.absoluteTime(report.Spec.Until)
		report, err := client.AuditReports.Create(ctx, c.api, report)
		if err != nil {
			return err
		}
		if report.Status.Truncated {
			defer c.notice("A table lacks rows. Narrow the report with --since, --until or --bundle.")
		}
		return c.print(report, func(p *page) { p.auditReport(report) })
	})
}

func outOf(ratio ledgerv1.Ratio) string {
	if ratio.Total == 0 {
		return "no data"
	}
	return fmt.Sprintf("%d of %d (%.1f%%)", ratio.Count, ratio.Total, 100*float64(ratio.Count)/float64(ratio.Total))
}

// table starts a section with a header row, or says that it has no rows.
func (p *page) table(title string, rows int, columns ...string) {
	p.section(title)
	if rows == 0 {
		columns = []string{"None."}
	}
	p.row(1, columns...)
}

func (p *page) auditReport(report ledgerv1.AuditReport) {
	status := report.Status
	p.line("%s in %s, from %s until %s", count(int(status.Decisions), "decision"), report.Namespace,
		cmp.Or(report.Spec.Since, "the start"), cmp.Or(report.Spec.Until, "now"))
	p.table("Who approved deviations from "+cmp.Or(report.Spec.Bundle, "policy")+"?", len(status.Approvers),
		"APPROVER", "BUNDLE", "RULE", "DECISIONS")
	for _, row := range status.Approvers {
		p.filledRow(1, row.User, row.Bundle, row.Rule, strconv.FormatInt(row.Decisions, 10))
	}
	p.table("Which exceptions were followed by negative outcomes?", len(status.Exceptions),
		"RULE", "DECISIONS", "NEGATIVE, OF THOSE WITH A LATER OUTCOME")
	for _, row := range status.Exceptions {
		p.row(1, row.Rule, strconv.FormatInt(row.Decisions, 10), outOf(row.Negative))
	}
	if len(status.Exceptions) > 0 {
		p.row(1, "(no exception)", "", outOf(status.Baseline))
	}
	p.table("Which workflows are heavy with exceptions?", len(status.Workflows), "INTENT", "DECISION KEY", "WITH AN EXCEPTION")
	for _, row := range status.Workflows {
		p.filledRow(1, row.Intent, row.DecisionKey, outOf(row.Exceptions))
	}
	p.section("Quality")
	for _, metric := range status.Metrics {
		value := "not measured"
		if metric.Value != nil {
			value = outOf(*metric.Value)
		}
		p.row(1, metric.Name, value, metric.Meaning)
	}
}
