package apiserver

import (
	"bytes"
	"compress/gzip"
	"io"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/audit"
	"github.com/writ-dev/writ/internal/manager/tenants"
)

func TestTrailsListEachTenantOnceUnderANameThatReachesIt(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t), t.Context()
	// listed maps each namespace to its deletedNamespace.
	listed := func(namespace string) map[string]string {
		found := map[string]string{}
		for _, one := range must(f.list(namespace, "trails", internalversion.ListOptions{}))(t).(*ledgerv1.TrailList).Items {
			found[one.Namespace] += one.DeletedNamespace
		}
		return found
	}
	accounts := metav1.ObjectMeta{Name: "accounts", UID: "again"}
	first := f.agent("accounts", "payouts").gateway.Tenant
	f.agent("west", "payouts")
	check(t, f.namespaces.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "idle", UID: "idle"}}))
	for _, name := range []string{"accounts", "west", "idle"} {
		must(f.Tenant(ctx, name))(t)
	}
	equal(t, "at first", listed(""), map[string]string{"accounts": "", "west": ""})
	equal(t, "in one namespace", listed("west"), map[string]string{"west": ""})

	check(t, f.namespaces.Delete(ctx, &corev1.Namespace{ObjectMeta: accounts}))
	equal(t, "once it is deleted", listed(""), map[string]string{"accounts": "accounts", "west": ""})

	check(t, f.namespaces.Create(ctx, &corev1.Namespace{ObjectMeta: accounts}))
	equal(t, "once its name is taken", listed(""), map[string]string{first: "accounts", "west": ""})
	equal(t, "in the new namespace", listed("accounts"), map[string]string{})
	equal(t, "in a namespace that is named as its UID", listed(first), map[string]string{})

	_, _, err := f.services.Tenants.Adopt(ctx, tenants.Adoption{Tenant: must(f.Tenant(ctx, "accounts"))(t), Namespace: "accounts"})
	check(t, err)
	equal(t, "once it is adopted", listed(""), map[string]string{"accounts": "", "west": ""})
}

func TestAPageIsCompressedOnlyIfThatIsAskedFor(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.agent("accounts", "payouts").lookUp("inv-1")
	export := func(body ledgerv1.TrailRequest) *ledgerv1.TrailPage {
		ctx := request.WithUser(f.in("accounts"), &user.DefaultInfo{Name: "auditor"})
		return must(f.routes["trails/export"].(rest.NamedCreater).Create(ctx, "accounts", &body, nil, &metav1.CreateOptions{}))(t).(*ledgerv1.TrailPage)
	}
	plain, compressed := export(ledgerv1.TrailRequest{}), export(ledgerv1.TrailRequest{Gzip: true})
	equal(t, "the bytes in the other fields", len(plain.GzipData)+len(compressed.Data), 0)
	for _, lines := range []io.Reader{bytes.NewReader(plain.Data), must(gzip.NewReader(bytes.NewReader(compressed.GzipData)))(t)} {
		equal(t, "the pack's namespace", must(audit.NewReader(lines, nil))(t).Header.Namespace, "accounts")
	}
}
