package upstream_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/gateway/upstream"
)

const png = "\x89PNG\r\n\x1a\n"

// answerWith returns a function that makes a call which is answered with a type and a body.
func answerWith(t testing.TB) func(contentType, body string) spec.Result {
	ctx := t.Context()
	answers, sender := make(chan [2]string, 1), upstream.NewSender()
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		answer := <-answers
		w.Header()["Content-Type"] = answer[:1]
		fmt.Fprint(w, answer[1])
	})
	return func(contentType, body string) spec.Result {
		answers <- [2]string{contentType, body}
		return sender.Send(ctx, upstream.Call{URL: url, HTTP: &spec.HTTPOperation{Method: "GET", Path: "/files/report"}, Args: []byte(`{}`)})
	}
}

func TestAnAnswerIsTextAnImageOrAResource(t *testing.T) {
	call := answerWith(t)
	for _, c := range []struct{ contentType, body, want string }{
		{"text/csv", "\ufeffa,b\r\n1,é", `"a,b\r\n1,é"`},
		{"text/csv; charset=ISO-8859-1", "caf\xe9", `"café"`},
		{"text/csv; charset=ISO-8859-1", "café", `"café"`},
		{"text/csv", "\xff\xfea\x00,\x00", `"a,"`},
		{"text/plain; charset=Shift_JIS", "\x93\xfa\x96\x7b", `"日本"`},
		{"text/plain", "a\xff", "\"a\ufffd\""},
		{"Application/JSON", "\ufeff{\"a\":1}", `{"a":1}`},
		{"application/vnd.github.diff", "--- a", `"--- a"`},
		{"image/svg+xml", "<svg/>", `"<svg/>"`},
		{"image/png", png, `[{"type":"image","data":"iVBORw0KGgo=","mimeType":"image/png"}]`},
		{"image/png; charset=utf-8", png, `[{"type":"image","data":"iVBORw0KGgo=","mimeType":"image/png"}]`},
		{"application/octet-stream", png, `[{"type":"image","data":"iVBORw0KGgo=","mimeType":"image/png"}]`},
		{"audio/mpeg", "\xff\xfb", `[{"type":"audio","data":"//s=","mimeType":"audio/mpeg"}]`},
		{"application/pdf", "%PDF", `[{"type":"resource","resource":{"uri":"attachment:///report","mimeType":"application/pdf","blob":"JVBERg=="}}]`},
	} {
		if got := call(c.contentType, c.body); string(got.Value)+string(got.Content) != c.want || got.Problem != nil {
			t.Errorf("%s: got %s%s (%v), want %s", c.contentType, got.Value, got.Content, got.Problem, c.want)
		}
	}
}

func FuzzAnyAnswerCanBeRecorded(f *testing.F) {
	call := answerWith(f)
	f.Add("text/csv; charset=utf-16", "\xd8\x00a")
	f.Add("image/\xff", png)
	f.Add("application/json; charset=iso-2022-kr", "\xff{}")
	f.Fuzz(func(t *testing.T, contentType, body string) {
		result := call(strings.ReplaceAll(contentType, "\x00", ""), body)
		for _, part := range []json.RawMessage{result.Value, result.Content} {
			if len(part) > 0 && canon.Check(part) != nil {
				t.Errorf("%q gave %s", body, part)
			}
		}
	})
}
