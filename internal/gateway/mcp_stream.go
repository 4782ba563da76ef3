package gateway

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/writ-dev/writ/internal/gateway/mcpwire"
	"github.com/writ-dev/writ/internal/gateway/upstream"
)

const (
	// eventWriteTimeout keeps a client that has stopped reading from holding up a shutdown.
	eventWriteTimeout = 20 * time.Second
	// progressBacklog is how far a client may lag before it misses some progress.
	progressBacklog = 64
)

// responder answers a request with JSON, or with server-sent events once there is more to send than the response.
type responder struct {
	w                    http.ResponseWriter
	mayStream, streaming bool
	keepAlivePeriod      time.Duration
}

func newResponder(w http.ResponseWriter, r *http.Request, keepAlivePeriod time.Duration) *responder {
	accept := strings.Join(r.Header.Values("Accept"), ",")
	return &responder{w: w, mayStream: strings.Contains(accept, mcpwire.EventStream), keepAlivePeriod: keepAlivePeriod}
}

// write ignores errors. If the client has gone, its request's context ends.
func (r *responder) write(parts ...[]byte) {
	if !r.streaming {
		r.streaming = true
		r.w.Header().Set("Content-Type", mcpwire.EventStream)
		r.w.Header().Set("Cache-Control", "no-cache")
	}
	control := http.NewResponseController(r.w)
	_ = control.SetWriteDeadline(time.Now().Add(eventWriteTimeout))
	for _, part := range parts {
		_, _ = r.w.Write(part)
	}
	_ = control.Flush()
	_ = control.SetWriteDeadline(time.Time{})
}

func (r *responder) keepAlive() { r.write([]byte(":\n\n")) }

func (r *responder) event(message any) {
	// Its raw parts were checked when they arrived, and come out on one line.
	data, _ := mcpwire.Encode(message)
	r.write([]byte("event: message\ndata: "), data, []byte("\n\n"))
}

func (r *responder) notify(method string, params mcpwire.Params) {
	encoded, _ := mcpwire.Encode(params)
	r.event(mcpwire.Message{JSONRPC: "2.0", Method: method, Params: encoded})
}

func (r *responder) finish(status int, response any) {
	if r.streaming {
		r.event(response)
		return
	}
	writeJSON(r.w, status, response)
}

// relayProgress keeps the client's connection alive during a call, until stop returns. If the client gave a
// progress token, progress sends it a notification, and never blocks.
func (r *responder) relayProgress(token json.RawMessage) (progress func(upstream.Progress), stop func()) {
	if !r.mayStream {
		return nil, func() {}
	}
	steps := make(chan upstream.Progress, progressBacklog)
	var relaying sync.WaitGroup
	relaying.Go(func() { r.relay(token, steps) })
	if mcpwire.IsID(token) {
		progress = func(step upstream.Progress) {
			select {
			case steps <- step:
			default:
			}
		}
	}
	return progress, func() {
		close(steps)
		relaying.Wait()
	}
}

func (r *responder) relay(token json.RawMessage, steps <-chan upstream.Progress) {
	for {
		select {
		case step, open := <-steps:
			if !open {
				return
			}
			r.notify(mcpwire.MethodProgress, mcpwire.Params{
				ProgressToken: token, Progress: json.RawMessage(step.Progress), Total: json.RawMessage(step.Total),
			})
		case <-time.After(r.keepAlivePeriod):
			r.keepAlive()
		}
	}
}
