package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

const (
	// maxCalls bounds the unanswered requests of a session.
	maxCalls = 1024
	// A session is not idle until restPeriod after its last answer, since one call of a tool takes several requests. It is
	// abandonPeriod while the server works on a request whose client has left.
	restPeriod, abandonPeriod = time.Second, time.Minute
)

// These three mean that the server did not get the message.
var (
	errNoSession   = errors.New("the session has ended; begin another")
	errDuplicateID = errors.New("a request with this id is in flight")
	errTooMany     = errors.New("the session has too many requests in flight")
)

// errNoAnswer means that the server may have acted on the message.
var errNoAnswer = errors.New("the server gave no answer, and may or may not have done what was asked")

// session is one client's conversation with one process.
type session struct {
	id      string
	process *process
	filter  *filter
	// stateless is set for a server that has no initialize.
	stateless atomic.Pointer[translator]
	// writing is held while a message is written.
	writing chan struct{}
	// ended is closed once the session takes no more messages.
	ended chan struct{}
	end   func()

	mutex sync.Mutex
	// calls are the unanswered requests, oldest first.
	calls []*call
	// listener is the stream for what the server sends between requests. It gets no response, and keeps no session alive.
	listener *call
	// backlog holds what the server sent while no client was listening.
	backlog queue
	usedAt  time.Time
}

// call is a request. The session's mutex guards its fields.
type call struct {
	key, token string
	// changed gets a value when there is more to take.
	changed chan struct{}
	events  queue
	// response stays nil if the call is done without one.
	response        []byte
	done, abandoned bool
}

// queue holds notifications and requests for a client. It drops those that a slow client leaves no room for.
type queue struct {
	lines [][]byte
	bytes int
}

func (q *queue) add(line []byte) {
	const maxLines = 4096
	if len(q.lines) < maxLines && q.bytes+len(line) <= maxMessageBytes {
		q.lines, q.bytes = append(q.lines, line), q.bytes+len(line)
	}
}

func (c *call) signal() {
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

func newSession(id string, process *process, filter *filter) *session {
	s := &session{id: id, process: process, filter: filter, writing: make(chan struct{}, 1), ended: make(chan struct{}), usedAt: time.Now()}
	s.end = sync.OnceFunc(func() { close(s.ended) })
	return s
}

func (s *session) hasEnded() bool {
	select {
	case <-s.ended:
		return true
	default:
		return false
	}
}

// run returns once the process has exited and every call is done. The error says how it exited, unless it was asked to.
func (s *session) run() (err error) {
	var readers sync.WaitGroup
	silent, drained := make(chan struct{}), make(chan struct{})
	readers.Go(func() {
		defer close(silent)
		for line := range lines(s.process.stdout, maxMessageBytes) {
			s.receive(line)
		}
	})
	readers.Go(func() {
		for line := range lines(s.process.stderr, maxOutputBytes) {
			s.filter.print(line)
		}
	})
	go func() { readers.Wait(); close(drained) }()

	s.awaitEnd(silent)
	asked := s.hasEnded()
	s.end()
	s.process.stop()
	// A child that has left the process group may keep the pipes open.
	closesWithin(drained, exitGrace)
	closeAll(s.process.stdout, s.process.stderr)
	<-drained

	s.mutex.Lock()
	defer s.mutex.Unlock()
	for len(s.calls) > 0 {
		s.finish(s.calls[0].key, nil)
	}
	s.replaceListener(nil)
	if asked {
		return nil
	}
	return errors.New(s.process.cmd.ProcessState.String())
}

func (s *session) awaitEnd(silent <-chan struct{}) {
	ticker := time.NewTicker(idleTimeout / 10)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			s.endIfIdleSince(time.Now().Add(-idleTimeout))
			continue
		case <-s.ended:
		case <-s.process.exited:
		case <-silent:
		}
		return
	}
}

// idleSince returns the time from which the session counts as idle, which may be in the future.
func (s *session) idleSince() (since time.Time, idle bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.idleSinceLocked()
}

func (s *session) idleSinceLocked() (since time.Time, idle bool) {
	switch {
	case s.hasEnded() || slices.ContainsFunc(s.calls, func(c *call) bool { return !c.abandoned }):
		return since, false
	case len(s.calls) > 0:
		return s.usedAt.Add(abandonPeriod), true
	}
	return s.usedAt.Add(restPeriod), true
}

func (s *session) endIfIdleSince(latest time.Time) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	since, idle := s.idleSinceLocked()
	if idle = idle && !since.After(latest); idle {
		s.end()
	}
	return idle
}

// receive routes a line of the server's standard output.
func (s *session) receive(line []byte) {
	m, err := parseOutput(line)
	if err != nil {
		s.filter.print(line)
		return
	}
	m.line = s.filter.message(m.line)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if m.method == "" {
		s.finish(keyOf(m.id), m.line)
		return
	}
	// Only progress says which request it is about. The rest goes with any answer, since all have one client.
	isProgress := m.method == mcpwire.MethodProgress
	i := slices.IndexFunc(s.calls, func(c *call) bool { return !c.abandoned && (!isProgress || c.token == m.token) })
	switch {
	case m.line == nil:
	case i >= 0:
		s.calls[i].events.add(m.line)
		s.calls[i].signal()
	case isProgress:
	case m.isRequest() && m.method == methodPing:
		s.answerPing(m.id)
	case s.listener != nil && !s.listener.abandoned:
		s.listener.events.add(m.line)
		s.listener.signal()
	default:
		s.backlog.add(m.line)
	}
}

// listen returns nil if the session has ended. It ends any earlier stream, whose client may have gone unnoticed.
func (s *session) listen() *call {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.hasEnded() {
		return nil
	}
	s.replaceListener(s.withBacklog(&call{}))
	return s.listener
}

// replaceListener needs the mutex.
func (s *session) replaceListener(next *call) {
	if s.listener != nil {
		s.listener.done = true
		s.listener.signal()
	}
	s.listener = next
}

// withBacklog prepares a new call, and needs the mutex.
func (s *session) withBacklog(c *call) *call {
	c.changed, c.events, s.backlog = make(chan struct{}, 1), s.backlog, queue{}
	c.signal()
	return c
}

// answerPing answers for a client that is between requests. It does not wait for a server that is not reading.
func (s *session) answerPing(id json.RawMessage) {
	select {
	case s.writing <- struct{}{}:
		go func() {
			_ = s.writeLocked(context.Background(), encode(mcpwire.Message{ID: id, Result: emptyObject}).line)
		}()
	default:
	}
}

// finish needs the mutex. It ignores the late answer to a call that was cancelled.
func (s *session) finish(key string, response []byte) {
	if i := slices.IndexFunc(s.calls, func(c *call) bool { return c.key == key }); i >= 0 {
		c := s.calls[i]
		s.calls, s.usedAt = slices.Delete(s.calls, i, i+1), time.Now()
		c.response, c.done = response, true
		c.signal()
	}
}

// forget ends a call for which no answer will come.
func (s *session) forget(key string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.finish(key, nil)
}

// send writes a message to the server. For a request, it returns the call to await.
func (s *session) send(ctx context.Context, m message) (c *call, err error) {
	if m.isRequest() {
		if c, err = s.open(m); err != nil {
			return nil, err
		}
	}
	err = s.write(ctx, m.line)
	switch {
	case err != nil && c != nil:
		s.forget(c.key)
	case m.cancels != "":
		s.forget(m.cancels)
	}
	return c, err
}

func (s *session) open(m message) (*call, error) {
	c := &call{key: keyOf(m.id), token: m.token}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	switch {
	case s.hasEnded():
		return nil, errNoSession
	case slices.ContainsFunc(s.calls, func(other *call) bool { return other.key == c.key }):
		return nil, errDuplicateID
	case len(s.calls) == maxCalls:
		// A server that has ignored so many requests is replaced.
		if _, idle := s.idleSinceLocked(); idle {
			s.end()
			return nil, errNoSession
		}
		return nil, errTooMany
	}
	s.calls = append(s.calls, s.withBacklog(c))
	return c, nil
}

func (s *session) write(ctx context.Context, line []byte) error {
	select {
	case s.writing <- struct{}{}:
		return s.writeLocked(ctx, line)
	case <-s.ended:
		return errNoSession
	case <-ctx.Done():
		return ctx.Err()
	}
}

// writeLocked releases s.writing.
func (s *session) writeLocked(ctx context.Context, line []byte) error {
	defer func() { <-s.writing }()
	switch {
	case s.hasEnded():
		return errNoSession
	case ctx.Err() != nil:
		return ctx.Err()
	}
	// Nothing can follow half a message. So if the server stops reading and the client gives up, the session ends.
	written := make(chan struct{})
	defer close(written)
	defer context.AfterFunc(ctx, func() {
		if !closesWithin(written, exitGrace) {
			s.end()
		}
	})()
	n, err := s.process.stdin.Write(append(line, '\n'))
	if err == nil {
		return nil
	}
	s.end()
	if n < len(line) {
		return errNoSession
	}
	return errNoAnswer
}

// await returns the response to a call, and passes on what the server sends before it.
func (s *session) await(ctx context.Context, c *call, pass func(line []byte)) ([]byte, error) {
	for {
		select {
		case <-c.changed:
		case <-ctx.Done():
			// In the revisions with sessions, a closed connection cancels nothing.
			s.mutex.Lock()
			c.abandoned, c.events, s.usedAt = true, queue{}, time.Now()
			s.mutex.Unlock()
			return nil, ctx.Err()
		}
		s.mutex.Lock()
		events, response, done := c.events.lines, c.response, c.done
		c.events = queue{}
		s.mutex.Unlock()
		for _, line := range events {
			pass(line)
		}
		if response != nil {
			return response, nil
		} else if done {
			return nil, errNoAnswer
		}
	}
}

// ask returns the response to a request of the handshake. What the server sends meanwhile waits for the next request.
func (s *session) ask(ctx context.Context, m message) ([]byte, error) {
	c, err := s.send(ctx, m)
	if err != nil {
		return nil, err
	}
	return s.await(ctx, c, func(line []byte) {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.backlog.add(line)
	})
}
