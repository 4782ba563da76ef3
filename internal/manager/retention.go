package manager

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/writ-dev/writ/api/v1alpha1"
)

const retentionPeriod = time.Minute

// expirePayloads ends memories whose time is up, and applies each namespace's retention. One that cannot be read erases nothing.
func (p *process) expirePayloads(ctx context.Context) (failures error) {
	var namespaces corev1.NamespaceList
	if err := errors.Join(p.guard.Hold(), p.kube.List(ctx, &namespaces)); err != nil {
		return err
	}
	failures = p.ledger.ExpireMemories(ctx)
	for _, namespace := range namespaces.Items {
		if err := p.expire(ctx, &namespace); err != nil {
			failures = errors.Join(failures, fmt.Errorf("namespace %s: %w", namespace.Name, err))
		}
	}
	return failures
}

func (p *process) expire(ctx context.Context, namespace *corev1.Namespace) error {
	retention, err := v1alpha1.PayloadRetention(namespace.Annotations)
	if err != nil {
		p.manager.GetEventRecorder("writ-manager").Eventf(namespace, nil, corev1.EventTypeWarning, v1alpha1.ReasonInvalid, "Expire", "%v", err)
	}
	if retention == 0 {
		return err
	}
	tenant, err := p.ledger.Tenant(ctx, string(namespace.UID), namespace.Name)
	if err != nil {
		return err
	}
	erased, err := p.ledger.Expire(ctx, tenant, retention)
	if erased.Payloads > 0 {
		ctrl.Log.Info("Erased payloads for their age", "namespace", namespace.Name, "payloads", erased.Payloads)
	}
	return err
}
