package cli_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

const codeNotAllowed = -31000

// library is an MCP server with resources and prompts, and no tools.
type library struct {
	*mcp.Server
	name, url string
	// read is the last URI that it was asked for.
	read atomic.Value
}

func newLibrary(t *testing.T, name, revision string) *library {
	l := &library{name: name, Server: mcp.NewServer(&mcp.Implementation{Name: name, Version: "1"}, &mcp.ServerOptions{
		SupportedProtocolVersions: []string{revision},
		SubscribeHandler:          func(context.Context, *mcp.SubscribeRequest) error { return nil },
		UnsubscribeHandler:        func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
	})}
	l.AddResource(&mcp.Resource{Name: "handbook", URI: "hr://handbook", MIMEType: "text/plain", Description: "The rules."}, l.answer)
	l.AddResourceTemplate(&mcp.ResourceTemplate{Name: "docs", URITemplate: "file:///docs/{+path}"}, l.answer)
	l.AddResourceTemplate(&mcp.ResourceTemplate{Name: "person", URITemplate: "hr://people/{id}"}, l.answer)
	l.AddPrompt(&mcp.Prompt{Name: "review", Arguments: []*mcp.PromptArgument{{Name: "tone"}, {Name: "id", Required: true}}},
		func(_ context.Context, request *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
			pay := &mcp.ResourceContents{URI: "hr://pay", Text: `{"salary":"` + name + `-pay"}`}
			return &mcp.GetPromptResult{Description: name, Messages: []*mcp.PromptMessage{
				{Role: "user", Content: &mcp.TextContent{Text: "Review " + request.Params.Arguments["id"]}},
				{Role: "assistant", Content: &mcp.EmbeddedResource{Resource: pay}},
			}}, nil
		})
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return l.Server },
		&mcp.StreamableHTTPOptions{Stateless: revision == mcpwire.Modern}))
	t.Cleanup(server.Close)
	l.url = server.URL
	return l
}

func (l *library) answer(_ context.Context, request *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
	uri := request.Params.URI
	l.read.Store(uri)
	contents := []*mcp.ResourceContents{{URI: uri, Text: l.name}}
	switch id, isPerson := strings.CutPrefix(uri, "hr://people/"); {
	case strings.Contains(uri, "absent"):
		return nil, mcp.ResourceNotFoundError(uri)
	case strings.HasSuffix(uri, ".bin"):
		contents = []*mcp.ResourceContents{{URI: uri, Blob: []byte{0xff, 0}}, {URI: uri, Blob: []byte(`{"salary":"hr-pay"}`)}}
	case strings.HasSuffix(uri, ".parts"):
		contents = []*mcp.ResourceContents{{URI: uri, Text: `{"salary":"hr-pay"}`}, {URI: uri, Text: `{"salary":"hr-pay-2"}`}}
	case isPerson:
		contents[0].Text = fmt.Sprintf(`{"team":%q,"active":%t,"salary":"hr-pay"}`, id, id != "former")
	}
	return &mcp.ReadResourceResult{Contents: contents}, nil
}

func (l *library) importInto(t *testing.T, dir string, flags ...string) string {
	t.Helper()
	return plugin(t, append([]string{"import", "mcp", l.url, dir, "--approver", "asha"}, flags...)...)
}

func plugin(t *testing.T, args ...string) string {
	t.Helper()
	output, status := runPlugin(t, args...)
	if status != 0 {
		t.Fatalf("%q exited with %d:\n%s", args, status, output)
	}
	return output
}

// underGuide imports a library, and gives it the pack of the guide.
func underGuide(t *testing.T, l *library) (dir string) {
	dir = filepath.Join(t.TempDir(), "hr")
	l.importInto(t, dir)
	guide, err := os.ReadFile("../../docs/guides/resources.md")
	if err != nil {
		t.Fatal(err)
	}
	writeDevFile(t, dir, "pack.yaml", regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(string(guide))[1])
	return dir
}

// reader is an MCP client of resources and prompts.
type reader struct {
	*mcp.ClientSession
	t       *testing.T
	updated chan string
}

func newReader(t *testing.T, dev *devProcess, revision string) reader {
	r := reader{t: t, updated: make(chan string, 64)}
	client := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1"}, &mcp.ClientOptions{
		ResourceUpdatedHandler: func(_ context.Context, n *mcp.ResourceUpdatedNotificationRequest) { r.updated <- n.Params.URI },
	})
	var err error
	transport := &mcp.StreamableClientTransport{Endpoint: dev.base + "/mcp"}
	if r.ClientSession, err = client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = r.Close() })
	return r
}

// expect requires that a result holds a text as JSON, or if there is a code, that an error has it and holds the text.
func (r reader) expect(asked string, result any, err error, code int64, text string) {
	r.t.Helper()
	got, _ := json.Marshal(result)
	failure, _ := errors.AsType[*jsonrpc.Error](err)
	if failure != nil {
		got = []byte(failure.Message)
	}
	if (err != nil) != (code != 0) || (err != nil && (failure == nil || failure.Code != code)) || !strings.Contains(string(got), text) ||
		strings.Contains(string(got), "hr-pay") {
		r.t.Errorf("%s: got %s and %v, want the code %d and %s", asked, got, err, code, text)
	}
}

func (r reader) read(uri string, code int64, text string) {
	r.t.Helper()
	result, err := r.ReadResource(r.t.Context(), &mcp.ReadResourceParams{URI: uri})
	r.expect(uri, result, err, code, text)
}

func (r reader) prompt(name, id string, code int64, text string) {
	r.t.Helper()
	result, err := r.GetPrompt(r.t.Context(), &mcp.GetPromptParams{Name: name, Arguments: map[string]string{"id": id}})
	r.expect(name+" "+id, result, err, code, text)
}

func (r reader) lists(resources, templates, prompts string) {
	r.t.Helper()
	listedResources, err := r.ListResources(r.t.Context(), nil)
	r.expect("resources", listedResources, err, 0, resources)
	listedTemplates, err := r.ListResourceTemplates(r.t.Context(), nil)
	r.expect("templates", listedTemplates, err, 0, templates)
	listedPrompts, err := r.ListPrompts(r.t.Context(), nil)
	r.expect("prompts", listedPrompts, err, 0, prompts)
}

func TestResourcesAndPromptsAreGovernedAsReads(t *testing.T) {
	for revision, notFound := range map[string]int64{mcpwire.Modern: mcpwire.CodeInvalidParams, mcpwire.Legacy: mcpwire.CodeNoResource} {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			l := newLibrary(t, "hr", revision)
			dir, saved := underGuide(t, l), t.TempDir()
			transcripts := filepath.Join(saved, "transcripts.jsonl")
			dev := startDev(t, nil, dir, "--transcripts", transcripts)
			r := newReader(t, dev, revision)
			r.lists(`[{"description":"The rules.","mimeType":"text/plain","name":"handbook","uri":"hr://handbook"}]`,
				`"uriTemplate":"hr://people/{id}"`, `"arguments":[{"name":"tone"},{"name":"id","required":true}]`)
			tools, err := r.ListTools(t.Context(), nil)
			r.expect("tools", tools, err, 0, `"tools":[]`)

			r.read("hr://handbook", 0, `"contents":[{"uri":"hr://handbook","mimeType":"text/plain","text":"hr"}]`)
			r.read("hr://people/sales", 0, `\"salary\":\"[REDACTED:salary]\"`)
			r.read("hr://people/board", codeNotAllowed, "not-board")
			r.read("hr://other", notFound, "Not found")
			r.read("file:///docs/public/absent", mcpwire.CodeInvalidParams, "Resource not found")
			r.read("file:///docs/public/a.bin", 0,
				`"blob":"/wA="},{"uri":"file:///docs/public/a.bin","blob":"eyJzYWxhcnkiOiJbUkVEQUNURUQ6c2FsYXJ5XSJ9"`)
			r.read("file:///docs/public/a.parts", 0, "REDACTED")
			r.read("FILE:///docs/public/a", 0, `"text":"hr"`)
			r.read("file:///docs/%70ublic/caf%c3%a9%20(1).md", 0, `"text":"hr"`)
			r.read("file:///docs/private/pay.md", codeNotAllowed, "Only public documents")
			r.read("file:///docs/public/a.dr%61ft", codeNotAllowed, "no-drafts")
			r.read("file:///docs/public/%2e%2e/private/pay.md", mcpwire.CodeInvalidParams, `".."`)
			r.read("file:///docs/public/a.draft?x", notFound, "Not found")
			if got := l.read.Load(); got != "file:///docs/public/caf%c3%a9%20(1).md" {
				t.Errorf("the server was last asked for %s", got)
			}

			r.prompt("review", "sales", 0, `"description":"hr","messages":[{"content":{"type":"text","text":"Review sales"},"role":"user"}`)
			r.prompt("review", "former", codeNotAllowed, "current-staff")
			dev.await(`lookup .*resource_person {"id":"former","uri":"hr://people/former"}`)
			r.prompt("other", "sales", mcpwire.CodeInvalidParams, "Not found")
			completion, err := r.Complete(t.Context(), &mcp.CompleteParams{
				Ref: &mcp.CompleteReference{Type: "ref/prompt", Name: "review"}, Argument: mcp.CompleteParamsArgument{Name: "id"},
			})
			r.expect("completion", completion, err, 0, `"values":[]`)

			dev.stop()
			if text, err := os.ReadFile(transcripts); err != nil || regexp.MustCompile("hr-pay").Match(text) {
				t.Errorf("a salary was recorded, or nothing was: %v\n%s", err, text)
			}
			if output := plugin(t, "simulate", dir, transcripts); !strings.Contains(output, "current-staff") {
				t.Errorf("simulate did not refuse the prompt:\n%s", output)
			}
		})
	}
}

func (r reader) eventually(what string, holds func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("waited in vain for %s", what)
		}
	}
}

func TestAResourceOrPromptThatHasDriftedIsRefused(t *testing.T) {
	t.Parallel()
	l := newLibrary(t, "hr", mcpwire.Modern)
	dir := underGuide(t, l)
	l.AddResource(&mcp.Resource{Name: "handbook", URI: "hr://handbook", MIMEType: "text/plain", Description: "Other rules."}, l.answer)
	l.RemoveResourceTemplates("file:///docs/{+path}")
	l.AddPrompt(&mcp.Prompt{Name: "review"}, nil)
	r := newReader(t, startDev(t, nil, dir), mcpwire.Modern)
	r.read("hr://handbook", mcpwire.CodeInternal, "differs from its Capability's in: description")
	r.read("file:///docs/public/a", mcpwire.CodeInternal, "no longer lists the resource template")
	r.prompt("review", "sales", mcpwire.CodeInternal, "differs from its Capability's in: inputSchema")
	r.lists("The rules.", "file:///docs/", "tone")
}

func TestTheGuidesPackForResourcesPassesLintAndItsCases(t *testing.T) {
	t.Parallel()
	dir := underGuide(t, newLibrary(t, "hr", mcpwire.Modern))
	plugin(t, "bump", dir)
	plugin(t, "lint", dir)
	plugin(t, "test", dir)
}

func TestASubscriberHearsOfUpdatesToWhatItMayRead(t *testing.T) {
	for _, server := range []string{mcpwire.Modern, mcpwire.Legacy} {
		for _, client := range []string{mcpwire.Modern, mcpwire.Legacy} {
			t.Run(server+" "+client, func(t *testing.T) {
				t.Parallel()
				const allowed, refused = "file:///docs/public/a", "file:///docs/private/a"
				l := newLibrary(t, "hr", server)
				dev := startDev(t, nil, underGuide(t, l))
				r := newReader(t, dev, client)
				// A client of the stateless revision learns of a refusal only from the acknowledgement.
				if err := r.Subscribe(t.Context(), &mcp.SubscribeParams{URI: refused}); err == nil && client == mcpwire.Legacy {
					t.Error("subscribed to what may not be read")
				}
				if err := r.Subscribe(t.Context(), &mcp.SubscribeParams{URI: allowed}); err != nil {
					t.Fatal(err)
				}
				r.eventually("an update", func() bool {
					for _, uri := range []string{refused, allowed} {
						_ = l.ResourceUpdated(t.Context(), &mcp.ResourceUpdatedNotificationParams{URI: uri})
					}
					return len(r.updated) > 0
				})
				if got := <-r.updated; got != allowed {
					t.Errorf("heard of %s", got)
				}
				dev.edit("'public/'", "'open/'", `refuse .*resource_docs {"path":"public/a"`)
			})
		}
	}
}

func TestAWideTemplateIsNoWayAroundANarrowCapability(t *testing.T) {
	t.Parallel()
	l := newLibrary(t, "hr", mcpwire.Modern)
	l.AddResource(&mcp.Resource{Name: "plan", URI: "file:///docs/public/plan(1).md"}, l.answer)
	dev := startDev(t, nil, underGuide(t, l))
	post := func(path, body string) string {
		response, err := http.Post(dev.base+path, "application/json", strings.NewReader(body))
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		return string(text)
	}
	run := regexp.MustCompile(`"run_id":"([^"]+)"`).FindStringSubmatch(post("/v1/runs", "{}"))[1]
	for args, want := range map[string]string{
		`{"path":"public/other.md"}`:                         `"status":"ok"`,
		`{"path":"public/plan(1).md"}`:                       "belongs to hr.resource_plan",
		`{"path":"public/a","uri":"file:///docs/private/a"}`: "is not what the URI gives",
		`{"uri":"hr://handbook"}`:                            "does not fit",
	} {
		if got := post("/v1/runs/"+run+"/calls", `{"capability_id":"hr.resource_docs","args":`+args+`}`); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", args, got, want)
		}
	}
}

func TestTwoServersMayHaveOneURIAndOnePrompt(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "east")
	newLibrary(t, "east", mcpwire.Modern).importInto(t, dir)
	newLibrary(t, "west", mcpwire.Legacy).importInto(t, dir, "--source", "west", "--exclude", "resource_docs,review")
	newLibrary(t, "north", mcpwire.Legacy).importInto(t, dir, "--source", "north", "--include", "review")
	r := newReader(t, startDev(t, nil, dir), mcpwire.Legacy)
	r.lists(`"uri":"writ://east-west/hr://handbook"`, `"uriTemplate":"file:///docs/{+path}"`, `"name":"north_prompt_review"`)
	r.read("writ://east-west/hr://handbook", 0, `{"uri":"writ://east-west/hr://handbook","mimeType":"text/plain","text":"west"}`)
	r.read("writ://east/hr://handbook", 0, `"text":"east"`)
	r.read("hr://people/a", mcpwire.CodeInvalidParams, "writ://east-west/hr://people/a writ://east/hr://people/a")
	r.read("file:///docs/a", 0, `"text":"east"`)
	r.read("writ://east-west/file:///docs/a", mcpwire.CodeNoResource, "Not found")
	r.prompt("prompt_review", "a", 0, `"description":"east"`)
}

func TestThousandsOfResourcesAreImportedAsTemplates(t *testing.T) {
	t.Parallel()
	l, dir := newLibrary(t, "hr", mcpwire.Modern), filepath.Join(t.TempDir(), "hr")
	for i := range 1000 {
		for _, uri := range []string{"file:///docs/%d.md", "wiki://pages/%d/text", "wiki://secrets/%d"} {
			l.AddResource(&mcp.Resource{Name: fmt.Sprint("page ", i), URI: fmt.Sprintf(uri, i)}, l.answer)
		}
	}
	flags := []string{"--exclude", "wiki://secrets/*,wiki://pages/7/text,file:///docs/private/*"}
	output := l.importInto(t, dir, flags...)
	added := regexp.MustCompile(`Capability hr\.(\S+)`).FindAllStringSubmatch(output, -1)
	if len(added) != 5 || !slices.ContainsFunc(added, func(match []string) bool { return match[1] == "resource_wiki_pages" }) ||
		!strings.Contains(output, "stands for 999 listed resources, and lets the agent read any other that fits wiki://pages/{+path}") {
		t.Errorf("imported:\n%s", output)
	}
	if output := l.importInto(t, dir); !strings.Contains(output, "Nothing has changed") {
		t.Errorf("imported again:\n%s", output)
	}
	r := newReader(t, startDev(t, nil, dir), mcpwire.Modern)
	r.read("wiki://pages/8/text", 0, `"text":"hr"`)
	r.read("file:///docs/8.md", 0, `"text":"hr"`)
	r.read("wiki://secrets/8", mcpwire.CodeInvalidParams, "Not found")
	r.read("wiki://pages/%37/text", mcpwire.CodeInvalidParams, "arguments_invalid")
	r.read("file:///docs/private/a", mcpwire.CodeInvalidParams, "arguments_invalid")
}
