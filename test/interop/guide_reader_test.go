package interop

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/test/harness"
)

// guideRequest stands in the guide for whichever request is pending.
const guideRequest = "apr-5f0c1d7e9b3a42c68e1d"

var (
	guideBlock   = regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```")
	guideHeading = regexp.MustCompile(`(?m)^##+ `)
	// kubeletWork is what the test has done in another way by the time that the guide asks for it.
	kubeletWork = regexp.MustCompile(`^(kubectl (run|wait|port-forward)|npm install) `)
)

// guideReader follows a page of the manual, in a directory and a namespace of their own.
type guideReader struct {
	t                    *testing.T
	page, dir, namespace string
	user                 *harness.User
	env                  []string
	// addresses holds pairs: one that the guide names, and where that is here.
	addresses []string
	// printed is the output of the last block of commands.
	printed string
}

// newGuideReader follows docs/guides/connecting.md.
func newGuideReader(t *testing.T, namespace string, addresses ...string) *guideReader {
	t.Helper()
	node := needNode(t).command(t)
	r := newReader(t, "guides/connecting.md", node.Dir, filepath.Dir(node.Path))
	r.addresses = addresses
	r.enter(namespace)
	return r
}

// newReader has no cluster until it enters a namespace. bin holds the page's other programs.
func newReader(t *testing.T, page, dir, bin string) *guideReader {
	t.Helper()
	path := strings.Join([]string{cluster.Bin(), bin, cluster.Assets, os.Getenv("PATH")}, string(os.PathListSeparator))
	return &guideReader{
		t: t, page: page, dir: dir,
		env: append(os.Environ(), "PATH="+path, "KUBECONFIG="+os.DevNull, "KUBECACHEDIR="+t.TempDir(), "KUBERC=off"),
	}
}

func (r *guideReader) enter(namespace string) {
	r.t.Helper()
	must(r.t, cluster.Client.Create(r.t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}))
	user, err := cluster.AddUser(namespace, "platform-lead", "system:masters")
	must(r.t, err)
	r.namespace, r.user, r.env = namespace, user, append(r.env, "KUBECONFIG="+user.Kubeconfig)
}

// follow runs the commands under a heading, saves its files, and expects its output.
func (r *guideReader) follow(heading string) {
	r.t.Helper()
	r.followWith(heading, map[string]func(string){"sh": r.run})
}

// followWith gives each line of a block to the function for its language, if there is one.
func (r *guideReader) followWith(heading string, languages map[string]func(line string)) {
	r.t.Helper()
	page, err := os.ReadFile(filepath.Join(cluster.Root, "docs", r.page))
	must(r.t, err)
	_, section, _ := strings.Cut(string(page), "## "+heading+"\n")
	blocks := guideBlock.FindAllStringSubmatch(guideHeading.Split(section, 2)[0], -1)
	if len(blocks) == 0 {
		r.t.Fatalf("%s has nothing to do under %q", r.page, heading)
	}
	for _, block := range blocks {
		switch lines := strings.Split(strings.TrimSpace(block[2]), "\n"); {
		case languages[block[1]] != nil:
			r.printed = ""
			for _, line := range lines {
				languages[block[1]](line)
			}
		case block[1] == "text":
			r.expect(lines...)
		default:
			r.save(strings.TrimLeft(lines[0], "#/ "), block[2])
		}
	}
}

func (r *guideReader) save(name, text string) {
	r.t.Helper()
	must(r.t, os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o600))
}

func (r *guideReader) expect(lines ...string) {
	r.t.Helper()
	for _, line := range lines {
		pattern := strings.NewReplacer(` \.\.\. `, ".*", guideRequest, "apr-[0-9a-f]+").Replace(regexp.QuoteMeta(line))
		if !regexp.MustCompile(pattern).MatchString(r.printed) {
			r.t.Fatalf("the output lacks %q:\n%s", line, r.printed)
		}
	}
}

func (r *guideReader) run(line string) {
	r.t.Helper()
	line = strings.NewReplacer(r.addresses...).Replace(line)
	if strings.Contains(line, guideRequest) {
		line = strings.ReplaceAll(line, guideRequest, r.pendingRequest())
	}
	switch variable, exports := strings.CutPrefix(line, "export "); {
	case exports:
		// The shell expands the value.
		r.env = append(r.env, r.shell("printf %s "+variable))
	case line == "kubectl apply -f agent.yaml":
		r.startPod(filepath.Join(r.dir, "agent.yaml"))
	case !kubeletWork.MatchString(line):
		r.printed += r.shell(line)
	}
}

func (r *guideReader) shell(line string) string {
	r.t.Helper()
	cmd := exec.CommandContext(r.t.Context(), "sh", "-c", line)
	cmd.Dir, cmd.Env, cmd.Stdin = r.dir, r.env, strings.NewReader("y\n")
	out, err := cmd.CombinedOutput()
	r.t.Logf("$ %s\n%s", line, out)
	must(r.t, err)
	return string(out)
}

// startPod starts the gateway of the pod that is last in a file, and returns its MCP URL.
func (r *guideReader) startPod(file string) string {
	r.t.Helper()
	manifest, err := os.ReadFile(file)
	must(r.t, err)
	objects, err := cluster.Read(manifest)
	must(r.t, err)
	pod := objects[len(objects)-1].(*corev1.Pod)
	pod.Namespace = r.namespace
	gateway, err := cluster.RunPod(r.t.Context(), pod)
	must(r.t, err)
	r.t.Cleanup(func() { must(r.t, gateway.Stop()) })
	r.addresses = append(r.addresses, "http://127.0.0.1:7411/mcp", gateway.MCPURL)
	return gateway.MCPURL
}

func (r *guideReader) pendingRequest() string {
	r.t.Helper()
	var pending ledgerv1.ApprovalList
	must(r.t, harness.Eventually(r.t.Context(), "one pending request", func(ctx context.Context) error {
		if err := r.user.JSON(ctx, &pending, "get", "approvals", "-l", "writ.dev/state=pending"); err != nil || len(pending.Items) == 1 {
			return err
		}
		return fmt.Errorf("there are %d", len(pending.Items))
	}))
	return pending.Items[0].Name
}
