package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
)

func precedentsCommand(c *cluster) *cobra.Command {
	const most = 20
	var limit int
	cmd := &cobra.Command{
		Use:   "precedents DECISION",
		Short: "Show how cases like a decision were decided before",
		Long: `Rank the earlier decisions of the same intent by how much they are like this one,
and say why each matches, who approved it and what came of it. The name of an
approval or operation leads to its decision.`,
		Example: `  kubectl writ precedents apr-5c1f0e7b9a3d24c86e10`,
		Args:    oneName(decisionsResource),
	}
	cmd.Flags().IntVar(&limit, "limit", 5, "how many to show")
	return c.bind(cmd, func(ctx context.Context, args []string) error {
		if limit < 1 || limit > most {
			return fmt.Errorf("--limit must be from 1 to %d", most)
		}
		var found ledgerv1.Precedents
		if err := c.getOfDecision(ctx, objectName(args[0]), "precedents", &found); err != nil {
			return err
		}
		found.Precedents = found.Precedents[:min(limit, len(found.Precedents))]
		return c.print(found, func(p *page) {
			p.line("Decision %s in %s: %s", found.Name, found.Namespace, count(len(found.Precedents), "precedent"))
			for _, precedent := range found.Precedents {
				p.precedent(precedent)
			}
		})
	})
}

func (p *page) precedent(precedent ledgerv1.Precedent) {
	var matches, gates, later []string
	for _, match := range precedent.Matches {
		matches = append(matches, fmt.Sprintf("%s +%d", detailed(match.On, strings.Join(match.Shared, ", ")), match.Points))
	}
	for _, gate := range precedent.Gates {
		gates = append(gates, fmt.Sprintf("%s: %d for, %d against", gate.Gate, gate.Approved, gate.Denied))
	}
	for _, outcome := range precedent.LaterOutcomes {
		later = append(later, detailed(outcome.Target, outcome.Assessment))
	}
	ended := []string{precedent.Verdict, precedent.Code, precedent.DecisionOutcome, precedent.Outcome}
	p.section(fmt.Sprintf("%s, score %d", precedent.Decision, precedent.Score))
	p.field("Call", summary(precedent.Call))
	p.field("Decided", p.when(precedent.DecidedAt)+" under "+precedent.Pack)
	p.field("Outcome", strings.Join(slices.DeleteFunc(ended, func(word string) bool { return word == "" }), ", "))
	p.field("Alike in", strings.Join(matches, ", "))
	p.field("Gates", strings.Join(gates, "; "))
	p.field("Approvers", strings.Join(precedent.Approvers, ", "))
	p.field("Exceptions", strings.Join(precedent.Exceptions, ", "))
	p.field("Later", strings.Join(later, ", "))
}
