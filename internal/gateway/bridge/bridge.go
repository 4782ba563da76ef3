// Package bridge serves an MCP server that speaks only stdio over Streamable HTTP.
//
// A stdio server expects one client, and may keep anything in memory for it. So each session has a process of its own,
// and messages pass unchanged. A session ends with its process, and the client's next session starts another.
package bridge

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// DefaultProcesses is the default of Config.Processes.
const DefaultProcesses = 16

const (
	// maxMessageBytes is the gateway's limit too, so the gateway reports a longer answer as too large.
	maxMessageBytes = 16 << 20
	// maxRequestBytes bounds the requests that have been read and not yet written to a process.
	maxRequestBytes = 4 * maxMessageBytes
	// idleTimeout ends a session whose client never did.
	idleTimeout = time.Hour
	// slotTimeout is how long a new session waits for another to make room.
	slotTimeout = 20 * time.Second
)

var (
	errFull   = errors.New("every process of the server is busy; allow more with --processes")
	errClosed = errors.New("the bridge is stopping")
)

// Config says which server to run, and for whom.
type Config struct {
	// Command is the program and its arguments. Dir is where it runs, or empty for the current directory.
	Command []string
	Dir     string
	// Env is all of the server's environment. If it is nil, the server gets that of this process.
	Env []string
	// Secrets are values that the server has. They are removed from all that it writes.
	Secrets []string
	// Credential is the digest of the bearer token that clients must send.
	Credential Digest
	// Processes bounds the sessions. When all are taken, a new one replaces that which has been idle longest.
	Processes int
	// Output, if it is set, gets each line that the server writes and that is not a message. Calls may be concurrent.
	Output func(line string)
	// Log, if it is set, is told of processes that fail or are replaced.
	Log *slog.Logger
}

// Bridge is the http.Handler of one server. It must be closed.
type Bridge struct {
	config   Config
	filter   *filter
	requests *semaphore.Weighted
	// slots holds one value for each process that has not exited.
	slots chan struct{}
	// streams ends the streams that belong to no request, which would otherwise never let the bridge stop.
	streams    context.Context
	endStreams context.CancelFunc

	mutex    sync.Mutex
	sessions map[string]*session
	closed   bool
	running  sync.WaitGroup
}

// New checks that the program exists. It starts no process until a client begins a session.
func New(config Config) (*Bridge, error) {
	if err := findProgram(config); err != nil {
		return nil, err
	}
	if config.Processes < 0 {
		return nil, fmt.Errorf("--processes is %d; it must be 1 or more", config.Processes)
	}
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	filter, err := newFilter(config.Secrets, config.Output)
	b := &Bridge{
		config: config, filter: filter, requests: semaphore.NewWeighted(maxRequestBytes),
		slots: make(chan struct{}, cmp.Or(config.Processes, DefaultProcesses)), sessions: map[string]*session{},
	}
	b.streams, b.endStreams = context.WithCancel(context.Background())
	return b, err
}

// Close ends every session, and returns once their processes have exited.
func (b *Bridge) Close() {
	b.endStreams()
	b.mutex.Lock()
	b.closed = true
	for _, s := range b.sessions {
		s.end()
	}
	b.mutex.Unlock()
	b.running.Wait()
}

func (b *Bridge) session(id string) *session {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.sessions[id]
}

// begin starts a process for a new session.
func (b *Bridge) begin(ctx context.Context) (*session, error) {
	if err := b.takeSlot(ctx); err != nil {
		return nil, err
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.closed {
		<-b.slots
		return nil, errClosed
	}
	process, err := startProcess(b.config)
	if err != nil {
		<-b.slots
		return nil, fmt.Errorf("starting the server: %w", err)
	}
	s := newSession(rand.Text(), process, b.filter)
	b.sessions[s.id] = s
	b.running.Go(func() {
		if err := s.run(); err != nil {
			b.config.Log.Warn("A process of the server ended by itself; the next session starts another", "cause", err)
		}
		b.mutex.Lock()
		defer b.mutex.Unlock()
		delete(b.sessions, s.id)
		<-b.slots
	})
	return s, nil
}

// takeSlot waits until there are fewer processes than the limit. A slot is free only once its process has exited, so
// with a limit of 1 the server may hold a lock or a port.
func (b *Bridge) takeSlot(ctx context.Context) error {
	const pause = 50 * time.Millisecond
	ctx, cancel := context.WithTimeoutCause(ctx, slotTimeout, errFull)
	defer cancel()
	var replaced *session
	for {
		select {
		case b.slots <- struct{}{}:
			return nil
		default:
		}
		if replaced == nil || b.session(replaced.id) == nil {
			replaced = b.endIdlest()
		}
		select {
		case b.slots <- struct{}{}:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}

// endIdlest returns nil if every session is in use.
func (b *Bridge) endIdlest() *session {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	var idlest *session
	earliest := time.Now()
	for _, s := range b.sessions {
		if since, idle := s.idleSince(); idle && since.Before(earliest) {
			idlest, earliest = s, since
		}
	}
	if idlest == nil || !idlest.endIfIdleSince(earliest) {
		return nil
	}
	b.config.Log.Warn("Ended an idle session to make room for another; to keep more, raise --processes", "processes", cap(b.slots))
	return idlest
}
