package upstream_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/gateway/upstream"
)

func TestQueriesAndBodies(t *testing.T) {
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		plain, _ := url.QueryUnescape(r.URL.RawQuery + "|" + string(body))
		fmt.Fprint(w, r.Header.Get("Content-Type")+"|"+plain)
	})
	const form = spec.FormContentType
	get := spec.HTTPOperation{Method: "GET", Joined: []string{"ids"}}
	post := spec.HTTPOperation{Method: "POST", Query: []string{"q"}, Joined: []string{"ids"}, ContentType: form}
	patch := spec.HTTPOperation{Method: "PATCH", Query: []string{"q"}, Body: "body", ContentType: "application/json-patch+json"}
	wholeForm := spec.HTTPOperation{Method: "DELETE", Body: "body", ContentType: form}
	exploded := spec.HTTPOperation{
		Method: "GET", Query: []string{"amount"}, Fixed: []byte(`{"v":2}`), Encoding: map[string]spec.Encoding{"filter": {Style: spec.StyleForm}},
	}
	renamed := spec.HTTPOperation{Method: "GET", Query: []string{"top"}, Encoding: map[string]spec.Encoding{"top": {Name: "$top"}}}
	upload := spec.HTTPOperation{
		Method: "POST", ContentType: spec.MultipartContentType, Encoding: map[string]spec.Encoding{"f": {Style: spec.StyleFile, ContentType: "image/png"}},
	}
	anyFile := spec.HTTPOperation{Method: "POST", Body: "f", ContentType: "*/*", Encoding: map[string]spec.Encoding{"f": {Style: spec.StyleFile}}}
	for _, c := range []struct {
		op                  spec.HTTPOperation
		args, want, refusal string
	}{
		{get, `{"ids":[1,"b"],"tag":[1,2],"filter":{"a":{"b":true},"c":null}}`, "|filter[a][b]=true&ids=1,b&tag=1&tag=2|", ""},
		{get, `{"ids":[],"page[size]":5}`, "|page[size]=5|", ""},
		{post, `{"q":1,"n":1.10,"ids":[1,2],"items":[{"sku":"a","tags":["x"]}]}`, form + "|q=1|ids=1,2&items[0][sku]=a&items[0][tags][0]=x&n=1.10", ""},
		{patch, `{"q":1,"body":[{"value":9007199254740993}]}`, `application/json-patch+json|q=1|[{"value":9007199254740993}]`, ""},
		{patch, `{}`, "||", ""},
		{wholeForm, `{"body":{"a":{"b":"c"}}}`, form + "||a[b]=c", ""},
		{get, `{"ids":["mine,theirs"]}`, "", `with "," between`},
		{get, `{"filter":{"a][b":1}}`, "", "bracket"},
		{post, `{"amount":1,"amount[]":900}`, "", "part of"},
		{post, `{"_method":"DELETE"}`, "", "method"},
		{post, `{"` + strings.Repeat("k", 1<<20) + `":[` + strings.Repeat("1,", 1<<10) + `1]}`, "", "16 MiB"},
		{patch, `{"body":[],"extra":1}`, "", `"extra" has no place`},
		{exploded, `{"filter":{"a":1},"key":null}`, "|key=ours&a=1&v=2|", ""},
		{exploded, `{"filter":{"amount":9}}`, "", "something else"},
		{exploded, `{"filter":{"amount[]":9},"amount":1}`, "", "something else"},
		{exploded, `{"filter":{"key":"theirs"}}`, "", "something else"},
		{exploded, `{"filter":{"v":3}}`, "", "something else"},
		{exploded, `{"filter":{"_method":"DELETE"}}`, "", "something else"},
		{exploded, `{"key":"theirs"}`, "", "connection"},
		{renamed, `{"top":5}`, "|$top=5|", ""},
		{renamed, `{"$top":500}`, "", `would be read as "top"`},
		{exploded, `{"v":3}`, "", "is fixed"},
		{upload, `{"f":{"text":"a","base64":"YQ=="}}`, "", "either"},
		{upload, `{"f":{"base64":"!"}}`, "", "not valid"},
		{upload, `{"f":{"text":"a","filename":"../a"}}`, "", "filename"},
		{upload, `{"f":{"text":"a","filename":"a\"; name=\"b"}}`, "", "no quote"},
		{upload, `{"f":{"text":"a","contentType":"text/html"}}`, "", "fits image/png"},
		{anyFile, `{"f":{"text":"_method=DELETE","contentType":"` + form + `"}}`, "", "not a form"},
		{wholeForm, `{"body":[1]}`, "", "must be an object"},
		{spec.HTTPOperation{Method: "GET", Headers: map[string]string{"X-Original-URL": "to"}}, `{"to":"/admin"}`, "", "where the request goes"},
	} {
		c.op.Path = "/"
		call := upstream.Call{URL: address, HTTP: &c.op, Args: []byte(c.args)}
		if c.op.Fixed != nil {
			call.URL += "?key=ours"
		}
		result := upstream.NewSender().Send(t.Context(), call)
		if c.refusal != "" && (result.Delivery != spec.NotSent || !strings.Contains(result.Problem.Message, c.refusal)) || text(result) != c.want {
			t.Errorf("%.80s was %s as %q (%v), want %q", c.args, result.Delivery, text(result), result.Problem, c.want+c.refusal)
		}
	}
}

func FuzzArgumentsChangeNeitherDestinationNorCredential(f *testing.F) {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /orders/{id}", func(w http.ResponseWriter, r *http.Request) {
		_ = r.ParseForm()
		fmt.Fprint(w, r.Host, r.Header["X-Key"], r.Header["Content-Type"], r.Header["Authorization"], r.Form["amount"], r.URL.Query()["amount"], r.CookiesNamed("sid"))
	})
	address, sender := serve(f, mux.ServeHTTP), upstream.NewSender()
	want := fmt.Sprint(strings.TrimPrefix(address, "http://"), []string{"ours"}, []string{spec.FormContentType}, []string{}, []string{"5"}, []string{}, []string{"sid=ours"})
	op := &spec.HTTPOperation{
		Method: "POST", Path: "/orders/{id}", Query: []string{"q"}, Headers: map[string]string{"x-key": "key", "X-Note": "note"}, ContentType: spec.FormContentType,
		Cookies:  map[string]string{"c": "cookie"},
		Encoding: map[string]spec.Encoding{"flat": {Style: spec.StyleForm, AllowReserved: true}, "cookie": {Style: spec.StyleForm}},
	}
	for _, seed := range []string{"plain", "&amount=9", "x\r\nAuthorization: Bearer theirs", "?amount=9#", "]&amount[", "@other/", "%26amount%3D9", "amount", "sid", "a; sid=theirs"} {
		f.Add(seed, "o1")
		f.Add("name", seed)
	}
	f.Fuzz(func(t *testing.T, name, value string) {
		nested := map[string]any{name: []string{value}}
		args, _ := json.Marshal(map[string]any{"x" + name: value, "id": value, "key": value, "note": value, "q": nested, "meta": nested, "amount": 5, "flat": nested, "cookie": nested})
		result := sender.Send(t.Context(), upstream.Call{URL: address, HTTP: op, Args: args, Header: http.Header{"X-Key": {"ours"}, "Cookie": {"sid=ours"}}})
		if result.Delivery != spec.NotSent && text(result) != want {
			t.Fatalf("%s arrived as %s, want %s", args, result.Value, want)
		}
	})
}

func TestRetryAfterIsReadInBothForms(t *testing.T) {
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Retry-After", r.FormValue("after"))
		w.WriteHeader(http.StatusTooManyRequests)
	})
	for after, want := range map[string][2]int64{
		"30": {30, 30}, "-1": {}, "soon": {}, "99999999999999999999": {604800, 604800},
		time.Now().Add(time.Hour).UTC().Format(http.TimeFormat): {3000, 3600},
	} {
		result := upstream.NewSender().Send(t.Context(), upstream.Call{
			URL: address, HTTP: &spec.HTTPOperation{Method: "GET", Path: "/"}, Args: fmt.Appendf(nil, `{"after":%q}`, after),
		})
		if got := result.RetryAfterSeconds; got < want[0] || got > want[1] {
			t.Errorf("%q was read as %d s", after, got)
		}
	}
}
