package integration

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/writ-dev/writ/api/spec"
	writv1 "github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/test/harness"
)

// inbox keeps the messages that it takes, by path. Those to /events must be signed.
type inbox struct {
	verifier *standardwebhooks.Webhook
	up       atomic.Bool
	mutex    sync.Mutex
	taken    map[string]string
}

func (in *inbox) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if !in.up.Load() || r.URL.Path == "/events" && in.verifier.Verify(body, r.Header) != nil {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	in.mutex.Lock()
	defer in.mutex.Unlock()
	in.taken[r.URL.Path] += string(body)
}

func (in *inbox) await(t *testing.T, path, text string) {
	t.Helper()
	must(t, harness.Eventually(t.Context(), "a message with "+text, func(context.Context) error {
		in.mutex.Lock()
		defer in.mutex.Unlock()
		if strings.Count(in.taken[path], text) != 1 {
			return fmt.Errorf("%s has had %s", path, in.taken[path])
		}
		return nil
	}))
}

func (f fixture) awaitNotifying(reason string) (message string) {
	f.t.Helper()
	must(f.t, harness.Eventually(f.t.Context(), "the gate's reason "+reason, func(ctx context.Context) error {
		must(f.t, cluster.Touch(f.t.Context(), f.Gate))
		var gate writv1.ApprovalGate
		if err := cluster.Client.Get(ctx, client.ObjectKeyFromObject(f.Gate), &gate); err != nil {
			return err
		}
		notifying := meta.FindStatusCondition(gate.Status.Conditions, writv1.ConditionNotifying)
		if notifying == nil || notifying.Reason != reason || !meta.IsStatusConditionTrue(gate.Status.Conditions, writv1.ConditionReady) {
			return fmt.Errorf("its status is %+v", gate.Status)
		}
		message = notifying.Message
		return nil
	}))
	return message
}

func TestRequestsAndSignOffsReachAllowedDestinationsAcrossRestarts(t *testing.T) {
	const slackPath = "/services/only-in-the-secret"
	key := "whsec_" + base64.StdEncoding.EncodeToString([]byte("0123456789abcdef0123456789abcdef"))
	verifier, err := standardwebhooks.NewWebhook(key)
	must(t, err)
	in := &inbox{verifier: verifier, taken: map[string]string{}}
	receiver := httptest.NewServer(in)
	defer receiver.Close()

	f := newFixture(t)
	f.Gate.Spec.Notify = []spec.Recipient{
		{Name: "events", Webhook: &spec.Webhook{URL: receiver.URL + "/events", KeySecretRef: spec.SecretKeyRef{Name: "hooks", Key: "key"}}},
		{Name: "chat", Slack: &spec.SlackWebhook{URLSecretRef: spec.SecretKeyRef{Name: "hooks", Key: "slack"}}},
	}
	signOff := f.signOffGate("release-signoff", harness.FinanceLeads)
	signOff.Spec.Notify, f.Release.Spec.Gates.Approval = f.Gate.Spec.Notify, signOff.Name
	f.Objects = append(f.Objects, signOff, &corev1.Secret{
		TypeMeta: f.Secret.TypeMeta, ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, Name: "hooks"},
		StringData: map[string]string{"key": key + "\n", "slack": "\uFEFF" + receiver.URL + slackPath + "\r\n"},
	})
	f.start()
	wantText(t, f.awaitNotifying(writv1.ReasonNotAllowed), "events: the origin "+receiver.URL, "chat: the origin of the URL in the Secret hooks", "--notify-origin")
	another := f.Gate.DeepCopy()
	another.Name = "another"
	manifest, err := harness.Manifest(another)
	must(t, err)
	_, err = f.Admin.Pipe(t.Context(), manifest, "create", "--dry-run=server", "--warnings-as-errors", "-f", "-")
	wantError(t, err, "spec.notify[0].webhook.url", "is not allowed")
	request := f.ask(f.newRun("ord_chair"), harness.RefundCall("ord_chair", 4200))

	restartManager(t, "--notify-origin="+receiver.URL, "--console-url=https://writ.example/")
	wantText(t, f.awaitNotifying(writv1.ReasonDeliveryFailed), "HTTP 503")
	in.up.Store(true)
	f.Release.Spec.Candidate = new(f.publish(f.looserPack("1.1.0")))
	f.applyRelease()
	for _, name := range []string{request, f.signOffRequest(*f.Release.Spec.Candidate)} {
		link := "https://writ.example/n/" + f.Namespace + "/inbox/" + name
		in.await(t, "/events", link)
		in.await(t, slackPath, link+`|Review it\u003e","blocks"`)
	}
	f.awaitNotifying(writv1.ReasonAccepted)

	log, err := os.ReadFile(cluster.LogFile(cluster.Manager.Name))
	must(t, err)
	if text := string(log); !strings.Contains(text, "HTTP 503") || strings.Contains(text, slackPath) || strings.Contains(text, key) {
		t.Error("the manager's log should have the failure, and neither secret")
	}
}
