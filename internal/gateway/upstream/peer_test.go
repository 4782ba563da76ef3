package upstream_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
	"github.com/writ-dev/writ/internal/gateway/upstream"
)

const payTool = `{"name":"pay","description":"Pays.","inputSchema":{"type":"object","maximum":9007199254740993}}`

// turn is a message that a scripted server got, and the means to answer it.
type turn struct {
	mcpwire.Message
	params  mcpwire.Params
	w       http.ResponseWriter
	request *http.Request
}

func (t turn) events(text string) {
	t.w.Header().Set("Content-Type", mcpwire.EventStream)
	fmt.Fprint(t.w, text)
	_ = http.NewResponseController(t.w).Flush()
}

func (t turn) send(message string) { t.events("data: " + message + "\n\n") }

func (t turn) result(result string) {
	t.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, t.ID, result))
}

// scripted is a server of 2025-11-25 with one tool, for what the SDK's server cannot be made to do.
type scripted struct {
	url    string
	sender *upstream.Sender

	mutex sync.Mutex
	seen  []string
	// steps say what to do for an MCP method, "response", or an HTTP method other than POST.
	steps map[string]func(turn)
}

func newScripted(t *testing.T) *scripted {
	s := &scripted{sender: upstream.NewSender(), steps: map[string]func(turn){
		"initialize": func(t turn) {
			t.w.Header().Set(mcpwire.HeaderSession, "s1")
			t.result(`{"protocolVersion":"2025-11-25"}`)
		},
		"tools/call": func(t turn) { t.result(`{"content":[{"type":"text","text":"paid"}]}`) },
	}}
	s.lists(payTool)
	s.url = serve(t, s.ServeHTTP)
	return s
}

func (s *scripted) on(name string, step func(turn)) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.steps[name] = step
}

func (s *scripted) lists(tools string) {
	s.on("tools/list", func(t turn) { t.result(`{"tools":[` + tools + `]}`) })
}

func (s *scripted) count(name string) int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return len(slices.DeleteFunc(slices.Clone(s.seen), func(seen string) bool { return seen != name }))
}

func (s *scripted) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	got := turn{w: w, request: r}
	body, _ := io.ReadAll(r.Body)
	_ = json.Unmarshal(body, &got.Message)
	_ = json.Unmarshal(got.Params, &got.params)
	name := got.Method
	if r.Method != http.MethodPost {
		name = r.Method
	} else if name == "" {
		name = "response"
	}
	s.mutex.Lock()
	s.seen = append(s.seen, name)
	step := s.steps[name]
	s.mutex.Unlock()
	if step != nil {
		step(got)
	}
}

func (s *scripted) pay(write bool) upstream.Call {
	return upstream.Call{URL: s.url, MCP: &spec.MCPOperation{Tool: "pay", Fingerprint: fingerprintOf(payTool)}, Args: []byte(`{}`), Write: write}
}

func fingerprintOf(definition string) *spec.Fingerprint {
	var tool mcpwire.Tool
	_ = json.Unmarshal([]byte(definition), &tool)
	return new(tool.Fingerprint())
}

func TestListToolsReadsEveryPageAndEndsItsSession(t *testing.T) {
	s := newScripted(t)
	s.on("tools/list", func(t turn) {
		switch cursor := t.params.Cursor; {
		case cursor == nil:
			t.result(`{"tools":[{"name":"first"}],"nextCursor":""}`)
		case *cursor == "":
			t.result(`{"tools":[],"nextCursor":"last"}`)
		default:
			t.result(`{"tools":[` + payTool + `],"nextCursor":null}`)
		}
	})
	tools, err := s.sender.ListTools(t.Context(), upstream.Call{URL: s.url})
	if err != nil || len(tools) != 2 || string(tools[1].InputSchema) != `{"type":"object","maximum":9007199254740993}` || s.count(http.MethodDelete) != 1 {
		t.Errorf("got %+v and %v, with %d ends", tools, err, s.count(http.MethodDelete))
	}
	s.on("tools/list", func(t turn) { t.result(fmt.Sprintf(`{"tools":[{"name":"t%s"}],"nextCursor":"more"}`, t.ID)) })
	if _, err = s.sender.ListTools(t.Context(), upstream.Call{URL: s.url}); err == nil || !strings.Contains(err.Error(), "1000 pages") {
		t.Errorf("a list with no end gave %v", err)
	}
}

func TestWhatAServerAsksIsAnswered(t *testing.T) {
	s, answers := newScripted(t), make(chan mcpwire.Message, 1)
	s.on("response", func(t turn) { answers <- t.Message })
	s.on("tools/call", func(t turn) {
		var heard []string
		for id, method := range []string{"ping", "sampling/createMessage", "elicitation/create", "roots/list"} {
			t.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q}`, id, method))
			if answer := <-answers; answer.Error != nil {
				heard = append(heard, fmt.Sprintf("%s=%d", answer.ID, answer.Error.Code))
			} else {
				heard = append(heard, fmt.Sprintf("%s=%s", answer.ID, answer.Result))
			}
		}
		t.result(fmt.Sprintf(`{"content":[{"type":"text","text":%q}]}`, strings.Join(heard, " ")))
	})
	if got := s.sender.Send(t.Context(), s.pay(true)); text(got) != "0={} 1=-32601 2=-32601 3=-32601" {
		t.Errorf("the server heard %s (%v)", got.Value, got.Problem)
	}
}

func TestOnlyNumbersAreProgress(t *testing.T) {
	s := newScripted(t)
	s.on("tools/call", func(t turn) {
		token := string(t.params.Meta.ProgressToken)
		for _, params := range []string{
			token + `,"progress":0.5,"total":9007199254740993,"message":"secret"`, token + `,"progress":"secret"`,
			`"another","progress":1`, token + `,"progress":2,"total":"secret"`,
		} {
			t.send(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":` + params + `}}`)
		}
		t.result(`{"content":[]}`)
	})
	var got []upstream.Progress
	call := s.pay(false)
	call.Progress = func(step upstream.Progress) { got = append(got, step) }
	s.sender.Send(t.Context(), call)
	if !slices.Equal(got, []upstream.Progress{{Progress: "0.5", Total: "9007199254740993"}, {Progress: "2"}}) {
		t.Errorf("got %v", got)
	}
}

func TestAStreamThatEndsEarlyIsResumedAndNothingIsSentAgain(t *testing.T) {
	for status, want := range map[int]spec.Delivery{http.StatusOK: spec.Answered, http.StatusNotFound: spec.Lost} {
		s, ids := newScripted(t), make(chan json.RawMessage, 1)
		s.sender.Send(t.Context(), s.pay(false))
		s.on("tools/call", func(t turn) {
			ids <- t.ID
			t.events("id: e1\nretry: 1\ndata:\n\n")
		})
		s.on(http.MethodGet, func(t turn) {
			if t.ID = <-ids; status != http.StatusOK || t.request.Header.Get("Last-Event-ID") != "e1" {
				t.w.WriteHeader(http.StatusNotFound)
				return
			}
			t.result(`{"content":[]}`)
		})
		if got := s.sender.Send(t.Context(), s.pay(true)); got.Delivery != want || s.count("tools/call") != 2 {
			t.Errorf("HTTP %d gave %+v, after %d calls", status, got, s.count("tools/call"))
		}
	}
}

func TestOnlyAReadIsCancelledWhenItsTimeIsUp(t *testing.T) {
	for write, want := range map[bool]int{false: 1, true: 0} {
		s := newScripted(t)
		ctx, cancel := context.WithCancel(t.Context())
		s.on("tools/call", func(t turn) {
			cancel()
			<-t.request.Context().Done()
		})
		if got := s.sender.Send(ctx, s.pay(write)); got.Delivery != spec.Lost || s.count(mcpwire.MethodCancelled) != want {
			t.Errorf("write=%t gave %+v, and %d cancellations", write, got, s.count(mcpwire.MethodCancelled))
		}
	}
}

func TestAnErrorThatMayComeFromTheToolDoesNotProveThatNothingRan(t *testing.T) {
	s := newScripted(t)
	s.on("server/discover", func(t turn) { t.result(`{"supportedVersions":["2026-07-28"]}`) })
	s.sender.Send(t.Context(), s.pay(true))
	s.on("tools/call", func(t turn) {
		t.w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(t.w, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32602,"message":"paid, but the memo is too long"}}`, t.ID)
	})
	if got := s.sender.Send(t.Context(), s.pay(true)); got.Delivery != spec.Answered || !got.IsError || s.count("tools/call") != 2 {
		t.Errorf("got %+v, after %d calls", got, s.count("tools/call"))
	}
}

func TestInputRequestsAndTasksAreRefused(t *testing.T) {
	for _, kind := range []string{"input_required", "task"} {
		s := newScripted(t)
		s.on("tools/call", func(t turn) { t.result(`{"resultType":"` + kind + `"}`) })
		if got := s.sender.Send(t.Context(), s.pay(false)); !got.IsError || !strings.Contains(got.Problem.Message, "does not support") {
			t.Errorf("%s gave %+v", kind, got)
		}
	}
}
