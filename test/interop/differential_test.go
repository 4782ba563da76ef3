package interop

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/writ-dev/writ/internal/core/canon"
)

// step is one request of a session in testdata/sessions.
type step struct {
	// Tool and Args are short for the Method tools/call and its Params.
	Tool, Method string
	Args, Params json.RawMessage
	// Refused is set where the request is wrong. Both then give an error, each in its own words.
	Refused bool
	// Fails is set where the tool gives an error. Every other step must succeed.
	Fails bool
}

// realServer is a server that a client reaches at a URL, or else runs with a command.
type realServer struct {
	url     string
	command func() *exec.Cmd
	// reads are the tools that import is told change nothing.
	reads string
}

func TestClientsGetTheSameThroughWritAsDirectly(t *testing.T) {
	t.Parallel()
	node, python := needNode(t), needPython(t)
	stdio := func(t *testing.T, name, root string) func() *exec.Cmd {
		return func() *exec.Cmd {
			cmd := node.command(t, node.program("mcp-server-"+name), root)
			cmd.Env = append(cmd.Env, "MEMORY_FILE_PATH="+filepath.Join(root, "memory.jsonl"))
			return cmd
		}
	}
	for name, start := range map[string]func(t *testing.T, root string) realServer{
		"everything": func(t *testing.T, _ string) realServer {
			cmd := node.command(t, "--import", testdata("loopback.mjs"), node.program("mcp-server-everything"), "streamableHttp")
			return realServer{url: printedURL(t, cmd), reads: "echo,get-sum,get-tiny-image,get-annotated-message,get-structured-content," +
				"get-resource-links,get-resource-reference,trigger-long-running-operation,gzip-file-as-resource"}
		},
		"filesystem": func(t *testing.T, root string) realServer {
			return realServer{command: stdio(t, "filesystem", root), reads: "list_allowed_directories,read_text_file,read_media_file," +
				"read_multiple_files,directory_tree,search_files,list_directory"}
		},
		"memory": func(t *testing.T, root string) realServer {
			return realServer{command: stdio(t, "memory", root), reads: "read_graph,search_nodes,open_nodes"}
		},
		"fastmcp": func(t *testing.T, _ string) realServer {
			return realServer{url: printedURL(t, python(t, "shop.py")), reads: "quote,number,nothing,config,logo,count,track"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			root, err := filepath.EvalSymlinks(t.TempDir())
			must(t, err)
			server := start(t, root)
			url, direct := server.url, []string{"WRIT_MCP_URL=" + server.url}
			if server.command != nil {
				cmd := server.command()
				command, _ := json.Marshal(cmd.Args)
				url, direct = serveStdio(t, cmd), append(cmd.Env, "MCP_COMMAND="+string(command))
			}
			g := govern(t, url, []string{"--read", server.reads})
			approveAll(t, g)
			for client, command := range map[string]func() *exec.Cmd{
				"TypeScript": func() *exec.Cmd { return typeScriptRelay(t, node) },
				"Python":     func() *exec.Cmd { return python(t, "relay.py") },
			} {
				// Each client's writes differ from the other's, so that they are not repeats.
				dir := filepath.Join(root, client)
				steps := readSession(t, name, strings.NewReplacer("$ROOT", dir, "$CLIENT", client))
				want := play(t, steps, dir, command(), direct...)
				got := play(t, steps, dir, command(), "WRIT_MCP_URL="+g.Gateway.MCPURL)
				for i, s := range steps {
					if failed(want[i]) != (s.Refused || s.Fails) {
						t.Errorf("%s, %s %s directly gave %s", client, s.Method, s.Params, want[i])
					}
					if diff := cmp.Diff(essence(s, want[i]), essence(s, got[i])); diff != "" {
						t.Errorf("%s, %s %s (-direct +through Writ):\n%s", client, s.Method, s.Params, diff)
					}
				}
				closeRun(t, g, got)
			}
		})
	}
}

// needPython returns what runs a script of testdata. It skips or fails the test as needNode does.
func needPython(t *testing.T) func(*testing.T, string) *exec.Cmd {
	fetching.Lock()
	defer fetching.Unlock()
	python := cluster.NeedTool(t, "fastmcp")
	return func(t *testing.T, script string) *exec.Cmd {
		return exec.CommandContext(t.Context(), python, "-I", testdata(script))
	}
}

// printedURL starts a server, and returns the first line that it prints.
func printedURL(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	cmd.Stderr = t.Output()
	out, err := cmd.StdoutPipe()
	must(t, errors.Join(err, cmd.Start()))
	// The end of the test kills it.
	t.Cleanup(func() { _ = cmd.Wait() })
	line, err := bufio.NewReader(out).ReadString('\n')
	must(t, err)
	return strings.TrimSpace(line)
}

func readSession(t *testing.T, name string, variables *strings.Replacer) (steps []step) {
	t.Helper()
	text, err := os.ReadFile(testdata("sessions/" + name + ".yaml"))
	must(t, errors.Join(err, yaml.UnmarshalStrict([]byte(variables.Replace(string(text))), &steps)))
	for i, s := range steps {
		if s.Args == nil {
			s.Args = json.RawMessage("{}")
		}
		if s.Tool != "" {
			steps[i].Method, steps[i].Params = "tools/call", fmt.Appendf(nil, `{"name":%q,"arguments":%s}`, s.Tool, s.Args)
		}
	}
	return steps
}

// play returns what a client got at each step. The servers keep their files in dir or beside it, and start with none.
func play(t *testing.T, steps []step, dir string, cmd *exec.Cmd, env ...string) (replies []json.RawMessage) {
	t.Helper()
	must(t, errors.Join(os.RemoveAll(filepath.Dir(dir)), os.MkdirAll(dir, 0o700)))
	client := runRelay(t, cmd, env...)
	for _, s := range steps {
		var reply json.RawMessage
		for reply == nil || (t.Context().Err() == nil && bytes.Contains(reply, []byte("Writ: approval_required"))) {
			client.request(s.Method, s.Params, &reply)
		}
		replies = append(replies, reply)
	}
	return replies
}

// closeRun gives the next client a new run, and so a new session with the server, as it would have directly.
func closeRun(t *testing.T, g governed, replies []json.RawMessage) {
	t.Helper()
	run := regexp.MustCompile(`"writ.dev/run": ?"([^"]+)"`).FindSubmatch(slices.Concat(replies...))
	must(t, g.Do(t.Context(), http.MethodPost, "/v1/runs/"+string(run[1])+"/close", nil, new(json.RawMessage)))
}

func failed(reply json.RawMessage) bool {
	var got struct {
		Error  *struct{}
		Result struct{ IsError bool }
	}
	return json.Unmarshal(reply, &got) != nil || got.Error != nil || got.Result.IsError
}

// clockTime is in what server-everything says of the resources that it makes.
var clockTime = regexp.MustCompile(`\d+:\d\d:\d\d[\s\x{202f}]?([AP]M)?`)

// essence takes from a reply the differences that docs/reference/mcp.md lists, and nothing else.
func essence(s step, text json.RawMessage) any {
	decoded, err := canon.Decode(text)
	if err == nil {
		text, err = canon.Marshal(decoded)
	}
	if decoded, _ = canon.Decode(clockTime.ReplaceAll(text, []byte("TIME"))); err != nil {
		return err.Error()
	}
	reply := object(decoded)
	result := object(reply["result"])
	if s.Refused {
		return failed(text)
	}
	for _, progress := range list(reply["progress"]) {
		delete(object(progress), "message")
	}
	maps.DeleteFunc(object(result["_meta"]), func(key string, _ any) bool { return strings.HasPrefix(key, "writ.dev/") })
	if len(object(result["_meta"])) == 0 {
		delete(result, "_meta")
	}
	if result["isError"] == true {
		result["content"] = slices.DeleteFunc(list(result["content"]), func(block any) bool {
			return strings.HasPrefix(fmt.Sprint(object(block)["text"]), "Writ: upstream_error")
		})
	} else {
		delete(result, "isError")
	}
	for _, member := range []string{"tools", "resources", "resourceTemplates", "prompts"} {
		if items := list(result[member]); items != nil {
			result[member] = byName(items)
		}
	}
	return reply
}

// byName leaves out a list's order, Writ's own tool, and the parts of a definition that are not pinned.
func byName(items []any) map[any]any {
	named := map[any]any{}
	for _, item := range items {
		definition := object(item)
		delete(object(definition["annotations"]), "readOnlyHint")
		if len(object(definition["annotations"])) == 0 {
			delete(definition, "annotations")
		}
		for _, part := range []string{"_meta", "icons", "execution"} {
			delete(definition, part)
		}
		named[definition["name"]] = definition
	}
	delete(named, "writ_repeat")
	return named
}

func object(value any) map[string]any {
	members, _ := value.(map[string]any)
	return members
}

func list(value any) []any {
	items, _ := value.([]any)
	return items
}
