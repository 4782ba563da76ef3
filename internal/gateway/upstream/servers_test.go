package upstream_test

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
	"github.com/writ-dev/writ/internal/gateway/upstream"
)

func TestAnAnswerIsReadHoweverTheServerWritesIt(t *testing.T) {
	const paid = `{"jsonrpc":"2.0","id":ID,"result":{"content":[{"type":"text","text":"paid"}]}}`
	saying := func(text string) string { return "data: " + strings.Replace(paid, "paid", text, 1) + "\n\n" }
	deep := strings.Repeat("[", 70) + strings.Repeat("]", 70)
	for name, c := range map[string]struct{ mediaType, body, value, code string }{
		"a ping first":          {body: "event: ping\ndata: 2027-01-01 12:00\n\n" + saying("paid")},
		"another type's answer": {body: "event: debug\n" + saying("not this") + saying("paid")},
		"data that is no JSON":  {body: "data: keep-alive\n\ndata: {oops\n\ndata: [DONE]\n\ndata: 7\n\n" + saying("paid")},
		"CR and a BOM":          {body: "\uFEFFdata: " + strings.Replace(paid, ",", ",\rdata:", 1) + "\r\r"},
		"a type in capitals":    {mediaType: "Text/Event-Stream; charset=UTF-8", body: saying("paid")},
		"a batch":               {body: `data: [{"jsonrpc":"2.0","id":null,"method":"notifications/message"},` + paid + "]\n\n"},
		"a quoted id":           {body: strings.Replace(saying("paid"), "ID", `"ID"`, 1)},
		"a null error":          {body: strings.Replace(saying("paid"), `"result"`, `"error":null,"result"`, 1)},
		"JSON with a BOM":       {mediaType: "application/json", body: "\uFEFF" + paid},
		"a repeated key":        {body: saying(`pending","text":"paid`)},
		"half an emoji":         {body: saying(`paid \ud83c`), value: "\"paid \uFFFD\""},
		"half its bytes":        {body: saying("paid \xf0"), value: "\"paid \uFFFD\""},
		"the same in its JSON":  {body: saying(`{\"note\":\"\\ud83c\"}`), value: "{\"note\":\"\uFFFD\"}"},
		"text of deep JSON":     {body: saying(deep), value: `"` + deep + `"`},
		"a deep result":         {body: saying(`paid","more":` + deep + `,"":"`), code: upstream.CodeResultInvalid},
		"only a broken answer":  {body: "data: {oops\n\n", code: upstream.CodeResultInvalid},
		"only keep-alives":      {body: "data: alive\n\n", code: upstream.CodeUnavailable},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScripted(t)
			s.on("tools/call", func(t turn) {
				t.w.Header().Set("Content-Type", cmp.Or(c.mediaType, mcpwire.EventStream))
				fmt.Fprint(t.w, strings.ReplaceAll(c.body, "ID", string(t.ID)))
			})
			got := s.sender.Send(t.Context(), s.pay(true))
			if got.Problem != nil && got.Problem.Code == c.code {
				return
			}
			if got.Problem != nil || c.code != "" || got.IsError || string(got.Value) != cmp.Or(c.value, `"paid"`) {
				t.Errorf("got %s (%v)", got.Value, got.Problem)
			}
		})
	}
}

func TestHalfAnEmojiInADescriptionOrAnHTTPAnswer(t *testing.T) {
	s := newScripted(t)
	s.lists(`{"name":"party","description":"\ud83c","inputSchema":{}}`)
	if tools, err := s.sender.ListTools(t.Context(), upstream.Call{URL: s.url}); err != nil || tools[0].Description != "\uFFFD" {
		t.Errorf("got %+v and %v", tools, err)
	}
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"title":"\ud83c"}`)
	})
	got := s.sender.Send(t.Context(), upstream.Call{URL: url, HTTP: &spec.HTTPOperation{Method: "GET", Path: "/"}, Args: []byte(`{}`)})
	if string(got.Value) != "{\"title\":\"\uFFFD\"}" {
		t.Errorf("got %s (%v)", got.Value, got.Problem)
	}
}

func TestAListEndsWhereItMakesNoProgress(t *testing.T) {
	for name, c := range map[string]struct {
		later    string
		requests int
	}{
		"the same page":        {`"result":{"tools":[` + payTool + `],"nextCursor":""}`, 2},
		"with a new cursor":    {`"result":{"tools":[` + payTool + `],"nextCursor":"ID"}`, 2},
		"an empty page":        {`"result":{"tools":null,"nextCursor":""}`, 2},
		"empty pages for ever": {`"result":{"tools":[],"nextCursor":"ID"}`, 18},
		"no such cursor":       {`"error":{"code":-32602,"message":"Invalid cursor"}`, 2},
	} {
		s := newScripted(t)
		s.on("tools/list", func(t turn) {
			if t.params.Cursor == nil {
				t.result(`{"tools":[` + payTool + `],"nextCursor":""}`)
				return
			}
			t.send(strings.ReplaceAll(`{"id":ID,`+c.later+`}`, "ID", string(t.ID)))
		})
		if tools, err := s.sender.ListTools(t.Context(), upstream.Call{URL: s.url}); len(tools) != 1 || s.count("tools/list") != c.requests {
			t.Errorf("%s gave %d tools (%v) after %d requests", name, len(tools), err, s.count("tools/list"))
		}
	}
}

func TestEarlyRevisionsAreSpoken(t *testing.T) {
	for revision, spoken := range map[string]bool{"2024-11-05": true, "2024-10-07": true, "2099-01-01": false, "1.0": false} {
		s := newScripted(t)
		s.on("initialize", func(t turn) {
			t.w.Header().Set(mcpwire.HeaderSession, "s1")
			t.result(`{"protocolVersion":"` + revision + `"}`)
		})
		got := s.sender.Send(t.Context(), s.pay(true))
		if spoken != (got.Problem == nil) || (!spoken && (!strings.Contains(got.Problem.Message, revision) || s.count(http.MethodDelete) != 1)) {
			t.Errorf("%s gave %v, and the server saw %v", revision, got.Problem, s.seen)
		}
	}
}

func TestRedirectsAreFollowedWithinTheOrigin(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request went to another origin") })
	for _, c := range []struct {
		status         int
		location, says string
	}{
		{status: http.StatusTemporaryRedirect, location: "/mcp/?toolsets=pay"},
		{status: http.StatusPermanentRedirect, location: "mcp/"},
		{status: http.StatusMovedPermanently, location: "/mcp/"},
		{status: http.StatusTemporaryRedirect, location: "/mcp", says: "more than 5 times"},
		{status: http.StatusTemporaryRedirect, location: elsewhere + "/v2?key=k", says: "redirects to " + elsewhere + "/v2, "},
	} {
		s := newScripted(t)
		var redirects atomic.Int32
		call := s.pay(true)
		call.URL = serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.String() == "/mcp/?toolsets=pay" {
				s.ServeHTTP(w, r)
				return
			}
			redirects.Add(1)
			http.Redirect(w, r, c.location, c.status)
		}) + "/mcp?toolsets=pay"
		s.sender.Send(t.Context(), call)
		switch got := s.sender.Send(t.Context(), call); {
		case c.says == "" && (text(got) != "paid" || redirects.Load() != 1 || s.count("tools/call") != 2):
			t.Errorf("%+v gave %v after %d redirects", c, got.Problem, redirects.Load())
		case c.says != "" && (got.Delivery != spec.NotSent || !strings.Contains(got.Problem.Message, c.says)):
			t.Errorf("%+v gave %s: %v", c, got.Delivery, got.Problem)
		}
	}
}

func TestASessionServerBehindRoundRobinIsToldToKeepAffinity(t *testing.T) {
	// Each replica takes this many requests in turn, so that each step of the handshake is the first to go astray.
	for _, stride := range []int32{1, 2, 3, 4} {
		replicas := make([]toolServer, 12)
		for i := range replicas {
			replicas[i].restart()
		}
		var requests atomic.Int32
		url := serve(t, func(w http.ResponseWriter, r *http.Request) { replicas[(requests.Add(1)-1)/stride].ServeHTTP(w, r) })
		got := upstream.NewSender().Send(t.Context(), upstream.Call{URL: url, MCP: &spec.MCPOperation{Tool: "text"}, Args: []byte(`{}`), Write: true})
		if got.Delivery != spec.NotSent || !strings.Contains(got.Problem.Message, "session affinity") || got.Problem.Fix == "" {
			t.Errorf("with turns of %d, got %s: %v", stride, got.Delivery, got.Problem)
		}
	}
}

func TestOnlyTheToolsOwnMetaIsKept(t *testing.T) {
	s := newScripted(t)
	s.on("tools/call", func(t turn) {
		t.result(`{"content":[],"_meta":{"shop/page":9007199254740993,"writ.dev/call":{},"io.modelcontextprotocol/serverInfo":{}}}`)
	})
	if got := s.sender.Send(t.Context(), s.pay(false)); string(got.Meta) != `{"shop/page":9007199254740993}` {
		t.Errorf("got %s (%v)", got.Meta, got.Problem)
	}
}
