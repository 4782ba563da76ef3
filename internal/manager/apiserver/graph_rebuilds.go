package apiserver

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/ledger"
)

// graphRebuilds is cluster-scoped, since one chain of anchors feeds the graph of every namespace.
type graphRebuilds struct{ ledger *ledger.Ledger }

func (graphRebuilds) New() runtime.Object     { return &ledgerv1.GraphRebuild{} }
func (graphRebuilds) Destroy()                {}
func (graphRebuilds) NamespaceScoped() bool   { return false }
func (graphRebuilds) GetSingularName() string { return "graphrebuild" }

func (r graphRebuilds) Create(ctx context.Context, posted runtime.Object, _ rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	if len(options.DryRun) > 0 {
		return posted, nil
	}
	return posted, r.ledger.RebuildGraph(ctx)
}
