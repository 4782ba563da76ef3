package upstream

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

const (
	// maxStreamEventBytes bounds an event outside a call, which no call's memory covers.
	maxStreamEventBytes = 256 << 10
	// streamOpenTimeout is how long a call waits for the stream. Some servers send no headers until they have an event.
	streamOpenTimeout                    = 500 * time.Millisecond
	minReconnectDelay, maxReconnectDelay = time.Second, 30 * time.Second
)

// detached returns a peer in the same session, with the same credential, that holds nothing else of the call.
func (p *mcpPeer) detached() *mcpPeer {
	return &mcpPeer{
		exchange:  &exchange{transport: p.transport, call: Call{URL: p.endpoint(), Header: p.call.Header}},
		handshake: p.handshake, session: p.session, streams: p.streams,
	}
}

// listen opens the stream on which a server sends what belongs to no call, and keeps it open until stop is called.
// Some servers, such as Playwright's, ping there, and end a session that does not answer.
func (s *mcpSession) listen() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	opened := make(chan struct{})
	onOpen := sync.OnceFunc(func() { close(opened) })
	var listening sync.WaitGroup
	listening.Go(func() {
		defer s.watchers.end()
		defer onOpen()
		for delay := minReconnectDelay; ; delay = min(2*delay, maxReconnectDelay) {
			began := time.Now()
			retry, again := s.readStream(ctx, onOpen)
			if time.Since(began) > delay {
				delay = minReconnectDelay
			}
			if !again || !sleep(ctx, max(retry, delay)) {
				return
			}
		}
	})
	select {
	case <-opened:
	case <-time.After(streamOpenTimeout):
	}
	return func() { cancel(); listening.Wait() }
}

// readStream serves the stream once. It says whether to open it again, and how long the server wants that to wait.
func (s *mcpSession) readStream(ctx context.Context, onOpen func()) (retry time.Duration, again bool) {
	latest := s.peer.Load()
	if latest == nil {
		return 0, false
	}
	peer := latest.detached()
	peer.transport = peer.streams
	response, _ := peer.send(ctx, http.MethodGet, nil, nil, false)
	onOpen()
	if response == nil {
		return 0, true
	}
	defer response.Body.Close()
	if status := response.StatusCode; status != http.StatusOK || !isStream(response) {
		return 0, status == http.StatusConflict || status == http.StatusTooManyRequests || status > http.StatusNotImplemented
	}
	// The server may have restarted, or changed its tools, by the time that the stream is open again.
	defer s.listChanges.Add(1)
	var position mcpwire.Position
	for data, err := range position.Events(response.Body, maxStreamEventBytes) {
		if latest = s.peer.Load(); err != nil || latest == nil {
			break
		}
		messages, _ := decodeMessages(data)
		for _, message := range messages {
			if message.Method != "" {
				latest.detached().handle(ctx, message)
			}
		}
	}
	return position.Retry, true
}

// sleep returns false if ctx ends first.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
