package cli_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"

	"github.com/writ-dev/writ/internal/cli"
)

func runPlugin(t *testing.T, args ...string) (output string, status int) {
	t.Helper()
	var out strings.Builder
	status = cli.Run(t.Context(), args, strings.NewReader(""), &out, &out)
	return out.String(), status
}

func writeDevFile(t *testing.T, dir, name, text string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestDevPrintsDecisionsAndLeavesNothingBehind(t *testing.T) {
	shop, dir, temporary := newDevShop(t), devDir(t), t.TempDir()
	t.Setenv("TMPDIR", temporary)
	dev := startDev(t, strings.NewReader("y\ny\n"), dir, "--url", shop.url)
	dev.await(`without the key token of the Secret my-shop.*WRIT_SECRET_MY_SHOP_TOKEN`)
	agent := dev.connect("chat")
	agent.call("log_in", "asha", "")
	dev.await(`allow +chat  log_in {"id":"asha"}\n +passed always`)
	agent.call("cancel", "asha-shipped\u202e", "(pending)")
	agent.call("cancel", "asha-shipped", "It has shipped.")
	dev.await(`lookup +chat  get_order {"id":"asha-shipped"}\n.*refuse +chat  cancel.*\n`)
	dev.await(`It has shipped.*\n.*rule pending: .*\n.*\n.* = "shipped"`)
	agent.call("get_order", "ben-1", "own-order")
	dev.await(`withhold .*\n.*\n.*rule own-order.*\n(.*\n)?.*result.customer = "ben"`)
	agent.call("cancel", "asha-large", "approval_required")
	agent.call("cancel", "asha-large", "approval_required")
	agent.call("cancel", "asha-1", "")

	response, err := http.Post(dev.base+"/v1/runs", "application/json", strings.NewReader("{}"))
	if err != nil || response.Body.Close() != nil || response.StatusCode >= http.StatusMultipleChoices {
		t.Errorf("opening a run over HTTP: %v, %v", response, err)
	}
	dev.stop()
	if strings.Contains(dev.printed(), "\u202e") || shop.cancelled.Load() != 1 || shop.authorization.Load() != "" {
		t.Errorf("cancelled %d with the credential %q:\n%s", shop.cancelled.Load(), shop.authorization.Load(), dev.printed())
	}
	if left, err := os.ReadDir(temporary); err != nil || len(left) > 0 {
		t.Errorf("left behind %v: %v", left, err)
	}
}

func TestDevSendsCredentials(t *testing.T) {
	const secret = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: my-shop\n  annotations: {writ.dev/allowed-origins: 'http://shop'}\n"
	for name, c := range map[string]struct{ manifest, variable, want string }{
		"stringData":  {secret + "stringData: {token: from-text}", "", "from-text"},
		"data":        {"\uFEFF" + strings.ReplaceAll(secret, "\n", "\r\n") + "data: {token: ZnJvbS1kYXRhCg==}", "", "from-data"},
		"environment": {secret + "stringData: {token: from-text}", "from-variable", "from-variable"},
	} {
		t.Run(name, func(t *testing.T) {
			shop, dir := newDevShop(t), devDir(t)
			writeDevFile(t, dir, "secret.yaml", c.manifest)
			t.Setenv("WRIT_SECRET_MY_SHOP_TOKEN", c.variable)
			dev := startDev(t, nil, dir, "--url", shop.url)
			dev.connect("chat").call("log_in", "asha", "")
			if got := shop.authorization.Load(); got != "Bearer "+c.want || strings.Contains(dev.printed(), c.want) {
				t.Errorf("sent %q, and printed:\n%s", got, dev.printed())
			}
		})
	}
	dir := devDir(t)
	writeDevFile(t, dir, "secret.yaml", secret+"stringData: {token: from-text}")
	if output, status := runPlugin(t, "dev", dir); status == 0 || !strings.Contains(output, "may not be sent to http://127.0.0.1:9") {
		t.Errorf("without --url: %s", output)
	}
}

func TestDevReloadsUnderOpenConversations(t *testing.T) {
	dev := startDev(t, nil, devDir(t), "--url", newDevShop(t).url)
	agent := dev.connect("chat")
	agent.call("log_in", "asha", "")
	agent.call("get_order", "asha-large", "")
	agent.call("get_order", "asha-2", "")
	agent.call("cancel", "asha-1", "")
	agent.call("cancel", "asha-large", "approval_required")

	dev.edit("order(args.id).total", "order(args.idd).total", `(?s)pack.yaml.*line 15: .*idd.*last good version still serves`)
	agent.call("cancel", "asha-large", "approval_required")

	// The login holds, the pending request is void, and a failing case does not stop the reload.
	dev.edit("order(args.idd).total <= 100", "order(args.id).total <= 1000", `(?s)Reloaded shop@1.0.0.*a large order waits.*serves here`)
	agent.call("cancel", "asha-large", "")

	// New rules see what happened before they were written.
	dev.edit("key: id}", "key: id, agentMustRead: true}", `Reloaded`)
	agent.call("cancel", "asha-3", "have not read")
	agent.call("cancel", "asha-2", "")
	agent.call("get_order", "asha-3", "")
	const limit = "    - {name: three, tools: [cancel], require: \"size(calls.filter(c, c.tool == 'cancel')) < 3\"}\n"
	dev.edit("  runs:", limit+"  runs:", `Reloaded`)
	agent.call("cancel", "asha-3", "(three)")

	// An undo returns to a pin that has served before.
	dev.edit(limit, "", `Reloaded`)
	agent.call("cancel", "asha-3", "")
}

func openTerminal(t *testing.T) (keyboard, terminal *os.File) {
	t.Helper()
	keyboard, terminal, err := pty.Open()
	if err != nil {
		t.Skipf("no terminal can be opened: %v", err)
	}
	t.Cleanup(func() { _, _ = keyboard.Close(), terminal.Close() })
	return keyboard, terminal
}

func TestDevAsksInATerminal(t *testing.T) {
	keyboard, terminal := openTerminal(t)
	dir := devDir(t)
	writeDevFile(t, dir, "escalations.yaml",
		"{apiVersion: writ.dev/v1alpha1, kind: ApprovalGate, metadata: {name: escalations}, spec: {role: lead, users: [lee]}}")
	dev := startDev(t, terminal, dir, "--url", newDevShop(t).url)
	answer := func(line, outcome string) {
		t.Helper()
		dev.await(`Approve\?`)
		if _, err := io.WriteString(keyboard, line+"\n"); err != nil {
			t.Fatal(err)
		}
		dev.await(outcome)
	}
	agent := dev.connect("chat")
	agent.call("log_in", "asha", "")
	agent.call("cancel", "asha-large-1", "approval_required")
	dev.await(`review .*cancel\n.*{"id":"asha-large-1"}\n.*rule large.*\n.*\n.* = 500`)
	answer("what", "")
	answer("y", "Approved")
	agent.call("cancel", "asha-large-1", "")

	agent.call("cancel", "asha-large-2", "approval_required")
	answer("n too much", "Denied")
	agent.call("cancel", "asha-large-2", "too much")

	dev.edit("{approval: finance}", "escalate", `Reloaded.*\n.*ended 0 open requests and 1 denial`)
	agent.call("cancel", "asha-large-2", "(large)")
	answer("y", "Approved")
	agent.call("cancel", "asha-large-2", "")
}

func TestDevSavesWhatSimulateAndTestRead(t *testing.T) {
	dir := devDir(t)
	transcripts, cases := filepath.Join(t.TempDir(), "seen.jsonl"), filepath.Join(dir, "seen.yaml")
	dev := startDev(t, nil, dir, "--url", newDevShop(t).url, "--transcripts", transcripts, "--cases", cases)
	agent := dev.connect("chat")
	agent.call("log_in", "asha", "")
	agent.call("cancel", "asha-shipped", "(pending)")
	agent.call("cancel", "asha-absent", "lookup_failed")
	agent.call("get_order", "ben-1", "own-order")
	agent.call("cancel", "asha-1", "")
	agent.call("cancel", "asha-large", "approval_required")
	dev.stop()

	wantSimulated(t, dir, transcripts, "allow refuse refuse withhold allow pending")

	saved := readText(t, cases)
	writeDevFile(t, dir, "pack.yaml", readText(t, filepath.Join(dir, "pack.yaml"))+"    "+strings.ReplaceAll(saved, "\n", "\n    "))
	if output, status := runPlugin(t, "test", dir); status != 0 || strings.Count(saved, "- name:") != 4 {
		t.Errorf("test gave:\n%s\nfor:\n%s", output, saved)
	}
}

func TestSimulateGivesTheVerdictsThatDevGave(t *testing.T) {
	keyboard, terminal := openTerminal(t)
	dir, transcripts := devDir(t), filepath.Join(t.TempDir(), "seen.jsonl")
	// Every cancellation then has the same subjects, and a long id makes it wait.
	writeDevFile(t, dir, "pack.yaml", strings.NewReplacer(
		"order(args.id).status", "order('asha-1').status", "order(args.id).total <= 100", "size(args.id) <= 6",
	).Replace(readText(t, "testdata/dev/pack.yaml")))
	dev := startDev(t, terminal, dir, "--url", newDevShop(t).url, "--transcripts", transcripts)
	logIn := func(conversation string) devAgent {
		agent := dev.connect(conversation)
		agent.call("log_in", "asha", "")
		return agent
	}
	logIn("first").call("cancel", "asha-1", "")
	agent := logIn("second")
	agent.call("cancel", "asha-1", "")
	agent.call("cancel", "asha-large", "approval_required")
	dev.await(`Approve\?`)
	if _, err := io.WriteString(keyboard, "n\n"); err != nil {
		t.Fatal(err)
	}
	dev.await(`Denied`)
	agent.call("cancel", "asha-2", "approval_required")
	dev.await(`No rule holds this call itself.* is denied.\n.*Approve\?`)
	agent = logIn("third")
	agent.call("cancel", "asha-large", "approval_denied")
	agent.call("cancel", "asha-3", "approval_required")
	dev.stop()

	wantSimulated(t, dir, transcripts, "allow allow allow repeat pending pending allow refuse pending")
	// Other rules still count: the second conversation's request is not made, and the last call is refused.
	writeDevFile(t, dir, "pack.yaml", strings.NewReplacer("<= 6", "<= 60", "== 'pending'", "== 'pending' && args.id != 'asha-3'").
		Replace(readText(t, filepath.Join(dir, "pack.yaml"))))
	wantSimulated(t, dir, transcripts, "allow allow allow repeat allow allow allow refuse refuse")
}

func wantSimulated(t *testing.T, dir, transcripts, want string) {
	t.Helper()
	output, status := runPlugin(t, "simulate", dir, transcripts, "-o", "jsonl")
	var verdicts []string
	for _, match := range regexp.MustCompile(`"verdict": ?"(\w+)"`).FindAllStringSubmatch(output, -1) {
		verdicts = append(verdicts, match[1])
	}
	if got := strings.Join(verdicts, " "); status != 0 || got != want {
		t.Errorf("simulate gave %s:\n%s\n%s", got, output, readText(t, transcripts))
	}
}

func TestDevServesAnImportedDirectory(t *testing.T) {
	shop, dir := newDevShop(t), filepath.Join(t.TempDir(), "shop")
	if output, status := runPlugin(t, "import", "mcp", shop.url, dir, "--read", "log_in,get_order", "--approver", "lee"); status != 0 {
		t.Fatal(output)
	}
	startDev(t, nil, dir).connect("chat").call("get_order", "asha-1", "")
}

func TestDevReloadsAndStopsAroundCallsInFlight(t *testing.T) {
	shop := newDevShop(t)
	dev := startDev(t, nil, devDir(t), "--url", shop.url)
	var conversations sync.WaitGroup
	const many = 24
	for i := range many {
		agent := dev.connect(fmt.Sprint("chat-", i))
		conversations.Go(func() {
			agent.call("log_in", "asha", "")
			agent.call("cancel", fmt.Sprint("asha-", i), "")
			agent.call("cancel", fmt.Sprint("asha-shipped-", i), "(pending)")
		})
	}
	dev.edit("<= 100", "<= 200", `Reloaded`)
	conversations.Wait()

	agent := dev.connect("last")
	agent.call("log_in", "asha", "")
	conversations.Go(func() { agent.call("cancel", "asha-slow", "") })
	shop.held <- struct{}{}
	dev.interrupt()
	shop.held <- struct{}{}
	conversations.Wait()
	if dev.await(`allow +last  cancel`); shop.cancelled.Load() != many+1 {
		t.Errorf("cancelled %d orders", shop.cancelled.Load())
	}
}

func TestDevRefusesToStart(t *testing.T) {
	dir, lone := devDir(t), t.TempDir()
	writeDevFile(t, lone, "pack.yaml", readText(t, "testdata/dev/pack.yaml"))
	for want, args := range map[string][]string{
		"must be a loopback address": {dir, "--listen", "0.0.0.0:0"},
		"--url is not an http":       {dir, "--url", "shop:80"},
		"which holds manifests":      {dir, "--cases", filepath.Join(dir, "pack.yaml")},
		"--transcripts: open":        {dir, "--transcripts", filepath.Join(dir, "absent", "seen.jsonl")},
		"holds the Releases shop":    {dir, "--release", "other"},
		"holds no Release":           {lone},
		"name one directory":         {},
	} {
		if output, status := runPlugin(t, append([]string{"dev"}, args...)...); status == 0 || !strings.Contains(output, want) {
			t.Errorf("%v: got %s, want %q", args, output, want)
		}
	}
}

// BenchmarkDevStart runs from the command's start until a client has listed the retail example's tools.
func BenchmarkDevStart(b *testing.B) {
	for b.Loop() {
		dev := startDev(b, nil, "../../examples/retail", "--url", "http://127.0.0.1:9/mcp")
		if _, err := dev.connect("chat").session.ListTools(b.Context(), nil); err != nil {
			b.Fatal(err)
		}
		b.StopTimer()
		dev.stop()
		b.StartTimer()
	}
}

// BenchmarkDevConversations has many conversations at once, each with a login, a lookup and a write.
func BenchmarkDevConversations(b *testing.B) {
	dev := startDev(b, nil, devDir(b), "--url", newDevShop(b).url)
	const many = 200
	agents := make([]devAgent, many)
	for i := range agents {
		agents[i] = dev.connect("")
	}
	for round := 0; b.Loop(); round++ {
		var conversations sync.WaitGroup
		for i, agent := range agents {
			agent.id = fmt.Sprintf("asha-%d-%d", round, i)
			conversations.Go(func() {
				agent.call("log_in", "asha", "")
				agent.call("cancel", agent.id, "")
			})
		}
		conversations.Wait()
	}
	b.ReportMetric(float64(many*b.N)/b.Elapsed().Seconds(), "conversations/s")
}
