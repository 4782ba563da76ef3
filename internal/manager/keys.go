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
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/writ-dev/writ/internal/manager/chain/keyring"
	"github.com/writ-dev/writ/internal/manager/cluster"
	"github.com/writ-dev/writ/internal/uplink"
)

const (
	keysSecret                    = "writ-keys"
	uplinkCertName, uplinkKeyName = "uplink.crt", "uplink.key"
	// Each pod has the uplink's CA in its spec, so that is never replaced.
	uplinkLifetime = 100 * 365 * 24 * time.Hour
	// keyPeriod is how soon a manager starts to use a new signing key.
	keyPeriod = 5 * time.Second
)

// keys are made once, and kept in a Secret that nothing owns.
type keys struct {
	ledger *keyring.Keys
	uplink tls.Certificate
	// later are the signing keys that have followed the first, each in a Secret of its own.
	later []map[string][]byte
}

func (k keys) uplinkCA() string {
	chain := k.uplink.Certificate
	return string(pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: chain[len(chain)-1]}))
}

func readKeys(ctx context.Context, kube client.Reader, namespace string) (k keys, err error) {
	var secret corev1.Secret
	if err = kube.Get(ctx, client.ObjectKey{Namespace: namespace, Name: keysSecret}, &secret); err == nil {
		if k.ledger, err = keyring.ParseKeys(secret.Data); err == nil {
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
	fresh, err := keyring.NewKeys()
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

// laterKeySecret names the Secret of the nth signing key. The first is in keysSecret.
func laterKeySecret(n int) string { return fmt.Sprintf("writ-signing-key-%d", n) }

// readLaterKeys adds the keys that have followed those known, which never change.
func readLaterKeys(ctx context.Context, kube client.Reader, namespace string, known []map[string][]byte) ([]map[string][]byte, error) {
	for {
		var secret corev1.Secret
		name := laterKeySecret(len(known) + 2)
		if err := kube.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &secret); apierrors.IsNotFound(err) {
			return known, nil
		} else if err != nil {
			return nil, fmt.Errorf("reading the Secret %s/%s: %w", namespace, name, err)
		}
		known = append(known, secret.Data)
	}
}

// followKeys has the newest key sign. Replicas need not switch together, since each finds the others' keys in the ledger.
func (p *process) followKeys(ctx context.Context) error {
	later, err := readLaterKeys(ctx, p.kube, p.Namespace, p.keys.later)
	if err == nil {
		err = p.services.Keys.Use(ctx, later)
	}
	if err != nil {
		return err
	}
	if len(later) > len(p.keys.later) {
		ctrl.Log.Info("Signing with a later key", "secret", laterKeySecret(len(later)+1))
	}
	p.keys.later = later
	return nil
}

// RotateKey makes the next signing key, which every manager starts to use within seconds.
// It returns its id, and the name of its Secret.
func RotateKey(ctx context.Context, config *rest.Config, options *Options) (id, name string, err error) {
	kube, err := client.New(config, client.Options{})
	if err != nil {
		return "", "", err
	}
	first, err := readKeys(ctx, kube, options.Namespace)
	if err != nil {
		return "", "", err
	}
	later, err := readLaterKeys(ctx, kube, options.Namespace, nil)
	if err != nil {
		return "", "", err
	}
	previous := first.ledger.Data()
	if len(later) > 0 {
		previous = later[len(later)-1]
	}
	name = laterKeySecret(len(later) + 2)
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: options.Namespace, Name: name}, Immutable: new(true)}
	if secret.Data, id, err = keyring.NextKey(previous); err != nil {
		return "", "", err
	}
	// Of two rotations at once, one finds the name taken.
	if err := kube.Create(ctx, secret); err != nil {
		return "", "", fmt.Errorf("creating the Secret %s/%s: %w", secret.Namespace, secret.Name, err)
	}
	return id, secret.Name, nil
}
