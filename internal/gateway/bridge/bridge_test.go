package bridge_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/gateway/bridge"
	"github.com/writ-dev/writ/internal/gateway/upstream"
)

// rig is the gateway's own client, in front of a bridge.
type rig struct {
	*testing.T
	*bridge.Local
	sender *upstream.Sender

	mutex  sync.Mutex
	output string
}

func newRig(t *testing.T, manner string, config bridge.Config) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{T: t, sender: upstream.NewSender()}
	config.Command, config.Env = []string{os.Args[0]}, append(config.Env, mannerVariable+"="+manner)
	config.Output = func(line string) {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		r.output += line + "\n"
	}
	var err error
	if r.Local, err = bridge.Start(config); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

func (r *rig) call(run, tool, text string) upstream.Call {
	args, _ := json.Marshal(map[string]string{"text": text})
	return upstream.Call{
		URL: r.URL, MCP: &spec.MCPOperation{Tool: tool}, Header: http.Header{"Authorization": {"Bearer " + r.Credential}},
		Session: run, Args: args, Write: true,
	}
}

func (r *rig) write(run, tool string) spec.Result {
	return r.sender.Send(r.Context(), r.call(run, tool, ""))
}

func (r *rig) want(result spec.Result, value string) {
	r.Helper()
	if result.Delivery != spec.Answered || result.IsError || string(result.Value) != value {
		r.Errorf("got %s, %.100s and %+v; want %.100s", result.Delivery, result.Value, result.Problem, value)
	}
}

func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("waited in vain for %s", what)
		}
	}
}

func (r *rig) awaitOutput(text string) {
	r.Helper()
	r.eventually(text, func() bool {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		return strings.Contains(r.output, text)
	})
}

func (r *rig) awaitExit(pid json.RawMessage) {
	r.Helper()
	if runtime.GOOS != "linux" {
		r.Skip("it reads /proc")
	}
	r.eventually("the end of process "+string(pid), func() bool {
		stat, err := os.ReadFile("/proc/" + string(pid) + "/stat")
		return err != nil || strings.Contains(string(stat), ") Z ")
	})
}

func (r *rig) request(method, token, session, body string) (status int, id, text string) {
	r.Helper()
	request, err := http.NewRequestWithContext(r.Context(), method, r.URL, strings.NewReader(body))
	if err != nil {
		r.Fatal(err)
	}
	request.Header = http.Header{"Authorization": {token}, "Mcp-Session-Id": {session}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err.Error()
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	return response.StatusCode, response.Header.Get("Mcp-Session-Id"), string(answer)
}

const initialize = `{"jsonrpc": "2.0", "id": 1, "method": "initialize"}`

func TestEachRunHasAProcessOfItsOwn(t *testing.T) {
	for _, manner := range []string{"plain", "stateless"} {
		t.Run(manner, func(t *testing.T) {
			r := newRig(t, manner, bridge.Config{})
			r.want(r.write("asha", "count"), "1")
			r.want(r.write("asha", "count"), "2")
			r.want(r.write("ben", "count"), "1")
			r.awaitOutput("Starting up...\n{\"level\": \"info\", \"id\": 1}\n")
		})
	}
}

func TestOnlyTheCredentialIsAccepted(t *testing.T) {
	r := newRig(t, "plain", bridge.Config{})
	_, session, _ := r.request(http.MethodPost, "bearer "+r.Credential, "", initialize)
	for _, token := range []string{"", "Bearer ", "Bearer x", r.Credential, "Basic " + r.Credential, "Bearer " + r.Credential + "x"} {
		for _, method := range []string{http.MethodPost, http.MethodGet, http.MethodDelete} {
			if status, _, _ := r.request(method, token, session, initialize); status != http.StatusUnauthorized {
				t.Errorf("%s with %q got %d", method, token, status)
			}
		}
	}
	if env := string(r.write("asha", "env").Value); session == "" || strings.Contains(env, r.Credential) {
		t.Errorf("the session is %q, and the server's environment %s", session, env)
	}
}

func TestAWriteInFlightIsUnknownAndTheServerIsRestarted(t *testing.T) {
	r := newRig(t, "plain", bridge.Config{})
	r.want(r.write("asha", "count"), "1")
	// The child keeps the server's output open.
	child := r.write("asha", "spawn").Value
	if result := r.write("asha", "crash"); result.Delivery != spec.Lost {
		t.Errorf("got %+v", result)
	}
	r.want(r.write("asha", "count"), "1")
	r.awaitExit(child)
}

func TestACallThatTheServerNeverGotIsSentToItsSuccessor(t *testing.T) {
	r := newRig(t, "plain", bridge.Config{})
	r.want(r.write("asha", "count"), "1")
	deaf := r.write("asha", "deaf").Value
	r.want(r.write("asha", "count"), "1")
	r.awaitExit(deaf)
}

func TestAServerThatCannotStartGetsNoCall(t *testing.T) {
	r := newRig(t, "plain", bridge.Config{Env: []string{"GOMEMLIMIT=malformed"}})
	if result := r.write("asha", "count"); result.Delivery != spec.NotSent || result.Problem.Code != upstream.CodeUnavailable {
		t.Errorf("got %+v", result)
	}
	r.awaitOutput("malformed GOMEMLIMIT")
	if _, err := bridge.Start(bridge.Config{Command: []string{"./absent"}}); !strings.Contains(fmt.Sprint(err), "./absent") {
		t.Errorf("got %v", err)
	}
}

func TestAnswersProgressAndRequestsFindTheirCalls(t *testing.T) {
	r := newRig(t, "plain", bridge.Config{})
	var held sync.WaitGroup
	held.Go(func() { r.want(r.write("asha", "hold"), `"held"`) })
	r.awaitOutput("holding")
	call, steps := r.call("asha", "progress", ""), 0
	call.Progress = func(upstream.Progress) { steps++ }
	if r.want(r.sender.Send(t.Context(), call), `"done"`); steps != 100 {
		t.Errorf("got %d steps of 100", steps)
	}
	r.want(r.write("asha", "release"), `"released"`)
	held.Wait()
	r.want(r.write("asha", "ask"), `"pong"`)
}

func TestACancelledReadIsCancelledOnTheServer(t *testing.T) {
	r := newRig(t, "plain", bridge.Config{})
	ctx, cancel := context.WithCancel(t.Context())
	call := r.call("asha", "hold", "")
	call.Write = false
	var held sync.WaitGroup
	held.Go(func() { r.sender.Send(ctx, call) })
	r.awaitOutput("holding")
	cancel()
	held.Wait()
	r.awaitOutput("cancelled the held call: true")
	r.want(r.write("asha", "release"), `"released"`)
}

func TestLargeAndMalformedMessages(t *testing.T) {
	r := newRig(t, "plain", bridge.Config{})
	r.want(r.write("asha", "count"), "1")
	large := strings.Repeat("x", 1<<20)
	r.want(r.sender.Send(t.Context(), r.call("asha", "echo", large)), `"`+large+`"`)
	for tool, code := range map[string]string{"huge": upstream.CodeResultTooLarge, "nan": upstream.CodeResultInvalid} {
		if result := r.write("asha", tool); result.Problem == nil || result.Problem.Code != code {
			t.Errorf("%s gave %+v", tool, result.Problem)
		}
	}
	r.want(r.write("asha", "count"), "2")
}

func TestTheTransport(t *testing.T) {
	r := newRig(t, "plain", bridge.Config{})
	token := "Bearer " + r.Credential
	_, session, _ := r.request(http.MethodPost, token, "", initialize)
	call := func(tool string) string {
		return "{\"jsonrpc\": \"2.0\",\r\n\"id\": 7,\n\"method\": \"tools/call\", \"params\": {\"name\": \"" + tool + "\"}}"
	}
	var held sync.WaitGroup
	defer held.Wait()
	held.Go(func() {
		if status, _, text := r.request(http.MethodPost, token, session, call("hold")); status != http.StatusBadGateway {
			t.Errorf("the call in flight got %d: %s", status, text)
		}
	})
	r.awaitOutput("holding")
	for _, c := range []struct {
		method, session, body string
		status                int
	}{
		{http.MethodPost, session, call("count"), http.StatusBadRequest},
		{http.MethodPost, "", call("count"), http.StatusBadRequest},
		{http.MethodPost, "other", call("count"), http.StatusNotFound},
		{http.MethodPost, session, initialize + "\n" + initialize, http.StatusBadRequest},
		{http.MethodPost, session, "[" + initialize + "]", http.StatusBadRequest},
		{http.MethodPost, session, `{"jsonrpc": "2.0", "method": "notifications/initialized"}`, http.StatusAccepted},
		{http.MethodPut, session, "", http.StatusMethodNotAllowed},
		{http.MethodDelete, session, "", http.StatusNoContent},
		{http.MethodPost, session, call("count"), http.StatusNotFound},
	} {
		if status, _, text := r.request(c.method, token, c.session, c.body); status != c.status || strings.Contains(text, `"id"`) {
			t.Errorf("%s %s got %d, want %d: %s", c.method, c.body, status, c.status, text)
		}
	}
}

func TestWhatTheServerSendsBetweenRequestsIsStreamed(t *testing.T) {
	r := newRig(t, "plain", bridge.Config{})
	token := "Bearer " + r.Credential
	_, session, _ := r.request(http.MethodPost, token, "", initialize)
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, r.URL, nil)
	request.Header = http.Header{"Authorization": {token}, "Mcp-Session-Id": {session}}
	stream, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Body.Close()
	r.request(http.MethodPost, token, session, `{"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "notify"}}`)
	r.request(http.MethodDelete, token, session, "")
	if events, err := io.ReadAll(stream.Body); err != nil || !strings.Contains(string(events), "resources/updated") {
		t.Errorf("got %s, and %v", events, err)
	}
}

func TestANewRunReplacesOnlyAnIdleProcess(t *testing.T) {
	r := newRig(t, "plain", bridge.Config{Processes: 2})
	var held sync.WaitGroup
	held.Go(func() { r.want(r.write("asha", "hold"), `"held"`) })
	r.awaitOutput("holding")
	replaced := r.write("ben", "pid").Value
	r.want(r.write("chen", "count"), "1")
	r.want(r.write("asha", "release"), `"released"`)
	held.Wait()
	r.awaitExit(replaced)
	r.want(r.write("ben", "count"), "1")
}

func TestTheServersSecretsStayBehindTheBridge(t *testing.T) {
	const key = `k3y-of-"the"-server`
	r := newRig(t, "plain", bridge.Config{Env: []string{"KEY=" + key}, Secrets: []string{key + "\n", "1"}})
	if env := string(r.write("asha", "env").Value); strings.Contains(env, "k3y") || !strings.Contains(env, "KEY=[") {
		t.Errorf("got %s", env)
	}
	r.awaitOutput("my key is [")
	r.want(r.write("asha", "count"), "1")
}

func TestAnAnswerWithHalfACharacterIsStillSearched(t *testing.T) {
	r := newRig(t, "plain", bridge.Config{Env: []string{"KEY=k3y-of-the-server"}, Secrets: []string{"k3y-of-the-server"}})
	token := "Bearer " + r.Credential
	_, session, _ := r.request(http.MethodPost, token, "", initialize)
	status, _, text := r.request(http.MethodPost, token, session, `{"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "half"}}`)
	if status != http.StatusOK || strings.Contains(text, "k3y") {
		t.Errorf("got %d: %s", status, text)
	}
}

func TestCloseLeavesNoProcess(t *testing.T) {
	r := newRig(t, "plain", bridge.Config{})
	server, child := r.write("asha", "pid").Value, r.write("asha", "spawn").Value
	r.Close()
	r.awaitExit(server)
	r.awaitExit(child)
}
