package harness

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	writv1 "github.com/writ-dev/writ/api/v1alpha1"
)

const frontProxyName = "front-proxy"

func (c *Cluster) startControlPlane(context.Context) error {
	ctrllog.SetLogger(logr.Discard())
	c.plane = &envtest.Environment{
		// Never the user's cluster, whatever USE_EXISTING_CLUSTER says.
		UseExistingCluster:       new(false),
		ControlPlaneStartTimeout: Timeout,
		ControlPlaneStopTimeout:  Timeout,
	}
	if err := errors.Join(c.configureEtcd(), c.configureAPIServer()); err != nil {
		return err
	}
	c.OnStop(c.plane.Stop)
	config, err := c.plane.Start()
	if err != nil {
		return fmt.Errorf("starting the control plane: %w", err)
	}

	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), writv1.AddToScheme(scheme), ledgerv1.AddToScheme(scheme)); err != nil {
		return err
	}
	if c.Client, err = client.New(config, client.Options{Scheme: scheme}); err != nil {
		return err
	}
	c.Admin, err = c.saveUser("default", "admin", c.plane.KubeConfig, nil)
	return err
}

// prepareAsset returns what envtest needs to run one of its programs.
func (c *Cluster) prepareAsset(name string) (path, dir string, log *os.File, err error) {
	if path, err = c.tether(filepath.Join(c.Assets, name)); err != nil {
		return "", "", nil, err
	}
	if log, err = c.openLog(name); err != nil {
		return "", "", nil, err
	}
	c.OnStop(log.Close)
	dir = c.path("run", name)
	return path, dir, log, os.MkdirAll(dir, 0o700)
}

func (c *Cluster) configureEtcd() error {
	path, dir, log, err := c.prepareAsset("etcd")
	c.plane.ControlPlane.Etcd = &envtest.Etcd{Path: path, DataDir: dir, Out: log, Err: log}
	return err
}

func (c *Cluster) configureAPIServer() error {
	path, dir, log, err := c.prepareAsset("kube-apiserver")
	if err != nil {
		return err
	}
	cert, key := filepath.Join(dir, "front-proxy.crt"), filepath.Join(dir, "front-proxy.key")
	if err := writeClientCertificate(frontProxyName, cert, key); err != nil {
		return err
	}
	server := c.plane.ControlPlane.GetAPIServer()
	server.Path, server.CertDir, server.Out, server.Err = path, dir, log, log
	server.Configure().
		// envtest leaves out ServiceAccount admission, which real pods go through.
		Disable("disable-admission-plugins").
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none").
		// How the API server proves itself, and names the caller, to an aggregated API.
		Set("proxy-client-cert-file", cert).
		Set("proxy-client-key-file", key).
		Set("requestheader-client-ca-file", cert).
		Set("requestheader-allowed-names", frontProxyName).
		Set("requestheader-username-headers", "X-Remote-User").
		Set("requestheader-group-headers", "X-Remote-Group").
		Set("requestheader-extra-headers-prefix", "X-Remote-Extra-")
	return nil
}

// writeClientCertificate makes a certificate that is its own authority.
func writeClientCertificate(name, certFile, keyFile string) error {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().AddDate(1, 0, 0),
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return err
	}
	key, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		return err
	}
	return errors.Join(
		writeFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600),
		writeFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
}
