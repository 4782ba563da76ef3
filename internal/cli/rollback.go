package cli

import (
	"context"

	"github.com/spf13/cobra"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
)

func rollbackCommand(c *cluster) *cobra.Command {
	var command ledgerv1.PinCommand
	cmd := &cobra.Command{
		Use:   "rollback RELEASE [--to PIN]",
		Short: "Withdraw the pin that was promoted last, so that the one before it serves at once",
		Long: `Withdraw the pin that was promoted last. When this returns, its runs can cause no
further effect, its pending approvals are void, and new runs get the pin before it.
Running it twice changes nothing more.

The Release's spec is left alone, so self-heal has nothing to undo. The Release
reads Degraded until Git agrees. Effects that have happened are not undone.`,
		Example: `  kubectl writ rollback refunds --reason "Pays refunds that need approval"
  kubectl writ rollback refunds --to 1.0.0`,
		Args: oneName(releasesResource),
	}
	cmd.Flags().StringVar(&command.Pin, "to", "", "go back to this pin: a version, id@version or digest from history")
	cmd.Flags().StringVar(&command.Reason, "reason", "", "why, for the record and the Release's status")
	return c.bind(cmd, func(ctx context.Context, args []string) error {
		command.To = cmd.Flags().Changed("to")
		history, err := c.amend(ctx, objectName(args[0]), "rollback", command)
		if err != nil {
			return err
		}
		return c.print(history, func(p *page) {
			for _, event := range history.Events {
				p.line("%s is withdrawn, and its pending approvals are void.", pinName(event.Pin))
			}
			if len(history.Events) == 0 {
				p.line("That was done already, so nothing has changed. Go further back with --to.")
			}
			p.line("%s serves in %s. Make spec.active name it, with git revert if Git manages it.", pinName(history.Serving), history.Name)
		})
	})
}

func reinstateCommand(c *cluster) *cobra.Command {
	var command ledgerv1.PinCommand
	cmd := &cobra.Command{
		Use:     "reinstate RELEASE PIN",
		Short:   "Let a withdrawn pin serve again",
		Long:    "Lift the withdrawal of a pin. It serves at once if spec.active still names it.",
		Example: `  kubectl writ reinstate refunds 1.1.0 --reason "The fault was in the shop"`,
		Args:    cobra.ExactArgs(2),
	}
	cmd.Flags().StringVar(&command.Reason, "reason", "", "why, for the record")
	return c.bind(cmd, func(ctx context.Context, args []string) error {
		command.Pin = args[1]
		history, err := c.amend(ctx, objectName(args[0]), "reinstate", command)
		if err != nil {
			return err
		}
		return c.print(history, func(p *page) {
			if len(history.Events) == 0 {
				p.line("%s is not withdrawn, so nothing has changed.", command.Pin)
			} else {
				p.line("%s is reinstated.", pinName(history.Events[0].Pin))
			}
			p.line("%s serves in %s.", pinName(history.Serving), history.Name)
		})
	})
}

func (c *cluster) amend(ctx context.Context, release, subresource string, command ledgerv1.PinCommand) (history ledgerv1.History, err error) {
	command.SetGroupVersionKind(ledgerv1.GroupVersion.WithKind("PinCommand"))
	err = c.post(ctx, target{historiesResource, release, subresource}, command, &history)
	return history, err
}

func historyCommand(c *cluster) *cobra.Command {
	return c.bind(&cobra.Command{
		Use:   "history RELEASE",
		Short: "List what was proposed, signed off, served and withdrawn in a Release, and by whom",
		Args:  oneName(releasesResource),
	}, func(ctx context.Context, args []string) error {
		var history ledgerv1.History
		if err := c.get(ctx, target{historiesResource, objectName(args[0]), ""}, &history); err != nil {
			return err
		}
		return c.print(history, func(p *page) { p.events(history.Events) })
	})
}
