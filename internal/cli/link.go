package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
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
	return c.bind(cmd, func(ctx context.Context, args []string) error {
		link.SetGroupVersionKind(ledgerv1.GroupVersion.WithKind("Link"))
		if link.Spec.Type, link.Spec.Target = args[1], args[2]; link.Spec.Type == "precedent" {
			link.Spec.Target = objectName(args[2])
		}
		if err := c.post(ctx, target{decisionsResource, objectName(args[0]), "link"}, link, &link); err != nil {
			return err
		}
		return c.print(link, func(p *page) {
			p.line("Decision %s now has the %s, by %s.", link.Name, linkSummary(link.Spec), link.Spec.By)
		})
	})
}

func linkSummary(link ledgerv1.LinkSpec) string {
	return detailed(link.Type+" "+link.Target, link.Assessment)
}

func notesCommand(c *cluster) *cobra.Command {
	return c.bind(&cobra.Command{
		Use:     "notes DECISION",
		Short:   "Read a decision's links, with the notes that came with them",
		Example: `  kubectl writ notes dec-0b7d4e2a91c35f68d2a7`,
		Args:    oneName(decisionsResource),
	}, func(ctx context.Context, args []string) error {
		var notes ledgerv1.Notes
		if err := c.getOfDecision(ctx, objectName(args[0]), "notes", &notes); err != nil {
			return err
		}
		return c.print(notes, func(p *page) {
			p.line("Decision %s in %s: %s", notes.Name, notes.Namespace, count(len(notes.Links), "link"))
			for _, link := range notes.Links {
				p.section(linkSummary(link.Spec))
				p.field("By", link.Spec.By)
				p.field("At", p.when(link.CreationTimestamp))
				p.field("Note", link.Spec.Note)
			}
		})
	})
}
