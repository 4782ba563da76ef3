package apiserver

import (
	"cmp"
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/warning"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/manager/checkpoint"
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
	runs    *runs.Service
	guard   *checkpoint.Guard
	cluster client.Reader
}

// List warns while the ledger is behind, since calls are then held with no stop, and stops may be missing.
func (s stopStore) List(ctx context.Context, options *internalversion.ListOptions) (runtime.Object, error) {
	if s.guard.Hold() != nil {
		warning.AddWarning(ctx, "", "the ledger has lost records, so every call is held and this list may be wrong ("+checkpoint.CodeBehind+")")
	}
	return s.store.List(ctx, options)
}

// Create makes a stop. A dry run only says what the target stands for.
func (s stopStore) Create(ctx context.Context, posted runtime.Object, validate rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	do := s.stop
	if len(options.DryRun) > 0 {
		do = s.preview
	}
	return verb[stop]{s.subresource(s.empty), do}.Create(ctx, "", posted, validate, &metav1.CreateOptions{})
}

func (s stopStore) preview(ctx context.Context, tenant tenant, _ string, body stop) (runtime.Object, error) {
	halt, err := s.resolve(ctx, tenant, body.Spec)
	if err != nil {
		return nil, err
	}
	preview := convertStop(ledger.Stop{Stop: model.Stop{Key: model.StopKey(halt.Scope, halt.Name), By: halt.By, Reason: halt.Reason}})
	preview.Namespace = tenant.namespace
	return preview, nil
}

// resolve returns what is asked for, with the target's id in place of any other name for it.
func (s stopStore) resolve(ctx context.Context, tenant tenant, asked ledgerv1.StopSpec) (runs.Halt, error) {
	by, err := username(ctx)
	if err != nil {
		return runs.Halt{}, err
	}
	halt := runs.Halt{Tenant: tenant.uid, Scope: asked.Scope, Name: asked.Target, By: by, Reason: asked.Reason}
	id, caveat, err := s.runs.ResolveStop(ctx, halt, tenant.namespace, s.declared(ctx, tenant.namespace, asked.Scope))
	if halt.Name = id; caveat != "" {
		warning.AddWarning(ctx, "", caveat)
	}
	return halt, err
}

// declared returns what a namespace's resources name in a scope. A stop must work while they cannot be read,
// so errors are dropped: the ledger knows all that has served.
func (s stopStore) declared(ctx context.Context, namespace, scope string) runs.StopTargets {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	var capabilities v1alpha1.CapabilityList
	var releases v1alpha1.ReleaseList
	switch scope {
	case model.StopCapability:
		_ = s.cluster.List(ctx, &capabilities, client.InNamespace(namespace))
	case model.StopRelease, model.StopServiceAccount:
		_ = s.cluster.List(ctx, &releases, client.InNamespace(namespace))
	}
	targets := runs.StopTargets{}
	for _, capability := range capabilities.Items {
		targets.Add(capability.Spec.ID, capability.Name)
	}
	for _, release := range releases.Items {
		if scope == model.StopRelease {
			targets.Add(release.Name)
		} else {
			targets.AddServiceAccounts(namespace, release.Spec.ServiceAccounts)
		}
	}
	return targets
}

func (s stopStore) stop(ctx context.Context, tenant tenant, _ string, body stop) (runtime.Object, error) {
	halt, err := s.resolve(ctx, tenant, body.Spec)
	if err != nil {
		return nil, err
	}
	stopped, err := s.runs.Stop(ctx, halt)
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
