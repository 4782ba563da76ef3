package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/client"
)

func memoryCommand(c *cluster) *cobra.Command {
	return withSubcommands(&cobra.Command{
		Use:   "memory",
		Short: "Show, correct or delete what agents remember",
		Long:  "Show, correct or delete what agents remember. List it with: kubectl get memories.ledger.writ.dev",
	}, showMemoryCommand(c), correctMemoryCommand(c), deleteMemoryCommand(c))
}

func showMemoryCommand(c *cluster) *cobra.Command {
	return bindPrint(c, c.addFullFlag(&cobra.Command{
		Use:   "show MEMORY",
		Short: "Show a memory's value, its evidence and what contradicts it",
		Args:  oneName(client.Memories),
	}), func(ctx context.Context, args []string) (ledgerv1.MemoryValue, error) {
		return client.MemoryValue.Get(ctx, c.api, objectName(args[0]))
	}, func(p *page, m ledgerv1.MemoryValue) {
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
	return c.bindMemoryChange(cmd, client.CorrectMemory, func() ([]byte, error) {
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
	}, client.DeleteMemory, func() ([]byte, error) { return nil, nil })
}

// bindMemoryChange makes a command ask for confirmation, post the action, and print the receipt.
func (c *cluster) bindMemoryChange(cmd *cobra.Command, action client.MemoryAction, value func() ([]byte, error)) *cobra.Command {
	var change ledgerv1.MemoryChange
	var yes bool
	cmd.Args = oneName(client.Memories)
	cmd.Flags().StringVar(&change.Reason, "reason", "", "why, for the record, which is never erased (required)")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	requireFlags(cmd, "reason")
	return c.bind(cmd, func(ctx context.Context, args []string) (err error) {
		name := objectName(args[0])
		if change.Value.Raw, err = value(); err != nil {
			return err
		}
		if !yes {
			if change.IfResourceVersion, err = c.confirmMemoryChange(ctx, name); err != nil {
				return err
			}
		}
		receipt, err := action.Post(ctx, c.api, name, change)
		if err != nil {
			return err
		}
		if err := c.print(receipt, func(p *page) { p.memoryReceipt(receipt) }); err != nil || !receipt.Pending {
			return err
		}
		return errors.New("copies are left in runs that recalled it; no run is given them, and the manager goes on erasing them")
	})
}

// confirmMemoryChange returns the resourceVersion that the user confirmed.
func (c *cluster) confirmMemoryChange(ctx context.Context, name string) (string, error) {
	m, err := client.Memories.Get(ctx, c.api, name)
	if err != nil {
		return "", err
	}
	question := fmt.Sprintf("Erase every value of %s that %s remembers of %s? This cannot be undone.",
		m.Spec.Predicate, m.Spec.Release, m.Spec.Subject)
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
