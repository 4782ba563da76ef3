package apiserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/warning"

	"github.com/writ-dev/writ/internal/ledger"
)

// deleted finds the records of a namespace that does not exist, by its name or its UID.
// It returns notFound if there are none, or the caller may not see them.
func (t tenants) deleted(ctx context.Context, nameOrUID string, notFound error) (tenant, error) {
	uid, err := t.ledger.TenantOfUID(ctx, nameOrUID)
	found := ledger.Predecessors{{Tenant: uid}}
	if errors.Is(err, ledger.ErrNotFound) {
		found, err = t.ledger.Predecessors(ctx, "", nameOrUID)
	}
	if err != nil {
		return tenant{}, err
	}
	if found = found.PreferUsed(); len(found) == 0 {
		return tenant{}, notFound
	}
	if allowed, err := t.allowedClusterWide(ctx); !allowed {
		return tenant{}, cmp.Or(err, notFound)
	}
	if len(found) > 1 {
		return tenant{}, apierrors.NewBadRequest(fmt.Sprintf(
			"several deleted namespaces were named %s; give the id of one as the namespace: %s", nameOrUID, found))
	}
	return tenant{nameOrUID, found[0].Tenant}, nil
}

// allowedClusterWide reports whether the caller may make this request in every namespace.
// Otherwise anyone who can create a namespace could name it after another's records, and grant themselves access.
func (t tenants) allowedClusterWide(ctx context.Context) (bool, error) {
	user, _ := request.UserFrom(ctx)
	info, known := request.RequestInfoFrom(ctx)
	if user == nil || !known {
		return false, nil
	}
	decision, _, err := t.authorizer.Authorize(ctx, authorizer.AttributesRecord{
		User: user, ResourceRequest: true, Verb: info.Verb, APIGroup: info.APIGroup, APIVersion: info.APIVersion,
		Resource: info.Resource, Subresource: info.Subresource, Name: info.Name,
	})
	return decision == authorizer.DecisionAllow, err
}

// warnOfPredecessors tells the caller of an export or an erasure which records of that name it leaves out.
func (t tenants) warnOfPredecessors(ctx context.Context, tenant tenant) error {
	earlier, err := t.ledger.Predecessors(ctx, tenant.uid, tenant.namespace)
	for _, one := range earlier.Used() {
		warning.AddWarning(ctx, "", fmt.Sprintf(
			"this leaves out the records of a deleted namespace named %s; a cluster admin reaches them with -n %s", tenant.namespace, one.Tenant))
	}
	return err
}
