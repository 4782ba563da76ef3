package manager

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/writ-dev/writ/internal/cluster"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/uplink"
)

const (
	keysSecret                    = "writ-keys"
	uplinkCertName, uplinkKeyName = "uplink.crt", "uplink.key"
	// Each pod has the uplink's CA in its spec, so that is never replaced.
	uplinkLifetime = 100 * 365 * 24 * time.Hour
)

// keys are made once, and kept in a Secret that nothing owns.
type keys struct {
	ledger *ledger.Keys
	uplink tls.Certificate
}

func (k keys) uplinkCA() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: k.uplink.Certificate[len(k.uplink.Certificate)-1]}))
}

func readKeys(ctx context.Context, kube client.Reader, namespace string) (k keys, err error) {
	var secret corev1.Secret
	if err = kube.Get(ctx, client.ObjectKey{Namespace: namespace, Name: keysSecret}, &secret); err == nil {
		if k.ledger, err = ledger.ParseKeys(secret.Data); err == nil {
			k.uplink, err = tls.X509KeyPair(secret.Data[uplinkCertName], secret.Data[uplinkKeyName])
		}
	}
	if err != nil {
		return k, fmt.Errorf("reading the Secret %s/%s: %w", namespace, keysSecret, err)
	}
	return k, nil
}

// ensureKeys reads the keys, and makes them first on a first install.
func ensureKeys(ctx context.Context, kube client.Client, namespace string) (keys, error) {
	// The checkpoint is read first, since another replica may be making both.
	_, revision, err := cluster.CheckpointStore{Client: kube, Namespace: namespace}.Load(ctx)
	if err != nil {
		return keys{}, fmt.Errorf("reading the checkpoint: %w", err)
	}
	existing, err := readKeys(ctx, kube, namespace)
	if !apierrors.IsNotFound(err) {
		return existing, err
	}
	if revision != "" {
		return keys{}, fmt.Errorf("the Secret %s/%s is gone, and the ledger cannot be read without it; restore it from a backup, "+
			"or delete the ledger and the ConfigMap writ-checkpoint to start afresh", namespace, keysSecret)
	}
	fresh, err := ledger.NewKeys()
	if err != nil {
		return keys{}, err
	}
	data := fresh.Data()
	data[uplinkCertName], data[uplinkKeyName], err = cert.GenerateSelfSignedCertKeyWithOptions(
		cert.SelfSignedCertKeyOptions{Host: uplink.ServerName, MaxAge: uplinkLifetime})
	if err != nil {
		return keys{}, err
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: keysSecret}, Immutable: new(true), Data: data}
	if err := client.IgnoreAlreadyExists(kube.Create(ctx, secret)); err != nil {
		return keys{}, fmt.Errorf("creating the Secret %s/%s: %w", namespace, keysSecret, err)
	}
	return readKeys(ctx, kube, namespace)
}
