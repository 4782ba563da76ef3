// Package gateway is the sidecar that an agent calls. It asks the manager about
// each call, sends what is allowed, redacts the answer and reports back. It has
// no policy of its own, and keeps nothing that a restart would miss.
package gateway

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/writ-dev/writ/internal/gateway/upstream"
	"github.com/writ-dev/writ/internal/inflight"
	"github.com/writ-dev/writ/internal/uplink"
)

const (
	// askPatience bridges a restart of the manager, and is within the patience of MCP clients.
	askPatience = 20 * time.Second
	// settlePatience is for how long a result is kept for a manager that is down.
	settlePatience = time.Hour
	// memoryTimeout is how long a large request, or a read's large result, waits for memory.
	memoryTimeout = time.Minute
)

// Gateway is one sidecar.
type Gateway struct {
	manager *uplink.Client
	sender  *upstream.Sender
	memory  *inflight.Pool
	log     *slog.Logger
	// accepted is closed once the manager has accepted this gateway.
	accepted chan struct{}
	// settling counts the work whose result the manager has not taken yet.
	settling sync.WaitGroup
	// stopping is closed when the gateway begins to stop, and ends the streams that only listen.
	stopping chan struct{}

	changes     listChanges
	cancellable cancellable
	mirrors     atomic.Pointer[knownMirrors]
}

// New returns a Gateway that asks this manager, and keeps within a memory limit in bytes.
func New(manager *uplink.Client, memoryLimit int64, log *slog.Logger) *Gateway {
	return &Gateway{
		manager: manager, sender: upstream.NewSender(), memory: inflight.NewPool(memoryLimit, memoryTimeout), log: log,
		accepted: make(chan struct{}), stopping: make(chan struct{}),
	}
}

// Serve serves both fronts until ctx ends, and then returns once every call in flight has settled.
func (g *Gateway) Serve(ctx context.Context, listener net.Listener) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	server := &http.Server{Handler: g.handler(), ReadHeaderTimeout: 10 * time.Second, MaxHeaderBytes: 64 << 10}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	g.settling.Go(func() {
		g.greet(ctx)
		g.inquire(ctx)
	})
	g.settling.Go(func() { g.watchPin(ctx) })
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	stop()
	close(g.stopping)
	g.log.Info("Stopping once the calls in flight have settled")
	err = errors.Join(err, server.Shutdown(context.WithoutCancel(ctx)))
	g.settling.Wait()
	return err
}

// greet says hello until the manager accepts this pod. A new pod may be known to it a moment late.
func (g *Gateway) greet(ctx context.Context) {
	for delay := 100 * time.Millisecond; ; delay = min(2*delay, 3*time.Second) {
		var hello uplink.Hello
		_, err := g.manager.Do(ctx, uplink.Request{Verb: uplink.VerbHello, Body: uplink.Scope{}, Reply: &hello})
		if err == nil {
			g.log.Info("The manager accepted this gateway", "release", hello.Release, "pin", hello.Pin)
			g.changes.observe(hello.Pin)
			close(g.accepted)
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
			g.log.Warn("The manager has not accepted this gateway", "error", err)
		}
	}
}

// ready waits a moment, so that a pod goes on as soon as its gateway is accepted.
func (g *Gateway) ready(w http.ResponseWriter, r *http.Request) {
	select {
	case <-g.accepted:
		writeJSON(w, http.StatusOK, struct{}{})
	case <-r.Context().Done():
	case <-time.After(800 * time.Millisecond):
		writeError(w, refuse(http.StatusServiceUnavailable, uplink.CodeUnavailable, "The manager has not accepted this gateway; its log says why."))
	}
}
