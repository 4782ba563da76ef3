package interop

import (
	"crypto/rand"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/writ-dev/writ/api/spec"
	writv1 "github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/gateway/upstream"
	"github.com/writ-dev/writ/test/harness"
)

// governed is an imported MCP server behind a gateway, in a namespace of its own.
type governed struct {
	harness.Agent
	admin        *harness.User
	capabilities map[string]*writv1.Capability
}

func randomNamespace() string { return "test-" + strings.ToLower(rand.Text()[:8]) }

// governReads imports all of a server's tools as reads. Each edit may change a Capability before it is applied.
func governReads(t *testing.T, url string, edits ...func(*writv1.Capability)) governed {
	t.Helper()
	listed, err := upstream.NewSender().List(t.Context(), upstream.Call{URL: url}, spec.KindTool)
	must(t, err)
	var flags []string
	for _, tool := range listed.Tools {
		flags = append(flags, "--read", tool.Name)
	}
	return govern(t, url, flags, edits...)
}

// govern imports a server with some flags. Its admin approves.
func govern(t *testing.T, url string, flags []string, edits ...func(*writv1.Capability)) governed {
	t.Helper()
	ctx, namespace, dir := t.Context(), randomNamespace(), filepath.Join(t.TempDir(), "tools")
	must(t, cluster.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}))
	admin, err := cluster.AddUser(namespace, "admin", "system:masters")
	must(t, err)
	_, err = admin.Kubectl(ctx, append([]string{"writ", "import", "mcp", url, dir, "--containment", "None"}, flags...)...)
	must(t, err)

	rendered, err := admin.Kubectl(ctx, "create", "--dry-run=client", "-o", "yaml", "-f", dir)
	must(t, err)
	objects, err := cluster.Read([]byte(rendered))
	must(t, err)
	g := governed{admin: admin, capabilities: map[string]*writv1.Capability{}}
	for _, object := range objects {
		if capability, ok := object.(*writv1.Capability); ok {
			for _, edit := range edits {
				edit(capability)
			}
			g.capabilities[capability.Spec.MCP.Target()] = capability
		}
	}
	_, err = admin.Apply(ctx, objects...)
	must(t, err)
	release := &writv1.Release{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "tools"}}
	release.SetGroupVersionKind(writv1.GroupVersion.WithKind("Release"))
	must(t, cluster.AwaitReady(ctx, release))

	g.Gateway, err = cluster.RunPod(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "agent", Labels: map[string]string{"writ.dev/release": "tools"}},
		Spec:       corev1.PodSpec{ServiceAccountName: "tools-agent", Containers: []corev1.Container{{Name: "agent", Image: "agent"}}},
	})
	must(t, err)
	t.Cleanup(func() { must(t, g.Gateway.Stop()) })
	return g
}

// testdata is the path of a file there, for a program that runs elsewhere.
func testdata(name string) string {
	return filepath.Join(cluster.Root, "test", "interop", "testdata", name)
}
