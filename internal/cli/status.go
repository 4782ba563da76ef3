package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/api/v1alpha1"
)

// shownApprovals is how many pending approvals text lists under a Release.
const shownApprovals = 10

// statusReport is what status prints with -o.
type statusReport struct {
	Releases []v1alpha1.Release `json:"releases"`
	// PendingApprovals is null if they could not be read.
	PendingApprovals []ledgerv1.Approval `json:"pendingApprovals"`
}

func statusCommand(c *cluster) *cobra.Command {
	return c.bind(&cobra.Command{
		Use:   "status [RELEASE]",
		Short: "Show each Release: its conditions, what serves, and what waits for approval",
		Example: `  kubectl writ status -n shop
  kubectl writ status refunds -o json`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			return oneName(releasesResource)(cmd, args)
		},
	}, c.status)
}

func (c *cluster) status(ctx context.Context, args []string) (err error) {
	var report statusReport
	pending := labels.Set{ledgerv1.LabelState: ledgerv1.ApprovalPending}
	if len(args) == 0 {
		report.Releases, err = listAll[v1alpha1.Release](ctx, c, releasesResource, "")
	} else {
		name := objectName(args[0])
		report.Releases, pending[ledgerv1.LabelRelease] = make([]v1alpha1.Release, 1), name
		err = c.get(ctx, target{releasesResource, name, ""}, &report.Releases[0])
	}
	if err != nil {
		return err
	}
	if len(report.Releases) == 0 {
		c.notice("There are no Releases in %s. Look elsewhere with: kubectl get %s --all-namespaces", c.namespace, releasesResource.GroupResource())
	}

	// The Releases are worth seeing even when the ledger cannot be read.
	var unread error
	report.PendingApprovals, unread = listAll[ledgerv1.Approval](ctx, c, approvalsResource, pending.String())
	if err := c.print(report, func(p *page) { c.describeStatus(p, report) }); err != nil {
		return err
	}
	if apierrors.IsForbidden(unread) {
		c.notice("Pending approvals are left out, since you may not list %s in %s.", approvalsResource.GroupResource(), c.namespace)
		return nil
	}
	if unread != nil {
		return fmt.Errorf("this status may be out of date, and lacks pending approvals: %w", unread)
	}
	return nil
}

func (c *cluster) describeStatus(p *page, report statusReport) {
	pending := map[string][]ledgerv1.Approval{}
	for _, approval := range report.PendingApprovals {
		pending[approval.Spec.Release] = append(pending[approval.Spec.Release], approval)
	}
	for i, release := range report.Releases {
		if i > 0 {
			p.row(0)
		}
		p.release(release)
		if report.PendingApprovals != nil {
			c.describePending(p, pending[release.Name])
		}
	}
}

func (p *page) release(release v1alpha1.Release) {
	p.line("Release %s in %s", release.Name, release.Namespace)
	if serving := release.Status.Serving; serving == nil {
		p.field("Serving", "nothing, so its agents can make no calls")
	} else {
		p.field("Serving", string(serving.Pack)+", since "+p.when(serving.Since))
		capabilities := make([]string, len(serving.Capabilities))
		for i, ref := range serving.Capabilities {
			capabilities[i] = string(ref)
		}
		p.field("Capabilities", strings.Join(capabilities, ", "))
		p.field("Pin", serving.Digest)
	}
	p.field("Active", string(release.Spec.Active.Pack))
	p.field("Agents", strings.Join(release.Spec.ServiceAccounts, ", "))
	p.field("Containment", string(release.Spec.Containment.Effective()))
	p.row(1, "Conditions:")
	if release.Status.ObservedGeneration != release.Generation {
		p.row(2, "The manager has not looked at the latest change yet.")
	}
	for _, condition := range release.Status.Conditions {
		p.row(2, condition.Type+"="+string(condition.Status), condition.Reason, condition.Message)
	}
	if problems := release.Status.Problems; len(problems) > 0 {
		p.row(1, "Problems:")
		for _, problem := range problems {
			p.row(2, problem.Path+": "+problem.Message)
		}
	}
}

func (c *cluster) describePending(p *page, pending []ledgerv1.Approval) {
	if len(pending) == 0 {
		p.row(1, "No approvals are pending.")
		return
	}
	p.row(1, count(len(pending), "pending approval")+":")
	for _, approval := range pending[:min(len(pending), shownApprovals)] {
		p.row(2, approval.Name, summary(approval.Spec.Call), "votes "+tally(approval.Status), "expires "+p.relative(approval.Spec.ExpiresAt))
	}
	if len(pending) > shownApprovals {
		selector := ledgerv1.LabelState + "=" + ledgerv1.ApprovalPending
		p.row(2, "List them all with: "+c.command("get", approvalsResource.GroupResource().String(), "-l", selector))
	}
	p.row(2, "Review the oldest with: "+c.command("writ", "approve", pending[0].Name))
}
