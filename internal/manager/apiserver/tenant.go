package apiserver

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/writ-dev/writ/internal/ledger"
)

// tenant is a namespace. The ledger knows it by UID, so one that is deleted
// and made again sees nothing of the old one, unless an admin has it adopt that.
type tenant struct{ namespace, uid string }

// tenants finds the tenants of requests.
type tenants struct {
	namespaces client.Reader
	ledger     *ledger.Ledger
	authorizer authorizer.Authorizer
}

func newTenants(options Options) tenants {
	return tenants{options.Namespaces, options.Ledger, options.authorizer}
}

// of returns the namespace of a request, which may have been deleted, or a NotFound status.
func (t tenants) of(ctx context.Context) (tenant, error) {
	name := request.NamespaceValue(ctx)
	live, err := t.named(ctx, name)
	if apierrors.IsNotFound(err) {
		return t.deleted(ctx, name, err)
	}
	return live, err
}

// named returns a namespace that exists.
func (t tenants) named(ctx context.Context, name string) (tenant, error) {
	var namespace corev1.Namespace
	if err := t.namespaces.Get(ctx, client.ObjectKey{Name: name}, &namespace); err != nil {
		return tenant{}, err
	}
	return t.lookUp(ctx, namespace)
}

func (t tenants) lookUp(ctx context.Context, namespace corev1.Namespace) (tenant, error) {
	uid, err := t.ledger.Tenant(ctx, string(namespace.UID), namespace.Name)
	return tenant{namespace.Name, uid}, err
}

// listed returns the namespaces that a list covers, in order of name.
func (t tenants) listed(ctx context.Context) (found []tenant, err error) {
	if request.NamespaceValue(ctx) != "" {
		only, err := t.of(ctx)
		if err != nil {
			// As with any kind, a namespace that does not exist has an empty list.
			return nil, client.IgnoreNotFound(err)
		}
		return []tenant{only}, nil
	}
	var list corev1.NamespaceList
	if err := t.namespaces.List(ctx, &list); err != nil {
		return nil, err
	}
	found = make([]tenant, len(list.Items))
	for i, namespace := range list.Items {
		if found[i], err = t.lookUp(ctx, namespace); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(found, func(a, b tenant) int { return strings.Compare(a.namespace, b.namespace) })
	return found, nil
}
