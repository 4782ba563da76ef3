package notify_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-logr/logr/funcr"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/manager/notify"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/store/storetest"
)

const (
	signingKey = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="
	secretPath = "/services/T0/B0/only-in-the-secret"
)

// These tests do not run in parallel, because closing an httptest.Server also closes the shared transport's connections.
func TestMain(m *testing.M) { storetest.Main(m) }

// fixture is a desk whose gate notifies. It is also the notify.Cluster.
type fixture struct {
	*servicestest.Desk
	t        *testing.T
	notifier *notify.Notifier
	tenant   string
	secrets  map[string]string

	mutex sync.Mutex
	log   strings.Builder
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{Desk: servicestest.New(t), t: t, secrets: map[string]string{"key": signingKey}}
	var err error
	f.tenant, err = f.Tenants.Tenant(t.Context(), f.Gateway.Tenant, f.Gateway.Namespace)
	must(t, err)
	f.notifier = &notify.Notifier{DB: f.DB, Cluster: f, Log: funcr.New(func(_, line string) {
		f.mutex.Lock()
		defer f.mutex.Unlock()
		f.log.WriteString(line)
	}, funcr.Options{})}
	return f
}

func (f *fixture) Tenant(context.Context, string) (string, error) { return f.tenant, nil }

func (f *fixture) GateToNotify(_ context.Context, _, id string) (gate *spec.Gate, _ error) {
	if gates := f.Cluster.Gate; len(gates) == 1 && gates[0].ID == id {
		gate = &gates[0]
	}
	return gate, nil
}

func (f *fixture) SecretText(_ context.Context, _ string, ref spec.SecretKeyRef) (string, error) {
	if text, ok := f.secrets[ref.Key]; ok {
		return text, nil
	}
	return "", errors.New("there is no such Secret")
}

// replica is another manager's notifier, with connections of its own.
func (f *fixture) replica() *notify.Notifier {
	return &notify.Notifier{DB: servicestest.Open(f.t, f.Options).DB, Cluster: f, Origins: f.notifier.Origins}
}

// receiver keeps what it is sent, and answers with its status.
type receiver struct {
	*httptest.Server
	status atomic.Int64
	mutex  sync.Mutex
	posts  []post
}

type post struct {
	path   string
	header http.Header
	body   []byte
}

// listen starts a receiver, which lets first answer or delay each request if it is not nil.
func listen(t *testing.T, first http.HandlerFunc) *receiver {
	r := &receiver{}
	r.status.Store(http.StatusNoContent)
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		r.mutex.Lock()
		r.posts = append(r.posts, post{request.URL.Path, request.Header, body})
		r.mutex.Unlock()
		if first != nil {
			first(w, request)
		} else {
			w.WriteHeader(int(r.status.Load()))
		}
	}))
	t.Cleanup(r.Close)
	return r
}

func (r *receiver) want(t *testing.T, count int) []post {
	t.Helper()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if len(r.posts) != count {
		t.Fatalf("the receiver got %d messages, want %d", len(r.posts), count)
	}
	return slices.Clone(r.posts)
}

func (f *fixture) add(recipient spec.Recipient, to *receiver) *receiver {
	f.Cluster.Gate[0].Notify = append(f.Cluster.Gate[0].Notify, recipient)
	must(f.t, f.notifier.Origins.Set(to.URL))
	return to
}

func (f *fixture) webhook(name string, first http.HandlerFunc) *receiver {
	to := listen(f.t, first)
	return f.add(spec.Recipient{Name: name, Webhook: &spec.Webhook{URL: to.URL + "/events", KeySecretRef: spec.SecretKeyRef{Name: "hooks", Key: "key"}}}, to)
}

func (f *fixture) slack(name string, first http.HandlerFunc) *receiver {
	to := listen(f.t, first)
	f.secrets[name] = to.URL + secretPath
	return f.add(spec.Recipient{Name: name, Slack: &spec.SlackWebhook{URLSecretRef: spec.SecretKeyRef{Name: "hooks", Key: name}}}, to)
}

// ask leaves the refund of an order pending, and returns its request.
func (f *fixture) ask(order string) string {
	agent := f.Open("user-of-the-run")
	agent.Look(order)
	return agent.Refund(order, 4217, "key-"+order, spec.Pending).Approvals[0]
}

func (f *fixture) save(request model.Approval) {
	must(f.t, f.DB.Update(f.t.Context(), func(tx *store.Tx) error { return tx.Approvals().Save(f.Gateway.Tenant, request) }))
}

// flush addresses the new requests, and then sends what is due.
func (f *fixture) flush() {
	for range 2 {
		must(f.t, f.notifier.Dispatch(f.t.Context()))
		f.notifier.Wait()
	}
}

func (f *fixture) failure(destination string) string {
	failures, err := f.notifier.Failures(f.t.Context(), f.Gateway.Tenant, "FINANCE")
	must(f.t, err)
	for _, failure := range failures {
		if failure.Destination == destination {
			return failure.Message
		}
	}
	return ""
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
