package console

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/api/v1alpha1"
)

// fanOut is how many requests one page makes at a time.
const fanOut = 8

func newClient(config *rest.Config) (rest.Interface, error) {
	// It decodes only the Status of an error. Generic objects would round large numbers.
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, metav1.Unversioned)
	config = rest.CopyConfig(config)
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.QPS = -1
	return rest.UnversionedRESTClientFor(config)
}

// kube is the cluster, as one person reaches it.
type kube struct {
	client rest.Interface
	// as is nil for the client's own user.
	as        *person
	namespace string
}

func groupOf(resource string) schema.GroupVersion {
	if resource == "releases" || resource == "approvalgates" {
		return v1alpha1.GroupVersion
	}
	return ledgerv1.GroupVersion
}

func (k kube) verb(method string, group schema.GroupVersion) *rest.Request {
	request := k.client.Verb(method).AbsPath("/apis", group.Group, group.Version)
	if k.as != nil {
		request.SetHeader(authenticationv1.ImpersonateUserHeader, k.as.Name).SetHeader(authenticationv1.ImpersonateGroupHeader, k.as.Groups...)
	}
	return request
}

// at addresses one of Writ's resources, then perhaps a name, then perhaps a subresource.
func (k kube) at(method string, path ...string) *rest.Request {
	request := k.verb(method, groupOf(path[0])).NamespaceIfScoped(k.namespace, k.namespace != "").Resource(path[0])
	if len(path) > 1 {
		request.Name(path[1]).SubResource(path[2:]...)
	}
	return request
}

func (k kube) get(ctx context.Context, into any, path ...string) error {
	return receive(ctx, k.at(http.MethodGet, path...), into)
}

// post sends a body of one of the ledger's kinds.
func (k kube) post(ctx context.Context, kind string, body runtime.Object, into any, path ...string) error {
	body.GetObjectKind().SetGroupVersionKind(ledgerv1.GroupVersion.WithKind(kind))
	return exchange(ctx, k.at(http.MethodPost, path...), body, into)
}

func exchange(ctx context.Context, request *rest.Request, body, into any) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	return receive(ctx, request.SetHeader("Content-Type", runtime.ContentTypeJSON).Body(encoded), into)
}

func receive(ctx context.Context, request *rest.Request, into any) error {
	result := request.Do(ctx)
	if err := result.Error(); err != nil || into == nil {
		return err
	}
	body, _ := result.Raw()
	return json.Unmarshal(body, into)
}

// selection is a page of a list. With no limit, it is all of it.
type selection struct {
	labels labels.Set
	fields fields.Set
	limit  int
	after  string
}

func newest() fields.Set { return fields.Set{ledgerv1.FieldOrder: ledgerv1.OrderNewest} }

func inState(state string) labels.Set { return labels.Set{ledgerv1.LabelState: state} }

// list returns a page, and the token of the next.
func list[T any](ctx context.Context, k kube, resource string, s selection) ([]T, string, error) {
	var page struct {
		metav1.ListMeta `json:"metadata"`
		Items           []T `json:"items"`
	}
	err := receive(ctx, k.at(http.MethodGet, resource).Param("limit", strconv.Itoa(s.limit)).Param("continue", s.after).
		Param("labelSelector", s.labels.String()).Param("fieldSelector", s.fields.AsSelector().String()), &page)
	return page.Items, page.Continue, err
}
