package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/core/pack"
)

// secret returns a Secret, or nil if there is none.
func (c *Cluster) secret(ctx context.Context, key client.ObjectKey) (*corev1.Secret, error) {
	if secret, known := c.secrets.Get(key); known {
		return secret, nil
	}
	secret := &corev1.Secret{}
	if err := c.Live.Get(ctx, key, secret); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the Secret %s: %w", key.Name, err)
	}
	c.secrets.Add(key, secret)
	return secret, nil
}

// Credential returns the secret of a connection that has one. Whoever can edit a
// Capability could point it anywhere, so the Secret itself says where it may go.
func (c *Cluster) Credential(ctx context.Context, namespace string, connection spec.Connection) (string, error) {
	ref := connection.Credential.SecretRef
	secret, err := c.secret(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name})
	if err != nil {
		return "", err
	}
	if secret == nil {
		return "", fmt.Errorf("there is no Secret %s", ref.Name)
	}
	origin, err := pack.Origin(connection.URL)
	if err != nil {
		return "", fmt.Errorf("its URL %w", err)
	}
	if !slices.ContainsFunc(strings.Split(secret.Annotations[v1alpha1.AnnotationAllowedOrigins], ","), func(listed string) bool {
		allowed, _ := pack.Origin(strings.TrimSpace(listed))
		return allowed == origin
	}) {
		return "", fmt.Errorf("the Secret %s may not be sent to %s; add that to its annotation %s", ref.Name, origin, v1alpha1.AnnotationAllowedOrigins)
	}
	// A value that was made from a file ends in a newline.
	value := strings.TrimSpace(string(secret.Data[ref.Key]))
	if value == "" || strings.ContainsFunc(value, unicode.IsControl) {
		return "", fmt.Errorf("the Secret %s has no key %s that holds one line of text", ref.Name, ref.Key)
	}
	return value, nil
}
