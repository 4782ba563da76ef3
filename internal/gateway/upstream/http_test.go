package upstream_test

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/gateway/upstream"
)

func serve(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	fmt.Fprint(w, strings.Join(strings.Fields(r.Method+" "+r.RequestURI+" "+r.Header.Get("X-Who")+" "+string(body)), " "))
}

func text(result spec.Result) (value string) {
	_ = json.Unmarshal(result.Value, &value)
	return value
}

func TestArgumentsBecomeARequest(t *testing.T) {
	url := serve(t, echo)
	get := spec.HTTPOperation{Method: "GET", Path: "/orders/{id}"}
	file := spec.HTTPOperation{Method: "GET", Path: "/orders/{id}/{name}", Slashes: []string{"name"}}
	post := spec.HTTPOperation{Method: "POST", Path: "/orders/{id}/refunds", Query: []string{"dry"}, Headers: map[string]string{"X-Who": "who"}}
	for _, c := range []struct {
		op         spec.HTTPOperation
		args, want string
	}{
		{get, `{"id":9007199254740993,"tag":["a b","c&d"],"none":null}`, "GET /v1/orders/9007199254740993?tag=a+b&tag=c%26d"},
		{get, `{"id":"b?c#d e;@%2F"}`, "GET /v1/orders/b%3Fc%23d%20e%3B%40%252F"},
		{get, `{"id":"7/refund"}`, ""},
		{get, `{"id":"7\\refund"}`, ""},
		{file, `{"id":"7","name":"a/b\\c"}`, "GET /v1/orders/7/a%2Fb%5Cc"},
		{file, `{"id":"7/refund","name":"a"}`, ""},
		{file, `{"id":"7","name":"a/../b"}`, ""},
		{post, `{"id":"o","dry":true,"who":"me","n":1.10,"big":9007199254740993,"t":"<"}`, `POST /v1/orders/o/refunds?dry=true me {"big":9007199254740993,"n":1.10,"t":"<"}`},
		{get, `{"id":".."}`, ""},
		{get, `{"id":"a/../../admin"}`, ""},
		{get, `{"id":"..;x"}`, ""},
		{get, `{"id":""}`, ""},
		{get, `{}`, ""},
		{get, `{"id":{"a":1}}`, ""},
		{post, `{"id":"o","who":"me\r\nX-Admin: 1"}`, ""},
	} {
		result := upstream.NewSender().Send(t.Context(), upstream.Call{URL: url + "/v1/", HTTP: &c.op, Args: []byte(c.args)})
		if got := text(result); got != c.want || (c.want == "") != (result.Delivery == spec.NotSent) {
			t.Errorf("%s was %s as %q (%v), want %q", c.args, result.Delivery, got, result.Problem, c.want)
		}
	}
}

func FuzzAPathArgumentStaysInItsSegment(f *testing.F) {
	mux := http.NewServeMux()
	mux.HandleFunc("/orders/{id}/items", func(w http.ResponseWriter, r *http.Request) { _ = json.NewEncoder(w).Encode(r.PathValue("id")) })
	url, sender := serve(f, mux.ServeHTTP), upstream.NewSender()
	for _, seed := range []string{"o1", "../x", "a/b", "%2e%2e", "?", "//host"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, id string) {
		id = strings.ToValidUTF8(id, "")
		args, _ := json.Marshal(map[string]string{"id": id})
		result := sender.Send(t.Context(), upstream.Call{URL: url, HTTP: &spec.HTTPOperation{Method: "GET", Path: "/orders/{id}/items"}, Args: args})
		if result.Delivery != spec.NotSent && text(result) != id {
			t.Fatalf("%q arrived as %s (HTTP %d)", id, result.Value, result.Status)
		}
	})
}

// A connection is reused here, which is when Go's transport would send a request again.
func TestAWriteIsNeverSentTwice(t *testing.T) {
	for _, method := range []string{"POST", "PUT", "GET", "DELETE"} {
		var writes atomic.Int32
		url := serve(t, func(_ http.ResponseWriter, r *http.Request) {
			if _, _ = io.Copy(io.Discard, r.Body); r.URL.Path == "/commit" {
				writes.Add(1)
				panic(http.ErrAbortHandler)
			}
		})
		sender := upstream.NewSender()
		send := func(path string) spec.Result {
			op := &spec.HTTPOperation{Method: method, Path: path}
			if method == "PUT" {
				op.Body = "absent"
			}
			return sender.Send(t.Context(), upstream.Call{
				URL: url, HTTP: op, Args: []byte(`{}`), Write: true, Header: http.Header{"Idempotency-Key": {"k"}, "X-Idempotency-Key": {"k"}},
			})
		}
		if warm := send("/warm"); warm.Status != http.StatusOK {
			t.Fatalf("%s: got %+v", method, warm)
		}
		if result := send("/commit"); result.Delivery != spec.Lost || writes.Load() != 1 {
			t.Errorf("%s arrived %d times, and is %s", method, writes.Load(), result.Delivery)
		}
	}
}

func TestAWriteWithNoBodyStatesItsLength(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header["Content-Length"], r.TransferEncoding, r.Header["Idempotency-Key"])
	})
	result := upstream.NewSender().Send(t.Context(), upstream.Call{
		URL: url, HTTP: &spec.HTTPOperation{Method: "PUT", Path: "/", Body: "body"}, Args: []byte(`{}`), Write: true, Header: http.Header{"Idempotency-Key": {"k"}},
	})
	if got := text(result); got != "[0] [] [k]" {
		t.Errorf("got %s", got)
	}
}

func TestWhatBecomesOfAnAnswer(t *testing.T) {
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		case "/bomb":
			w.Header().Set("Content-Encoding", "gzip")
			zipped := gzip.NewWriter(w)
			_, _ = zipped.Write(make([]byte, upstream.MaxResultBytes+1))
			_ = zipped.Close()
		case "/cut":
			w.Header().Set("Content-Length", "10")
		case "/broken":
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"a":`)
		case "/silent":
			hangUp()
			<-t.Context().Done()
		}
	})
	for _, c := range []struct {
		path     string
		delivery spec.Delivery
		status   int
		code     string
	}{
		{"/moved", spec.Answered, 307, ""},
		{"/broken", spec.Answered, 200, upstream.CodeResultInvalid},
		{"/bomb", spec.Answered, 200, upstream.CodeResultTooLarge},
		{"/cut", spec.Answered, 200, upstream.CodeUnavailable},
		{"/silent", spec.Lost, 0, upstream.CodeUnavailable},
	} {
		got := upstream.NewSender().Send(ctx, upstream.Call{URL: url, HTTP: &spec.HTTPOperation{Method: "POST", Path: c.path}, Args: []byte(`{}`), Write: true})
		if got.Delivery != c.delivery || got.Status != c.status || (got.Problem == nil) != (c.code == "") ||
			(got.Problem != nil && (got.Problem.Code != c.code || got.Value != nil)) {
			t.Errorf("%s: got %+v (%v)", c.path, got, got.Problem)
		}
	}
}

func TestOnlyACallThatNeverConnectedIsNotSent(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(echo))
	call := upstream.Call{URL: server.URL, HTTP: &spec.HTTPOperation{Method: "POST", Path: "/"}, Args: []byte(`{}`), Write: true}
	untrusted := upstream.NewSender().Send(t.Context(), call)
	call.CABundle = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	trusted := upstream.NewSender().Send(t.Context(), call)
	server.Close()
	down := upstream.NewSender().Send(t.Context(), call)
	if untrusted.Delivery != spec.NotSent || trusted.Delivery != spec.Answered || down.Delivery != spec.NotSent {
		t.Errorf("untrusted %s, trusted %s, down %s", untrusted.Delivery, trusted.Delivery, down.Delivery)
	}
}
