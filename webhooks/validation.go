package webhooks

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/ledger"
)

const bumpIt = "a version means one content for ever, so raise %s and apply that under a new name"

func (w *Webhooks) validatePack(ctx context.Context, r *review[v1alpha1.ContextPack]) error {
	const versionField = "document.pack_meta.pack_version"
	p, faults := pack.Load(r.object.Spec)
	if r.faults = faults.Under("spec"); p == nil {
		return nil
	}
	r.warnings = p.Gaps.Under("spec")
	if r.old != nil {
		if digest, _ := pack.Digest(r.old.Spec); digest != p.Version.Digest {
			r.faults.Addf("spec", "is immutable: "+bumpIt, versionField)
		}
		return nil
	}
	if err := w.lintNewVersion(ctx, r, p); err != nil {
		return err
	}
	var all v1alpha1.ContextPackList
	if err := w.Cluster.Client.List(ctx, &all, client.InNamespace(r.namespace)); err != nil {
		return err
	}
	var unpublished []spec.Version
	for _, other := range all.Items {
		if other.Status.ObservedGeneration != other.Generation {
			if loaded, _ := pack.Load(other.Spec); loaded != nil {
				unpublished = append(unpublished, loaded.Version)
			}
		}
	}
	return w.checkVersion(ctx, r.namespace, ledger.KindPack, p.Version, unpublished, versionField, &r.faults)
}

// lintNewVersion only warns of a version that is published, so that its object can be applied again.
func (w *Webhooks) lintNewVersion(ctx context.Context, r *review[v1alpha1.ContextPack], p *pack.Pack) error {
	faults := p.Lint(ctx).Under("spec")
	if len(faults) == 0 {
		return nil
	}
	tenant, err := w.Cluster.Tenant(ctx, r.namespace)
	if err != nil {
		return err
	}
	digest, err := w.Ledger.Published(ctx, tenant, ledger.KindPack, p.Version)
	if digest == p.Version.Digest {
		r.warnings = append(r.warnings, faults...)
	} else {
		r.faults = append(r.faults, faults...)
	}
	return err
}

func (w *Webhooks) validateCapability(ctx context.Context, r *review[v1alpha1.Capability]) error {
	connection := r.object.Spec.Connection
	capability, faults := pack.LoadCapability(r.object.Spec.Definition)
	if r.faults = append(faults, pack.CheckConnection(connection)...).Under("spec"); len(r.faults) > 0 {
		return nil
	}
	if r.old != nil {
		if digest, _ := pack.CapabilityDigest(r.old.Spec.Definition); digest != capability.Version.Digest {
			r.faults.Addf("spec", "is immutable, apart from connection: "+bumpIt, "version")
		}
		return nil
	}
	var all v1alpha1.CapabilityList
	if err := w.Cluster.Client.List(ctx, &all, client.InNamespace(r.namespace)); err != nil {
		return err
	}
	var unpublished []spec.Version
	for _, other := range all.Items {
		if other.Status.ObservedGeneration != other.Generation {
			digest, _ := pack.CapabilityDigest(other.Spec.Definition)
			unpublished = append(unpublished, spec.Version{ID: other.Spec.ID, Version: other.Spec.Version, Digest: digest})
		}
	}
	return w.checkVersion(ctx, r.namespace, ledger.KindCapability, capability.Version, unpublished, "version", &r.faults)
}

// checkVersion refuses a version that the ledger, or an object that has yet to reach it, has with other content.
func (w *Webhooks) checkVersion(ctx context.Context, namespace string, kind ledger.Kind, version spec.Version,
	unpublished []spec.Version, field string, faults *contract.Faults,
) error {
	tenant, err := w.Cluster.Tenant(ctx, namespace)
	if err != nil {
		return err
	}
	digest, err := w.Ledger.Published(ctx, tenant, kind, version)
	for _, other := range unpublished {
		if digest == "" && other.String() == version.String() {
			digest = other.Digest
		}
	}
	if digest != "" && digest != version.Digest {
		faults.Addf("spec."+field, "%s was published in this namespace with other content; a version means one content for ever, "+
			"even after its object is deleted, so raise it", version)
	}
	return err
}

func (w *Webhooks) validateGate(_ context.Context, r *review[v1alpha1.ApprovalGate]) error {
	r.faults = pack.CheckGate(r.object.Spec).Under("spec")
	for i, recipient := range r.object.Spec.Notify {
		if recipient.Webhook != nil && len(r.faults) == 0 {
			if err := w.NotifyOrigins.Check(recipient.Webhook.URL); err != nil {
				r.warnings.Addf(fmt.Sprintf("spec.notify[%d].webhook.url", i), "%v", err)
			}
		}
	}
	return nil
}
