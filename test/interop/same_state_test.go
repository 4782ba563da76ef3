package interop

import (
	"context"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
)

// model makes calls, and knows of their answers only what a model is shown: the text, and whether it is an error.
type model struct {
	relay
	// root is the directory that $ROOT in its arguments stands for.
	root string
	// answers holds each step's text, or only that it was an error.
	answers []string
}

var repeatAdvice = regexp.MustCompile(`call (writ_repeat) with (\{.*?\})`)

// do means a call to happen now, and follows Writ's advice until it has.
func (m *model) do(tool, args string) string {
	m.t.Helper()
	step := tool
	for range 20 {
		result := m.result(tool, json.RawMessage(strings.ReplaceAll(args, "$ROOT", m.root)))
		text := strings.ReplaceAll(result.Content[0].(*mcp.TextContent).Text, m.root, "$ROOT")
		switch {
		case result.IsError && strings.HasPrefix(text, "Writ: approval_required"):
			continue
		case result.IsError && strings.HasPrefix(text, "Writ: already_sent"):
			advice := repeatAdvice.FindStringSubmatch(text)
			tool, args = advice[1], advice[2]
			continue
		case result.IsError:
			text = "error: " + text
		}
		m.answers = append(m.answers, step+": "+text)
		return text
	}
	m.t.Fatalf("%s %s never went through", tool, args)
	return ""
}

func editFiles(m *model) {
	const config, moveAway = `{"path":"$ROOT/app.conf","content":"ports 4000 4001 4002 4003\ndebug on\n"}`, `{"source":"$ROOT/app.conf","destination":"$ROOT/old/app.conf"}`
	const debugOff = `{"path":"$ROOT/app.conf","edits":[{"oldText":"debug on","newText":"debug off"}]}`
	m.do("write_file", config)
	// The directory is missing, and then it is not.
	m.do("move_file", moveAway)
	m.do("create_directory", `{"path":"$ROOT/old"}`)
	m.do("move_file", moveAway)
	m.do("write_file", config)
	m.do("edit_file", debugOff)
	m.do("edit_file", `{"path":"$ROOT/app.conf","edits":[{"oldText":"debug off","newText":"debug on"}]}`)
	m.do("edit_file", debugOff)
	m.do("edit_file", `{"path":"$ROOT/app.conf","edits":[{"oldText":"no such line","newText":"x"}]}`)
	m.do("write_file", `{"path":"$ROOT/missing/notes","content":"lost"}`)
	content, _ := json.Marshal(m.do("read_text_file", `{"path":"$ROOT/app.conf"}`) + "# checked\n")
	m.do("write_file", `{"path":"$ROOT/app.conf","content":`+string(content)+`}`)
	m.do("move_file", `{"source":"$ROOT/old/app.conf","destination":"$ROOT/app.first"}`)
	m.do("move_file", moveAway)
	m.do("list_directory", `{"path":"$ROOT"}`)
}

func editGraph(m *model) {
	const ada, likesTea = `{"entities":[{"name":"Ada","entityType":"person","observations":[]}]}`, `{"observations":[{"entityName":"Ada","contents":["likes tea"]}]}`
	const knows = `{"relations":[{"from":"Ada","to":"Bo","relationType":"knows"}]}`
	// There is no Ada yet.
	m.do("add_observations", likesTea)
	m.do("create_entities", ada)
	m.do("add_observations", likesTea)
	m.do("delete_observations", `{"deletions":[{"entityName":"Ada","observations":["likes tea"]}]}`)
	m.do("add_observations", likesTea)
	m.do("create_entities", `{"entities":[{"name":"Bo","entityType":"person","observations":["order 4111 1111 1111 1111"]}]}`)
	m.do("create_relations", knows)
	m.do("delete_relations", knows)
	m.do("create_relations", knows)
	m.do("delete_entities", `{"entityNames":["Ada"]}`)
	m.do("create_entities", ada)
	m.do("create_relations", knows)
	m.do("delete_entities", `{"entityNames":["Ada"]}`)
	m.do("create_entities", ada)
	m.do("add_observations", likesTea)
	m.do("read_graph", `{}`)
}

func TestRealServersEndInTheSameStateAsWithoutWrit(t *testing.T) {
	t.Parallel()
	node := needNode(t)
	for server, c := range map[string]struct {
		reads  string
		script func(*model)
	}{"filesystem": {"read_text_file,list_directory", editFiles}, "memory": {"read_graph", editGraph}} {
		t.Run(server, func(t *testing.T) {
			t.Parallel()
			play := func(front func(url string) string) (answers []string, files map[string]string) {
				root, err := filepath.EvalSymlinks(t.TempDir())
				must(t, err)
				cmd := node.command(t, node.program("mcp-server-"+server), root)
				cmd.Env = append(cmd.Env, "MEMORY_FILE_PATH="+filepath.Join(root, "memory.jsonl"))
				m := &model{relay: startRelay(t, node, front(serveStdio(t, cmd)), ""), root: root}
				c.script(m)
				return m.answers, filesIn(t, root)
			}
			wantAnswers, wantFiles := play(func(url string) string { return url })
			answers, files := play(func(url string) string {
				g := govern(t, url, []string{"--read", c.reads})
				approveAll(t, g)
				return g.Gateway.MCPURL
			})
			if diff := cmp.Diff(wantFiles, files); diff != "" || len(files) == 0 {
				t.Errorf("the server's %d files (-direct +through Writ):\n%s", len(files), diff)
			}
			if diff := cmp.Diff(wantAnswers, answers); diff != "" || !strings.Contains(strings.Join(answers, ""), ": error: ") {
				t.Errorf("the answers, of which some must be errors (-direct +through Writ):\n%s", diff)
			}
		})
	}
}

// approveAll has the admin approve each request, until the test ends.
func approveAll(t *testing.T, g governed) {
	ctx, cancel := context.WithCancel(t.Context())
	var approving sync.WaitGroup
	t.Cleanup(func() { cancel(); approving.Wait() })
	approving.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			// A failure here leaves the call pending, which the script reports.
			var pending ledgerv1.ApprovalList
			_ = cluster.Client.List(ctx, &pending, client.InNamespace(g.Gateway.Pod.Namespace), client.MatchingLabels{"writ.dev/state": "pending"})
			for _, request := range pending.Items {
				_, _ = g.admin.Kubectl(ctx, "writ", "approve", request.Name, "--yes")
			}
		}
	})
}

func filesIn(t *testing.T, root string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(root, path))
		files[path] = string(content)
		return err
	}))
	return files
}
