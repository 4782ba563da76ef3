package cluster

import (
	"context"
	"crypto/tls"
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
	"github.com/writ-dev/writ/internal/runs"
	"github.com/writ-dev/writ/internal/uplink"
)

// secret returns a Secret, or nil if there is none.
func (c *Cluster) secret(ctx context.Context, key client.ObjectKey) (*corev1.Secret, error) {
	secret, err := c.secrets.Get(ctx, key, func() (*corev1.Secret, error) {
		secret := &corev1.Secret{}
		return secret, c.Live.Get(ctx, key, secret)
	})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the Secret %s: %w", key.Name, err)
	}
	return secret, nil
}

// Credential returns what the Secrets of a connection hold.
func (c *Cluster) Credential(ctx context.Context, namespace string, connection spec.Connection) (held runs.Credential, err error) {
	if credential := connection.Credential; credential != nil {
		ref := credential.SecretRef
		secret, err := c.secretFor(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name}, connection)
		if err != nil {
			return runs.Credential{}, err
		}
		// A value that was made from a file ends in a newline, and may begin with a byte order mark.
		held.Value = strings.TrimSpace(textOf(secret, ref.Key))
		if held.Value == "" || strings.ContainsFunc(held.Value, unicode.IsControl) {
			return runs.Credential{}, fmt.Errorf("the Secret %s has no key %s that holds one line of text", ref.Name, ref.Key)
		}
	}
	if ref := connection.ClientCertificate; ref != nil {
		secret, err := c.secretFor(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name}, connection)
		if err != nil {
			return runs.Credential{}, err
		}
		held.Certificate = &uplink.Certificate{Chain: textOf(secret, corev1.TLSCertKey), Key: textOf(secret, corev1.TLSPrivateKeyKey)}
		if _, err := tls.X509KeyPair([]byte(held.Certificate.Chain), []byte(held.Certificate.Key)); err != nil {
			return runs.Credential{}, fmt.Errorf("the Secret %s needs a certificate in tls.crt and its key in tls.key: %w", ref.Name, err)
		}
	}
	return held, nil
}

func textOf(secret *corev1.Secret, key string) string {
	return strings.TrimPrefix(string(secret.Data[key]), "\uFEFF")
}

// secretFor returns a Secret that a connection may use. Whoever can edit a
// Capability could point it anywhere, so the Secret itself says where it may go.
func (c *Cluster) secretFor(ctx context.Context, key client.ObjectKey, connection spec.Connection) (*corev1.Secret, error) {
	secret, err := c.secret(ctx, key)
	if err != nil {
		return nil, err
	}
	if secret == nil {
		return nil, fmt.Errorf("there is no Secret %s", key.Name)
	}
	addresses := []string{connection.URL}
	if oauth := connection.OAuth(); oauth != nil {
		addresses = append(addresses, oauth.TokenURL)
	}
	for _, address := range addresses {
		origin, err := pack.Origin(address)
		if err != nil {
			return nil, fmt.Errorf("its URL %w", err)
		}
		if !slices.ContainsFunc(strings.Split(secret.Annotations[v1alpha1.AnnotationAllowedOrigins], ","), func(listed string) bool {
			allowed, _ := pack.Origin(strings.TrimSpace(listed))
			return allowed == origin
		}) {
			return nil, fmt.Errorf("the Secret %s may not be sent to %s; add that to its annotation %s", key.Name, origin, v1alpha1.AnnotationAllowedOrigins)
		}
	}
	return secret, nil
}
