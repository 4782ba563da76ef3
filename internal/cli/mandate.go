package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/core/model"
)

var mandatesResource = ledgerv1.GroupVersion.WithResource("mandates")

func mandateCommand(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "mandate",
		Short:   "Grant, pause, resume or revoke the standing mandate of a CronJob",
		Example: `  kubectl get mandates.ledger.writ.dev -n shop`,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(grantCommand(c),
		steerCommand(c, "pause", "Hold every call under a mandate until its owner resumes it"),
		steerCommand(c, "resume", "Let a paused mandate of yours act again"),
		steerCommand(c, "revoke", "End a mandate for good, wakes in progress included"))
	return cmd
}

func grantCommand(c *cluster) *cobra.Command {
	var mandate ledgerv1.Mandate
	cmd := &cobra.Command{
		Use:     "grant CRONJOB --release NAME --capability ID --calls N --lifetime DURATION",
		Short:   "Let a CronJob's pods act as you, within bounds",
		Example: `  kubectl writ mandate grant nightly-returns -n shop --release refunds --capability orders.lookup,returns.check --calls 40 --lifetime 720h`,
		Args:    cobra.ExactArgs(1),
	}
	asked := &mandate.Spec
	cmd.Flags().StringVar(&asked.Release, "release", "", "the Release that the pods join (required)")
	cmd.Flags().StringSliceVar(&asked.Capabilities, "capability", nil, "what a wake may call; may be repeated (required)")
	cmd.Flags().Int64Var(&asked.CallsPerWake, "calls", 0, "how many calls each wake may send (required)")
	cmd.Flags().StringVar(&asked.Lifetime, "lifetime", "", "how long the mandate lasts, such as 720h (required)")
	cmd.Flags().Int64Var(&asked.MaxWakes, "wakes", 0, "how many wakes there may be (default any number)")
	cmd.Flags().StringToStringVar(&asked.Subjects, "subject", nil, "the only subject of its type that a wake may touch, as `TYPE=ID`")
	cmd.Flags().StringVar(&asked.Reason, "reason", "", "why, for the record")
	for _, name := range []string{"release", "capability", "calls", "lifetime"} {
		_ = cmd.MarkFlagRequired(name) // It fails only for a flag that does not exist.
	}
	return c.bind(cmd, func(ctx context.Context, args []string) error {
		mandate.SetGroupVersionKind(ledgerv1.GroupVersion.WithKind("Mandate"))
		asked.CronJob = objectName(args[0])
		if err := c.post(ctx, target{GroupVersionResource: mandatesResource}, mandate, &mandate); err != nil {
			return err
		}
		return c.print(mandate, func(p *page) { p.mandate(mandate) })
	})
}

func steerCommand(c *cluster, verb, short string) *cobra.Command {
	var command ledgerv1.MandateCommand
	cmd := &cobra.Command{Use: verb + " MANDATE", Short: short, Args: oneName(mandatesResource)}
	cmd.Flags().StringVar(&command.Reason, "reason", "", "why, for the record")
	return c.bind(cmd, func(ctx context.Context, args []string) error {
		command.SetGroupVersionKind(ledgerv1.GroupVersion.WithKind("MandateCommand"))
		var mandate ledgerv1.Mandate
		if err := c.post(ctx, target{mandatesResource, objectName(args[0]), verb}, command, &mandate); err != nil {
			return err
		}
		return c.print(mandate, func(p *page) { p.mandate(mandate) })
	})
}

func (p *page) mandate(m ledgerv1.Mandate) {
	p.line("Mandate %s in %s is %s", m.Name, m.Namespace, m.Status.State)
	p.field("Acts as", m.Status.Owner)
	p.field("Woken by", "the CronJob "+m.Spec.CronJob+", in the Release "+m.Spec.Release)
	p.field("May call", strings.Join(m.Spec.Capabilities, ", "))
	p.field("Only about", model.Subjects(m.Spec.Subjects).String())
	budget := count(int(m.Spec.CallsPerWake), "call") + " a wake"
	if m.Spec.MaxWakes > 0 {
		budget += fmt.Sprintf(", for %s", count(int(m.Spec.MaxWakes), "wake"))
	}
	p.field("Budget", budget+"; "+count(int(m.Status.Wakes), "wake")+" so far")
	p.field("Expires", p.when(m.Status.ExpiresAt))
}
