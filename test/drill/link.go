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

// mishap befalls the next message whose path contains path.
type mishap struct {
	path string
	// onReply lets the request through first.
	onReply bool
	// strike runs while the message is under way.
	strike          func()
	drop, duplicate bool
	// done is closed once it has happened.
	done chan struct{}
}

// link carries requests, faithfully unless a mishap is waiting.
type link struct {
	mu      sync.Mutex
	waiting []*mishap
}

func (l *link) arm(m mishap) <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	m.done = make(chan struct{})
	l.waiting = append(l.waiting, &m)
	return m.done
}

func (l *link) take(path string) *mishap {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.IndexFunc(l.waiting, func(m *mishap) bool { return strings.Contains(path, m.path) })
	if i < 0 {
		return &mishap{done: make(chan struct{})}
	}
	m := l.waiting[i]
	l.waiting = slices.Delete(l.waiting, i, i+1)
	return m
}

func (m *mishap) happen() {
	defer close(m.done)
	if m.strike != nil {
		m.strike()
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
			m.happen()
		}
		var copies sync.WaitGroup
		defer copies.Wait()
		if m.duplicate {
			copies.Go(func() { deliver() })
		}
		reply := deliver()
		if m.onReply {
			m.happen()
		}
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	})
}
