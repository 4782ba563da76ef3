package manager

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/manager/tenants"
)

const retentionPeriod = time.Minute

// expirePayloads ends memories whose time is up, and applies each namespace's retention, also once it is deleted.
func (p *process) expirePayloads(ctx context.Context) error {
	var namespaces corev1.NamespaceList
	if err := errors.Join(p.services.Checkpoint.Hold(), p.kube.List(ctx, &namespaces)); err != nil {
		return err
	}
	failures := p.services.Erasure.ExpireMemories(ctx)
	retentions, err := p.services.Tenants.Retentions(ctx)
	if err != nil {
		return errors.Join(failures, err)
	}
	for _, namespace := range namespaces.Items {
		uid := string(namespace.UID)
		// One that cannot be read is 0, and erases nothing.
		period, err := v1alpha1.PayloadRetention(namespace.Annotations)
		if err != nil {
			events := p.manager.GetEventRecorder("writ-manager")
			events.Eventf(&namespace, nil, corev1.EventTypeWarning, v1alpha1.ReasonInvalid, "Expire", "%v", err)
		}
		if live := (tenants.Retention{Name: namespace.Name, Period: period}); period != retentions[uid].Period {
			retentions[uid], err = live, errors.Join(err, p.services.Tenants.SetRetention(ctx, uid, live))
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("namespace %s: %w", namespace.Name, err))
		}
	}
	for uid, retention := range retentions {
		if err := p.expire(ctx, uid, retention); err != nil {
			failures = errors.Join(failures, fmt.Errorf("namespace %s: %w", retention.Name, err))
		}
	}
	return failures
}

func (p *process) expire(ctx context.Context, uid string, retention tenants.Retention) error {
	if retention.Period == 0 {
		return nil
	}
	tenant, err := p.services.Tenants.Tenant(ctx, uid, retention.Name)
	if err != nil {
		return err
	}
	erased, err := p.services.Erasure.Expire(ctx, tenant, retention.Period)
	if erased > 0 {
		ctrl.Log.Info("Erased payloads for their age", "namespace", retention.Name, "payloads", erased)
	}
	return err
}
