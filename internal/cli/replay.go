package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
)

func replayCommand(c *cluster) *cobra.Command {
	return c.bind(&cobra.Command{
		Use:   "replay DECISION",
		Short: "Verify a decision's signed record, and decide its call again",
		Long: `Verify the signed chain of a decision's run, decide the call again from what was
recorded, and compare the two records. No tool is called. The result is equal,
mismatch, tamper_detected or incomplete, and only equal exits with 0.

-o json and -o yaml include the ContextOS ReplayPacket. As with explain, the name
of an approval or operation leads to its decision.`,
		Example: `  kubectl writ replay dec-0b7d4e2a91c35f68d2a7`,
		Args:    oneName(decisionsResource),
	}, func(ctx context.Context, args []string) error {
		var replay ledgerv1.Replay
		if err := c.getOfDecision(ctx, objectName(args[0]), "replay", &replay); err != nil {
			return err
		}
		if err := c.print(replay, func(p *page) { p.replay(replay) }); err != nil {
			return err
		}
		if replay.Result != ledgerv1.ReplayEqual {
			return errReported
		}
		return nil
	})
}

func (p *page) replay(replay ledgerv1.Replay) {
	p.line("Decision %s in %s: %s", replay.Name, replay.Namespace, replay.Result)
	switch replay.Result {
	case ledgerv1.ReplayEqual:
		p.row(1, "Deciding the call again gives the signed record, byte for byte. No tool was called.")
	case ledgerv1.ReplayMismatch:
		p.row(1, "The record is genuine, but deciding the call again gives another.")
	case ledgerv1.ReplayTamperDetected:
		p.row(1, "What is stored is not what was signed. Keep a copy of the ledger, and find out who could write to it.")
	case ledgerv1.ReplayIncomplete:
		p.row(1, "The record is genuine, but something that the call was decided from is gone.")
	}
	p.field("Problem", replay.Problem)
	p.field("Verified", count(int(replay.VerifiedEntries), "signed link")+" of the run's chain")
	for _, difference := range replay.Differences {
		p.section(cmp.Or(difference.Path, "The whole record"))
		p.field("Recorded", difference.Recorded)
		p.field("Replayed", difference.Replayed)
	}
}
