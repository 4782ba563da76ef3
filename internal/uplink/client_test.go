package uplink

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/writ-dev/writ/internal/inflight"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func echo(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Header.Get("Authorization") != "Bearer pod":
		http.Error(w, "no token", http.StatusForbidden)
	case path.Base(r.URL.Path) == "drop":
		panic(http.ErrAbortHandler)
	default:
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		_, _ = w.Write(body)
	}
}

func connect(t *testing.T, handler http.HandlerFunc) *Client {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{DNSNames: []string{ServerName}, NotAfter: time.Now().Add(time.Hour)}
	der := must(x509.CreateCertificate(rand.Reader, template, template, public, private))
	server := httptest.NewUnstartedServer(nil)
	server.Config = NewServer(handler, tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private})
	server.EnableHTTP2, server.TLS = true, server.Config.TLSConfig
	server.StartTLS()
	t.Cleanup(server.Close)
	tokenFile := filepath.Join(t.TempDir(), "token")
	must(0, os.WriteFile(tokenFile, []byte("pod\n"), 0o600))
	return must(NewClient(server.URL, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})), tokenFile))
}

func ask(t *testing.T, client *Client, verb, text string) (reply string, err error) {
	t.Helper()
	_, err = client.Do(t.Context(), Request{Verb: verb, Body: text, Reply: &reply})
	return reply, err
}

func TestRequestsThatWaitUnreadBlockNoOther(t *testing.T) {
	const waiting = 2*maxStreams + 10
	arrived, proceed := make(chan struct{}), make(chan struct{})
	client := connect(t, func(w http.ResponseWriter, r *http.Request) {
		if path.Base(r.URL.Path) == "wait" {
			arrived <- struct{}{}
			<-proceed
		}
		echo(w, r)
	})
	large := strings.Repeat("x", 2*streamWindow)
	var callers sync.WaitGroup
	for range waiting {
		callers.Go(func() {
			if reply, err := ask(t, client, "wait", large); reply != large {
				t.Errorf("a request that waited got %d bytes (%v)", len(reply), err)
			}
		})
		<-arrived
		if reply, err := ask(t, client, "echo", large); reply != large {
			t.Errorf("a request beside those that wait got %d bytes (%v)", len(reply), err)
		}
	}
	close(proceed)
	callers.Wait()
}

// endless is a body that counts what is taken from it.
type endless struct{ taken atomic.Int64 }

func (e *endless) Read(into []byte) (int, error) {
	e.taken.Add(int64(len(into)))
	return len(into), nil
}

func TestARequestWithNoTokenIsRefusedBeforeItsBodyIsTaken(t *testing.T) {
	client, body := connect(t, echo), &endless{}
	must(ask(t, client, "echo", "the connection's settings arrive"))
	response, err := client.transport.RoundTrip(must(http.NewRequestWithContext(t.Context(), http.MethodPost, client.url+"echo", body)))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	// The client reads one frame ahead of the window.
	if taken := body.taken.Load(); response.StatusCode != http.StatusForbidden || taken > 2*streamWindow {
		t.Errorf("got status %d after %d bytes", response.StatusCode, taken)
	}
}

func TestALostReplyLeavesItsRequestUnsure(t *testing.T) {
	client := connect(t, echo)
	_, err := ask(t, client, "drop", "")
	if refused, _ := errors.AsType[*Error](err); refused == nil || refused.Code != CodeUnavailable || !refused.Unsure {
		t.Fatalf("got %v", err)
	}
	if reply := must(ask(t, client, "echo", "again")); reply != "again" {
		t.Errorf("got %s", reply)
	}
}

func TestALargeReplyIsAskedForAgainOnceThereIsMemory(t *testing.T) {
	pool := inflight.NewPool(1<<20, time.Hour)
	_, ahead := pool.Lease(t.Context(), "")
	must(0, ahead.TryGrow(1<<20))
	go func() {
		for pool.Waiting() == 0 && t.Context().Err() == nil {
			runtime.Gosched()
		}
		ahead.Release()
	}()
	var asked atomic.Int32
	client := connect(t, func(w http.ResponseWriter, r *http.Request) { asked.Add(1); echo(w, r) })
	ctx, _ := pool.Lease(t.Context(), "")
	large, reply := strings.Repeat("x", 2*inflight.SmallText), ""
	if _, err := client.Do(ctx, Request{Verb: "echo", Body: large, Reply: &reply, Timeout: time.Hour}); reply != large || asked.Load() != 2 {
		t.Errorf("got %d bytes after %d requests (%v)", len(reply), asked.Load(), err)
	}
}
