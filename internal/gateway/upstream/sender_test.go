package upstream_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/gateway/upstream"
)

func pemOf(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func clientCertificate(t *testing.T, name string) (chain, key string) {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}}
	certificate, certificateErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	encoded, keyErr := x509.MarshalPKCS8PrivateKey(private)
	if err := errors.Join(certificateErr, keyErr); err != nil {
		t.Fatal(err)
	}
	return pemOf("CERTIFICATE", certificate), pemOf("PRIVATE KEY", encoded)
}

func TestEachCallPresentsItsOwnCertificate(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"access_token":%q}`, r.TLS.PeerCertificates[0].Subject.CommonName)
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()
	sender, grant := upstream.NewSender(), upstream.Grant{OAuth: spec.OAuth{TokenURL: server.URL}}
	call := upstream.Call{
		URL: server.URL, CABundle: pemOf("CERTIFICATE", server.Certificate().Raw), HTTP: &spec.HTTPOperation{Method: "GET", Path: "/"}, Args: []byte(`{}`),
	}
	if result := sender.Send(t.Context(), call); result.Delivery != spec.NotSent || !strings.Contains(result.Problem.Message, "certificate") {
		t.Errorf("with no certificate, the call was %s: %v", result.Delivery, result.Problem)
	}
	if _, failure := sender.Token(t.Context(), upstream.TLS{}, grant); failure == nil || !strings.Contains(failure.Message, "x509") {
		t.Errorf("an untrusted token endpoint gave %v", failure)
	}
	for _, name := range []string{"billing", "returns"} {
		call.CertificateChain, call.PrivateKey = clientCertificate(t, name)
		if result := sender.Send(t.Context(), call); !strings.Contains(string(result.Value), name) {
			t.Errorf("%s arrived as %s (%v)", name, result.Value, result.Problem)
		}
		if token, failure := sender.Token(t.Context(), call.TLS(), grant); failure != nil || token.Value != name {
			t.Errorf("%s got the token %+v (%v)", name, token, failure)
		}
	}
}
