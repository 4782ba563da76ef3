package integration

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/writ-dev/writ/api/spec"
	writv1 "github.com/writ-dev/writ/api/v1alpha1"
	writcluster "github.com/writ-dev/writ/internal/manager/cluster"
	"github.com/writ-dev/writ/internal/manager/dispatch"
	"github.com/writ-dev/writ/test/harness"
)

func TestWritesAreRefusedWhileTheAgentMayReadTheirSecret(t *testing.T) {
	t.Parallel()
	f := newFixture(t).start()
	run, refund := f.newRun("ord_kettle"), harness.RefundCall("ord_kettle", 1200)
	awaitReason := func(reason string) {
		must(t, harness.Eventually(t.Context(), "the reason "+reason, func(context.Context) error {
			must(t, cluster.Touch(t.Context(), f.Release))
			if got := f.kubectl(f.Admin, "get", "release/refunds", `-o=jsonpath={.status.conditions[?(@.type=="Ready")].reason}`); got != reason {
				return fmt.Errorf("it is %s", got)
			}
			return nil
		}))
	}

	f.kubectl(f.Admin, "create", "role", "reader", "--verb=get", "--resource=secrets", "--resource-name="+f.Secret.Name)
	f.kubectl(f.Admin, "create", "rolebinding", "reader", "--role=reader", "--serviceaccount="+f.Namespace+":support-agent")
	awaitReason(writv1.ReasonUncontained)
	wantText(t, f.kubectl(f.Admin, "get", "release/refunds", "-o=json"), "support-agent may get secrets", "RoleBinding "+f.Namespace+"/reader")
	_, err := run.Call(t.Context(), refund)
	wantRefusal(t, err, http.StatusFailedDependency, dispatch.CodeCredentialUnavailable, "support-agent")
	f.call(run, lookup("ord_chair"), spec.Allow)
	f.wantPaid("ord_kettle")

	f.kubectl(f.Admin, "delete", "rolebinding", "reader")
	awaitReason(writv1.ReasonServing)
	f.call(run, refund, spec.Allow)
	f.wantPaid("ord_kettle", 1200)
}

// countingClient counts the reviews that are made through it.
type countingClient struct {
	client.Client
	reviews int
}

func (c *countingClient) Create(ctx context.Context, object client.Object, options ...client.CreateOption) error {
	c.reviews++
	return c.Client.Create(ctx, object, options...)
}

func TestEachWayToASecretIsFound(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	connection := spec.Connection{ClientCertificate: &spec.SecretRef{Name: "shop"}}
	const everywhere = "*"
	for i, c := range []struct {
		// in is where the rule is bound: by default, in the agent's namespace.
		verb, group, resource, name, in string
		harmless                        bool
	}{
		{verb: "get", resource: "secrets"},
		{verb: "list", resource: "secrets"},
		{verb: "watch", resource: "secrets", name: "shop"},
		{verb: "patch", resource: "secrets", name: "shop"},
		{verb: "list", resource: "secrets", in: everywhere},
		{verb: "*", group: "*", resource: "*"},
		{verb: "create", resource: "pods"},
		{verb: "create", resource: "pods/exec"},
		{verb: "get", resource: "*/exec", name: "agent-0"},
		{verb: "create", resource: "pods/attach"},
		{verb: "patch", resource: "pods/ephemeralcontainers"},
		{verb: "patch", group: "apps", resource: "deployments", name: "shop"},
		{verb: "create", group: "batch", resource: "jobs"},
		{verb: "create", resource: "serviceaccounts/token", name: "other"},
		{verb: "impersonate", resource: "serviceaccounts"},
		{verb: "bind", group: rbacv1.GroupName, resource: "clusterroles", name: "admin"},
		{verb: "create", resource: "pods/exec", in: harness.SystemNamespace},
		{verb: "create", resource: "pods", in: metav1.NamespaceSystem},
		{verb: "impersonate", resource: "groups", in: everywhere},
		{verb: "get", resource: "nodes/proxy", in: everywhere},

		{harmless: true, verb: "get", resource: "secrets", name: "model-key"},
		{harmless: true, verb: "list", resource: "secrets", in: "default"},
		{harmless: true, verb: "create", resource: "pods", in: "default"},
		{harmless: true, verb: "list", resource: "pods", in: everywhere},
		{harmless: true, verb: "get", resource: "pods/log"},
		{harmless: true, verb: "*", resource: "configmaps"},
		{harmless: true, verb: "get", resource: "nodes/proxy"},
	} {
		account := fmt.Sprintf("%s-%d", f.Namespace, i)
		role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: account}, Rules: []rbacv1.PolicyRule{{
			Verbs: []string{c.verb}, APIGroups: []string{c.group}, Resources: []string{c.resource}, ResourceNames: strings.Fields(c.name),
		}}}
		ref := rbacv1.RoleRef{Kind: "ClusterRole", Name: account}
		subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: f.Namespace, Name: account}}
		var binding client.Object = &rbacv1.ClusterRoleBinding{ObjectMeta: role.ObjectMeta, RoleRef: ref, Subjects: subjects}
		if c.in != everywhere {
			meta := metav1.ObjectMeta{Namespace: cmp.Or(c.in, f.Namespace), Name: account}
			binding = &rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: ref, Subjects: subjects}
		}
		must(t, cluster.Client.Create(t.Context(), role))
		must(t, cluster.Client.Create(t.Context(), binding))

		must(t, harness.Eventually(t.Context(), fmt.Sprintf("the verdict on %+v", c), func(ctx context.Context) error {
			counted := &countingClient{Client: cluster.Client}
			kube := writcluster.New(counted, cluster.Client, nil, nil, harness.SystemNamespace)
			for range 3 {
				if how, err := kube.Exposure(ctx, f.Namespace, account, connection); err != nil || (how == "") != c.harmless {
					return errors.Join(fmt.Errorf("got %q", how), err)
				}
			}
			if counted.reviews != 1 {
				return fmt.Errorf("three checks made %d reviews, want 1", counted.reviews)
			}
			return nil
		}))
	}
}
