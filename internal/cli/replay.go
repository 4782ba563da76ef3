package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/audit"
	"github.com/writ-dev/writ/internal/client"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/core/replay"
)

type replayOptions struct {
	files packFlags
	audit.Selection
	all bool
	// under and candidate ask for a what-if.
	under     string
	candidate []string
	recursive bool
}

func replayCommand(c *cluster) *cobra.Command {
	var o replayOptions
	cmd := &cobra.Command{
		Use:   "replay (DECISION | --run RUN | --trace TRACE | --all)",
		Short: "Verify signed records, and decide their calls again",
		Long: `Verify the signed chain of a run, decide its calls again from what was recorded,
and compare the records. No tool is called. The result is equal, mismatch,
tamper_detected or incomplete, and only equal exits with 0. With --pack, all of it
comes from an audit pack, and no cluster is needed.

For one decision, -o json and -o yaml include the ContextOS ReplayPacket. As with
explain, the name of an approval or operation in the cluster leads to its decision.

With --under or -f, the calls are decided under another pack, as a what-if. That
exits with 0 only if none comes out differently.`,
		Example: `  kubectl writ replay dec-0b7d4e2a91c35f68d2a7
  kubectl writ replay --all --pack q3.pack.gz --key writ.pem
  kubectl writ replay --since 2026-07-01 --under shop.refunds@1.1.0`,
		Args: func(cmd *cobra.Command, args []string) error {
			switch many := o.all || o.Filter != (audit.Filter{}); {
			case len(args) == 0 && many:
				return nil
			case many:
				return errors.New("name one decision, or choose runs with flags, but not both")
			}
			return oneName(client.Decisions)(cmd, args)
		},
	}
	addFilterFlags(cmd, &o.Filter)
	cmd.Flags().BoolVar(&o.all, "all", false, "replay every record of the namespace, or of the pack")
	cmd.Flags().StringVar(&o.under, "under", "", "decide under this published pack, as ID@VERSION")
	cmd.Flags().StringArrayVarP(&o.candidate, "filename", "f", nil,
		"decide under the ContextPack and Capabilities in this file or directory")
	addRecursiveFlag(cmd, &o.recursive)
	return c.bindPack(cmd, &o.files, func(ctx context.Context, args []string) error {
		if len(args) == 1 {
			o.Decision = objectName(args[0])
		}
		switch {
		case o.under != "" || len(o.candidate) > 0:
			return c.whatIf(ctx, o)
		case o.Decision == "":
			return c.replayMany(ctx, o)
		}
		return c.replayOne(ctx, o)
	})
}

func (c *cluster) replayOne(ctx context.Context, o replayOptions) (err error) {
	var replay ledgerv1.Replay
	if o.files.pack == "" {
		replay, err = getOfDecision(ctx, c, client.Replay, o.Decision)
	} else {
		replay, err = c.replayPacked(ctx, o)
	}
	if err != nil {
		return err
	}
	return c.printCheck(replay, replay.Result == ledgerv1.ReplayEqual, func(p *page) { p.replay(replay) })
}

// replayPacked does for an audit pack what decisions/replay does for the ledger.
func (c *cluster) replayPacked(ctx context.Context, o replayOptions) (found ledgerv1.Replay, err error) {
	found.Name = o.Decision
	found.SetGroupVersionKind(ledgerv1.GroupVersion.WithKind("Replay"))
	var report replay.Report
	err = c.readAuditPack(o.files, func(reader *audit.Reader) error {
		found.Namespace = reader.Header.Namespace
		for replayed, err := range reader.Replay(ctx, o.Selection) {
			if err != nil {
				return err
			}
			report = replayed.Report
		}
		return nil
	})
	if _, tampered := errors.AsType[*record.TamperError](err); tampered {
		problem := err.Error()
		if report.Status == replay.TamperDetected {
			problem = cmp.Or(report.Problem, problem)
		}
		report = replay.Report{Status: replay.TamperDetected, Problem: problem}
	} else if err != nil {
		return found, err
	} else if report.Status == "" {
		return found, errNotPacked(o)
	}
	found.Result, found.Problem, found.VerifiedEntries = string(report.Status), report.Problem, report.Entries
	for _, difference := range report.Differences {
		found.Differences = append(found.Differences, ledgerv1.Difference(difference))
	}
	if report.Packet != nil {
		found.Packet = rawJSON(report.Packet)
	}
	return found, nil
}

func errNotPacked(o replayOptions) error {
	return fmt.Errorf("%s holds no record of %s; verify --pack shows what it was exported with",
		o.files.pack, cmp.Or(o.Decision, o.Run, o.Trace, "such runs"))
}

func (p *page) replay(replay ledgerv1.Replay) {
	p.line("Decision %s in %s: %s", replay.Name, replay.Namespace, replay.Result)
	switch replay.Result {
	case ledgerv1.ReplayEqual:
		p.row(1, "Deciding the call again gives the signed record, byte for byte. No tool was called.")
	case ledgerv1.ReplayMismatch:
		p.row(1, "The record is genuine, but deciding the call again gives another.")
	case ledgerv1.ReplayTamperDetected:
		p.row(1, tamperAdvice)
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
