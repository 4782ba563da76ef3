package bridge

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

// HealthPath answers without a credential. Every other path is the MCP endpoint.
const HealthPath = "/healthz"

// transferTimeout bounds the reading of a request, and the writing of each message.
const transferTimeout = time.Minute

// Serve serves until ctx ends. It then waits for the requests in flight, for at most drain, and closes the bridge.
func (b *Bridge) Serve(ctx context.Context, listener net.Listener, drain time.Duration) error {
	server := &http.Server{
		Handler: b, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(b.config.Log.Handler(), slog.LevelWarn),
	}
	defer b.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	b.endStreams()
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drain)
	defer cancel()
	if server.Shutdown(draining) != nil {
		return server.Close()
	}
	return nil
}

// ServeHTTP answers 4xx only if the server did not get the message. Only the server's own answers have the request's id.
func (b *Bridge) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(transferTimeout)) // Only a test's recorder has no deadlines.
	_ = control.SetWriteDeadline(time.Time{})
	switch {
	case r.URL.Path == HealthPath && r.Method == http.MethodGet:
		w.WriteHeader(http.StatusOK)
	case !b.config.Credential.admits(r):
		w.Header().Set("WWW-Authenticate", "Bearer")
		refuse(w, http.StatusUnauthorized, errors.New("only Writ's gateway may call this server, with the credential of its Capabilities"))
	case r.Method == http.MethodPost:
		b.post(w, r)
	case r.Method == http.MethodGet:
		_ = control.SetReadDeadline(time.Time{})
		b.stream(w, r)
	case r.Method == http.MethodDelete:
		b.endSession(w, r)
	default:
		w.Header().Set("Allow", "GET, POST, DELETE")
		refuse(w, http.StatusMethodNotAllowed, errors.New("MCP has no such method"))
	}
}

// stream passes on what the server sends between requests, such as the update of a resource.
func (b *Bridge) stream(w http.ResponseWriter, r *http.Request) {
	var c *call
	s := b.session(r.Header.Get(mcpwire.HeaderSession))
	if s != nil {
		c = s.listen()
	}
	if c == nil {
		refuse(w, http.StatusNotFound, errNoSession)
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(b.streams, cancel)()
	w.Header().Set("Content-Type", mcpwire.EventStream)
	answer := &answer{w: w, streaming: true}
	answer.write()
	answer.finish(s.await(ctx, c, answer.event))
}

func (b *Bridge) endSession(w http.ResponseWriter, r *http.Request) {
	s := b.session(r.Header.Get(mcpwire.HeaderSession))
	if s == nil {
		refuse(w, http.StatusNotFound, errNoSession)
		return
	}
	s.end()
	// The client's next session may need what this process holds, such as a browser's profile.
	closesWithin(s.process.exited, exitGrace/2)
	w.WriteHeader(http.StatusNoContent)
}

func (b *Bridge) post(w http.ResponseWriter, r *http.Request) {
	m, release, err := b.read(w, r)
	if err != nil {
		refuse(w, statusOf(err), err)
		return
	}
	id := r.Header.Get(mcpwire.HeaderSession)
	if m.isRequest() && m.method == methodInitialize {
		defer release()
		b.initialize(r.Context(), w, m)
		return
	}
	s := b.session(id)
	var c *call
	switch {
	case id == "":
		// This also tells a client that begins with server/discover to use initialize.
		err = errNeedsSession
	case s == nil:
		err = errNoSession
	default:
		c, err = s.forward(r.Context(), m)
	}
	release()
	switch {
	case err != nil:
		refuse(w, statusOf(err), err)
	case c == nil:
		w.WriteHeader(http.StatusAccepted)
	default:
		answer := &answer{w: w}
		answer.finish(s.await(r.Context(), c, answer.event))
	}
}

// forward is send, in the server's revision.
func (s *session) forward(ctx context.Context, m message) (*call, error) {
	switch t := s.stateless.Load(); {
	case t == nil:
		return s.send(ctx, m)
	case m.method == methodInitialized:
		return nil, nil
	default:
		return s.send(ctx, t.translate(m))
	}
}

// read waits until there is memory for the body. The caller gives that back with release.
func (b *Bridge) read(w http.ResponseWriter, r *http.Request) (m message, release func(), err error) {
	size := r.ContentLength
	if size > maxMessageBytes {
		return m, nil, &http.MaxBytesError{Limit: maxMessageBytes}
	} else if size < 0 {
		size = maxMessageBytes
	}
	waiting, cancel := context.WithTimeoutCause(r.Context(), transferTimeout/2, errTooMany)
	defer cancel()
	if b.requests.Acquire(waiting, size) != nil {
		return m, nil, context.Cause(waiting)
	}
	release = func() { b.requests.Release(size) }
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxMessageBytes))
	if err == nil {
		m, err = parse(body)
	}
	if err != nil {
		release()
		return m, nil, err
	}
	// The deadline would otherwise end the request's context while a slow tool runs.
	_ = http.NewResponseController(w).SetReadDeadline(time.Time{})
	return m, release, nil
}

func (b *Bridge) initialize(ctx context.Context, w http.ResponseWriter, m message) {
	s, err := b.begin(ctx)
	if err != nil {
		b.config.Log.Warn("Could not begin a session", "error", err)
		refuse(w, http.StatusServiceUnavailable, err)
		return
	}
	response, ok, err := s.initialize(ctx, m)
	if ok {
		w.Header().Set(mcpwire.HeaderSession, s.id)
	} else {
		s.end()
	}
	(&answer{w: w}).finish(response, err)
}

var errNeedsSession = errors.New("the request has no session id; begin with initialize")

func statusOf(err error) int {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge:
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, errNoSession):
		return http.StatusNotFound
	case errors.Is(err, errTooMany):
		return http.StatusTooManyRequests
	case errors.Is(err, errNoAnswer):
		return http.StatusBadGateway
	}
	return http.StatusBadRequest
}

// refuse answers in plain text for a 5xx, since a client could take a JSON-RPC error for the tool's own.
func refuse(w http.ResponseWriter, status int, err error) {
	if status >= http.StatusInternalServerError {
		http.Error(w, err.Error(), status)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(encode(mcpwire.Message{Error: &mcpwire.Error{Code: mcpwire.CodeInvalidRequest, Message: err.Error()}}).line)
}

// answer is JSON, unless the server sends something before its response. Then it is a stream of events.
type answer struct {
	w         http.ResponseWriter
	streaming bool
}

func (a *answer) event(line []byte) {
	if !a.streaming {
		a.w.Header().Set("Content-Type", mcpwire.EventStream)
		a.streaming = true
	}
	a.write([]byte("data: "), line, []byte("\n\n"))
}

func (a *answer) finish(response []byte, err error) {
	switch {
	case err != nil && !a.streaming:
		refuse(a.w, http.StatusBadGateway, errNoAnswer)
	case err != nil:
		// A stream that ends with no response says the same.
	case a.streaming:
		a.event(response)
	default:
		a.w.Header().Set("Content-Type", "application/json")
		a.w.Header().Set("Content-Length", strconv.Itoa(len(response)))
		a.write(response)
	}
}

// write ignores errors, since one ends the request's context.
func (a *answer) write(parts ...[]byte) {
	control := http.NewResponseController(a.w)
	_ = control.SetWriteDeadline(time.Now().Add(transferTimeout))
	for _, part := range parts {
		_, _ = a.w.Write(part)
	}
	_ = control.Flush()
	_ = control.SetWriteDeadline(time.Time{})
}
