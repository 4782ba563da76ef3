package controllers

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/core/pack"
)

func (c *Controllers) observeCapability(ctx context.Context, tenant string, object *v1alpha1.Capability) (report, error) {
	found, connection := ready(v1alpha1.ReasonPublished, "Releases can pin it."), object.Spec.Connection
	object.Status.Publication = v1alpha1.Publication{}
	capability, faults := pack.LoadCapability(pack.AsWritten(object.Spec.Definition, object.Annotations))
	found.addFaults(v1alpha1.ReasonInvalid, append(faults, pack.CheckConnection(connection)...).Under("spec"))
	if len(found.problems) > 0 {
		return found, nil
	}
	var all v1alpha1.CapabilityList
	if err := c.Cluster.Client.List(ctx, &all, client.InNamespace(object.Namespace)); err != nil {
		return found, err
	}
	// A version has one connection, so if two objects disagree, the older one wins.
	for _, other := range all.Items {
		if other.Status.Digest == capability.Version.Digest && !equality.Semantic.DeepEqual(other.Spec.Connection, connection) &&
			cmp.Or(other.CreationTimestamp.Compare(object.CreationTimestamp.Time), cmp.Compare(other.Name, object.Name)) < 0 {
			found.add(v1alpha1.ReasonDuplicate, "spec.connection",
				"Capability %s is %s too, with another connection, which holds; delete one", other.Name, capability.Version)
			return found, nil
		}
	}
	err := c.Catalog.PublishCapability(ctx, tenant, capability, connection)
	published, err := found.addPublication(&object.Status.Publication, capability.Version, err)
	if published && connection.HasCredential() {
		if _, err := c.Cluster.Credential(ctx, object.Namespace, connection); err != nil {
			found.add(v1alpha1.ReasonCredentialUnavailable, "spec.connection.credential", "%v", err)
		}
	}
	if !published || object.Spec.MCP == nil {
		return found, err
	}
	endpoint, err := c.Catalog.Endpoint(ctx, tenant, capability.Version)
	if endpoint.Observed.Drift != "" {
		found.add(v1alpha1.ReasonDrifted, "spec.mcp", "calls to the %s %q are refused: %s. Restore it on the server, "+
			"or review the change and pin a new version (kubectl writ import mcp)",
			object.Spec.MCP.Kind(), object.Spec.MCP.Target(), endpoint.Observed.Drift)
	}
	return found, err
}
