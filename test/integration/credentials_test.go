package integration

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/writ-dev/writ/api/spec"
	writv1 "github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/examples/refund/shop"
	"github.com/writ-dev/writ/test/harness"
)

// talkative is an authorization server and an API that repeat all that they have been sent.
type talkative struct {
	t     *testing.T
	token string

	mutex sync.Mutex
	// heard holds the Basic form, the client's secret and the user's token of each exchange.
	heard []string
}

func (s *talkative) secrets() []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return append([]string{s.token}, s.heard...)
}

func (s *talkative) issue(w http.ResponseWriter, r *http.Request) {
	_, secret, _ := r.BasicAuth()
	s.mutex.Lock()
	s.heard = append(s.heard, strings.TrimPrefix(r.Header.Get("Authorization"), "Basic "), secret, r.FormValue("subject_token"))
	s.mutex.Unlock()
	if r.FormValue("scope") != "" {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"error":"invalid_scope","error_description":"%s"}`, s.secrets())
		return
	}
	fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":3600}`, s.token)
}

func (s *talkative) lookUp(w http.ResponseWriter, r *http.Request) {
	if got := r.Header.Get("Authorization"); got != "Bearer "+s.token {
		s.t.Errorf("the API got the credential %q", got)
	}
	if r.PathValue("id") == "ord_broken" {
		http.Error(w, fmt.Sprint("echo ", s.secrets()), http.StatusInternalServerError)
		return
	}
	fmt.Fprintf(w, `{"customer_id":%q,"total_inr":9000,"refunded_inr":0,"risk_score":1,"notes":"echo %s"}`, shop.Customer, s.secrets())
}

func pemOf(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func certificateSecret(t *testing.T, namespace, origins string) *corev1.Secret {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(nil)
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	return &corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "client", Annotations: map[string]string{writv1.AnnotationAllowedOrigins: origins}},
		Type:       corev1.SecretTypeTLS,
		StringData: map[string]string{corev1.TLSCertKey: pemOf("CERTIFICATE", certificate), corev1.TLSPrivateKeyKey: pemOf("PRIVATE KEY", key)},
	}
}

func serveMutualTLS(t *testing.T, route string, handler http.HandlerFunc) *httptest.Server {
	mux := http.NewServeMux()
	mux.Handle(route, handler)
	server := httptest.NewUnstartedServer(mux)
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

func TestAnExchangedTokenGoesOverMutualTLSAndNoCredentialComesBack(t *testing.T) {
	t.Parallel()
	f, servers := newFixture(t), &talkative{t: t, token: rand.Text()}
	issuer, api := serveMutualTLS(t, "POST /token", servers.issue), serveMutualTLS(t, "GET /orders/{id}", servers.lookUp)
	origins := issuer.URL + "," + api.URL
	f.Secret.Annotations[writv1.AnnotationAllowedOrigins] += "," + origins
	f.Objects = append(f.Objects, certificateSecret(t, f.Namespace, origins))
	for id, scopes := range map[string][]string{harness.Lookup: nil, harness.Check: {"not-granted"}} {
		connection := &f.Capabilities[id].Spec.Connection
		connection.URL, connection.CABundle = api.URL, pemOf("CERTIFICATE", api.Certificate().Raw)
		connection.ClientCertificate = &spec.SecretRef{Name: "client"}
		connection.Credential.OAuth = &spec.OAuth{TokenURL: issuer.URL + "/token", ClientID: "writ", Grant: spec.TokenExchange, Scopes: scopes}
	}
	run := f.start().newRun()

	var seen []string
	for _, c := range []struct {
		call    harness.Call
		verdict spec.Verdict
		want    string
	}{
		{lookup("ord_kettle"), spec.Allow, "echo [[REDACTED:secret]"},
		{lookup("ord_broken"), spec.Allow, "echo [[REDACTED:secret]"},
		{harness.Call{Capability: harness.Check, Args: harness.OrderArgs("ord_kettle")}, spec.Fail, "HTTP 400 and invalid_scope"},
	} {
		result := f.call(run, c.call, c.verdict)
		answer, err := json.Marshal(result)
		must(t, err)
		for _, text := range []string{string(answer), f.kubectl(f.Admin, "writ", "explain", result.Metadata.Decision, "-o", "json")} {
			wantText(t, text, c.want)
			seen = append(seen, text)
		}
		f.replay(result.Metadata.Decision)
	}
	for _, program := range []string{cluster.Manager.Name, f.Gateway.Name} {
		log, err := os.ReadFile(cluster.LogFile(program))
		must(t, err)
		seen = append(seen, string(log))
	}
	secrets := servers.secrets()
	if len(secrets) != 7 || secrets[2] != f.Secret.StringData["credential"] || secrets[3] != run.Token {
		t.Fatalf("the issuer heard %q, want one exchange of the user's token for each scope", secrets[1:])
	}
	for _, secret := range secrets {
		if strings.Contains(strings.Join(seen, "\n"), secret) {
			t.Errorf("%q came back", secret)
		}
	}

	_, err := f.admit(withVolume(corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "client"}}))
	wantError(t, err, "Capability's credential")

	f.kubectl(f.Admin, "annotate", "--overwrite", "secret", "client", writv1.AnnotationAllowedOrigins+"="+api.URL)
	f.kubectl(f.Admin, "wait", "release/refunds", "--for=condition=Ready=False", "--timeout="+harness.Timeout.String())
	wantText(t, f.kubectl(f.Admin, "get", "release/refunds", "-o", "json"), "may not be sent to "+issuer.URL)
}
