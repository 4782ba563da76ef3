// Package controllers publishes packs and capabilities to the ledger, carries
// Releases through their gates, and reports on each object in its status.
package controllers

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/manager/cluster"
	"github.com/writ-dev/writ/internal/manager/notify"
	"github.com/writ-dev/writ/internal/manager/releases"
)

// Secrets, the ledger and time send no events, so each object is also looked at this often.
const (
	whileWaiting = 3 * time.Second
	whileSettled = 15 * time.Second
)

// Controllers holds what all four work with.
type Controllers struct {
	Cluster  *cluster.Cluster
	Ledger   *ledger.Ledger
	Releases *releases.Service
	Notifier *notify.Notifier

	events events.EventRecorder
}

// SetUp adds the controllers to a manager.
func (c *Controllers) SetUp(manager ctrl.Manager) error {
	c.events = manager.GetEventRecorder("writ-manager")
	return errors.Join(c.setUpPacks(manager), c.setUpCapabilities(manager), c.setUpGates(manager), c.setUpReleases(manager))
}

// object is any of the four kinds.
type object interface {
	client.Object
	CommonStatus() *v1alpha1.Status
}

// reconciler has observe fill in what is particular to a kind's status, and does the rest.
func reconciler[T object](c *Controllers, observe func(ctx context.Context, tenant string, object T) (report, error)) reconcile.Reconciler {
	return reconcile.AsReconciler(c.Cluster.Client, objectReconciler[T]{c, observe})
}

type objectReconciler[T object] struct {
	*Controllers
	observe func(context.Context, string, T) (report, error)
}

func (r objectReconciler[T]) Reconcile(ctx context.Context, object T) (ctrl.Result, error) {
	before := object.DeepCopyObject().(T)
	var found report
	tenant, err := r.Cluster.Tenant(ctx, object.GetNamespace())
	if err == nil {
		found, err = r.observe(ctx, tenant, object)
	}
	if err != nil {
		found = report{}
		found.add(v1alpha1.ReasonRetrying, "", "%v", err)
	}
	found.apply(object.CommonStatus(), object.GetGeneration())
	if err := errors.Join(err, r.writeStatus(ctx, before, object)); err != nil {
		return ctrl.Result{}, err
	}
	if found.waiting || meta.IsStatusConditionTrue(object.CommonStatus().Conditions, v1alpha1.ConditionReconciling) {
		return ctrl.Result{RequeueAfter: whileWaiting}, nil
	}
	return ctrl.Result{RequeueAfter: whileSettled}, nil
}

// writeStatus writes a status that has changed, with an event if readiness has.
func (c *Controllers) writeStatus(ctx context.Context, before, after object) error {
	if equality.Semantic.DeepEqual(before, after) {
		return nil
	}
	// A status that was worked out from an old copy of the object must not be written over a newer one.
	err := c.Cluster.Client.Status().Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil
	}
	was := meta.FindStatusCondition(before.CommonStatus().Conditions, v1alpha1.ConditionReady)
	is := meta.FindStatusCondition(after.CommonStatus().Conditions, v1alpha1.ConditionReady)
	if err == nil && (was == nil || was.Reason != is.Reason || was.Message != is.Message) {
		kind := corev1.EventTypeNormal
		if meta.IsStatusConditionTrue(after.CommonStatus().Conditions, v1alpha1.ConditionStalled) {
			kind = corev1.EventTypeWarning
		}
		c.events.Eventf(after, nil, kind, is.Reason, "Reconcile", "%s", clip(is.Message))
	}
	return err
}

// allInNamespace has any change of an object reconcile every object of a list's kind beside it.
func (c *Controllers) allInNamespace(empty client.ObjectList) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, changed client.Object) (requests []reconcile.Request) {
		list := empty.DeepCopyObject().(client.ObjectList)
		// The cache does not fail once it has synced, and each object is looked at again anyway.
		_ = c.Cluster.Client.List(ctx, list, client.InNamespace(changed.GetNamespace()))
		_ = meta.EachListItem(list, func(item runtime.Object) error {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(item.(client.Object))})
			return nil
		})
		return requests
	})
}
