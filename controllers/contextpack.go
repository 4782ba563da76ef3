package controllers

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/manager/catalog"
)

func (c *Controllers) observePack(ctx context.Context, tenant string, object *v1alpha1.ContextPack) (report, error) {
	found := ready(v1alpha1.ReasonPublished, "It is complete, and its cases pass.")
	if c.statusIsCurrent(ctx, tenant, object) {
		found.problems = object.Status.Problems
		return found, nil
	}
	object.Status.Publication = v1alpha1.Publication{}
	p, faults := pack.Load(object.Spec)
	if found.addFaults(v1alpha1.ReasonInvalid, faults.Under("spec")); p == nil {
		return found, nil
	}
	if digest, err := c.Catalog.Published(ctx, tenant, record.DocumentPack, p.Version); err != nil {
		return found, err
	} else if digest == "" {
		if found.addFaults(v1alpha1.ReasonInvalid, p.Lint(ctx).Under("spec")); len(found.problems) > 0 {
			return found, nil
		}
	}
	if published, err := found.addPublication(&object.Status.Publication, p.Version, c.Catalog.PublishPack(ctx, tenant, p)); !published {
		return found, err
	}
	if found.addFaults(v1alpha1.ReasonIncomplete, p.Gaps.Under("spec")); len(p.Gaps) == 0 && !p.HasPolicy() {
		// The cases of CEL rules need real tools, so the Release that pins the pack runs them.
		found.addFailedCases(ctx, pack.Standalone(p), func(i int) string { return fmt.Sprintf("spec.cases[%d]", i) })
	}
	return found, nil
}

// statusIsCurrent reports whether the ledger still has the pack that the status describes. Packs are immutable, so then
// it need not be loaded again. A failed case is always run again, because Rego may only have timed out.
func (c *Controllers) statusIsCurrent(ctx context.Context, tenant string, object *v1alpha1.ContextPack) bool {
	version, err := object.Status.Ref.Parse()
	ready := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionReady)
	if err != nil || object.Status.ObservedGeneration != object.Generation || ready == nil ||
		(ready.Reason != v1alpha1.ReasonPublished && ready.Reason != v1alpha1.ReasonIncomplete) {
		return false
	}
	digest, err := c.Catalog.Published(ctx, tenant, record.DocumentPack, version)
	return err == nil && digest == object.Status.Digest
}

// addPublication records the result of publishing a version, and reports whether it is published.
func (r *report) addPublication(status *v1alpha1.Publication, version spec.Version, err error) (bool, error) {
	if errors.Is(err, catalog.ErrVersionTaken) {
		r.add(v1alpha1.ReasonVersionTaken, "spec", "%v; raise the version", err)
		return false, nil
	}
	if err == nil {
		*status = v1alpha1.Publication{Ref: spec.Ref(version.String()), Digest: version.Digest}
	}
	return err == nil, err
}
