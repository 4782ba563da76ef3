package webhooks

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/record"
)

const raiseVersion = "a version means one content for ever, so raise %s and apply that under a new name"

func (w *Webhooks) validatePack(ctx context.Context, r *review[v1alpha1.ContextPack]) error {
	const versionField = "document.pack_meta.pack_version"
	p, faults := pack.Load(r.object.Spec)
	if r.faults = faults.Under("spec"); p == nil {
		return nil
	}
	r.warnings = p.Gaps.Under("spec")
	if r.old != nil {
		if digest, _ := pack.Digest(r.old.Spec); digest != p.Version.Digest {
			r.faults.Addf("spec", "is immutable: "+raiseVersion, versionField)
		}
		return nil
	}
	published, err := w.publishedDigest(ctx, r.namespace, record.DocumentPack, p.Version)
	if err != nil {
		return err
	}
	// A published version only gets warnings, so that its object can be applied again.
	if faults := p.Lint(ctx).Under("spec"); published == p.Version.Digest {
		r.warnings = append(r.warnings, faults...)
	} else {
		r.faults = append(r.faults, faults...)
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
	r.checkVersion(versionField, p.Version, published, unpublished)
	return nil
}

func (w *Webhooks) validateCapability(ctx context.Context, r *review[v1alpha1.Capability]) error {
	connection := r.object.Spec.Connection
	capability, faults := pack.LoadCapability(pack.AsWritten(r.object.Spec.Definition, r.object.Annotations))
	if r.faults = append(faults, pack.CheckConnection(connection)...).Under("spec"); len(r.faults) > 0 {
		return nil
	}
	if r.old != nil {
		if digest, _ := pack.CapabilityDigest(r.old.Spec.Definition); digest != capability.Version.Digest {
			r.faults.Addf("spec", "is immutable, apart from connection: "+raiseVersion, "version")
		} else if !capability.HasSchemasOf(pack.AsWritten(r.old.Spec.Definition, r.old.Annotations)) {
			r.warnings.Addf("spec", "has other nulls in its schemas than before, which will not take effect: "+raiseVersion, "version")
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
	published, err := w.publishedDigest(ctx, r.namespace, record.DocumentCapability, capability.Version)
	r.checkVersion("version", capability.Version, published, unpublished)
	return err
}

// publishedDigest returns the digest that the ledger has for a version, or "".
func (w *Webhooks) publishedDigest(ctx context.Context, namespace string, kind record.DocumentKind, v spec.Version) (string, error) {
	tenant, err := w.Cluster.Tenant(ctx, namespace)
	if err != nil {
		return "", err
	}
	return w.Catalog.Published(ctx, tenant, kind, v)
}

// checkVersion refuses a version that has other content in the ledger (digest), or in an object that is not published yet.
func (r *review[T]) checkVersion(field string, version spec.Version, digest string, unpublished []spec.Version) {
	for _, other := range unpublished {
		if digest == "" && other.String() == version.String() {
			digest = other.Digest
		}
	}
	if digest != "" && digest != version.Digest {
		r.faults.Addf("spec."+field, "%s was published in this namespace with other content; a version means one content for ever, "+
			"even after its object is deleted, so raise it", version)
	}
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
