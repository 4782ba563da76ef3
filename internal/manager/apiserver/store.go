package apiserver

import (
	"context"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/ledger"
)

// kind is all that it takes to serve one of the ledger's lists as a resource.
type kind[Row any, T client.Object] struct {
	// resource is the plural, in lower case.
	resource  string
	empty     T
	emptyList client.ObjectList
	query     func(*ledger.Ledger, context.Context, ledger.Query) (ledger.Page[Row], error)
	// convert gives all but the namespace. now is the ledger's time.
	convert func(row Row, now time.Time) (T, error)
	// version gives the resourceVersion, for a kind that takes commands.
	version func(row Row, now time.Time) string
	// lapsed is the state that only time brings about, so no query finds it.
	lapsed  string
	columns []column[T]
}

// store serves get and list of one kind.
type store[Row any, T client.Object] struct {
	kind[Row, T]
	ledger  *ledger.Ledger
	tenants tenants
}

func newStore[Row any, T client.Object](k kind[Row, T], options Options) *store[Row, T] {
	return &store[Row, T]{kind: k, ledger: options.Ledger, tenants: newTenants(options)}
}

func (k kind[Row, T]) New() runtime.Object     { return k.empty.DeepCopyObject() }
func (k kind[Row, T]) NewList() runtime.Object { return k.emptyList.DeepCopyObject() }
func (k kind[Row, T]) GetSingularName() string { return strings.TrimSuffix(k.resource, "s") }
func (kind[Row, T]) NamespaceScoped() bool     { return true }
func (kind[Row, T]) Destroy()                  {}

func (k kind[Row, T]) groupResource() schema.GroupResource {
	return ledgerv1.GroupVersion.WithResource(k.resource).GroupResource()
}

// Get returns one object of the request's namespace.
func (s *store[Row, T]) Get(ctx context.Context, name string, _ *metav1.GetOptions) (runtime.Object, error) {
	tenant, err := s.tenants.of(ctx)
	if err != nil {
		return nil, err
	}
	object, err := s.get(ctx, tenant, name)
	return object, asStatus(err, s.groupResource(), name)
}

func (s *store[Row, T]) get(ctx context.Context, tenant tenant, name string) (object T, err error) {
	found, _, err := s.read(ctx, tenant, ledger.Query{Name: name})
	if err != nil {
		return object, err
	}
	if len(found) == 0 {
		return object, apierrors.NewNotFound(s.groupResource(), name)
	}
	return found[0], nil
}

// read returns one page of a tenant's objects, and the cursor of the next.
func (s *store[Row, T]) read(ctx context.Context, tenant tenant, query ledger.Query) ([]T, string, error) {
	query.Tenant = tenant.uid
	page, err := s.query(s.ledger, ctx, query)
	if err != nil {
		return nil, "", err
	}
	objects := make([]T, len(page.Items))
	for i, row := range page.Items {
		if objects[i], err = s.convert(row, page.Now); err != nil {
			return nil, "", err
		}
		objects[i].SetNamespace(tenant.namespace)
		if s.version != nil {
			objects[i].SetResourceVersion(s.version(row, page.Now))
		}
	}
	return objects, page.Next, nil
}

func objectMeta(name string, created time.Time, release, run, state string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name:              name,
		CreationTimestamp: metav1.NewTime(created),
		Labels:            map[string]string{ledgerv1.LabelRelease: release, ledgerv1.LabelRun: run, ledgerv1.LabelState: state},
	}
}
