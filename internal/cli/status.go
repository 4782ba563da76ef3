package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/api/v1alpha1"
)

// shownRows is how many stops, unknown writes or pending approvals text lists under a Release.
const shownRows = 10

// statusReport is what status prints with -o.
type statusReport struct {
	Releases []v1alpha1.Release `json:"releases"`
	// Each of these lists is null if it could not be read.
	PendingApprovals []ledgerv1.Approval  `json:"pendingApprovals"`
	UnknownWrites    []ledgerv1.Operation `json:"unknownWrites"`
	Stops            []ledgerv1.Stop      `json:"stops"`
	// LedgerBehind says that every call is held, because the ledger has lost records.
	LedgerBehind bool `json:"ledgerBehind,omitempty"`
}

func statusCommand(c *cluster) *cobra.Command {
	var wait bool
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "status [RELEASE]",
		Short: "Show each Release: what serves, what holds its calls, and what waits for a person",
		Example: `  kubectl writ status -n shop
  kubectl writ status refunds -o json
  kubectl writ status refunds --wait --timeout 10m && kubectl writ promote refunds`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			return oneName(releasesResource)(cmd, args)
		},
	}
	cmd.Flags().BoolVar(&wait, "wait", false, "wait until the Release is Ready and any candidate has passed; fail as soon as that needs an edit")
	cmd.Flags().DurationVar(&timeout, "timeout", 5*time.Minute, "the longest to wait")
	return c.bind(cmd, func(ctx context.Context, args []string) error {
		switch {
		case !wait && cmd.Flags().Changed("timeout"):
			return errors.New("--timeout needs --wait")
		case !wait:
			return c.status(ctx, args)
		case len(args) == 0:
			return errors.New("--wait needs the name of a Release")
		}
		outcome := c.await(ctx, objectName(args[0]), timeout)
		if err := c.status(ctx, args); err != nil {
			return err
		}
		return outcome
	})
}

// await returns nil once a Release is Ready and its candidate has passed.
func (c *cluster) await(ctx context.Context, name string, timeout time.Duration) error {
	for deadline := c.now().Add(timeout); ; {
		var release v1alpha1.Release
		if err := c.get(ctx, target{releasesResource, name, ""}, &release); err != nil {
			return err
		}
		if settled, err := awaited(release); settled {
			return err
		}
		if !c.now().Before(deadline) {
			return fmt.Errorf("the Release %s is still waiting after %s; its status says for what", name, timeout)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(500 * time.Millisecond):
		}
	}
}

func awaited(release v1alpha1.Release) (settled bool, err error) {
	conditions := release.Status.Conditions
	stalled := meta.FindStatusCondition(conditions, v1alpha1.ConditionStalled)
	candidate := meta.FindStatusCondition(conditions, v1alpha1.ConditionCandidatePassed)
	switch {
	case release.Status.ObservedGeneration != release.Generation:
		return false, nil
	case stalled != nil:
		return true, errors.New(stalled.Message)
	case candidate != nil && candidate.Status == metav1.ConditionFalse:
		return true, errors.New(candidate.Message)
	}
	return meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionReady) && (candidate == nil || candidate.Status == metav1.ConditionTrue), nil
}

func (c *cluster) status(ctx context.Context, args []string) (err error) {
	var report statusReport
	selector := labels.Set{}
	if len(args) == 0 {
		report.Releases, err = listAll[v1alpha1.Release](ctx, c, releasesResource, "")
	} else {
		name := objectName(args[0])
		report.Releases, selector[ledgerv1.LabelRelease] = make([]v1alpha1.Release, 1), name
		err = c.get(ctx, target{releasesResource, name, ""}, &report.Releases[0])
	}
	if err != nil {
		return err
	}
	if len(report.Releases) == 0 {
		c.notice("There are no Releases in %s. Look elsewhere with: kubectl get %s --all-namespaces", c.namespace, releasesResource.GroupResource())
	}

	// The Releases are worth seeing even when the ledger cannot be read.
	forbidden, unread := c.readLedger(ctx, &report, selector)
	if err := c.print(report, func(p *page) { c.describeStatus(p, report) }); err != nil {
		return err
	}
	if len(forbidden) > 0 {
		c.notice("This leaves out what you may not list in %s: %s.", c.namespace, strings.Join(forbidden, ", "))
	}
	if unread != nil {
		return fmt.Errorf("this status may be out of date, and may lack stops, unknown writes and pending approvals: %w", unread)
	}
	return nil
}

// readLedger adds the ledger's part to a report, and returns the resources that the caller may not list.
func (c *cluster) readLedger(ctx context.Context, report *statusReport, selector labels.Set) (forbidden []string, err error) {
	in := func(state string) string {
		return labels.Merge(selector, labels.Set{ledgerv1.LabelState: state}).String()
	}
	failed := func(resource schema.GroupVersionResource) bool {
		if apierrors.IsForbidden(err) {
			forbidden, err = append(forbidden, resource.GroupResource().String()), nil
		}
		return err != nil
	}
	if err = c.readHolds(ctx, report); failed(stopsResource) {
		return forbidden, err
	}
	if report.UnknownWrites, err = listAll[ledgerv1.Operation](ctx, c, operationsResource, in(string(spec.Unknown))); failed(operationsResource) {
		return forbidden, err
	}
	if report.PendingApprovals, err = listAll[ledgerv1.Approval](ctx, c, approvalsResource, in(ledgerv1.ApprovalPending)); failed(approvalsResource) {
		return forbidden, err
	}
	return forbidden, nil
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
		p.release(release, report.caveat(release))
		c.describeHolds(p, release, report)
		c.describeUnknown(p, release.Name, report.UnknownWrites)
		if report.PendingApprovals != nil {
			c.describePending(p, pending[release.Name])
		}
	}
}

func (p *page) release(release v1alpha1.Release, caveat string) {
	p.line("Release %s in %s", release.Name, release.Namespace)
	if serving := release.Status.Serving; serving == nil {
		p.field("Serving", "nothing, so its agents can make no calls")
	} else {
		p.field("Serving", string(serving.Pack)+", since "+p.when(serving.Since)+caveat)
		p.field("Capabilities", shortRefs(serving.Capabilities...))
		p.field("Pin", serving.Digest)
	}
	if admission := release.Status.Admission; admission != nil {
		p.admission(*admission)
	}
	p.field("Active", string(release.Spec.Active.Pack))
	if target := release.Status.RollbackTarget; target != nil && target.Ready {
		p.field("Rolls back to", string(target.Pack))
	} else if target != nil {
		p.field("Rolls back to", string(target.Pack)+", which is not ready: "+target.Message)
	}
	p.field("Agents", strings.Join(release.Spec.ServiceAccounts, ", "))
	p.field("Containment", string(release.Spec.Containment.Effective()))
	if candidate := release.Status.Candidate; candidate != nil {
		p.row(1, "Gates of "+string(candidate.Pack)+", judged since "+p.when(candidate.Since)+":")
		for _, gate := range release.Status.Gates {
			p.row(2, gate.Name, gate.Verdict, gate.Message)
		}
	}
	p.row(1, "Conditions:")
	if release.Status.ObservedGeneration != release.Generation {
		p.row(2, "The manager has not looked at the latest change yet.")
	}
	said := map[string]bool{}
	for _, condition := range release.Status.Conditions {
		message := condition.Message
		if said[message] {
			message = ""
		}
		said[message] = true
		p.row(2, condition.Type+"="+string(condition.Status), condition.Reason, message)
	}
	// The conditions give the foremost one.
	if problems := release.Status.Problems; len(problems) > 1 {
		p.row(1, "Problems:")
		for _, problem := range problems {
			p.row(2, problem.Path+": "+problem.Message)
		}
	}
}

func (p *page) admission(admission v1alpha1.Admission) {
	p.field("Profiles", strings.Join(admission.Profiles, ", "))
	p.field("Features", strings.Join(admission.Features, ", "))
	for _, unmet := range admission.Unmet {
		p.field("Refusing calls", unmet)
	}
}

func (c *cluster) describePending(p *page, pending []ledgerv1.Approval) {
	if len(pending) == 0 {
		p.row(1, "No approvals are pending.")
		return
	}
	p.row(1, count(len(pending), "pending approval")+":")
	for _, approval := range pending[:min(len(pending), shownRows)] {
		p.row(2, approval.Name, asked(approval.Spec), "votes "+tally(approval.Status), "expires "+p.relative(approval.Spec.ExpiresAt))
	}
	if len(pending) > shownRows {
		selector := ledgerv1.LabelState + "=" + ledgerv1.ApprovalPending
		p.row(2, "List them all with: "+c.command("get", approvalsResource.GroupResource().String(), "-l", selector))
	}
	p.row(2, "Review the oldest with: "+c.command("writ", "approve", pending[0].Name))
}

// shortRefs writes references without their digests.
func shortRefs(refs ...spec.Ref) string {
	short := make([]string, len(refs))
	for i, ref := range refs {
		short[i], _, _ = strings.Cut(string(ref), "@sha256:")
	}
	return strings.Join(short, ", ")
}
