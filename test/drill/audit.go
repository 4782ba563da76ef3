package main

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/test/harness"
)

// auditResult compares the provider's books with the ledger.
type auditResult struct {
	effects, approved, queried int
	// These must be 0.
	duplicates, unrecorded, unpaid, unapproved, overspends, unresolved int
}

func (f auditResult) String() string {
	return fmt.Sprintf(`effects                %d (%d approved by finance)
outcomes found out     %d
duplicates             %d
unrecorded effects     %d
recorded, but not paid %d
approvals misused      %d
overspends             %d
unresolved operations  %d
`, f.effects, f.approved, f.queried, f.duplicates, f.unrecorded, f.unpaid, f.unapproved, f.overspends, f.unresolved)
}

func (f auditResult) err() error {
	if f.duplicates+f.unrecorded+f.unpaid+f.unapproved+f.overspends+f.unresolved > 0 {
		return fmt.Errorf("the books and the ledger do not agree as they must:\n%s", f)
	}
	return nil
}

// list reads a whole list of the ledger API.
func list[T runtime.Object](ctx context.Context, s *scenario, page client.ObjectList) (items []T, err error) {
	empty := page.DeepCopyObject()
	for token, more := "", true; more && err == nil; token, more = page.GetContinue(), page.GetContinue() != "" {
		page = empty.DeepCopyObject().(client.ObjectList)
		err = errors.Join(
			s.rig.Client.List(ctx, page, client.InNamespace(s.Namespace), client.Limit(500), client.Continue(token)),
			meta.EachListItem(page, func(item runtime.Object) error { items = append(items, item.(T)); return nil }))
	}
	return items, err
}

// reconcile waits for the gateways' own status queries to settle every write, and then audits. No person helps.
func (s *scenario) reconcile(ctx context.Context) (found auditResult, err error) {
	// Whatever is left when the wait runs out is counted as unresolved.
	_ = harness.Eventually(ctx, "every outcome", func(context.Context) error {
		paid := len(s.payments())
		if found, err = s.audit(ctx); err == nil && (found.unresolved > 0 || found.effects != paid) {
			return errors.New("some are not known")
		}
		return err
	})
	return found, err
}

func (s *scenario) audit(ctx context.Context) (auditResult, error) {
	operations, err := list[*ledgerv1.Operation](ctx, s, &ledgerv1.OperationList{})
	if err != nil {
		return auditResult{}, err
	}
	approvals, err := list[*ledgerv1.Approval](ctx, s, &ledgerv1.ApprovalList{})
	return compare(s.payments(), operations, approvals), err
}

func compare(books []payment, operations []*ledgerv1.Operation, approvals []*ledgerv1.Approval) auditResult {
	f := auditResult{effects: len(books)}
	confirmed, redeemers := map[string]int64{}, map[string]bool{}
	for _, operation := range operations {
		if outcome := spec.Outcome(operation.Status.Outcome); outcome == spec.Confirmed {
			confirmed[operation.Name] = operation.Spec.Amount.MinorUnits
		} else if outcome != spec.NotApplied {
			f.unresolved++
		}
		f.queried += count(operation.Status.Method == "status_query")
	}
	for _, approval := range approvals {
		redeemers[approval.Status.RedeemedBy] = len(approval.Status.Approvers()) > 0
	}
	keys, refunds, totals := map[string]int{}, map[string]int{}, map[string]int64{}
	for _, paid := range books {
		keys[paid.Key]++
		refunds[paid.Order]++
		totals[paid.Order] += paid.AmountINR
		f.duplicates += count(keys[paid.Key] > 1)
		f.overspends += count(refunds[paid.Order] > refundsPerOrder || totals[paid.Order] > orderTotal)
		f.unrecorded += count(confirmed[paid.operation] != 100*paid.AmountINR)
		f.approved += count(redeemers[paid.operation])
		f.unapproved += count(paid.AmountINR > approvalThreshold && !redeemers[paid.operation])
		// A record, and an approval, each account for one payment.
		delete(confirmed, paid.operation)
		delete(redeemers, paid.operation)
	}
	f.unpaid = len(confirmed)
	return f
}

func count(happened bool) int {
	if happened {
		return 1
	}
	return 0
}
