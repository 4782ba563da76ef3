package apiserver

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/runs"
)

type erasures struct {
	runs    *runs.Service
	tenants tenants
}

func (erasures) New() runtime.Object     { return &ledgerv1.Erasure{} }
func (erasures) GetSingularName() string { return "erasure" }
func (erasures) NamespaceScoped() bool   { return true }
func (erasures) Destroy()                {}

func (e erasures) Create(ctx context.Context, posted runtime.Object, _ rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	by, err := username(ctx)
	if err != nil {
		return nil, err
	}
	tenant, err := e.tenants.of(ctx)
	if err != nil {
		return nil, err
	}
	if err := e.tenants.warnOfPredecessors(ctx, tenant); err != nil {
		return nil, err
	}
	erasure := posted.(*ledgerv1.Erasure)
	if ctx, err = withCommand(ctx, erasure); err != nil {
		return nil, err
	}
	receipt, entry, err := e.runs.Erase(ctx, tenant.uid, ledger.Receipt{Subject: erasure.Spec.Subject, By: by, Reason: erasure.Spec.Reason}, len(options.DryRun) > 0)
	erasure.Name, erasure.Status = receipt.Receipt, ledgerv1.ErasureStatus{
		By: receipt.By, Users: receipt.Users, Repeated: receipt.Repeated, Runs: receipt.Runs, Decisions: receipt.Decisions, Payloads: receipt.Payloads,
		Memories: receipt.Memories, Pending: receipt.Pending, More: receipt.More,
	}
	if erasure.ResourceVersion = receipt.Version; err == nil && entry != nil {
		erasure.Spec.Reason = receipt.Reason
		erasure.CreationTimestamp = metav1.NewTime(entry.Time)
		erasure.Status.Entry.Raw, err = json.Marshal(entry)
	}
	return erasure, asStatus(err, ledgerv1.GroupVersion.WithResource("erasures").GroupResource(), "")
}
