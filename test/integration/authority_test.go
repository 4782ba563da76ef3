package integration

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/api/spec"
	writv1 "github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/examples/refund/shop"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/manager/sessions"
	"github.com/writ-dev/writ/test/harness"
)

// binding returns the part of the example's pack that is about a capability.
func (f fixture) binding(capability string) *spec.Binding {
	for i := range f.Pack.Spec.Bindings {
		if binding := &f.Pack.Spec.Bindings[i]; binding.Capability == capability {
			return binding
		}
	}
	f.t.Fatalf("the example has no binding for %s", capability)
	return nil
}

func (f fixture) awaitExecution(request, words string) {
	f.t.Helper()
	must(f.t, harness.Eventually(f.t.Context(), "the execution of "+request, func(ctx context.Context) error {
		var approval ledgerv1.Approval
		if err := f.Admin.JSON(ctx, &approval, "get", "approvals", request); err != nil || strings.Contains(approval.Status.Execution, words) {
			return err
		}
		return fmt.Errorf("its execution is %q", approval.Status.Execution)
	}))
}

func TestAnApprovalIsExecutedAfterItsPodWasReplacedUnlessTheOrderChanged(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	refund := harness.RefundCall("ord_chair", 4200)
	f.binding(refund.Capability).OnApproval = spec.OnApprovalExecute
	desk := shop.Order{ID: "ord_desk", Customer: shop.Customer, Item: "Desk", TotalINR: 9000}
	f.Shop.Put(desk)
	run := f.start().newRun("ord_chair", "ord_desk")
	unchanged, changed := f.ask(run, refund), f.ask(run, harness.RefundCall("ord_desk", 4200))

	must(t, f.Gateway.Stop())
	f.kubectl(f.Admin, "delete", "pod", f.Pod.Name)
	desk.TotalINR = 8000
	f.Shop.Put(desk)
	f.approve(unchanged)
	f.approve(changed)
	var err error
	f.Gateway, err = cluster.RunPod(t.Context(), f.Pod)
	must(t, err)

	f.awaitExecution(unchanged, "is confirmed")
	f.awaitExecution(changed, "evidence had changed")
	f.replay(f.call(f.newRun(), refund, spec.Repeat).Metadata.Decision)
	f.wantPaid("ord_chair", 4200)
	f.wantPaid("ord_desk")
}

func TestAReleaseThatExecutesCannotExchangeTokens(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	refund := harness.RefundCall("", 0).Capability
	f.binding(refund).OnApproval = spec.OnApprovalExecute
	connection := &f.Capabilities[refund].Spec.Connection
	connection.Credential.OAuth = &spec.OAuth{TokenURL: connection.URL + "/token", ClientID: "writ", Grant: spec.TokenExchange}
	must(t, f.tryApply(f.Objects...))
	wantText(t, fmt.Sprint(f.awaitReason(writv1.ReasonCredentialUnavailable).Status.Problems), "onApproval: Execute")
}

func TestPeopleResolveEscalationsReviewResultsAndErase(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	refund := harness.RefundCall("ord_flagged", 500)
	f.Pack.Spec.EscalationGate, f.binding(refund.Capability).ReviewGate = f.Gate.Name, f.Gate.Name
	// The example's cases expect to be shown results.
	f.Pack.Spec.Cases = nil
	run := f.start().newRun("ord_flagged")

	escalation := f.call(run, refund, spec.Escalate).Metadata.Approvals[0]
	wantText(t, f.kubectl(f.FinanceLead, "get", "approvals"), "escalated payments.refund")
	wantText(t, f.kubectl(f.FinanceLead, "writ", "approve", escalation, "--yes"), "lifts this one escalation", "HIGH_RISK_SCORE")
	paid := f.call(run, refund, spec.Withhold)
	f.wantPaid("ord_flagged", 500)
	wantText(t, f.kubectl(f.FinanceLead, "writ", "approve", paid.Metadata.Approvals[1], "--yes"), "Held result", "approves no action")
	if released := f.call(run, refund, spec.Repeat); string(paid.Output) != "{}" || !strings.Contains(string(released.Output), "ord_flagged") {
		t.Errorf("the agent got %s, and after the review %s", paid.Output, released.Output)
	}

	_, err := f.FinanceLead.Kubectl(t.Context(), "writ", "erase", "customer:"+shop.Customer, "--reason", "asked", "--yes")
	wantError(t, err, "erasures")
	wantText(t, f.kubectl(f.Admin, "writ", "erase", "customer:"+shop.Customer, "--reason", "asked", "--yes"), "erasure-", "in 1 run")
	_, err = f.Admin.Kubectl(t.Context(), "writ", "explain", paid.Metadata.Decision)
	wantError(t, err, model.CodePayloadErased)
	f.kubectl(f.Admin, "writ", "verify")
	f.call(f.newRun(), refund, spec.Repeat)
}

// wake starts a pod of a new Job of a CronJob, as their controllers would.
func (f fixture) wake(cronJob *batchv1.CronJob, name string) harness.Agent {
	f.t.Helper()
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, Name: name}, Spec: cronJob.Spec.JobTemplate.Spec}
	job.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(cronJob, batchv1.SchemeGroupVersion.WithKind("CronJob"))}
	must(f.t, cluster.Client.Create(f.t.Context(), job))
	pod := f.Pod.DeepCopy()
	pod.Name, pod.OwnerReferences = name, []metav1.OwnerReference{*metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))}
	gateway, err := cluster.RunPod(f.t.Context(), pod)
	must(f.t, err)
	f.t.Cleanup(func() { must(f.t, gateway.Stop()) })
	return harness.Agent{Gateway: gateway}
}

func TestACronJobActsOnlyUnderItsMandate(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.Pack.Spec.Runs.Mandates = &spec.Mandates{Capabilities: []string{harness.Lookup}, Role: "nightly"}
	f.Pack.Spec.Document = []byte(strings.Replace(string(f.Pack.Spec.Document), `"rules":[`,
		`"rules":[{"rule_id":"NIGHTLY","applies_to":{"intent":"support.refund"},"if":{"==":[{"var":"user.role"},"nightly"]},"then":{"allow":true},"rationale":"A mandate covers it."},`, 1))
	f.start()
	cronJob := &batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, Name: "nightly"}, Spec: batchv1.CronJobSpec{Schedule: "@daily"}}
	cronJob.Spec.JobTemplate.Spec.Template.Spec = *f.Pod.Spec.DeepCopy()
	cronJob.Spec.JobTemplate.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	must(t, cluster.Client.Create(t.Context(), cronJob))
	first := f.wake(cronJob, "nightly-1")
	_, err := first.Open(t.Context(), harness.OpenRequest{})
	wantRefusal(t, err, http.StatusForbidden, sessions.CodeMandateRequired, "kubectl writ mandate grant nightly")

	var mandate ledgerv1.Mandate
	must(t, f.Admin.JSON(t.Context(), &mandate, "writ", "mandate", "grant", "nightly", "--release", f.Release.Name,
		"--capability", harness.Lookup, "--subject", "customer="+shop.Customer, "--calls", "5", "--lifetime", "24h"))
	run, err := first.Open(t.Context(), harness.OpenRequest{})
	must(t, err)
	f.replay(f.call(run, lookup("ord_chair"), spec.Allow).Metadata.Decision)

	wantText(t, f.kubectl(f.Admin, "writ", "mandate", "revoke", mandate.Name), "is revoked", "1 wake so far")
	run, err = f.wake(cronJob, "nightly-2").Open(t.Context(), harness.OpenRequest{})
	must(t, err)
	if got := f.call(run, lookup("ord_chair"), spec.Refuse).Metadata; got.Code != authorize.CodeRevoked {
		t.Errorf("the next wake got %+v", got)
	}
	wantText(t, f.kubectl(f.Admin, "get", "mandates"), "revoked", "nightly")
	f.kubectl(f.Admin, "writ", "verify")
}
