package manager

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/open-policy-agent/cert-controller/pkg/rotator"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const servingSecret = "writ-serving-cert"

// servingCert is what the API server is shown by the webhooks and the ledger API.
type servingCert struct {
	kube   client.Client
	secret client.ObjectKey
	dir    string
	// ready is closed once the files exist, and the API server has their CA.
	ready chan struct{}
}

func addServingCert(manager ctrl.Manager, kube client.Client, o *Options) (*servingCert, error) {
	secret := client.ObjectKey{Namespace: o.Namespace, Name: servingSecret}
	c := &servingCert{kube: kube, secret: secret, dir: o.CertDir, ready: make(chan struct{})}
	return c, errors.Join(
		manager.Add(every(time.Second, "Copying the serving certificate", c.copy)),
		rotator.AddRotator(manager, &rotator.CertRotator{
			SecretKey: c.secret, CertDir: c.dir, IsReady: c.ready,
			CAName: "writ-ca", CAOrganization: "Writ", DNSName: o.dnsName(), FieldOwner: "writ-manager",
			Webhooks: []rotator.WebhookInfo{
				{Name: "writ", Type: rotator.Validating}, {Name: "writ", Type: rotator.Mutating},
				{Name: "v1alpha1.ledger.writ.dev", Type: rotator.APIService},
			},
		}))
}

// copy stands in for a mount of the Secret, which would lag a new CA by a minute or more.
// It also makes the Secret, which the rotator only fills, so that deleting it rotates the CA.
func (c *servingCert) copy(ctx context.Context) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: c.secret.Namespace, Name: c.secret.Name}}
	if err := c.kube.Get(ctx, c.secret, secret); client.IgnoreNotFound(err) != nil {
		return err
	} else if err != nil {
		return client.IgnoreAlreadyExists(c.kube.Create(ctx, secret))
	}
	// The certificate comes last, since its presence says that both are there.
	for _, name := range []string{corev1.TLSPrivateKeyKey, corev1.TLSCertKey} {
		path := filepath.Join(c.dir, name)
		if current, _ := os.ReadFile(path); len(secret.Data[name]) > 0 && !bytes.Equal(current, secret.Data[name]) {
			err := errors.Join(os.MkdirAll(c.dir, 0o700), os.WriteFile(path+".new", secret.Data[name], 0o600), os.Rename(path+".new", path))
			if err != nil {
				return fmt.Errorf("--cert-dir must be writable: %w", err)
			}
		}
	}
	return nil
}

// then starts a server once it has a certificate.
func (c *servingCert) then(start func(context.Context) error) onEveryReplica {
	return func(ctx context.Context) error {
		select {
		case <-ctx.Done():
			return nil
		case <-c.ready:
			return start(ctx)
		}
	}
}
