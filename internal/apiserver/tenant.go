package apiserver

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiserver/pkg/endpoints/request"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// tenant is a live namespace. The ledger knows it by UID, so one that is
// deleted and made again sees nothing of the old one.
type tenant struct{ namespace, uid string }

// tenantOf returns the namespace of a request, or a NotFound status.
func tenantOf(ctx context.Context, namespaces client.Reader) (tenant, error) {
	var namespace corev1.Namespace
	if err := namespaces.Get(ctx, client.ObjectKey{Name: request.NamespaceValue(ctx)}, &namespace); err != nil {
		return tenant{}, err
	}
	return tenant{namespace.Name, string(namespace.UID)}, nil
}

// tenantsOf returns the namespaces that a list covers, in order of name.
func tenantsOf(ctx context.Context, namespaces client.Reader) ([]tenant, error) {
	if request.NamespaceValue(ctx) != "" {
		only, err := tenantOf(ctx, namespaces)
		if err != nil {
			// As with any kind, a namespace that does not exist has an empty list.
			return nil, client.IgnoreNotFound(err)
		}
		return []tenant{only}, nil
	}
	var list corev1.NamespaceList
	if err := namespaces.List(ctx, &list); err != nil {
		return nil, err
	}
	tenants := make([]tenant, len(list.Items))
	for i, namespace := range list.Items {
		tenants[i] = tenant{namespace.Name, string(namespace.UID)}
	}
	slices.SortFunc(tenants, func(a, b tenant) int { return strings.Compare(a.namespace, b.namespace) })
	return tenants, nil
}
