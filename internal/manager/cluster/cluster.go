// Package cluster is what the manager reads of Kubernetes while it serves calls.
// Pods, namespaces and Secrets are read by name, and never watched.
package cluster

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/memo"
	"github.com/writ-dev/writ/internal/runs"
)

// How long what was read by name is believed.
const (
	podLifetime    = 15 * time.Second
	secretLifetime = 3 * time.Second
)

// Cluster implements runs.Cluster and releases.Cluster.
type Cluster struct {
	// Client reads Writ's own kinds and RBAC from a cache, and Live reads anything from the API server.
	Client client.Client
	Live   client.Reader

	ledger    *ledger.Ledger
	pods      *memo.Cache[string, provenPod]
	secrets   *memo.Cache[client.ObjectKey, *corev1.Secret]
	exposures *memo.Cache[exposureKey, string]
	reviews   *reviewLimiter
	// namespace is Writ's own.
	namespace string
}

// New returns a Cluster.
func New(cached client.Client, live client.Reader, l *ledger.Ledger, keys SigningKeys, namespace string) *Cluster {
	return &Cluster{
		Client: cached, Live: live, ledger: l, namespace: namespace,
		pods:      memo.New[string, provenPod](16384, podLifetime),
		secrets:   memo.New[client.ObjectKey, *corev1.Secret](1024, secretLifetime),
		exposures: memo.New[exposureKey, string](4096, exposureLifetime),
		reviews:   newReviewLimiter(keys),
	}
}

func notFound(err error) error {
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("%w: %w", runs.ErrNotFound, err)
	}
	return err
}

// Tenant returns whose records in the ledger are a namespace's.
func (c *Cluster) Tenant(ctx context.Context, namespace string) (string, error) {
	var object corev1.Namespace
	if err := c.Live.Get(ctx, client.ObjectKey{Name: namespace}, &object); err != nil {
		return "", notFound(err)
	}
	return c.ledger.Tenant(ctx, string(object.UID), namespace)
}

// Release returns a Release's spec, which the caller must not change.
func (c *Cluster) Release(ctx context.Context, namespace, name string) (spec.Release, error) {
	var release v1alpha1.Release
	err := c.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &release, client.UnsafeDisableDeepCopy)
	return release.Spec, notFound(err)
}

// Gates returns a namespace's ApprovalGates, with their ids filled in.
func (c *Cluster) Gates(ctx context.Context, namespace string, live bool) ([]spec.Gate, error) {
	reader := client.Reader(c.Client)
	if live {
		reader = c.Live
	}
	var list v1alpha1.ApprovalGateList
	err := reader.List(ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)
	gates := make([]spec.Gate, len(list.Items))
	for i, gate := range list.Items {
		gates[i] = gate.Spec
		// Gates go into records, and where one notifies decides nothing.
		gates[i].ID, gates[i].Notify = gate.GateID(), nil
	}
	return gates, err
}
