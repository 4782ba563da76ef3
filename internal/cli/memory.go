package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
)

var memoriesResource = ledgerv1.GroupVersion.WithResource("memories")

func memoryCommand(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "memory",
		Short: "Show, correct or delete what agents remember",
		Long:  "Show, correct or delete what agents remember. List it with: kubectl get memories.ledger.writ.dev",
		// Without these, a mistyped verb would print the help and succeed.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(showMemoryCommand(c), correctMemoryCommand(c), deleteMemoryCommand(c))
	return cmd
}

func showMemoryCommand(c *cluster) *cobra.Command {
	return c.bindFull(&cobra.Command{
		Use:   "show MEMORY",
		Short: "Show a memory's value, its evidence and what contradicts it",
		Args:  oneName(memoriesResource),
	}, func(ctx context.Context, args []string) error {
		var m ledgerv1.MemoryValue
		if err := c.get(ctx, target{memoriesResource, objectName(args[0]), "value"}, &m); err != nil {
			return err
		}
		return c.print(m, func(p *page) {
			p.line("Memory %s in %s is %s", m.Name, m.Namespace, m.Status.State)
			p.field("Release", m.Spec.Release)
			p.field("Class", m.Spec.Class+", in the tier "+m.Spec.Tier)
			p.field("By", m.Spec.By+", "+p.when(m.CreationTimestamp))
			p.field("Run", m.Spec.Run)
			p.field("Review", strings.TrimSpace(m.Status.Approval+" "+m.Status.ReviewReason))
			p.field("Replaces", m.Spec.Replaces)
			p.field("Expires", p.when(m.Status.ExpiresAt))
			p.fact(m.Fact, m.Evidence)
		})
	})
}

func correctMemoryCommand(c *cluster) *cobra.Command {
	var text, raw string
	cmd := &cobra.Command{
		Use:   "correct MEMORY --value TEXT --reason TEXT",
		Short: "Replace a promoted memory's value with the right one",
		Long: `Replace a promoted memory's value. Every other value that its subject has of that
predicate is erased, with the copies in runs, and any review of one is voided.`,
		Example: `  kubectl writ memory correct mem-5f0c1d7e9b3a42c68e1d --value post --reason "Ticket 4471"`,
	}
	cmd.Flags().StringVar(&text, "value", "", "the right value, as text")
	cmd.Flags().StringVar(&raw, "json", "", "the right value, as JSON")
	cmd.MarkFlagsOneRequired("value", "json")
	cmd.MarkFlagsMutuallyExclusive("value", "json")
	return c.bindMemoryChange(cmd, "correct", func() ([]byte, error) {
		if !cmd.Flags().Changed("json") {
			return json.Marshal(text)
		}
		if !json.Valid([]byte(raw)) {
			return nil, errors.New("--json is not JSON; give plain text with --value")
		}
		return []byte(raw), nil
	})
}

func deleteMemoryCommand(c *cluster) *cobra.Command {
	return c.bindMemoryChange(&cobra.Command{
		Use:   "delete MEMORY --reason TEXT",
		Short: "Erase a memory for good",
		Long: `Erase every value that a memory's subject has of its predicate, with the copies in
runs. Open runs go on without it. The exit status is 1 if copies are left.`,
		Example: `  kubectl writ memory delete mem-5f0c1d7e9b3a42c68e1d --reason "Request 4471" -o json > receipt.json`,
	}, "delete", func() ([]byte, error) { return nil, nil })
}

// bindMemoryChange has a command ask, post to a subresource of a memory, and print the receipt.
func (c *cluster) bindMemoryChange(cmd *cobra.Command, verb string, value func() ([]byte, error)) *cobra.Command {
	var change ledgerv1.MemoryChange
	var yes bool
	cmd.Args = oneName(memoriesResource)
	cmd.Flags().StringVar(&change.Reason, "reason", "", "why, for the record, which is never erased (required)")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	_ = cmd.MarkFlagRequired("reason") // It fails only for a flag that does not exist.
	return c.bind(cmd, func(ctx context.Context, args []string) (err error) {
		name := objectName(args[0])
		change.SetGroupVersionKind(ledgerv1.GroupVersion.WithKind("MemoryChange"))
		if change.Value.Raw, err = value(); err == nil && !yes {
			change.IfResourceVersion, err = c.confirmForgetting(ctx, name)
		}
		var receipt ledgerv1.MemoryReceipt
		if err == nil {
			err = c.post(ctx, target{memoriesResource, name, verb}, change, &receipt)
		}
		if err != nil {
			return err
		}
		if err := c.print(receipt, func(p *page) { p.memoryReceipt(receipt) }); err != nil || !receipt.Pending {
			return err
		}
		return errors.New("copies are left in runs that recalled it; no run is given them, and the manager goes on erasing them")
	})
}

// confirmForgetting returns the version of the memory that it asked about.
func (c *cluster) confirmForgetting(ctx context.Context, name string) (string, error) {
	var m ledgerv1.Memory
	if err := c.get(ctx, target{GroupVersionResource: memoriesResource, name: name}, &m); err != nil {
		return "", err
	}
	question := fmt.Sprintf("Erase every value of %s that %s remembers of %s? This cannot be undone.", m.Spec.Predicate, m.Spec.Release, m.Spec.Subject)
	return m.ResourceVersion, c.confirm(question)
}

func (p *page) memoryReceipt(receipt ledgerv1.MemoryReceipt) {
	p.field("Receipt", receipt.Name)
	p.field("Fact", receipt.Predicate+" of "+receipt.Subject)
	p.field("By", receipt.By+", "+p.when(receipt.CreationTimestamp))
	p.field("Erased", count(len(receipt.Erased), "value")+", and what was recalled in "+count(receipt.Copies, "run"))
	p.field("Replacement", receipt.Replacement)
	p.field("Kept", "signed records, with the subject and predicate, and the results that were its evidence")
	p.field("Out of reach", "backups, exports, and whatever agents were told or passed on to tools")
	for _, run := range receipt.Told {
		p.field("Still open", run+", whose agent was told an erased value")
	}
}

// review shows a request of the kind Memory.
func (p *page) review(action ledgerv1.ApprovalAction) {
	request := action.Spec
	p.field("Memory", action.Fact.Memory)
	p.field("Held as", request.Rule)
	p.field("Proposed by", action.Agent+", for "+request.Requester)
	p.field("Gate", request.Gate+", for the role "+request.Role)
	p.field("Expires", p.when(request.ExpiresAt))
	p.field("Votes", tally(action.Status))
	p.votes(action.Status.Votes)
	p.fact(*action.Fact, action.Evidence)
	p.row(0)
}

func (p *page) fact(fact ledgerv1.Fact, evidence []ledgerv1.Evidence) {
	p.section("The " + fact.Predicate + " of " + fact.Subject)
	p.json(1, fact.Value.Raw)
	for _, rival := range fact.Contradicts {
		p.section(fmt.Sprintf("Contradicts %s, which is %s and was proposed %s", rival.Memory, rival.State, p.relative(rival.ProposedAt)))
		p.json(1, rival.Value.Raw)
	}
	p.evidence(evidence)
	for _, ref := range fact.UnverifiedRefs {
		p.row(1, "Cited, but no current evidence about the subject: "+ref)
	}
}
