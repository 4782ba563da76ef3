package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/client"
)

func linkCommand(c *cluster) *cobra.Command {
	var link ledgerv1.Link
	cmd := &cobra.Command{
		Use:   "link DECISION (outcome NAME | exception RULE | precedent DECISION)",
		Short: "Add a later outcome, an exception or a precedent to a decision",
		Long: `Append a signed entry, under your name, to the chain of a decision's run. The
decision is not edited, and a link cannot be taken back; to correct an outcome,
link the same name again. The name is kept for ever, and the note can be erased.`,
		Example: `  kubectl writ link dec-0b7d4e2a91c35f68d2a7 outcome chargeback --assessment negative
  kubectl writ link dec-0b7d4e2a91c35f68d2a7 exception R_RETURN_WINDOW --note "The courier lost the parcel"`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 3 || objectName(args[0]) == "" {
				return errors.New("usage: kubectl writ " + cmd.Use)
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&link.Spec.Assessment, "assessment", "", "of an outcome: positive, neutral or negative")
	cmd.Flags().StringVar(&link.Spec.Note, "note", "", "why, in your own words; an exception needs it")
	return bindPrint(c, cmd, func(ctx context.Context, args []string) (ledgerv1.Link, error) {
		link.Spec.Type, link.Spec.Target = args[1], args[2]
		if link.Spec.Type == "precedent" {
			link.Spec.Target = objectName(args[2])
		}
		return client.Link.Post(ctx, c.api, objectName(args[0]), link)
	}, func(p *page, added ledgerv1.Link) {
		p.line("Decision %s now has the %s, by %s.", added.Name, linkSummary(added.Spec), added.Spec.By)
	})
}

func linkSummary(link ledgerv1.LinkSpec) string {
	return detailed(link.Type+" "+link.Target, link.Assessment)
}

func notesCommand(c *cluster) *cobra.Command {
	return bindPrint(c, &cobra.Command{
		Use:     "notes DECISION",
		Short:   "Read a decision's links, with the notes that came with them",
		Example: `  kubectl writ notes dec-0b7d4e2a91c35f68d2a7`,
		Args:    oneName(client.Decisions),
	}, func(ctx context.Context, args []string) (ledgerv1.Notes, error) {
		return getOfDecision(ctx, c, client.Notes, objectName(args[0]))
	}, func(p *page, notes ledgerv1.Notes) {
		p.line("Decision %s in %s: %s", notes.Name, notes.Namespace, count(len(notes.Links), "link"))
		for _, link := range notes.Links {
			p.section(linkSummary(link.Spec))
			p.field("By", link.Spec.By)
			p.field("At", p.when(link.CreationTimestamp))
			p.field("Note", link.Spec.Note)
		}
	})
}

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
		Args:    oneName(client.Decisions),
	}
	cmd.Flags().IntVar(&limit, "limit", 5, "how many to show")
	return c.bind(cmd, func(ctx context.Context, args []string) error {
		if limit < 1 || limit > most {
			return fmt.Errorf("--limit must be from 1 to %d", most)
		}
		found, err := getOfDecision(ctx, c, client.Precedents, objectName(args[0]))
		if err != nil {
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

func rebuildGraphCommand(c *cluster) *cobra.Command {
	return bindPrint(c, &cobra.Command{
		Use:   "rebuild-graph",
		Short: "Make the context graph of every namespace again from the signed records",
		Long: `Delete the context graph, and have the manager make it again from the signed
records. No record changes. Until it is done, queries of the graph say to try again.`,
		Args: cobra.NoArgs,
	}, func(ctx context.Context, _ []string) (ledgerv1.GraphRebuild, error) {
		return client.GraphRebuilds.Create(ctx, c.api, ledgerv1.GraphRebuild{})
	}, func(p *page, _ ledgerv1.GraphRebuild) {
		p.line("The manager is making the graph again. Queries work once it has caught up.")
	})
}
