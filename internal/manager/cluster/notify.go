package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/api/v1alpha1"
)

// GateToNotify returns the one ApprovalGate with an id, with its destinations, or nil.
// It does not use the cache, which may not yet have a destination that was added just before a request.
func (c *Cluster) GateToNotify(ctx context.Context, namespace, id string) (*spec.Gate, error) {
	var list v1alpha1.ApprovalGateList
	err := c.Live.List(ctx, &list, client.InNamespace(namespace))
	gates := slices.DeleteFunc(list.Items, func(gate v1alpha1.ApprovalGate) bool { return gate.GateID() != id })
	if len(gates) != 1 {
		return nil, err
	}
	return &gates[0].Spec, err
}

// SecretText returns one value of a Secret, without the space around it.
func (c *Cluster) SecretText(ctx context.Context, namespace string, ref spec.SecretKeyRef) (string, error) {
	secret, err := c.secret(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name})
	if err != nil {
		return "", err
	}
	if secret == nil {
		return "", fmt.Errorf("there is no Secret %s", ref.Name)
	}
	text := strings.TrimSpace(textOf(secret, ref.Key))
	if text == "" {
		return "", fmt.Errorf("the Secret %s has nothing under the key %s", ref.Name, ref.Key)
	}
	return text, nil
}
