package apiserver

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/manager/audit"
)

var trailsResource = ledgerv1.GroupVersion.WithResource("trails").GroupResource()

// trails serves each namespace's one Trail.
type trails struct {
	exporter audit.Exporter
	tenants  tenants
}

func newTrails(options Options) trails {
	return trails{audit.Exporter{Ledger: options.Ledger, Guard: options.Guard}, newTenants(options)}
}

type trailResource struct{ view }

func (trailResource) GetSingularName() string { return "trail" }
func (trailResource) NamespaceScoped() bool   { return true }

func (t trails) resource() rest.Storage {
	return trailResource{view{subresource{trailsResource, &ledgerv1.Trail{}, t.tenants}, t.get}}
}

func (t trails) get(ctx context.Context, tenant tenant, name string) (runtime.Object, error) {
	if name != tenant.namespace {
		return nil, apierrors.NewNotFound(trailsResource, name)
	}
	keys, err := t.exporter.Ledger.PublicKeys(ctx)
	return &ledgerv1.Trail{
		ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: name}, Ledger: t.exporter.Ledger.ID(), PublicKeys: string(audit.EncodeKeys(keys)),
	}, err
}

func (t trails) pages(detail audit.Detail) rest.Storage {
	return verb[*ledgerv1.TrailRequest]{
		subresource{trailsResource, &ledgerv1.TrailRequest{}, t.tenants},
		func(ctx context.Context, tenant tenant, name string, body *ledgerv1.TrailRequest) (runtime.Object, error) {
			filter := audit.Filter{Since: body.Since.UTC(), Until: body.Until.UTC(), Run: body.Run, Trace: body.Trace}
			switch {
			case name != tenant.namespace:
				return nil, apierrors.NewNotFound(trailsResource, name)
			case body.Continue != nil && filter != audit.Filter{}:
				return nil, apierrors.NewBadRequest("continue goes with no other field, since it holds those of the first request")
			case body.Continue == nil:
				if err := t.tenants.warnOfPredecessors(ctx, tenant); err != nil {
					return nil, err
				}
			}
			return t.page(ctx, audit.Request{Tenant: tenant.uid, Namespace: name, Detail: detail, Filter: filter, Continue: body.Continue})
		},
	}
}

func (t trails) page(ctx context.Context, request audit.Request) (runtime.Object, error) {
	page, err := t.exporter.Page(ctx, request)
	meta := metav1.ObjectMeta{Namespace: request.Namespace, Name: request.Namespace}
	if tampered, ok := errors.AsType[*record.TamperError](err); ok {
		return &ledgerv1.TrailPage{ObjectMeta: meta, Problem: tampered.Error()}, nil
	}
	if errors.Is(err, audit.ErrBadToken) {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	return &ledgerv1.TrailPage{
		ObjectMeta: meta, Data: page.Lines, Continue: page.Continue, Recovered: metav1.NewTime(page.Recovered),
		Runs: page.Counts.Runs, Entries: page.Counts.Entries, Records: page.Counts.Records, Erased: page.Counts.Erased,
	}, err
}
