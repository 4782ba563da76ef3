package interop

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/writ-dev/writ/api/spec"
	writv1 "github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/cli/importer/importertest"
	"github.com/writ-dev/writ/test/harness"
)

// team is a namespace whose admin imports an OpenAPI document into dir.
type team struct {
	*testing.T
	admin          *harness.User
	namespace, dir string
	session        *mcp.ClientSession
}

func newTeam(t *testing.T) *team {
	t.Helper()
	namespace := randomNamespace()
	must(t, cluster.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}))
	admin, err := cluster.AddUser(namespace, "admin", "system:masters")
	must(t, err)
	return &team{T: t, admin: admin, namespace: namespace, dir: filepath.Join(t.TempDir(), "api")}
}

func (m *team) kubectl(args ...string) string {
	m.Helper()
	out, err := m.admin.Kubectl(m.Context(), args...)
	must(m.T, err)
	return out
}

func (m *team) save(name, text string) string {
	m.Helper()
	path := filepath.Join(m.TempDir(), name)
	must(m.T, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// connect applies the directory, and starts an agent.
func (m *team) connect(applyFlags ...string) {
	m.Helper()
	m.kubectl(append([]string{"apply", "-f", m.dir}, applyFlags...)...)
	release := &writv1.Release{ObjectMeta: metav1.ObjectMeta{Namespace: m.namespace, Name: "api"}}
	release.SetGroupVersionKind(writv1.GroupVersion.WithKind("Release"))
	must(m.T, cluster.AwaitReady(m.Context(), release))
	gateway, err := cluster.RunPod(m.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: m.namespace, Name: "agent", Labels: map[string]string{"writ.dev/release": "api"}},
		Spec:       corev1.PodSpec{ServiceAccountName: "api-agent", Containers: []corev1.Container{{Name: "agent", Image: "agent"}}},
	})
	must(m.T, err)
	m.Cleanup(func() { must(m.T, gateway.Stop()) })
	m.session, err = harness.Agent{Gateway: gateway}.ConnectMCP(m.Context())
	must(m.T, err)
	m.Cleanup(func() { _ = m.session.Close() })
}

// call has the admin approve a call that waits, and returns its content as JSON.
func (m *team) call(tool, args string, want spec.Outcome) string {
	m.Helper()
	result, err := m.session.CallTool(m.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(args)})
	must(m.T, err)
	said, err := harness.CallMetadata(result)
	must(m.T, err)
	if said.Verdict == spec.Pending {
		m.kubectl("writ", "approve", said.Approvals[0], "--yes")
		return m.call(tool, args, want)
	}
	content, err := json.Marshal(result.Content)
	must(m.T, err)
	if said.Outcome != want || result.IsError != (want != spec.Confirmed) {
		m.Fatalf("%s %s has the outcome %q, want %q: %s", tool, args, said.Outcome, want, content)
	}
	return string(content)
}

func (m *team) wantIn(text, part string) {
	m.Helper()
	if !strings.Contains(text, part) {
		m.Errorf("want %s in %.1000s", part, text)
	}
}

const appsDocument = "/openapi/v3/apis/apps/v1"

func (m *team) download(path string) string {
	return m.save("document.json", m.kubectl("get", "--raw", path))
}

func TestRequestsFitKubernetesDocument(t *testing.T) {
	t.Parallel()
	importertest.CheckDocument(t, newTeam(t).download(appsDocument))
}

func TestAnAgentCreatesPatchesAndDeletesADeployment(t *testing.T) {
	t.Parallel()
	for name, path := range map[string]string{"OpenAPI 3": appsDocument, "Swagger 2": "/openapi/v2"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			manageADeployment(t, path)
		})
	}
}

func manageADeployment(t *testing.T, document string) {
	m := newTeam(t)
	config, err := clientcmd.BuildConfigFromFlags("", m.admin.Kubeconfig)
	must(t, err)
	origin := strings.TrimSuffix(config.Host, "/")
	m.kubectl("create", "serviceaccount", "deployer")
	m.kubectl("create", "role", "deployer", "--verb=create,get,patch,delete", "--resource=deployments")
	m.kubectl("create", "rolebinding", "deployer", "--role=deployer", "--serviceaccount="+m.namespace+":deployer")
	m.kubectl("create", "secret", "generic", "api-credential", "--from-literal=credential="+strings.TrimSpace(m.kubectl("create", "token", "deployer")))
	m.kubectl("annotate", "secret", "api-credential", writv1.AnnotationAllowedOrigins+"="+origin)
	m.kubectl("writ", "import", "openapi", m.download(document), m.dir, "--url", origin, "--ca-file", m.save("ca.pem", string(config.CAData)),
		"--credential-env", "TOKEN", "--include", "*NamespacedDeployment", "--fixed", "namespace="+m.namespace)
	m.connect()

	m.call("createAppsV1NamespacedDeployment", `{"body": {"metadata": {"name": "web"}, "spec": {"selector": {"matchLabels": {"app": "web"}},
		"template": {"metadata": {"labels": {"app": "web", "old": "yes"}},
		"spec": {"containers": [{"name": "web", "image": "web:1", "env": [{"name": "MODE", "value": "live"}]}]}}}}}`, spec.Confirmed)
	m.call("patchAppsV1NamespacedDeployment", `{"name": "web", "body": {"spec": {"replicas": 3,
		"template": {"metadata": {"labels": {"old": null}}, "spec": {"containers": [{"name": "web", "image": "web:2"}]}}}}}`, spec.Confirmed)
	var web appsv1.Deployment
	key := client.ObjectKey{Namespace: m.namespace, Name: "web"}
	must(t, cluster.Client.Get(t.Context(), key, &web))
	if pod := web.Spec.Template; *web.Spec.Replicas != 3 || pod.Spec.Containers[0].Image != "web:2" || len(pod.Spec.Containers[0].Env) != 1 || len(pod.Labels) != 1 {
		t.Errorf("after the patch, the spec is %+v", web.Spec)
	}
	m.wantIn(m.call("readAppsV1NamespacedDeployment", `{"name": "web"}`, spec.Confirmed), "web:2")
	m.call("deleteAppsV1NamespacedDeployment", `{"name": "web"}`, spec.Confirmed)
	if err := cluster.Client.Get(t.Context(), key, &web); !apierrors.IsNotFound(err) {
		t.Errorf("after the delete, getting it gives %v", err)
	}
}

func TestAnImportedServiceIsTheSameHoweverItIsApplied(t *testing.T) {
	t.Parallel()
	const key = "s3cret/key+1"
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.FormValue("appid") != key:
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/chart" && r.Header.Get("Accept") == "image/png":
			w.Header().Set("Content-Type", "image/png")
			fmt.Fprint(w, "\x89PNG")
		case r.URL.Path == "/chart":
			w.WriteHeader(http.StatusNotAcceptable)
		case r.URL.Path == "/jobs":
			w.Header().Set("Location", "/jobs/7?"+r.URL.RawQuery)
			w.WriteHeader(http.StatusAccepted)
		default:
			fmt.Fprint(w, `{"ok": false}`)
		}
	}))
	t.Cleanup(service.Close)
	for _, flag := range []string{"--server-side=false", "--server-side=true"} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			m := newTeam(t)
			m.kubectl("writ", "import", "openapi", m.save("api.yaml", `openapi: 3.1.0
components: {securitySchemes: {key: {type: apiKey, in: query, name: appid}}}
security: [{key: []}]
paths:
  /chart: {get: {operationId: chart, parameters: [{name: theme, in: query, schema: {title: byHand}}], responses: {200: {content: {image/png: {}}}}}}
  /jobs: {post: {operationId: start, responses: {202: {}}, requestBody: {content: {application/json: {schema: {enum: [{at: null}]}}}}}}
  /chat: {post: {operationId: say}}
`), m.dir, "--url", service.URL, "--errors", "result.ok=false")
			file := filepath.Join(m.dir, "capabilities.yaml")
			text, err := os.ReadFile(file)
			must(t, err)
			must(t, os.WriteFile(file, []byte(strings.Replace(string(text), "title: byHand", "const: null", 1)), 0o600))
			m.kubectl("create", "secret", "generic", "api-credential", "--from-literal=key="+key)
			m.kubectl("annotate", "secret", "api-credential", writv1.AnnotationAllowedOrigins+"="+service.URL)
			m.connect(flag)

			m.wantIn(m.call("chart", `{"theme": "dark"}`, ""), "arguments_invalid")
			m.wantIn(m.call("chart", `{"theme": null}`, spec.Confirmed), `{"type":"image","mimeType":"image/png","data":"iVBORw=="}`)
			m.wantIn(m.call("start", `{"body": {}}`, ""), "arguments_invalid")
			m.wantIn(m.call("start", `{"body": {"at": null}}`, spec.Confirmed), `"Location: /jobs/7?appid=[REDACTED:secret]"`)
			m.call("say", `{}`, spec.Failed)
		})
	}
}
