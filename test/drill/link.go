package main

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"
)

// linkFault is injected into the next message whose path contains path.
type linkFault struct {
	path string
	// onReply lets the request through first.
	onReply bool
	// during runs while the message is in flight.
	during          func()
	drop, duplicate bool
	// done is closed once the fault has been triggered.
	done chan struct{}
}

// link is a proxy that passes requests on unchanged, unless a linkFault is armed.
type link struct {
	mu      sync.Mutex
	waiting []*linkFault
}

func (l *link) arm(m linkFault) <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	m.done = make(chan struct{})
	l.waiting = append(l.waiting, &m)
	return m.done
}

func (l *link) take(path string) *linkFault {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.IndexFunc(l.waiting, func(m *linkFault) bool { return strings.Contains(path, m.path) })
	if i < 0 {
		return &linkFault{done: make(chan struct{})}
	}
	m := l.waiting[i]
	l.waiting = slices.Delete(l.waiting, i, i+1)
	return m
}

func (m *linkFault) trigger() {
	defer close(m.done)
	if m.during != nil {
		m.during()
	}
	if m.drop {
		panic(http.ErrAbortHandler)
	}
}

type sentAt struct{}

func (l *link) to(receiver http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// What has been sent arrives, even if its sender has died.
		ctx := context.WithValue(context.WithoutCancel(r.Context()), sentAt{}, time.Now())
		body, err := io.ReadAll(r.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		deliver := func() *httptest.ResponseRecorder {
			reply, message := httptest.NewRecorder(), r.Clone(context.WithValue(ctx, http.ServerContextKey, nil))
			message.Body = io.NopCloser(bytes.NewReader(body))
			receiver.ServeHTTP(reply, message)
			return reply
		}
		m := l.take(r.URL.Path)
		if !m.onReply {
			m.trigger()
		}
		var copies sync.WaitGroup
		defer copies.Wait()
		if m.duplicate {
			copies.Go(func() { deliver() })
		}
		reply := deliver()
		if m.onReply {
			m.trigger()
		}
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	})
}
