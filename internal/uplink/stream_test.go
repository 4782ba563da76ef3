package uplink

import (
	"bufio"
	"bytes"
	"context"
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
	"strings"
	"sync"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// echo answers with the request's body, and says whether it came as a POST of its own.
func echo(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Header.Get("Authorization") != "Bearer pod":
		http.Error(w, "no token", http.StatusForbidden)
	case path.Base(r.URL.Path) == "drop":
		panic(http.ErrAbortHandler)
	case r.RequestURI != "":
		_, _ = io.WriteString(w, `"posted"`)
	default:
		_, _ = io.Copy(w, r.Body)
	}
}

func connect(t *testing.T, handler http.Handler) *Client {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{DNSNames: []string{ServerName}, NotAfter: time.Now().Add(time.Hour)}
	der := must(x509.CreateCertificate(rand.Reader, template, template, public, private))
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2, server.TLS = true, &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}}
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

func streamsOf(t *testing.T, handler http.HandlerFunc) *Streams {
	t.Helper()
	return NewStreams(handler, func(panicked any) { t.Error(panicked) })
}

func TestEachExchangeOfAStreamGetsItsOwnReply(t *testing.T) {
	client := connect(t, streamsOf(t, echo))
	var callers sync.WaitGroup
	for range 64 {
		callers.Go(func() {
			for range 20 {
				text := rand.Text()
				if reply, err := ask(t, client, "echo", text); reply != text {
					t.Errorf("%s was answered with %s (%v)", text, reply, err)
				}
			}
		})
	}
	callers.Wait()
}

func TestWhatAStreamCannotCarryIsPosted(t *testing.T) {
	if reply := must(ask(t, connect(t, streamsOf(t, echo)), "echo", strings.Repeat("x", largestRequest))); reply != "posted" {
		t.Errorf("a large request got %.20s", reply)
	}
	if reply := must(ask(t, connect(t, http.HandlerFunc(echo)), "echo", "small")); reply != "posted" {
		t.Errorf("a manager with no streams gave %s", reply)
	}
}

func TestABrokenStreamLeavesItsRequestsUnsureAndIsOpenedAgain(t *testing.T) {
	client := connect(t, streamsOf(t, echo))
	_, err := ask(t, client, "drop", "")
	if refused, _ := errors.AsType[*Error](err); refused == nil || refused.Code != CodeUnavailable || !refused.Unsure {
		t.Fatalf("got %v", err)
	}
	if reply := must(ask(t, client, "echo", "again")); reply != "again" {
		t.Errorf("got %s", reply)
	}
}

func TestClosingLetsExchangesInProgressEnd(t *testing.T) {
	var streams *Streams
	closed := make(chan struct{})
	streams = streamsOf(t, func(w http.ResponseWriter, r *http.Request) {
		go func() { streams.Close(context.WithoutCancel(r.Context())); close(closed) }()
		<-streams.closing
		echo(w, r)
	})
	client := connect(t, streams)
	must(ask(t, client, "echo", "first"))
	<-closed
	if _, err := ask(t, client, "echo", "second"); err == nil {
		t.Error("a request was served after the close")
	}
}

type recording struct{ bytes.Buffer }

func (*recording) Close() error { return nil }

// FuzzFrames has every frame that can be read answered, under its own id.
func FuzzFrames(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x0e\x00\x00\x00\x07echo\npod\n\n\n\n{}"))
	f.Add([]byte("\x00\x00\x00\x00\x00\x00\x00\x00"))
	f.Add([]byte("\xff\xff\xff\xff\x00\x00\x00\x01"))
	f.Fuzz(func(t *testing.T, sent []byte) {
		var replies recording
		server := &frames{conn: &replies, reader: bufio.NewReader(bytes.NewReader(sent))}
		id, data, err := server.read(largestRequest)
		if err != nil || bytes.Contains(data, []byte("drop")) {
			return
		}
		streams := streamsOf(t, echo)
		streams.admit()
		streams.serve(t.Context(), server, id, data)
		if answered, _, err := (&frames{reader: bufio.NewReader(&replies)}).read(MaxMessageBytes); err != nil || answered != id {
			t.Fatalf("frame %d was answered as %d (%v)", id, answered, err)
		}
	})
}
