package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/client"
)

func eraseCommand(c *cluster) *cobra.Command {
	var request ledgerv1.Erasure
	var yes bool
	cmd := &cobra.Command{
		Use:   "erase TYPE:ID --reason TEXT",
		Short: "Remove the payloads about a subject, a user or a run, for good",
		Long: `Remove the arguments, results and messages of the calls about a subject, and the
subject from the context graph. TYPE is one that a pack binds, or "user" with an id,
email or username, or "run". The runs that held them are closed. Signed records
stay, with their ids: chains still verify, and no write can be made twice.

The exit status is 1 if nothing matches, or if anything is left. If all was erased
before, the receipt of that erasure is printed.`,
		Example: `  kubectl writ erase customer:cus_100 -n shop --reason "Request 4471" -o json > receipt.json
  kubectl writ erase user:asha@example.com -n shop --reason "Request 4472"`,
		Args: cobra.ExactArgs(1),
	}
	cmd.Flags().StringVar(&request.Spec.Reason, "reason", "", "why, for the record, which is never erased (required)")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	requireFlags(cmd, "reason")
	return c.bind(cmd, func(ctx context.Context, args []string) error {
		request.Spec.Subject = args[0]
		done, err := c.erase(ctx, request, yes)
		if err != nil {
			return err
		}
		if done.Status.Repeated {
			c.notice("%s was erased already, and nothing has been recorded about it since.", args[0])
		}
		complete := !done.Status.More && len(done.Status.Pending) == 0
		if err := c.print(done, func(p *page) { p.receipt(done) }); err != nil || complete {
			return err
		}
		return fmt.Errorf("not all of %s is erased; run this again once any unknown outcome is resolved", args[0])
	})
}

// erase shows what matches and asks, unless yes is set, and returns the receipt.
func (c *cluster) erase(ctx context.Context, request ledgerv1.Erasure, yes bool) (done ledgerv1.Erasure, err error) {
	if !yes {
		found, err := client.Erasures.DryRun(ctx, c.api, request)
		if err != nil || found.Status.Repeated {
			return found, err
		}
		c.notice("%s is named by %s in %s.", request.Spec.Subject,
			count(found.Status.Decisions, "decision"), count(found.Status.Runs, "run"))
		if users := found.Status.Users; len(users) > 0 {
			c.notice("It matches %s: %s.", count(len(users), "user"), strings.Join(users, ", "))
		}
		if memories := len(found.Status.Memories); memories > 0 {
			c.notice("Its memories hold %s.", count(memories, "value"))
		}
		if err := c.confirm("Erase their payloads? This cannot be undone."); err != nil {
			return done, err
		}
		request.IfResourceVersion = found.ResourceVersion
	}
	return client.Erasures.Create(ctx, c.api, request)
}

func (p *page) receipt(erasure ledgerv1.Erasure) {
	status := erasure.Status
	p.field("Receipt", erasure.Name)
	p.field("Subject", erasure.Spec.Subject)
	p.field("Users", strings.Join(status.Users, ", "))
	p.field("By", status.By+", "+p.when(erasure.CreationTimestamp))
	p.field("Erased", fmt.Sprintf("%s of %s in %s",
		count(status.Payloads, "payload"), count(status.Decisions, "decision"), count(status.Runs, "run")))
	p.field("Memories", strings.Join(status.Memories, ", "))
	for _, run := range status.Pending {
		p.field("Pending", run+", in which a call is in flight or unknown")
	}
	p.field("Kept", "signed records, with ids and amounts, and idempotency keys")
	p.field("Out of reach", "backups, exports, and whatever the agent and the tools hold")
}
