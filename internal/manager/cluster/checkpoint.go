package cluster

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/writ-dev/writ/internal/manager/chain/checkpoint"
)

const checkpointName, checkpointKey = "writ-checkpoint", "checkpoint.json"

// CheckpointStore keeps the checkpoint in a ConfigMap. Nothing owns it, so it outlives an uninstall.
type CheckpointStore struct {
	// Client must have no cache.
	Client    client.Client
	Namespace string
}

// Load implements checkpoint.Store.
func (s CheckpointStore) Load(ctx context.Context) ([]byte, string, error) {
	var stored corev1.ConfigMap
	if err := s.Client.Get(ctx, client.ObjectKey{Namespace: s.Namespace, Name: checkpointName}, &stored); err != nil {
		return nil, "", client.IgnoreNotFound(err)
	}
	return []byte(stored.Data[checkpointKey]), stored.ResourceVersion, nil
}

// Save implements checkpoint.Store.
func (s CheckpointStore) Save(ctx context.Context, data []byte, revision string) (err error) {
	stored := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: checkpointName, ResourceVersion: revision},
		Data:       map[string]string{checkpointKey: string(data)},
	}
	if revision == "" {
		err = s.Client.Create(ctx, stored)
	} else {
		err = s.Client.Update(ctx, stored)
	}
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return checkpoint.ErrStale
	}
	return err
}
