package apiserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/manager/checkpoint"
	"github.com/writ-dev/writ/internal/runs"
)

// recoveries are in no namespace, so that whoever gets a namespace's name cannot also take its old records.
type recoveries struct {
	guard   *checkpoint.Guard
	eraser  checkpoint.Eraser
	tenants tenants
}

func (recoveries) New() runtime.Object     { return &ledgerv1.Recovery{} }
func (recoveries) GetSingularName() string { return "recovery" }
func (recoveries) NamespaceScoped() bool   { return false }
func (recoveries) Destroy()                {}

func (r recoveries) Create(ctx context.Context, posted runtime.Object, _ rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	by, err := username(ctx)
	if err != nil {
		return nil, err
	}
	recovery, dry := posted.(*ledgerv1.Recovery), len(options.DryRun) > 0
	var found checkpoint.Recovery
	switch asked := recovery.Spec; {
	case asked.Adopt != "" && asked.Fresh != "":
		return nil, apierrors.NewBadRequest("spec.adopt and spec.fresh exclude each other")
	case dry && (asked.Adopt != "" || asked.Fresh != ""):
		return nil, apierrors.NewBadRequest("spec.adopt and spec.fresh have no dry run; nothing was recorded")
	case asked.Predecessor != "" && asked.Adopt == "":
		return nil, apierrors.NewBadRequest("spec.predecessor needs spec.adopt")
	case dry:
		found, err = r.guard.Inspect(ctx)
	case strings.TrimSpace(asked.Reason) == "" || len(asked.Reason) > runs.MaxReasonBytes:
		return nil, apierrors.NewBadRequest(fmt.Sprintf("spec.reason is required, of at most %d bytes; say what happened, for the record", runs.MaxReasonBytes))
	case asked.Adopt != "" || asked.Fresh != "":
		found, err = r.adopt(ctx, asked, by)
	default:
		found, err = r.guard.Recover(ctx, r.eraser, by, asked.Reason)
	}
	recovery.Status = ledgerv1.RecoveryStatus{
		Gap: found.Gap, CheckpointTime: metav1.NewTime(found.Time), Runs: found.Runs, Approvals: found.Approvals, Stops: found.Stops,
		Erasures: found.Erasures, EraseAgain: found.EraseAgain,
	}
	return recovery, asStatus(err, ledgerv1.GroupVersion.WithResource("recoveries").GroupResource(), "")
}

func (r recoveries) adopt(ctx context.Context, asked ledgerv1.RecoverySpec, by string) (done checkpoint.Recovery, err error) {
	tenant, err := r.tenants.named(ctx, cmp.Or(asked.Adopt, asked.Fresh))
	if err != nil {
		return done, err
	}
	adoption := checkpoint.Adoption{Tenant: tenant.uid, Namespace: tenant.namespace, Predecessor: asked.Predecessor, By: by, Reason: asked.Reason}
	if asked.Fresh != "" {
		err = r.guard.StartFresh(ctx, adoption)
	} else {
		done.Runs, done.Approvals, err = r.guard.Adopt(ctx, adoption)
	}
	if errors.Is(err, checkpoint.ErrAdoption) {
		return done, apierrors.NewBadRequest(err.Error())
	}
	return done, err
}
