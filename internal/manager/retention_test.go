package manager

import (
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/manager/tenants"
	"github.com/writ-dev/writ/internal/store"
)

func TestRetentionOutlivesItsNamespace(t *testing.T) {
	for name, c := range map[string]struct{ unannotated, adopted, erased bool }{
		"deleted":                            {erased: true},
		"deleted after the annotation went":  {unannotated: true},
		"adopted by one that keeps payloads": {adopted: true},
	} {
		t.Run(name, func(t *testing.T) {
			desk, ctx := servicestest.New(t), t.Context()
			must := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			run, tenant := desk.Open("u1").Look("o1").RunID, desk.Gateway.Tenant
			namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
				Name: "shop", UID: types.UID(tenant), Annotations: map[string]string{v1alpha1.AnnotationPayloadRetention: "1d"},
			}}
			p := &process{kube: fake.NewClientBuilder().WithObjects(namespace).Build(), services: desk.Set}
			must(p.expirePayloads(ctx))
			if c.unannotated {
				namespace.Annotations = nil
				must(p.kube.Update(ctx, namespace))
				must(p.expirePayloads(ctx))
			}
			must(p.kube.Delete(ctx, namespace))
			if c.adopted {
				heir, err := desk.Tenants.Tenant(ctx, "uid-2", "shop")
				must(err)
				_, _, err = desk.Tenants.Adopt(ctx, tenants.Adoption{Tenant: heir, Namespace: "shop", By: "admin"})
				must(err)
			}

			desk.Clock.Advance(48 * time.Hour)
			must(p.expirePayloads(ctx))
			err := desk.DB.View(ctx, func(tx *store.Tx) error { return tx.Payloads().Decode(tenant, run, 2, new(any)) })
			if erased := errors.Is(err, replay.ErrMissing); erased != c.erased || (!erased && err != nil) {
				t.Errorf("reading the payload gave %v, want erased to be %t", err, c.erased)
			}
		})
	}
}
