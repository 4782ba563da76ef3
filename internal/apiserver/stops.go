package apiserver

import (
	"cmp"
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/runs"
)

type stop = *ledgerv1.Stop

var stopKind = kind[ledger.Stop, stop]{
	resource: "stops", empty: &ledgerv1.Stop{}, emptyList: &ledgerv1.StopList{},
	query:   (*ledger.Ledger).ListStops,
	convert: func(s ledger.Stop, _ time.Time) (stop, error) { return convertStop(s), nil },
	version: func(s ledger.Stop, _ time.Time) string { return ledger.StopsVersion(s.Stop) },
	columns: []column[stop]{
		{"Scope", "What kind of thing is stopped.", always, func(s stop) string { return s.Spec.Scope }},
		{"Target", "Which one.", always, func(s stop) string { return s.Spec.Target }},
		{"By", "Who stopped it.", always, func(s stop) string { return s.Status.By }},
		{"Reason", "Why.", always, func(s stop) string { return s.Spec.Reason }},
	},
}

func convertStop(s ledger.Stop) stop {
	scope, target := s.Covers()
	return &ledgerv1.Stop{
		ObjectMeta: metav1.ObjectMeta{Name: s.Name(), CreationTimestamp: metav1.NewTime(s.At)},
		Spec:       ledgerv1.StopSpec{Scope: scope, Target: target, Reason: s.Reason},
		Status:     ledgerv1.StopStatus{By: s.By},
	}
}

// stopStore adds create to get and list.
type stopStore struct {
	*store[ledger.Stop, stop]
	runs *runs.Service
}

func (s stopStore) Create(ctx context.Context, posted runtime.Object, validate rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	return verb[stop]{s.subresource(s.empty), s.stop}.Create(ctx, "", posted, validate, options)
}

func (s stopStore) stop(ctx context.Context, tenant tenant, _ string, body stop) (runtime.Object, error) {
	by, err := username(ctx)
	if err != nil {
		return nil, err
	}
	stopped, err := s.runs.Stop(ctx, runs.Halt{Tenant: tenant.uid, Scope: body.Spec.Scope, Name: body.Spec.Target, By: by, Reason: body.Spec.Reason})
	if err != nil {
		return nil, err
	}
	created := convertStop(stopped.Stop)
	created.Namespace = tenant.namespace
	for _, unsettled := range stopped.Unsettled {
		created.Status.Unsettled = append(created.Status.Unsettled, *operationAt(unsettled, stopped.At))
	}
	return created, nil
}

func (h handlers) resume(ctx context.Context, tenant tenant, name string, body *ledgerv1.Resumption) (runtime.Object, error) {
	by, err := username(ctx)
	if err != nil {
		return nil, err
	}
	var lifted ledger.Stop
	// A repeat finds the stop gone, so it is answered before the name is looked up.
	err = h.stops.ledger.Once(ctx, tenant.uid, &lifted, func() error {
		stopped, err := h.stops.get(ctx, tenant, name)
		if apierrors.IsNotFound(err) {
			return cmp.Or(ledger.CheckVersion(ctx, "What is stopped", ledger.VersionAbsent), err)
		}
		if err == nil {
			lifted, err = h.runs.Resume(ctx, runs.Halt{Tenant: tenant.uid, Scope: stopped.Spec.Scope, Name: stopped.Spec.Target, By: by, Reason: body.Reason})
		}
		return err
	})
	converted := convertStop(lifted)
	converted.Namespace = tenant.namespace
	return converted, err
}
